import { ChevronRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

interface Props {
  summary: ComponentChildren;
  /** Whether it is open until the user says otherwise. */
  open?: boolean;
  class?: string;
  children: ComponentChildren;
}

/** A disclosure whose content is rendered only while it is open. */
export function Fold({ summary, open: initially = false, class: extra = "", children }: Props) {
  const [chosen, choose] = useState<boolean>();
  const open = chosen ?? initially;
  return (
    <div class={`fold ${extra}`}>
      <button type="button" class="summary" aria-expanded={open} onClick={() => choose(!open)}>
        <ChevronRight class="chevron" />
        {summary}
      </button>
      {open && <div class="content">{children}</div>}
    </div>
  );
}
