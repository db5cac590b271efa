import { FolderOpen, History, Menu, Moon, SquarePen, Sun, X } from "lucide";
import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { useStored } from "./hooks";
import { Icon } from "./parts/Icon";

export interface Remembered {
  /** The chat's latest run. */
  id: string;
  title: string;
  earlier: string[];
}

interface Props {
  route: string[];
  chats: Remembered[];
  onNew: () => void;
  onForget: (id: string) => void;
}

export function Sidebar({ route: [view, id], chats, onNew, onForget }: Props): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const [theme, setTheme] = useStored<"light" | "dark" | "">("theme", "");
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  useLayoutEffect(() => void (document.documentElement.dataset.theme = theme), [theme]);
  const current = (holds: boolean): "page" | undefined => (holds ? "page" : undefined);
  return (
    <aside class={isOpen ? "sidebar open" : "sidebar"}>
      <div class="brand">
        <button class="quiet menu" aria-label="Menu" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Icon of={isOpen ? X : Menu} />
        </button>
        <img src="app/icon.svg" alt="" />
        <b>Rhea</b>
        <button
          class="quiet"
          aria-label={isDark ? "Light theme" : "Dark theme"}
          onClick={() => setTheme(() => (isDark ? "light" : "dark"))}
        >
          <Icon of={isDark ? Sun : Moon} />
        </button>
      </div>
      <nav onClick={() => setOpen(false)}>
        <a href="#/" onClick={onNew}>
          <Icon of={SquarePen} /> New chat
        </a>
        <a href="#/runs" aria-current={current(view === "runs")}>
          <Icon of={History} /> Runs
        </a>
        <a href="#/traces" aria-current={current(view === "traces")}>
          <Icon of={FolderOpen} /> Trace files
        </a>
        {chats.length > 0 && <small>Chats</small>}
        {chats.map((chat) => (
          <div class="remembered" key={chat.id}>
            <a href={`#/chat/${chat.id}`} title={chat.title} aria-current={current(view === "chat" && id === chat.id)}>
              <bdi>{chat.title}</bdi>
            </a>
            <button class="quiet" aria-label={`Take off this list: ${chat.title}`} onClick={() => onForget(chat.id)}>
              <Icon of={X} />
            </button>
          </div>
        ))}
      </nav>
    </aside>
  );
}
