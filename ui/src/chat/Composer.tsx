import { ArrowUp, FileText, Paperclip, Square, X } from "lucide";
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { dataUrl, reason } from "../format";
import { inPage, useKept } from "../hooks";
import { Icon } from "../parts/Icon";
import { Notice } from "../parts/Notice";
import type { InputPart } from "../types";

/** As base64 they must fit a request of 100 MiB. */
const MAX_BYTES = 70 << 20;
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

interface Attachment {
  file: File;
  url: string;
}

interface Props {
  /** Whose draft it holds. */
  chat: string;
  placeholder: string;
  onSend: (parts: InputPart[]) => Promise<void>;
  /** Given while a run is at work. */
  onStop?: () => Promise<unknown>;
  children: ComponentChildren;
}

function partsOf({ file, url }: Attachment): InputPart[] {
  if (!PICTURES.includes(file.type)) return [{ type: "input_file", filename: file.name, file_data: url }];
  // The API has no place for a picture's name.
  return [
    { type: "input_text", text: `[${file.name}]` },
    { type: "input_image", image_url: url },
  ];
}

export function Composer({ chat, placeholder, onSend, onStop, children }: Props): JSX.Element {
  const [text, setText] = useKept(`draft ${chat}`, "");
  const [attached, setAttached] = useKept<Attachment[]>(`attached ${chat}`, [], inPage);
  const [error, setError] = useState("");
  const [isSending, setSending] = useState(false);
  const [box, picker] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLInputElement>(null)];
  const attempt = (work: Promise<unknown>): Promise<void> =>
    work.then(
      () => setError(""),
      (it) => setError(reason(it)),
    );

  const attach = async (files: File[]): Promise<void> => {
    const bytes = [...files, ...attached.map((it) => it.file)].reduce((sum, file) => sum + file.size, 0);
    if (bytes > MAX_BYTES) throw new Error("A message can bring 70 MiB of files. Put larger ones in a workspace.");
    const unreadable = (file: File): never => {
      throw new Error(`${file.name} cannot be read. Attach files, and not folders.`);
    };
    const read = await Promise.all(
      files.map(async (file) => ({ file, url: await dataUrl(file).catch(() => unreadable(file)) })),
    );
    setAttached((before) => [...before, ...read]);
  };
  const take = (event: Event, data: DataTransfer | null): void => {
    // Office programs copy text together with a picture of it.
    if (!data?.files.length || (event.type === "paste" && data.types.includes("text/rtf"))) return;
    event.preventDefault();
    void attempt(attach([...data.files]));
  };
  useEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;
    addEventListener("dragover", (event) => event.preventDefault(), { signal });
    addEventListener("drop", (event) => take(event, event.dataTransfer), { signal });
    return () => leaving.abort();
  }, [attached]);
  useEffect(() => box.current!.focus(), [placeholder]);

  const canSend = !onStop && !isSending && (text.trim() !== "" || attached.length > 0);
  const send = async (): Promise<void> => {
    setSending(true);
    const words: InputPart[] = text.trim() ? [{ type: "input_text", text: text.trim() }] : [];
    await onSend([...words, ...attached.flatMap(partsOf)]).finally(() => setSending(false));
    setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
    setAttached((now) => now.filter((it) => !attached.includes(it)));
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.isComposing) return;
    if (event.key === "Escape" && onStop) void attempt(onStop());
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    if (canSend) void attempt(send());
  };

  return (
    <div class="dock">
      <Notice text={error} />
      <div class="composer">
        <div class="chips">
          {attached.map((it, at) => (
            <button
              class="chip"
              key={at}
              aria-label={`Remove ${it.file.name}`}
              onClick={() => setAttached(attached.filter((other) => other !== it))}
            >
              {PICTURES.includes(it.file.type) ? <img src={it.url} alt="" /> : <Icon of={FileText} />}
              <bdi>{it.file.name}</bdi>
              <Icon of={X} />
            </button>
          ))}
        </div>
        <textarea
          ref={box}
          rows={1}
          aria-label="Message"
          placeholder={placeholder}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={(event) => take(event, event.clipboardData)}
        />
        <div class="tools">
          <button class="quiet" aria-label="Attach files" title="Attach files" onClick={() => picker.current!.click()}>
            <Icon of={Paperclip} />
          </button>
          <input
            hidden
            multiple
            type="file"
            ref={picker}
            onChange={({ currentTarget: input }) => attempt(attach([...input.files!])).then(() => (input.value = ""))}
          />
          {children}
          {onStop ? (
            <button class="primary round" aria-label="Stop" title="Stop (Esc)" onClick={() => attempt(onStop())}>
              <Icon of={Square} />
            </button>
          ) : (
            <button
              class="primary round"
              aria-label="Send"
              title="Send (Enter)"
              disabled={!canSend}
              onClick={() => attempt(send())}
            >
              <Icon of={ArrowUp} />
            </button>
          )}
        </div>
      </div>
    </div>
  );
}
