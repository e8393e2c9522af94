import { signal } from "@preact/signals";
import * as client from "../api/client";
import { Refusal } from "../api/http";
import { asText, type Json } from "../api/json";
import type { Assistant, ThreadStatus, ThreadSummary } from "../api/types";
import { fieldsOf } from "./diff";
import { shorten } from "./format";
import { assistants, slugOf } from "./graph";
import { contentOf, messagesIn } from "./messages";
import { pause } from "./pause";
import { route } from "./route";

/** Goes up whenever the list of threads may be out of date. */
export const threadsChanged = signal(0);
addEventListener("focus", () => threadsChanged.value++);

/** A title for a thread that starts with this input. */
export function titleFor(input: Json | undefined): string | undefined {
  const [message] = messagesIn(input);
  const fields = [...fieldsOf(input)].map(([field, value]) => `${field}: ${asText(value)}`);
  return shorten(message ? contentOf(message.content).text : fields.join(", "), 200).toWellFormed() || undefined;
}

export function titleOf({ metadata, opening, thread_id }: ThreadSummary): string {
  return (typeof metadata.title === "string" && metadata.title) || opening || thread_id;
}

const isUUID = (text: string) => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(text);

/** Says how a thread stands, or nothing if there is no such thread. */
export async function lookUp(id: string): Promise<ThreadSummary | undefined> {
  if (!isUUID(id)) return undefined;
  const [listed] = await client.listThreads({ ids: [id] });
  try {
    // This reads the whole state, but also finds a thread that was made outside the server.
    return listed ?? (await client.getThread(id));
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return undefined;
    throw error;
  }
}

/** The graph that a link should name for a thread, if the assistant on show is not the one for it. */
export function homeOf({ metadata: { graph_id, assistant_id } }: ThreadSummary, shown: Assistant): string | undefined {
  if (typeof graph_id !== "string") return undefined;
  if (graph_id === shown.graph_id && route.value.graph) return undefined;
  const own = assistants.value.find((one) => one.assistant_id === assistant_id && one.graph_id === graph_id);
  const home = own ? slugOf(own) : graph_id;
  return home === slugOf(shown) ? undefined : home;
}

export interface Search {
  graph: string;
  text: string;
  status?: ThreadStatus;
  /** How many pages of threads to list. */
  pages: number;
}

/** The server looks at a bounded number of threads for each request, and the page asks this often for a page. */
const requestsPerPage = 20;
const typingMs = 150;
const watchMs = 2000;

const filterOf = ({ graph, status }: Search): client.ThreadFilter => ({ metadata: { graph_id: graph }, status });

/** Finds threads, newest first, by words in their id, metadata and first input. */
export async function findThreads(search: Search, signal: AbortSignal) {
  const query = search.text.trim();
  // While the user types, each search is overtaken by the next before it asks for anything.
  if (query) await pause(typingMs);
  if (isUUID(query)) {
    const { threads } = await client.findThreads({ ...filterOf(search), ids: [query] }, "", 0);
    if (threads.length > 0) return { threads, more: false };
  }
  // A thread that changes meanwhile can turn up on two pages.
  const found = new Map<string, ThreadSummary>();
  let offset: number | undefined = 0;
  for (let n = 0; n < search.pages * requestsPerPage; n++) {
    if (offset === undefined || found.size >= search.pages * client.pageSize || signal.aborted) break;
    const page = await client.findThreads(filterOf(search), query, offset);
    for (const thread of page.threads) found.set(thread.thread_id, thread);
    offset = page.next_offset;
  }
  return { threads: [...found.values()], more: offset !== undefined };
}

/** Raises threadsChanged when the newest threads of a list change, until the signal is aborted. */
export async function watchThreads(search: Search, signal: AbortSignal) {
  let known: string | undefined;
  for (await pause(watchMs); !signal.aborted; await pause(watchMs)) {
    if (document.hidden) continue;
    const newest = await client.listThreads(filterOf(search)).then(JSON.stringify, () => "unreachable");
    if (newest !== known) threadsChanged.value++;
    known = newest;
  }
}
