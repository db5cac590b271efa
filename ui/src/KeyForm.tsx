import { KeyRound } from "lucide";
import type { JSX } from "preact";
import { storedKey, storeKey } from "./api";
import { Empty, Notice } from "./parts/Notice";

export function KeyForm({ onDone }: { onDone: () => void }): JSX.Element {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    storeKey(String(new FormData(event.currentTarget as HTMLFormElement).get("key")).trim());
    onDone();
  };
  return (
    <form class="page key" onSubmit={submit}>
      <h1 class="unseen">Key</h1>
      <Empty icon={KeyRound} title="This server needs a key">
        Give one of its <code>SERVER_API_KEYS</code>. It is kept until you close this tab.
      </Empty>
      <Notice text={storedKey() && "The server did not accept that key."} />
      <div class="bar">
        <input
          class="field"
          name="key"
          type="password"
          aria-label="Key"
          required
          pattern="[ -~]+"
          ref={(input) => input?.focus()}
        />
        <button class="primary">Continue</button>
      </div>
    </form>
  );
}
