import { useEffect, useState } from "preact/hooks";
import { reason } from "./format";

export interface Loaded<T> {
  value?: T;
  error?: string;
}

/** What `load` gave for the latest `inputs`. The earlier value stays until then. */
export function useLoad<T>(load: () => Promise<T>, inputs: unknown[]): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(() => {
    let isLatest = true;
    load().then(
      (value) => isLatest && setLoaded({ value }),
      (error) => isLatest && setLoaded({ error: reason(error) }),
    );
    return () => void (isLatest = false);
  }, inputs);
  return loaded;
}

/** `value`, once it has stopped changing. */
export function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 200);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** The parts of the address after `#/`. They go into API paths, so only plain ones are kept. */
export function useRoute(): string[] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const update = (): void => setHash(location.hash);
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return hash
    .split("/")
    .slice(1)
    .map((part) => part.replace(/\W/g, ""));
}

const kept = new Map<string, string>();

/** Text that outlasts a visit to another view. */
export function useKept(name: string): [string, (change: string | ((text: string) => string)) => void] {
  const [text, setText] = useState(kept.get(name) ?? "");
  const update = (change: string | ((text: string) => string)): void => {
    kept.set(name, typeof change === "string" ? change : change(kept.get(name) ?? ""));
    setText(kept.get(name)!);
  };
  return [text, update];
}

/** State that this browser remembers. */
export function useStored<T>(name: string, initial: T): [T, (change: (value: T) => T) => void] {
  const read = (): T => JSON.parse(localStorage.getItem(`rhea.v1.${name}`) ?? "null") ?? initial;
  const [value, setValue] = useState(read);
  useEffect(() => addEventListener("storage", () => setValue(read())), []);
  const update = (change: (value: T) => T): void => {
    // Another tab may have changed it.
    const changed = change(read());
    localStorage.setItem(`rhea.v1.${name}`, JSON.stringify(changed));
    setValue(changed);
  };
  return [value, update];
}
