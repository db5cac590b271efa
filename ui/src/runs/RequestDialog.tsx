/** Exactly what the model was sent in one call. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useLoad } from "../hooks";
import { Dialog } from "../parts/Dialog";
import { Notice, Waiting } from "../parts/Notice";
import { Pictures } from "../steps/ToolBody";
import { picturesIn } from "../trace/transcript";
import type { Message, Payload, Row } from "../types";

interface Props {
  row: Row;
  /** Spells out a row that refers to earlier ones. */
  rebuild: (row: number) => Promise<Row>;
  onClose: () => void;
}

export function RequestDialog({ row, rebuild, onClose }: Props): JSX.Element {
  const [isRaw, setRaw] = useState(false);
  const { value, error } = useLoad(
    async () => (row.payload.request_messages ? row : await rebuild(row.event_index)).payload,
    [row],
  );
  const toggle = (
    <button class="quiet" aria-pressed={isRaw} onClick={() => setRaw(!isRaw)}>
      JSON
    </button>
  );
  return (
    <Dialog title={`What the model saw in turn ${row.turn_index}`} actions={toggle} onClose={onClose}>
      <Notice text={error} />
      {!value && !error && <Waiting />}
      {value &&
        (isRaw ? (
          <pre class="output whole" tabIndex={0}>
            {JSON.stringify(bodyOf(value), null, 2)}
          </pre>
        ) : (
          <Messages request={value} />
        ))}
    </Dialog>
  );
}

function bodyOf({ request_body, request_fields, request_messages: messages, native_tools: tools }: Payload): unknown {
  return request_body ?? { ...(request_fields as object), messages, ...(tools?.length ? { tools } : {}) };
}

function Messages({ request }: { request: Payload }): JSX.Element {
  return (
    <>
      {Boolean(request.request_body) && (
        <Notice tone="warning" text="The backend got these messages in another protocol. JSON shows that body." />
      )}
      {Boolean(request.native_tools?.length) && (
        <details class="message">
          <summary>{request.native_tools!.length} tools</summary>
          <pre class="output" tabIndex={0}>
            {JSON.stringify(request.native_tools, null, 2)}
          </pre>
        </details>
      )}
      {request.request_messages?.map((message, at) => (
        <div class="message" key={at}>
          <h3>{message.role}</h3>
          <pre class="words">{textOf(message)}</pre>
          <Pictures urls={picturesIn(message)} />
        </div>
      ))}
    </>
  );
}

function textOf({ content, reasoning_content, reasoning, tool_calls }: Message): string {
  const texts = Array.isArray(content) ? content.map((part) => part.text) : [content];
  const calls = tool_calls?.map((call) => `${call.function.name}(${call.function.arguments})`) ?? [];
  return [reasoning_content ?? reasoning, ...texts, ...calls].filter(Boolean).join("\n");
}
