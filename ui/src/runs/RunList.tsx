import { History } from "lucide";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { get } from "../api";
import { inPage, useKept, useLoad, useSettled } from "../hooks";
import { Empty, Notice, Waiting } from "../parts/Notice";
import type { List, Run } from "../types";
import { RunTable, SearchBox } from "./RunTable";

const PAGE = 100;
const REFRESH_MS = 5000;

export function RunList(): JSX.Element {
  const [typed, setTyped] = useKept("search", "");
  const search = useSettled(typed.trim());
  return (
    <div class="page">
      <header class="bar">
        <h1>Runs</h1>
        <SearchBox value={typed} onInput={setTyped} />
      </header>
      <Pages key={search} search={search} />
    </div>
  );
}

function Pages({ search }: { search: string }): JSX.Element {
  const [cursors, setCursors] = useKept<string[]>(`pages ${search}`, [], inPage);
  const [refreshes, setRefreshes] = useState(0);
  const after = cursors.at(-1);
  const { value: list, error } = useLoad(
    () => get<List<Run>>("runs", { limit: PAGE, search, after }),
    [after, refreshes],
  );
  useEffect(() => {
    // A search can read every run, so it is not repeated.
    const timer = setInterval(() => !search && !document.hidden && setRefreshes((it) => it + 1), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  const turn = (to: string[]): void => {
    setCursors(to);
    document.querySelector(".page")?.scrollIntoView();
  };

  if (!list) return error ? <Notice text={error} /> : <Waiting />;
  if (!list.data.length && search)
    return (
      <Empty icon={History} title="No run matches">
        Try fewer words. Only the first 200 characters of a task are searched.
      </Empty>
    );
  if (!list.data.length)
    return (
      <Empty icon={History} title="No runs yet">
        <a href="#/">Start a chat</a>, or send a request to the API, and it will appear here.
      </Empty>
    );
  return (
    <>
      <RunTable runs={list.data} hrefOf={(run) => `#/runs/${run.id}`} />
      <div class="pager">
        {after && (
          <button class="more" onClick={() => turn(cursors.slice(0, -1))}>
            Newer
          </button>
        )}
        {list.has_more && (
          <button class="more" onClick={() => turn([...cursors, list.last_id])}>
            Older
          </button>
        )}
      </div>
    </>
  );
}
