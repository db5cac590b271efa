import { useEffect, useState } from "preact/hooks";
import { follow, get } from "../api";
import { reason } from "../format";
import type { Run } from "../types";
import { Transcript } from "./transcript";

const REDRAW_MS = 120;

export interface Followed {
  transcript: Transcript;
  run?: Run;
  /** The run has ended, and every row is here. */
  isWhole?: boolean;
  error?: string;
}

/** A run and its steps, kept up to date while it works. Give the component `id` as its key. */
export function useRun(id: string): Followed {
  const [followed, setFollowed] = useState<Followed>(() => ({ transcript: new Transcript() }));
  useEffect(() => {
    const leaving = new AbortController();
    const update = (change: Partial<Followed>): void => setFollowed((before) => ({ ...before, ...change }));
    let timer = 0;
    const redrawSoon = (): void => {
      timer ||= setTimeout(() => {
        timer = 0;
        update({});
      }, REDRAW_MS);
    };
    const watch = async (): Promise<void> => {
      update({ run: await get<Run>(`runs/${id}`) });
      const run = await follow(
        id,
        (rows) => {
          rows.forEach((row) => followed.transcript.add(row));
          redrawSoon();
        },
        leaving.signal,
      );
      clearTimeout(timer);
      update({ run, isWhole: true });
    };
    watch().catch((error) => update({ error: reason(error) }));
    return () => leaving.abort();
  }, [id]);
  return followed;
}
