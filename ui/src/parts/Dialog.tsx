import { X } from "lucide";
import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Icon } from "./Icon";

interface Props {
  title: string;
  onClose: () => void;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

/** The browser's own modal, which keeps the focus inside and gives it back. */
export function Dialog({ title, onClose, actions, children }: Props): JSX.Element {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby={id}>
      <div class="bar">
        <h2 id={id}>
          <bdi>{title}</bdi>
        </h2>
        {actions}
        <button class="quiet" aria-label="Close" onClick={() => dialog.current!.close()}>
          <Icon of={X} />
        </button>
      </div>
      <div class="dialog-body" tabIndex={0}>
        {children}
      </div>
    </dialog>
  );
}
