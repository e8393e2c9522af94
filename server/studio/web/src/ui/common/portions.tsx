// A page that is given a million items or characters hangs, so long things come in portions.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../../model/format";

/** How many of something to show, and the button that brings more if there are any. */
function usePortion(total: number, noun: string, first: number) {
  const [limit, setLimit] = useState(first);
  const more = total > limit && (
    <button type="button" class="link" onClick={() => setLimit(limit * 4)}>
      Show more of {count(total, noun)}
    </button>
  );
  return { limit, more };
}

interface ListProps<T> {
  items: T[];
  noun: string;
  children: (item: T, index: number) => ComponentChildren;
}

export function LongList<T>({ items, noun, children: render }: ListProps<T>) {
  const { limit, more } = usePortion(items.length, noun, 50);
  return (
    <>
      {items.slice(0, limit).map(render)}
      {more}
    </>
  );
}

export function LongText({ text, first = 30_000 }: { text: string; first?: number }) {
  const { limit, more } = usePortion(text.length, "character", first);
  return (
    <>
      {text.slice(0, limit)}
      {more && "… "}
      {more}
    </>
  );
}
