import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";

interface Props {
  icon: LucideIcon;
  title: string;
  text: string;
  children?: ComponentChildren;
}

/** Fills a place that has nothing to show with the reason, and what to do next. */
export function Empty({ icon: Icon, title, text, children }: Props) {
  return (
    <div class="empty">
      <span class="emblem">
        <Icon />
      </span>
      <h2>{title}</h2>
      <p>{text}</p>
      {children}
    </div>
  );
}
