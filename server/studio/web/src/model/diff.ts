import { isObject, type Json } from "../api/json";

export interface Change {
  field: string;
  /** Both are lists of items when the field is a list. */
  removed?: Json;
  added?: Json;
  list: boolean;
}

const same = (a: Json | undefined, b: Json | undefined) => JSON.stringify(a) === JSON.stringify(b);

/** Leaves out the items that two lists share at their start and their end. */
function splice(before: Json[], after: Json[]): [Json[], Json[]] {
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && same(before[head], after[head])) head++;
  while (head + tail < shortest && same(before.at(-1 - tail), after.at(-1 - tail))) tail++;
  return [before.slice(head, before.length - tail), after.slice(head, after.length - tail)];
}

/** A state's fields. An entrypoint's state may be any value, which counts as one field. */
export const fieldsOf = (values: Json | undefined) =>
  new Map(Object.entries(isObject(values) ? values : values === undefined || values === null ? {} : { value: values }));

export function diff(before: Json | undefined, after: Json | undefined): Change[] {
  const [old, now] = [fieldsOf(before), fieldsOf(after)];
  return [...new Set([...now.keys(), ...old.keys()])].flatMap((field): Change[] => {
    const [was, is] = [old.get(field) ?? undefined, now.get(field) ?? undefined];
    if (Array.isArray(is) && (was === undefined || Array.isArray(was))) {
      const [removed, added] = splice(was ?? [], is);
      return removed.length + added.length > 0 ? [{ field, removed, added, list: true }] : [];
    }
    return same(was, is) ? [] : [{ field, removed: was, added: is, list: false }];
  });
}
