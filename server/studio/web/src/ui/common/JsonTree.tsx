import { asText, isObject, type Json } from "../../api/json";
import { count, shorten } from "../../model/format";
import { Fold } from "./Fold";
import { LongList, LongText } from "./portions";

const sizeOf = (value: Json | undefined) =>
  (isObject(value) ? Object.keys(value) : Array.isArray(value) ? value : []).length;

/** A JSON value, unfolded to the given depth. Only what is on show is rendered. */
export function JsonTree({ value, depth = 1 }: { value: Json | undefined; depth?: number }) {
  const member = (name: string, item: Json | undefined) => <Member key={name} name={name} value={item} depth={depth} />;
  const names = isObject(value) ? Object.keys(value) : [];
  return (
    <div class="json">
      {Array.isArray(value) && value.length > 0 ? (
        <LongList items={value} noun="item">
          {(item, index) => member(String(index), item)}
        </LongList>
      ) : isObject(value) && names.length > 0 ? (
        <LongList items={names} noun="item">
          {(name) => member(name, value[name])}
        </LongList>
      ) : (
        <Scalar value={value} />
      )}
    </div>
  );
}

function Member({ name, value, depth }: { name: string; value: Json | undefined; depth: number }) {
  const key = <span class="name">{shorten(name, 500)}</span>;
  const size = sizeOf(value);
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
  return (
    <span class={typeof value === "string" ? "string" : "literal"}>
      <LongText text={value === "" ? '""' : asText(value)} first={2000} />
    </span>
  );
}
