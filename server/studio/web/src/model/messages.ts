import { isObject, type Json, type JsonObject } from "../api/json";
import type { Message, Snapshot, ToolCall } from "../api/types";

const isMessage = (value: unknown): value is Message =>
  isObject(value) && typeof value.type === "string" && "content" in value;

/** The conversation in a state, or in what a node wrote. */
export function messagesIn(values: Json | undefined): Message[] {
  const list: unknown[] = isObject(values) ? [values.messages].flat() : [];
  return list.filter(isMessage);
}

/** A checkpoint's messages, and those that unfinished subgraphs have yet to hand over. */
export function conversationOf(snapshot: Snapshot | null | undefined): Message[] {
  const inner = snapshot?.tasks.flatMap((task) =>
    snapshot.next.includes(task.name) ? conversationOf(task.state) : [],
  );
  const own = messagesIn(snapshot?.values);
  if (!inner?.length) return own;
  return [...new Map([...own, ...inner].map((message) => [message.id ?? message, message])).values()];
}

/** A message's tool calls, with those whose arguments are not JSON. Calls that stream out of order leave holes. */
export const callsOf = (message: Message): ToolCall[] =>
  [message.tool_calls ?? [], message.invalid_tool_calls ?? []].flat();

export interface Content {
  text: string;
  reasoning: string;
  /** Images, files and blocks of unknown kinds. */
  attachments: JsonObject[];
}

const stringOr = (value: Json | undefined) => (typeof value === "string" ? value : "");

/** Sorts a message's content, which is a string or a list of blocks, by kind. */
export function contentOf(content: Json | undefined): Content {
  const sorted: Content = { text: "", reasoning: "", attachments: [] };
  for (const block of [content].flat()) {
    if (!isObject(block)) sorted.text += stringOr(block);
    else if (block.type === "text") sorted.text += stringOr(block.text);
    else if (block.type === "reasoning") sorted.reasoning += stringOr(block.reasoning);
    else if (block.type === "thinking") sorted.reasoning += stringOr(block.thinking);
    else if (block.type !== "call_position") sorted.attachments.push(block);
  }
  return sorted;
}

export interface Source {
  title: string;
  /** Set only if it is safe to link to. */
  url?: string;
}

/** The distinct sources that a message cites. */
export function sourcesOf(content: Json | undefined): Source[] {
  const annotations = [content].flat().flatMap((block) => (isObject(block) ? [block.annotations].flat() : []));
  const sources = new Map<string, Source>();
  for (const note of annotations.filter(isObject).filter(({ type }) => type === "citation")) {
    const url = stringOr(note.url);
    const title = stringOr(note.title) || url || stringOr(note.cited_text);
    if (title && !sources.has(url || title))
      sources.set(url || title, { title, url: /^https?:\/\//i.test(url) ? url : undefined });
  }
  return [...sources.values()];
}

/** Adds a streamed chunk to the message so far. A tool's result comes whole. */
export function extend(sofar: Message | undefined, chunk: Message): Message {
  if (chunk.type !== "ai" && chunk.type !== "AIMessageChunk") return chunk;
  const [before, added] = [contentOf(sofar?.content), contentOf(chunk.content)];
  const calls = [...(sofar?.tool_calls ?? [])];
  for (const { index, id, name, args } of chunk.tool_call_chunks ?? []) {
    const call = calls[index];
    calls[index] = {
      id: id || call?.id,
      name: name || (call?.name ?? ""),
      args: stringOr(call?.args) + (args ?? ""),
    };
  }
  return {
    id: chunk.id,
    type: "ai",
    name: chunk.name ?? sofar?.name,
    content: [
      { type: "reasoning", reasoning: before.reasoning + added.reasoning },
      { type: "text", text: before.text + added.text },
    ],
    tool_calls: calls.length > 0 ? calls : chunk.tool_calls,
  };
}

export interface Usage {
  input: number;
  output: number;
}

export function usageOf(messages: Message[]): Usage {
  const usage = { input: 0, output: 0 };
  for (const { usage_metadata: used } of messages) {
    usage.input += used?.input_tokens ?? 0;
    usage.output += used?.output_tokens ?? 0;
  }
  return usage;
}
