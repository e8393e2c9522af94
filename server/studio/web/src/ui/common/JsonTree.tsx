import { useState } from "preact/hooks";
import { asText, isObject, type Json } from "../../api/json";
import { count, shorten } from "../../model/format";
import { Fold } from "./Fold";

const itemsAtOnce = 50;
const charactersAtOnce = 2000;

type Entry = [string, Json | undefined];

function entriesOf(value: Json | undefined): Entry[] {
  return Array.isArray(value) || isObject(value) ? Object.entries<Json | undefined>(value) : [];
}

/** A JSON value, unfolded to the given depth. Only what is on show is rendered. */
export function JsonTree({ value, depth = 1 }: { value: Json | undefined; depth?: number }) {
  const [limit, setLimit] = useState(itemsAtOnce);
  const entries = entriesOf(value);
  return (
    <div class="json">
      {entries.length === 0 && <Scalar value={value} />}
      {entries.slice(0, limit).map(([name, item]) => (
        <Member key={name} name={name} value={item} depth={depth} />
      ))}
      {entries.length > limit && (
        <button type="button" class="link" onClick={() => setLimit(limit * 4)}>
          Show more of {count(entries.length, "item")}
        </button>
      )}
    </div>
  );
}

function Member({ name, value, depth }: { name: string; value: Json | undefined; depth: number }) {
  const key = <span class="name">{name}</span>;
  const size = entriesOf(value).length;
  if (size === 0) {
    return (
      <div class="member">
        {key} <Scalar value={value} />
      </div>
    );
  }
  const preview = Array.isArray(value) ? count(size, "item") : shorten(asText(value), 120);
  return (
    <Fold open={depth > 0} summary={[key, <span class="preview">{preview}</span>]}>
      <JsonTree value={value} depth={depth - 1} />
    </Fold>
  );
}

function Scalar({ value }: { value: Json | undefined }) {
  const [whole, setWhole] = useState(false);
  const text = value === "" ? '""' : asText(value);
  const cut = !whole && text.length > charactersAtOnce;
  return (
    <span class={typeof value === "string" ? "string" : "literal"}>
      {cut ? shorten(text, charactersAtOnce) : text}
      {cut && (
        <button type="button" class="link" onClick={() => setWhole(true)}>
          Show all
        </button>
      )}
    </span>
  );
}
