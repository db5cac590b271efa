/** Numbers, times and names for people. */
import type { Usage } from "./types";

const plain = new Intl.NumberFormat();
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const count = (number: number): string => plain.format(number);
export const when = (seconds: number): string => (Number.isFinite(seconds) ? moment.format(seconds * 1000) : "–");
export const tokens = (usage: Usage | null): string =>
  usage ? count(usage.prompt_tokens + usage.completion_tokens) : "–";
export const cost = (amount: number | null): string => (amount === null ? "–" : amount.toFixed(4));
export const words = (name: string): string => name.replaceAll("_", " ");
export const baseName = (path: string): string => path.slice(path.lastIndexOf("/") + 1) || path;
export const reason = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${Number(seconds.toFixed(1))} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function size(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

export function dataUrl(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(reader.result as string));
    reader.addEventListener("error", () => reject(reader.error));
    reader.readAsDataURL(blob);
  });
}
