// Reads the files of package workspace, which a state holds as a list of writes.
import { isObject, type Json } from "../api/json";
import { fieldsOf } from "./diff";

interface FileWrite {
  path: string;
  text?: string;
  base64?: string;
  /** The bytes that it replaces, if not all. */
  part?: { start: number; end: number };
}

const members = ["path", "text", "base64", "part"];

const isWrite = (value: unknown): value is FileWrite =>
  isObject(value) && typeof value.path === "string" && Object.keys(value).every((name) => members.includes(name));

/** For each file, in the order of their paths, the writes that make it up. */
export function filesIn(values: Json | undefined): Map<string, FileWrite[]> {
  const lists: unknown[] = [...fieldsOf(values).values()];
  const writes = lists.filter((list): list is FileWrite[] => Array.isArray(list) && list.every(isWrite)).flat();
  const files = Map.groupBy(writes, (write) => write.path.replace(/^(\.?\/)+/, ""));
  return new Map([...files].sort(([a], [b]) => a.localeCompare(b)));
}

export function contentOfFile(writes: FileWrite[]): Uint8Array<ArrayBuffer> {
  let data = new Uint8Array();
  for (const { text = "", base64, part } of writes) {
    const added = base64 ? Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)) : new TextEncoder().encode(text);
    const head = data.subarray(0, part?.start ?? 0);
    const tail = data.subarray(part?.end ?? data.length);
    data = new Uint8Array(head.length + added.length + tail.length);
    data.set(head);
    data.set(added, head.length);
    data.set(tail, head.length + added.length);
  }
  return data;
}

/** A file's text, unless it is not UTF-8. */
export function textOf(data: Uint8Array): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(data);
  } catch {
    return undefined;
  }
}

/** Has the browser save some content. It is never opened in the page. */
export function download(name: string, content: BlobPart) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
