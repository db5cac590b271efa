/** What the API sends, as far as the app reads it. */

export interface Usage {
  prompt_tokens: number;
  completion_tokens: number;
}

export interface Run {
  id: string;
  status: string;
  termination: string | null;
  created_at: number;
  ended_at: number | null;
  model: string;
  backend_model: string;
  profile: string;
  task: string;
  previous_run_id: string | null;
  workspace: string | null;
  usage: Usage | null;
  cost: number | null;
  answer?: string | null;
  error?: string | null;
  warnings?: string[];
}

export interface List<T> {
  data: T[];
  has_more: boolean;
  last_id: string;
}

export interface Message {
  role: string;
  content?: string | { text?: string; image_url?: { url: string } }[] | null;
  reasoning_content?: string;
  reasoning?: string;
  tool_calls?: { function: { name: string; arguments: string } }[];
}

/** A line of a trace: Rhea's, or ResearchHarness's. */
export interface Row {
  event_index: number;
  turn_index: number;
  timestamp: string;
  model_name: string;
  workspace_root: string;
  role: string;
  text: string;
  tool_call_ids: string[];
  tool_names: string[];
  tool_arguments: unknown[];
  finish_reason: string;
  termination: string;
  error: string;
  capture_type: string;
  payload: Payload;
}

export interface Payload {
  purpose?: string;
  message?: Message;
  seconds?: number;
  usage?: Usage;
  cost?: number;
  warnings?: string[];
  summary_text?: string;
  response?: { usage?: Usage };
  request_messages?: Message[];
  native_tools?: unknown[];
  request_fields?: unknown;
  request_body?: unknown;
}

export type InputPart =
  | { type: "input_text"; text: string }
  | { type: "input_image"; image_url?: string }
  | { type: "input_file"; filename?: string; file_data?: string };

export interface InputItem {
  type: string;
  role?: string;
  content?: InputPart[];
  call_id?: string;
  output?: string | InputPart[];
}

export interface Source {
  url: string;
  title: string;
}

export interface OutputItem {
  type: string;
  call_id?: string;
  arguments?: string;
  content?: { annotations?: Source[] }[];
}

export interface Profiles {
  backend_model: string;
  data: { id: string; description: string; asks_user: boolean }[];
}

export interface Folders {
  path: string | null;
  parent: string | null;
  refusal: string | null;
  folders: string[];
  has_more?: boolean;
}

export interface RunFile {
  id: string;
  bytes: number | null;
}
