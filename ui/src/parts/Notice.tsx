/** Small signs of state. */
import { CircleAlert, type IconNode } from "lucide";
import type { ComponentChildren, JSX } from "preact";
import { words } from "../format";
import { Icon } from "./Icon";

export function Notice({
  text,
  tone = "error",
}: {
  text?: string | null;
  tone?: "error" | "warning";
}): JSX.Element | null {
  if (!text) return null;
  return (
    <p class={`notice ${tone}`} role={tone === "error" ? "alert" : "status"}>
      <Icon of={CircleAlert} />
      <span>{text}</span>
    </p>
  );
}

export function Waiting({ text = "Loading" }: { text?: string }): JSX.Element {
  return (
    <p class="waiting" role="status">
      <span class="spinner" /> {text}
    </p>
  );
}

export function Empty({
  icon,
  title,
  children,
}: {
  icon: IconNode;
  title: string;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <div class="empty">
      <Icon of={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Status({ status }: { status: string }): JSX.Element {
  return (
    <span class="status" data-status={status}>
      {words(status)}
    </span>
  );
}
