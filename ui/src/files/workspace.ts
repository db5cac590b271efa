/** Reading a run's files. */
import { createContext } from "preact";
import { filePath, send } from "../api";
import { dataUrl } from "../format";

const MAX_PICTURE_BYTES = 25 << 20;
export const MAX_TEXT_BYTES = 200_000;
const PICTURES = new Map(
  Object.entries({ png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif", webp: "webp", svg: "svg+xml" }),
);

export interface Files {
  run: string;
  root: string | null;
  preview: (path: string) => void;
}

/** Where the paths in an answer lead. */
export const Workspace = createContext<Files | null>(null);

export const pictureType = (path: string): string | undefined => PICTURES.get(path.split(".").at(-1)!.toLowerCase());

/** As a data URL, in which an SVG file can neither run nor share the app's origin. */
export async function pictureOf(run: string, path: string): Promise<string> {
  const response = await send(filePath(run, path));
  if (!pictureType(path) || Number(response.headers.get("content-length")) > MAX_PICTURE_BYTES) {
    void response.body?.cancel();
    throw new Error("This is no picture of up to 25 MiB. Download it to see it.");
  }
  return dataUrl(new Blob([await response.blob()], { type: `image/${pictureType(path)}` }));
}

/** The start of a file. */
export async function textOf(run: string, path: string): Promise<{ text: string; isCut: boolean }> {
  const response = await send(filePath(run, path));
  const [reader, pieces] = [response.body!.getReader(), [] as Uint8Array<ArrayBuffer>[]];
  for (let bytes = 0; bytes < MAX_TEXT_BYTES; bytes += pieces.at(-1)!.length) {
    const { done, value } = await reader.read();
    if (done) break;
    pieces.push(value);
  }
  void reader.cancel();
  const text = await new Blob(pieces).slice(0, MAX_TEXT_BYTES).text();
  if (text.includes("\0") || text.startsWith("%PDF")) throw new Error("This is not UTF-8 text. Download it to see it.");
  return { text, isCut: Number(response.headers.get("content-length")) > MAX_TEXT_BYTES };
}
