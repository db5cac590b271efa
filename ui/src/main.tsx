import { render, type ComponentChildren, type JSX } from "preact";
import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";
import { KEY_NEEDED } from "./api";
import { Chat } from "./chat/Chat";
import { reason } from "./format";
import { useRoute, useStored } from "./hooks";
import { KeyForm } from "./KeyForm";
import { Notice } from "./parts/Notice";
import { LocalTraces } from "./runs/LocalTraces";
import { RunList } from "./runs/RunList";
import { RunPage } from "./runs/RunPage";
import { Sidebar, type Remembered } from "./Sidebar";

const MAX_CHATS = 100;

function App(): JSX.Element {
  const route = useRoute();
  const [view, id, step] = route;
  const [chats, setChats] = useStored<Remembered[]>("chats", []);
  const [needsKey, setNeedsKey] = useState(false);
  const [clearings, setClearings] = useState(0);
  useEffect(() => addEventListener(KEY_NEEDED, () => setNeedsKey(true)), []);

  // A chat's address changes with each of its runs, and that must not open it anew.
  const chat = useRef<{ key: number; at?: string; next?: string }>({ key: 0, at: id });
  if (id !== chat.current.at)
    chat.current = { key: chat.current.key + Number(!id || id !== chat.current.next), at: id };
  const key = `${chat.current.key} ${clearings} ${view === "runs" || view === "traces"}`;
  const shown = useRef(key);
  shown.current = key;
  const onRun = (run: string, words: string): void => {
    setChats((all) => {
      const before = all.find((it) => it.id === id);
      const earlier = [...(before?.earlier ?? []), ...(id ? [id] : [])];
      return [
        { id: run, title: before?.title ?? words.slice(0, 100), earlier },
        ...all.filter((it) => it !== before),
      ].slice(0, MAX_CHATS);
    });
    // The user may have gone elsewhere while the message was on its way.
    if (shown.current !== key) return;
    chat.current.next = run;
    location.replace(`#/chat/${run}`);
  };
  // The chat may have gone on in another tab, or since this address went into the history.
  const later = view === "chat" ? chats.find((it) => it.earlier.includes(id ?? ""))?.id : undefined;
  useEffect(() => void (later && location.replace(`#/chat/${later}`)), [later, id]);

  const content = (): JSX.Element => {
    if (needsKey) return <KeyForm onDone={() => setNeedsKey(false)} />;
    if (view === "traces") return <LocalTraces id={id} step={step} />;
    if (view === "runs") return id ? <RunPage key={id} id={id} step={step} /> : <RunList />;
    const known = chats.find((it) => it.id === id || it.earlier.includes(id ?? ""));
    return <Chat key={key} opened={id} name={known?.earlier[0] ?? id ?? "new"} onRun={onRun} />;
  };
  return (
    <>
      <Sidebar
        route={route}
        chats={needsKey ? [] : chats}
        onNew={() => !id && setClearings(clearings + 1)}
        onForget={(gone) => setChats((all) => all.filter((it) => it.id !== gone))}
      />
      <main>
        <Guarded at={route.join("/")}>{content()}</Guarded>
      </main>
    </>
  );
}

/** A trace from disk can hold anything. */
function Guarded({ at, children }: { at: string; children: ComponentChildren }): JSX.Element {
  const [error, reset] = useErrorBoundary();
  useEffect(() => void (error && reset()), [at]);
  return error ? (
    <div class="page">
      <Notice text={`This cannot be shown: ${reason(error)}`} />
    </div>
  ) : (
    <>{children}</>
  );
}

render(<App />, document.body.appendChild(Object.assign(document.createElement("div"), { className: "app" })));
