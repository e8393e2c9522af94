import { EventSourceParserStream } from "eventsource-parser/stream";
import { byReference, restoreAttachments } from "./attachments";
import { path, Refusal, send } from "./http";
import { parse } from "./json";

export interface RunEvent {
  id?: string;
  mode: string;
  /** The subgraph nodes that the event came through, outermost first. */
  within: string[];
  data: unknown;
}

/** An attachment that the thread's state has yet to get shows when the run ends. */
function unlessRefused(error: unknown) {
  if (!(error instanceof Refusal)) throw error;
}

/** Yields a run's events that follow the one named, until the run ends or the connection does. */
export async function* runEvents(thread: string, run: string, after: string, signal: AbortSignal) {
  const { body } = await send(path`threads/${thread}/runs/${run}/stream`, {
    headers: { ...byReference, "last-event-id": after },
    signal,
  });
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    // An event is named "mode|node:task|node:task".
    const { id, event = "", data } = next.value;
    const [mode = "", ...hops] = event.split("|");
    const named = hops.filter((hop) => hop.includes(":"));
    const within = named.map((hop) => hop.slice(0, hop.lastIndexOf(":")));
    const value = data ? parse(data) : null;
    if (data.includes('"attachment_id"')) await restoreAttachments(value, thread).catch(unlessRefused);
    yield { id, mode, within, data: value } satisfies RunEvent;
  }
}
