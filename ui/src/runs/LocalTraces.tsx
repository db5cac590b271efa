/** A folder of traces from the command line. */
import { ArrowLeft, FolderOpen } from "lucide";
import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { post } from "../api";
import { reason } from "../format";
import { useLoad } from "../hooks";
import { Icon } from "../parts/Icon";
import { Empty, Notice, Waiting } from "../parts/Notice";
import { describe, isTrace, readTrace } from "../trace/local";
import type { Run } from "../types";
import { RunTable, SearchBox } from "./RunTable";
import { TraceView } from "./TraceView";

const MAX_SHOWN = 500;
const MAX_FAULTS = 5;

interface Folder {
  files: Map<string, File>;
  runs: Run[];
  faults: string[];
}

/** It outlasts a visit to another view. */
let opened: Folder | null = null;

async function readFolder(all: File[]): Promise<Folder> {
  const folder: Folder = { files: new Map(), runs: [], faults: [] };
  for (const file of all.filter(isTrace)) {
    let id = file.name.replace(/\.jsonl$/i, "").replace(/\W/g, "_");
    while (folder.files.has(id)) id += "_";
    try {
      folder.runs.push({ ...describe(file, await readTrace(file)), id });
      folder.files.set(id, file);
    } catch (error) {
      folder.faults.push(reason(error));
    }
  }
  if (!all.some(isTrace)) folder.faults.push("This folder has no trace_*.jsonl files.");
  folder.runs.sort((a, b) => b.created_at - a.created_at);
  return folder;
}

export function LocalTraces({ id, step }: { id?: string; step?: string }): JSX.Element {
  const [isReading, setReading] = useState(false);
  const [search, setSearch] = useState("");
  const picker = useRef<HTMLInputElement>(null);
  const file = opened?.files.get(id ?? "");
  if (file) return <LocalTrace key={id} file={file} base={`#/traces/${id}`} step={step} />;

  const open = async (input: HTMLInputElement): Promise<void> => {
    setReading(true);
    opened = await readFolder([...(input.files ?? [])]);
    input.value = "";
    setReading(false);
  };
  const words = search.toLowerCase().split(/\s+/);
  const matches = (run: Run): boolean =>
    words.every((word) => [run.id, run.status, run.backend_model, run.task].join(" ").toLowerCase().includes(word));
  const [runs, faults] = [opened?.runs.filter(matches) ?? [], opened?.faults ?? []];
  return (
    <div class="page">
      <header class="bar">
        <h1>Trace files</h1>
        {Boolean(opened?.runs.length) && <SearchBox value={search} onInput={setSearch} />}
        <button class="primary" onClick={() => picker.current!.click()}>
          <Icon of={FolderOpen} /> Open a folder
        </button>
        <input
          hidden
          type="file"
          ref={picker}
          {...{ webkitdirectory: true }}
          onChange={(event) => open(event.currentTarget)}
        />
      </header>
      {isReading && <Waiting text="Reading" />}
      {faults.slice(0, MAX_FAULTS).map((fault) => (
        <Notice key={fault} text={fault} />
      ))}
      {faults.length > MAX_FAULTS && <Notice text={`${faults.length - MAX_FAULTS} more files could not be read.`} />}
      {opened?.runs.length ? (
        <RunTable runs={runs.slice(0, MAX_SHOWN)} hrefOf={(run) => `#/traces/${run.id}`} />
      ) : (
        <Empty icon={FolderOpen} title={id ? "Open this trace's folder again" : "Read traces from the command line"}>
          Choose a folder that <code>rhea run --trace-dir</code> or ResearchHarness wrote to. Your browser reads the
          files.
        </Empty>
      )}
      {runs.length > MAX_SHOWN && (
        <Notice tone="warning" text={`The newest ${MAX_SHOWN} are shown. Search to find the others.`} />
      )}
    </div>
  );
}

function LocalTrace({ file, base, step }: { file: File; base: string; step?: string }): JSX.Element {
  const { value: transcript, error } = useLoad(() => readTrace(file), [file]);
  return (
    <div class="page">
      <div class="bar">
        <a class="quiet" href="#/traces">
          <Icon of={ArrowLeft} /> Trace files
        </a>
        <code>{file.name}</code>
      </div>
      <Notice text={error} />
      {transcript && (
        <TraceView
          run={describe(file, transcript)}
          transcript={transcript}
          base={base}
          chosen={step}
          rebuild={(row) => post(`traces/calls/${row}`, file)}
        />
      )}
    </div>
  );
}
