import { EventSourceParserStream } from "eventsource-parser/stream";
import { path } from "./client";
import { send } from "./http";
import { parse } from "./json";

export interface RunEvent {
  id?: string;
  mode: string;
  /** The subgraph nodes that the event came through, outermost first. */
  within: string[];
  data: unknown;
}

/** Yields a run's events that follow the one named, until the run ends or the connection does. */
export async function* runEvents(thread: string, run: string, after: string, signal: AbortSignal) {
  const { body } = await send(path`threads/${thread}/runs/${run}/stream`, {
    headers: { "last-event-id": after },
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
    yield { id, mode, within, data: data ? parse(data) : null } satisfies RunEvent;
  }
}
