import { ArrowUp, Folder } from "lucide";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { get } from "../api";
import { baseName } from "../format";
import { useLoad } from "../hooks";
import { Dialog } from "../parts/Dialog";
import { Icon } from "../parts/Icon";
import { Notice } from "../parts/Notice";
import type { Folders } from "../types";

interface Props {
  start: string;
  /** A conversation that has a workspace keeps it unless another is chosen. */
  mayClear: boolean;
  /** With an empty path for no choice. */
  onPick: (path: string) => void;
  onClose: () => void;
}

export function FolderPicker({ start, mayClear, onPick, onClose }: Props): JSX.Element {
  const [path, go] = useState(start);
  const [typed, setTyped] = useState(start);
  const { value: here, error } = useLoad(() => get<Folders>("folders", { path }), [path]);
  useEffect(() => void (here && setTyped(here.path ?? "")), [here]);
  return (
    <Dialog title="Choose a workspace" onClose={onClose}>
      <div class="bar">
        <button
          class="quiet"
          aria-label="Up"
          disabled={here && (!here.path || here.path === "/")}
          onClick={() => go(here?.parent ?? "")}
        >
          <Icon of={ArrowUp} />
        </button>
        <input
          class="field"
          aria-label="Path"
          placeholder="Type a path and press Enter"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && go(typed.trim())}
        />
      </div>
      <Notice text={error} />
      <div class="folders">
        {here?.folders.map((folder) => (
          <button class="quiet" key={folder} onClick={() => go(folder)}>
            <Icon of={Folder} />
            <bdi>{here.path ? baseName(folder) : folder}</bdi>
          </button>
        ))}
        {here?.folders.length === 0 && <small>No folders inside.</small>}
        {here?.has_more && <small>There are more. Type a path to reach them.</small>}
      </div>
      {here?.path && here.refusal ? (
        <Notice tone="warning" text={here.refusal.replace("workspace-root", "This folder cannot be used")} />
      ) : (
        <small>The agent can read, change and delete anything in its workspace.</small>
      )}
      <div class="bar end">
        {start && mayClear && (
          <button class="quiet" onClick={() => onPick("")}>
            Choose none
          </button>
        )}
        <button
          class="primary"
          disabled={!here?.path || here.refusal !== null || typed !== here.path}
          onClick={() => onPick(here!.path!)}
        >
          Use this folder
        </button>
      </div>
    </Dialog>
  );
}
