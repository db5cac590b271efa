/** The workspace, model and profile of the next run. */
import { Folder } from "lucide";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { get } from "../api";
import { baseName } from "../format";
import { useLoad } from "../hooks";
import { Icon } from "../parts/Icon";
import type { List, Profiles, Run } from "../types";
import { FolderPicker } from "./FolderPicker";
import type { Choices } from "./requests";

interface Props {
  choices: Choices;
  profiles?: Profiles;
  /** Where the conversation has worked so far. */
  inherited?: string | null;
  onChange: (change: Partial<Choices>) => void;
}

export function Options({ choices, profiles, inherited, onChange }: Props): JSX.Element {
  const [isPicking, setPicking] = useState(false);
  const mayPick = useLoad(() => get("folders"), []).value !== undefined;
  const recent = useLoad(() => get<List<Run>>("runs", { limit: 100 }), []).value?.data ?? [];
  const pick = (workspace: string): void => {
    onChange({ workspace });
    setPicking(false);
  };
  const workspace = choices.workspace || inherited;
  const name = workspace ? baseName(workspace).replace(/^agent_workspace$/, "This chat's workspace") : "New workspace";
  return (
    <>
      {mayPick && (
        <button
          class={choices.workspace ? "quiet workspace given" : "quiet workspace"}
          aria-label={`Workspace: ${name}`}
          title={workspace || "Choose a folder to work in"}
          onClick={() => setPicking(true)}
        >
          <Icon of={Folder} />
          <bdi>{name}</bdi>
        </button>
      )}
      <input
        class="model"
        aria-label="Model"
        title="Any model of the backend"
        list="models"
        placeholder={profiles?.backend_model ?? "Model"}
        value={choices.model}
        onInput={(event) => onChange({ model: event.currentTarget.value })}
      />
      <datalist id="models">
        {[...new Set(recent.map((run) => run.backend_model))].map((model) => (
          <option key={model} value={model} />
        ))}
      </datalist>
      <select
        aria-label="Profile"
        title="Profile"
        value={(profiles?.data.find(({ id }) => id === choices.profile) ?? profiles?.data[0])?.id}
        onChange={(event) => onChange({ profile: event.currentTarget.value })}
      >
        {profiles?.data.map(({ id, description }) => (
          <option key={id} value={id} title={description}>
            {baseName(id)}
          </option>
        ))}
      </select>
      {isPicking && (
        <FolderPicker start={choices.workspace} mayClear={!inherited} onPick={pick} onClose={() => setPicking(false)} />
      )}
    </>
  );
}
