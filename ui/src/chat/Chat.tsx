import { Sparkles } from "lucide";
import type { JSX, RefObject } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { get, post } from "../api";
import { reason } from "../format";
import { useKept, useLoad, useSettled } from "../hooks";
import { Empty, Notice, Waiting } from "../parts/Notice";
import type { InputPart, Profiles } from "../types";
import { Composer } from "./Composer";
import { Exchange } from "./Exchange";
import { Options } from "./Options";
import { begin, canContinue, chainOf, labelOf, type Choices, type Ending } from "./requests";

const NEAR_THE_END = 120;

interface Props {
  /** The latest run when the chat was opened. */
  opened?: string;
  /** Stays the same from its first run on. */
  name: string;
  onRun: (id: string, words: string) => void;
}

export function Chat({ opened, name, onRun }: Props): JSX.Element {
  const [chain, setChain] = useState<string[]>([]);
  const [endings, setEndings] = useState<Record<string, Ending | null>>({});
  const [earlier, setEarlier] = useState<Choices>({ model: "", profile: "", workspace: "" });
  const [changes, setChanges] = useKept<Partial<Choices>>(`choices ${name}`, {});
  const choices = { ...earlier, ...changes };
  const [error, setError] = useState("");
  const model = useSettled(labelOf(choices.model));
  const profiles = useLoad(() => get<Profiles>("profiles", { model }), [model]);
  const { scroller, content, stick } = useSticky();
  useEffect(() => {
    const open = async (id: string): Promise<void> => {
      const { ids, choices: last } = await chainOf(id);
      setEarlier(last);
      setChain(ids);
    };
    if (opened) open(opened).catch((it) => setError(`This chat cannot be opened: ${reason(it)}`));
  }, []);

  const latest = chain.at(-1);
  const isOpening = Boolean(opened) && !latest && !error;
  const after = chain.map((id) => endings[id]).findLast((ending) => ending && canContinue(ending)) ?? undefined;
  const send = async (parts: InputPart[]): Promise<void> => {
    if (isOpening || chain.some((id) => !(id in endings))) throw new Error("The chat is still loading. Try again.");
    const { data } = await get<Profiles>("profiles", { model: labelOf(choices.model) });
    const profile = data.find(({ id }) => id === choices.profile) ?? data[0];
    const id = await begin(parts, after, { ...choices, profile: profile?.id ?? "" }, profile?.asks_user ?? false);
    setChain([...chain, id]);
    setEarlier(choices);
    setChanges({});
    stick();
    onRun(id, parts.find((part) => part.type === "input_text")?.text ?? "Files");
  };
  const stop = latest && !(latest in endings) ? () => post(`runs/${latest}/cancel`) : undefined;
  const since = chain.map((id) => endings[id]?.run.created_at).find(Boolean);

  return (
    <div class={latest || isOpening ? "chat" : "chat fresh"}>
      <h1 class="unseen">Chat</h1>
      <div class="scroller" ref={scroller}>
        <div class="column" ref={content}>
          <Notice text={error || profiles.error} />
          {isOpening && <Waiting />}
          {!latest && !isOpening && (
            <Empty icon={Sparkles} title="What shall we work on?">
              Ask a question, or drop in data, papers and pictures. Rhea can search, read, and run code in a sandbox.
            </Empty>
          )}
          {chain.map((id) => (
            <Exchange
              key={id}
              id={id}
              filesSince={id === latest ? since : undefined}
              onEnd={(ending) => setEndings((before) => ({ ...before, [id]: ending }))}
            />
          ))}
        </div>
      </div>
      <Composer
        chat={name}
        placeholder={after?.question && !stop ? "Type your answer" : "Message Rhea"}
        onSend={send}
        onStop={stop}
      >
        <Options
          choices={choices}
          profiles={profiles.value}
          inherited={after?.run.workspace}
          onChange={(change) => setChanges({ ...changes, ...change })}
        />
      </Composer>
    </div>
  );
}

/** Keeps the end in view as it grows, unless the user has scrolled away or is unfolding a step. */
function useSticky(): {
  scroller: RefObject<HTMLDivElement | null>;
  content: RefObject<HTMLDivElement | null>;
  stick: () => void;
} {
  const [scroller, content, sticks] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null), useRef(true)];
  useEffect(() => {
    const view = scroller.current!;
    let before = 0;
    view.addEventListener("scroll", () => {
      const isNear = view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_THE_END;
      sticks.current = isNear || (sticks.current && view.scrollTop >= before);
      before = view.scrollTop;
    });
    view.addEventListener("click", () => (sticks.current = false));
    const growth = new ResizeObserver(() => sticks.current && view.scrollTo(0, view.scrollHeight));
    growth.observe(content.current!);
    return () => growth.disconnect();
  }, []);
  return { scroller, content, stick: () => void (sticks.current = true) };
}
