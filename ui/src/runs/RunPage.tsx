import { ArrowLeft, Square } from "lucide";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { get, isLive, post } from "../api";
import { FileList, InWorkspace } from "../files/Files";
import { reason } from "../format";
import { useLoad } from "../hooks";
import { Icon } from "../parts/Icon";
import { Notice, Waiting } from "../parts/Notice";
import { useRun } from "../trace/use-run";
import { TraceView } from "./TraceView";

export function RunPage({ id, step }: { id: string; step?: string }): JSX.Element {
  const { run, transcript, isWhole, error } = useRun(id);
  const isAChat = useLoad(() => get(`responses/${id}/input_items`, { limit: 1 }), []).value !== undefined;
  const [fault, setFault] = useState("");
  return (
    <div class="page">
      <div class="bar">
        <a class="quiet" href="#/runs">
          <Icon of={ArrowLeft} /> Runs
        </a>
        <code>{id}</code>
        {isAChat && (
          <a class="quiet" href={`#/chat/${id}`}>
            Open as chat
          </a>
        )}
        {run?.previous_run_id && (
          <a class="quiet" href={`#/runs/${run.previous_run_id}`}>
            Previous run
          </a>
        )}
        {run && isLive(run) && (
          <button class="quiet" onClick={() => post(`runs/${id}/cancel`).catch((it) => setFault(reason(it)))}>
            <Icon of={Square} /> Stop
          </button>
        )}
      </div>
      <Notice text={error ?? fault} />
      {!run && !error && <Waiting />}
      {run && (
        <InWorkspace run={run}>
          <TraceView
            run={run}
            transcript={transcript}
            base={`#/runs/${id}`}
            chosen={step}
            rebuild={(row) => get(`runs/${id}/calls/${row}`)}
          >
            {isWhole && <FileList since={run.created_at} />}
          </TraceView>
        </InWorkspace>
      )}
    </div>
  );
}
