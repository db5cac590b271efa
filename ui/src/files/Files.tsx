/** What a run has made: a list, and a preview of each file. */
import { Download, FileText, Image } from "lucide";
import type { ComponentChildren, JSX } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import { download, filePath, get } from "../api";
import { baseName, reason, size } from "../format";
import { useLoad } from "../hooks";
import { Dialog } from "../parts/Dialog";
import { Icon } from "../parts/Icon";
import { Notice, Waiting } from "../parts/Notice";
import { Markdown } from "../prose/Markdown";
import type { List, Run, RunFile } from "../types";
import { pictureOf, pictureType, textOf, Workspace } from "./workspace";

const MAX_LISTED = 10_000;
/** A Python environment has tens of thousands of files below this. */
const MAX_DEPTH = 4;
const SHOWN_AT_FIRST = 30;

/** Results lie near the top, and what a package manager makes lies deep or hidden. */
const obscurity = ({ id }: RunFile): number => id.split("/").length + (/(^|\/)\./.test(id) ? 100 : 0);

export function InWorkspace({ run, children }: { run: Run; children: ComponentChildren }): JSX.Element {
  const [path, preview] = useState<string | null>(null);
  const files = useMemo(() => ({ run: run.id, root: run.workspace, preview }), [run.id, run.workspace]);
  return (
    <Workspace.Provider value={files}>
      {children}
      {path !== null && <Preview key={path} run={run.id} path={path} onClose={() => preview(null)} />}
    </Workspace.Provider>
  );
}

/** The files that have been written since a time. */
export function FileList({ since }: { since: number }): JSX.Element | null {
  const { run, preview } = useContext(Workspace)!;
  const { value: files } = useLoad(
    () => get<List<RunFile>>(`runs/${run}/files`, { limit: MAX_LISTED, modified_since: since, max_depth: MAX_DEPTH }),
    [run],
  );
  const [shown, setShown] = useState(SHOWN_AT_FIRST);
  if (!files?.data.length) return null;
  const listed = files.data.toSorted((a, b) => obscurity(a) - obscurity(b));
  return (
    <section class="chips" aria-label="Files">
      {listed.slice(0, shown).map(({ id, bytes }) => (
        <button class="chip" key={id} title={id} onClick={() => preview(id)}>
          <Icon of={pictureType(id) ? Image : FileText} />
          <bdi>{id}</bdi>
          <small>{size(bytes ?? 0)}</small>
        </button>
      ))}
      {listed.length > shown && (
        <button class="quiet" onClick={() => setShown(shown * 4)}>
          {listed.length - shown} more
        </button>
      )}
      {files.has_more && <small>The ZIP has the rest.</small>}
      <Downloader path={`runs/${run}/archive`} name={`${run}.zip`} label="Workspace as ZIP" />
    </section>
  );
}

function Downloader({ path, name, label }: { path: string; name: string; label: string }): JSX.Element {
  const [error, setError] = useState("");
  return (
    <>
      <button class="quiet" onClick={() => download(path, name).catch((it) => setError(reason(it)))}>
        <Icon of={Download} /> {label}
      </button>
      <Notice text={error} />
    </>
  );
}

function Preview({ run, path, onClose }: { run: string; path: string; onClose: () => void }): JSX.Element {
  const { value, error } = useLoad(async () => {
    if (pictureType(path)) return <img class="picture whole" src={await pictureOf(run, path)} alt={path} />;
    const { text, isCut } = await textOf(run, path);
    return (
      <>
        {/\.md$/i.test(path) ? (
          <Markdown text={text} at={path} />
        ) : (
          <pre class="output whole" tabIndex={0}>
            {text}
          </pre>
        )}
        {isCut && <Notice tone="warning" text="Only the start is shown." />}
      </>
    );
  }, [path]);
  return (
    <Dialog
      title={path}
      onClose={onClose}
      actions={<Downloader path={filePath(run, path)} name={baseName(path)} label="Download" />}
    >
      <Notice text={error} />
      {value ?? (!error && <Waiting />)}
    </Dialog>
  );
}
