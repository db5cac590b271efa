import { useEffect, useState } from "preact/hooks";
import { follow, get, patiently } from "../api";
import { reason } from "../format";
import type { Row, Run } from "../types";
import { Transcript } from "./transcript";

const REDRAW_MS = 120;

export interface Followed {
  transcript: Transcript;
  run?: Run;
  /** The run has ended, and every row is here. */
  isWhole?: boolean;
  /** The server cannot be reached just now. */
  isLost?: boolean;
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
        update({ isLost: false });
      }, REDRAW_MS);
    };
    const watch = async (): Promise<void> => {
      const { signal } = leaving;
      const onLost = (): void => update({ isLost: true });
      update({ run: await patiently(() => get<Run>(`runs/${id}`), signal, onLost) });
      const take = (rows: Row[]): void => {
        rows.forEach((row) => followed.transcript.add(row));
        redrawSoon();
      };
      const run = await follow(id, { take, onLost, signal });
      clearTimeout(timer);
      update({ run, isWhole: true, isLost: false });
    };
    watch().catch((error) => update({ error: reason(error) }));
    return () => leaving.abort();
  }, [id]);
  return followed;
}
