import { useEffect, useRef, useState } from "preact/hooks";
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

type Change<T> = (change: T | ((value: T) => T)) => void;

interface Keeper {
  get(name: string): unknown;
  set(name: string, value: unknown): unknown;
  delete(name: string): unknown;
}

/** Outlasts a reload. */
const inTab: Keeper = {
  get: (name) => JSON.parse(sessionStorage.getItem(`rhea.v1.${name}`) ?? "null"),
  set(name, value) {
    try {
      sessionStorage.setItem(`rhea.v1.${name}`, JSON.stringify(value));
    } catch {
      // It is too long for the storage, and an older value must not come back.
      this.delete(name);
    }
  },
  delete: (name) => sessionStorage.removeItem(`rhea.v1.${name}`),
};
/** For what is no JSON. */
export const inPage: Keeper = new Map();

/** State that outlasts a visit to another view. It moves along if its name changes. */
export function useKept<T>(name: string, initial: T, keeper = inTab): [T, Change<T>] {
  const [value, setValue] = useState(() => (keeper.get(name) as T | null) ?? initial);
  const latest = useRef({ name, value });
  if (latest.current.name !== name) {
    keeper.delete(latest.current.name);
    keeper.set((latest.current.name = name), value);
  }
  const update: Change<T> = (change) => {
    const { current } = latest;
    current.value =
      change instanceof Function ? change((keeper.get(current.name) as T | null) ?? current.value) : change;
    keeper.set(current.name, current.value);
    setValue(current.value);
  };
  return [value, update];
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
