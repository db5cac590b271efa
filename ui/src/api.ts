/** The app's only way to the server: its public API. */
import { createParser } from "eventsource-parser";
import type { Row, Run } from "./types";

const KEY = "rhea.key";
const RETRY_MS = 1500;
export const KEY_NEEDED = "rhea:key-needed";

export class ApiError extends Error {
  /** 0 if the server could not be reached. */
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

export const storedKey = (): string | null => sessionStorage.getItem(KEY);
export const storeKey = (key: string): void => sessionStorage.setItem(KEY, key);
export const isLive = (run: Run): boolean => run.status === "queued" || run.status === "running";

export async function send(path: string, init: RequestInit = {}): Promise<Response> {
  const key = storedKey();
  const headers = new Headers(key ? { authorization: `Bearer ${key}` } : {});
  const response = await fetch(`v1/${path}`, { ...init, headers }).catch(() => {
    throw new ApiError("The server cannot be reached. Is it still running?", 0);
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event(KEY_NEEDED));
  const body = await response.json().catch(() => null);
  throw new ApiError(body?.error?.message ?? `The server answered ${response.status}.`, response.status);
}

export async function get<T>(path: string, query: Record<string, string | number | undefined> = {}): Promise<T> {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return (await send(given.length ? `${path}?${new URLSearchParams(given)}` : path)).json();
}

export async function post<T>(path: string, body: Blob | object = {}): Promise<T> {
  return (await send(path, { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) })).json();
}

const pause = (): Promise<void> => new Promise((resolve) => setTimeout(resolve, RETRY_MS));

/** Tries again for as long as the server cannot be reached. */
export async function patiently<T>(request: () => Promise<T>, signal?: AbortSignal, onLost?: () => void): Promise<T> {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (signal?.aborted || (error instanceof ApiError && error.status)) throw error;
      onLost?.();
      await pause();
    }
  }
}

interface Follower {
  take: (rows: Row[]) => void;
  onLost: () => void;
  signal: AbortSignal;
}

/** Hands over each row of a trace once, also across lost connections, and returns the run once it has ended. */
export async function follow(id: string, { take, onLost, signal }: Follower): Promise<Run> {
  let last = 0;
  const read = async (): Promise<Run> => {
    // A browser opens six connections to a server, and tabs in the background must not hold them.
    while (document.hidden && !signal.aborted) await pause();
    const hiding = new AbortController();
    document.addEventListener("visibilitychange", () => hiding.abort(), { once: true, signal });
    const response = await send(`runs/${id}/events?starting_after=${last}`, {
      signal: AbortSignal.any([signal, hiding.signal]),
    });
    const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
    const rows: Row[] = [];
    const parser = createParser({ onEvent: (event) => rows.push(JSON.parse(event.data)) });
    take([]);
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      parser.feed(piece.value);
      last = rows.at(-1)?.event_index ?? last;
      take(rows.splice(0));
    }
    return get<Run>(`runs/${id}`);
  };
  for (;;) {
    const run = await patiently(read, signal, () => !document.hidden && onLost());
    if (!isLive(run)) return run;
    await pause();
  }
}

export function filePath(run: string, path: string): string {
  const parts = path.split("/").filter((part) => !["", ".", ".."].includes(part));
  return `runs/${run}/files/${parts.map(encodeURIComponent).join("/")}`;
}

/** A link cannot carry the key, so with one the file passes through memory. */
export async function download(path: string, name: string): Promise<void> {
  const href = storedKey() ? URL.createObjectURL(await (await send(path)).blob()) : `v1/${path}`;
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
