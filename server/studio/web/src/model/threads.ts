import { signal } from "@preact/signals";
import { pageSize, searchThreads, type ThreadFilter } from "../api/client";
import { asText, type Json } from "../api/json";
import type { ThreadStatus, ThreadSummary } from "../api/types";
import { fieldsOf } from "./diff";
import { shorten } from "./format";
import { contentOf, messagesIn } from "./messages";
import { pause } from "./pause";

/** Goes up whenever the list of threads may be out of date. */
export const threadsChanged = signal(0);
addEventListener("focus", () => threadsChanged.value++);

/** A title for a thread that starts with this input. */
export function titleFor(input: Json | undefined): string | undefined {
  const parts = [...fieldsOf(input)].map(([field, value]) => `${field}: ${asText(value)}`);
  return shorten(contentOf(messagesIn(input)[0]?.content).text || parts.join(", "), 200).toWellFormed() || undefined;
}

export function titleOf({ metadata, extracted, thread_id }: ThreadSummary): string {
  return typeof metadata.title === "string" ? metadata.title : contentOf(extracted?.opening).text || thread_id;
}

export interface Search {
  graph: string;
  text: string;
  status?: ThreadStatus;
  /** How many pages of threads to list. */
  pages: number;
}

/** The server can't match words, so the page does, and reads this many times as many threads to find them. */
const reach = 10;
const typingMs = 150;

export const isUUID = (text: string) => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(text);

/** Finds threads, newest first, by id or by words in their title, id and metadata. */
export async function findThreads({ graph, text, status, pages }: Search, signal: AbortSignal) {
  const query = text.trim().toLowerCase();
  // While the user types, each search is overtaken by the next before it asks for anything.
  if (query) await pause(typingMs);
  const filter: ThreadFilter = { metadata: { graph_id: graph }, status };
  if (isUUID(query)) {
    const threads = await searchThreads({ ...filter, ids: [query] }, 0);
    if (threads.length > 0) return { threads, more: false };
  }
  const words = query.split(/\s+/);
  const matches = (thread: ThreadSummary) => {
    const metadata = Object.values({ ...thread.metadata, graph_id: "", assistant_id: "" }).map(asText);
    const known = [titleOf(thread), ...metadata].join(" ").toLowerCase();
    return words.every((word) => known.includes(word) || thread.thread_id.startsWith(word));
  };
  // A thread that changes meanwhile can turn up on two pages.
  const found = new Map<string, ThreadSummary>();
  let more = true;
  for (let n = 0; more && n < pages * reach && found.size < pages * pageSize && !signal.aborted; n++) {
    const page = await searchThreads(filter, n * pageSize);
    for (const thread of page.filter(matches)) found.set(thread.thread_id, thread);
    more = page.length === pageSize;
  }
  return { threads: [...found.values()], more };
}
