/** From the rows of a trace to its steps. */
import type { Message, Row, Usage } from "../types";

interface Common {
  /** The row's index, and a call's place in it. */
  id: string;
  turn: number;
  delegated: boolean;
}

export interface ToolStep extends Common {
  kind: "tool";
  name: string;
  arguments: Record<string, unknown>;
  result?: { text: string; failed: boolean; seconds: number };
  pictures: string[];
}

export interface TextStep extends Common {
  kind: "text";
  label: string;
  text: string;
  pictures: string[];
}

export interface CallStep extends Common {
  kind: "call";
  row: Row;
  seconds: number;
  usage?: Usage;
}

export type Step = ToolStep | TextStep | CallStep;

/** In seconds from the run's start. */
export interface Span {
  id: string;
  start: number;
  seconds: number;
}

export function picturesIn(message?: Message): string[] {
  const urls = Array.isArray(message?.content) ? message.content.map((part) => part?.image_url?.url) : [];
  return urls.filter(isPicture);
}

/** Any other URL would make the browser fetch something. */
export function isPicture(url: unknown): url is string {
  return typeof url === "string" && url.startsWith("data:image/");
}

/** Steps are replaced and never changed, so that a view can tell which to draw again. */
export class Transcript {
  steps: Step[] = [];
  first?: Row;
  ending?: Row;
  task = "";
  seconds = 0;
  usage: Usage = { prompt_tokens: 0, completion_tokens: 0 };
  spans: { model: Span[]; tool: Span[] } = { model: [], tool: [] };
  context: { id: string; turn: number; tokens: number; wasTrimmed: boolean }[] = [];
  #open = new Map<string, number>();
  #wasTrimmed = false;

  add(row: Row): void {
    this.first ??= row;
    const before = this.seconds;
    this.seconds = (Date.parse(row.timestamp) - Date.parse(this.first.timestamp)) / 1000 || before;
    // ResearchHarness records no durations.
    const seconds = row.payload.seconds ?? this.seconds - before;
    const span = { id: String(row.event_index), start: Math.max(0, this.seconds - seconds), seconds };
    const common = { id: span.id, turn: row.turn_index, delegated: row.payload.purpose === "delegate" };
    const role = common.delegated ? row.payload.message?.role : row.role;

    if (row.termination) this.ending = row;
    else if (row.capture_type === "llm_call") this.#addCall(row, common, span);
    else if (row.capture_type === "compaction") {
      this.#wasTrimmed = true;
      this.#addText(common, "Trim", [row.text, row.payload.summary_text].join("\n\n").trim());
    } else if (role === "assistant") this.#addTurn(row, common);
    else if (role === "tool") this.#addResult(row, common, span);
    else if (role === "user") this.#addUser(row, common);
    else if (role === "system") this.#addText(common, "System", row.text);
    else if (row.error) this.#addText(common, "Error", row.error);
  }

  #addText(common: Common, label: string, text: string, pictures: string[] = []): void {
    if (text.trim() || pictures.length) this.steps.push({ ...common, kind: "text", label, text, pictures });
  }

  #addCall(row: Row, common: Common, span: Span): void {
    const usage = row.payload.usage ?? row.payload.response?.usage ?? undefined;
    this.steps.push({ ...common, kind: "call", row, seconds: span.seconds, usage });
    this.spans.model.push(span);
    if (!usage) return;
    this.usage.prompt_tokens += usage.prompt_tokens;
    this.usage.completion_tokens += usage.completion_tokens;
    if (["turn", "last_turn", undefined].includes(row.payload.purpose)) {
      this.context.push({ ...common, tokens: usage.prompt_tokens, wasTrimmed: this.#wasTrimmed });
      this.#wasTrimmed = false;
    }
  }

  #addTurn(row: Row, common: Common): void {
    const { reasoning_content, reasoning } = row.payload.message ?? {};
    this.#addText({ ...common, id: `${common.id}_thought` }, "Thought", reasoning_content ?? reasoning ?? "");
    this.#addText(common, row.tool_names.length ? "Remark" : "Reply", row.text);
    row.tool_names.forEach((name, at) => {
      const given = row.tool_arguments[at];
      const isObject = typeof given === "object" && given !== null;
      const call = { name, arguments: isObject ? (given as Record<string, unknown>) : { arguments: given } };
      this.#open.set(`${common.delegated}${row.tool_call_ids[at]}`, this.steps.length);
      this.steps.push({ ...common, ...call, id: `${common.id}_${at}`, kind: "tool", pictures: [] });
    });
  }

  #addResult(row: Row, common: Common, span: Span): void {
    const at = this.#open.get(`${common.delegated}${row.tool_call_ids[0]}`) ?? -1;
    const step = this.steps[at];
    if (step?.kind !== "tool") return this.#addText(common, "Result", row.text);
    const failed = Boolean(row.error) || /^exit_code: [^0]/.test(row.text);
    this.steps[at] = { ...step, result: { text: row.text, failed, seconds: span.seconds } };
    if (row.turn_index > 0) this.spans.tool.push({ ...span, id: step.id });
  }

  #addUser(row: Row, common: Common): void {
    const [pictures, last] = [picturesIn(row.payload.message), this.steps.at(-1)];
    // The pictures that tools have read follow their results.
    if (row.turn_index > 0 && pictures.length && last?.kind === "tool") {
      this.steps[this.steps.length - 1] = { ...last, pictures };
      return;
    }
    if (row.turn_index === 0) this.task = row.text;
    this.#addText(common, row.turn_index === 0 ? "User" : "Note", row.text, pictures);
  }
}
