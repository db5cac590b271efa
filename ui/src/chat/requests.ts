/** A chat is a chain of stored responses, and its address is the latest one's. */
import { ApiError, get, patiently, post } from "../api";
import type { InputItem, InputPart, OutputItem, Profiles, Run, Source } from "../types";

const ASK_USER = {
  type: "function",
  name: "AskUser",
  description: "Ask the user for something that you need and cannot find out.",
  parameters: {
    type: "object",
    properties: {
      question: { type: "string" },
      context: { type: "string", description: "What the user needs to know to answer" },
    },
    required: ["question"],
  },
};

/** What the user has chosen for the next run. Empty strings leave it to the server. */
export interface Choices {
  model: string;
  profile: string;
  workspace: string;
}

export interface Ending {
  run: Run;
  sources: Source[];
  question?: { id: string; question: string; context: string };
}

export const labelOf = (model: string): string => (model.trim() ? `RH--${model.trim()}` : "RH");

/** A chat's runs, oldest first and back to one that has been deleted; and the choices of its latest. */
export async function chainOf(id: string): Promise<{ ids: string[]; choices: Choices }> {
  const [latest, ids] = [await get<Run>(`runs/${id}`), [] as string[]];
  for (let run: Run | null = latest; run;) {
    ids.unshift(run.id);
    run = run.previous_run_id ? await get<Run>(`runs/${run.previous_run_id}`).catch(unlessGone) : null;
  }
  // A run that was interrupted hands nothing on, so a folder that the user chose is named again.
  const workspace = latest.workspace?.endsWith("/agent_workspace") === false ? latest.workspace : "";
  const model = latest.model.startsWith("RH--") ? latest.backend_model : "";
  const { data } = await get<Profiles>("profiles", { model: labelOf(model) });
  return { ids, choices: { model, profile: latest.profile === data[0]?.id ? "" : latest.profile, workspace } };
}

function unlessGone(error: unknown): null {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
}

export async function endingOf(run: Run): Promise<Ending> {
  const { output } = await patiently(() => get<{ output: OutputItem[] }>(`responses/${run.id}`));
  const sources = output.flatMap((item) => item.content ?? []).flatMap((part) => part.annotations ?? []);
  const call = output.find((item) => item.type === "function_call");
  const { question = "", context = "" } = JSON.parse(call?.arguments ?? "{}");
  return {
    run,
    sources,
    question: call && { id: call.call_id!, question: String(question), context: String(context ?? "") },
  };
}

/** A run whose own input the model refused would fail every later one too. */
export function canContinue({ run }: Ending): boolean {
  const wasRefused = ["images_not_supported", "context_length_exceeded"].includes(run.termination ?? "");
  return run.status !== "interrupted" && run.workspace !== null && !wasRefused;
}

export async function begin(
  parts: InputPart[],
  after: Ending | undefined,
  choices: Choices,
  mayAsk: boolean,
): Promise<string> {
  const reply = after?.question && { type: "function_call_output", call_id: after.question.id, output: parts };
  const input: InputItem[] = [reply ?? { type: "message", role: "user", content: parts }];
  const { id } = await post<{ id: string }>("responses", {
    model: labelOf(choices.model),
    input,
    background: true,
    previous_response_id: after?.run.id,
    "agent-profile": choices.profile || undefined,
    "workspace-root": choices.workspace || undefined,
    ...(mayAsk ? { tools: [ASK_USER], parallel_tool_calls: false } : {}),
  });
  return id.replace("resp_", "run_");
}
