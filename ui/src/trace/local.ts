/** Traces from the user's own disk. */
import type { Row, Run } from "../types";
import { Transcript } from "./transcript";

const MAX_BYTES = 500 << 20;
const TEXTS = ["timestamp", "model_name", "workspace_root", "role", "text", "termination", "error"] as const;
const LISTS = ["tool_call_ids", "tool_names", "tool_arguments"] as const;

export const isTrace = (file: File): boolean => /^trace_.*\.jsonl$/i.test(file.name);

export async function readTrace(file: File): Promise<Transcript> {
  if (file.size > MAX_BYTES) throw new Error(`${file.name} is over the limit of 500 MiB.`);
  const [lines, transcript] = [(await file.text()).split("\n"), new Transcript()];
  lines.forEach((line, at) => {
    try {
      if (line.trim()) transcript.add(rowOf(line));
    } catch {
      // A crash can cut the last row short.
      if (at < lines.length - 1 || at === 0)
        throw new Error(`${file.name}, line ${at + 1}: this is not a row of JSON from a trace.`);
    }
  });
  if (!transcript.first) throw new Error(`${file.name} is empty.`);
  return transcript;
}

function rowOf(line: string): Row {
  const row = JSON.parse(line);
  if (!Number.isInteger(row.event_index)) throw new TypeError("no event_index");
  for (const name of TEXTS) row[name] = String(row[name] ?? "");
  for (const name of LISTS) row[name] = Array.isArray(row[name]) ? row[name] : [];
  return { ...row, tool_names: row.tool_names.map(String), payload: row.payload ?? {} };
}

/** As the server would describe it. */
export function describe(file: File, { first, ending, task, seconds, usage }: Transcript): Run {
  const created = Date.parse(first?.timestamp ?? "") / 1000;
  const termination = ending?.termination ?? null;
  const known = new Map([
    [null, "interrupted"],
    ["result", "completed"],
    ["cancelled", "cancelled"],
    ["tool_calls", "handed_over"],
  ]);
  return {
    id: file.name,
    status: known.get(termination) ?? (ending?.error ? "failed" : "incomplete"),
    termination,
    created_at: created,
    ended_at: created + seconds,
    model: "",
    backend_model: first?.model_name ?? "",
    profile: "",
    // ResearchHarness puts a heading of its own before the task.
    task: task.replace(/^Current workspace root:[^]*?\n\n(Prompt:\n)?/, "").slice(0, 200),
    previous_run_id: null,
    workspace: first?.workspace_root ?? null,
    usage,
    cost: ending?.payload.cost ?? null,
    answer: ending?.text,
    error: ending?.error,
    warnings: ending?.payload.warnings,
  };
}
