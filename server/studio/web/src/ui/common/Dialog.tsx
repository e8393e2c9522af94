import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "./IconButton";

interface Props {
  title: string;
  class?: string;
  onClose: () => void;
  children: ComponentChildren;
}

/** A window over the page, for as long as it is rendered. Escape closes it. */
export function Dialog({ title, class: extra = "", onClose, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => ref.current?.showModal(), []);
  // The dialog's own close event comes a moment late, when another may have been opened.
  function close() {
    ref.current?.close(); // which gives the focus back
    onClose();
  }
  return (
    <dialog ref={ref} class={`dialog ${extra}`} aria-labelledby={heading} onCancel={close}>
      <header class="bar">
        <h2 id={heading}>{title}</h2>
        <IconButton icon={X} label="Close" onClick={close} />
      </header>
      <div class="scroll">{children}</div>
    </dialog>
  );
}
