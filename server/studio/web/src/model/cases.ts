import { getTrace } from "../api/client";
import { asText, isObject, type Json } from "../api/json";
import { callsOf, contentOf } from "./messages";
import type { Thread } from "./thread";

/** What the turn on show would be as a case: its input, and what came of that. */
export interface Proposal {
  input: Json;
  answer: string;
  tools: string[];
}

export async function proposeCase(thread: Thread): Promise<Proposal> {
  const messages = thread.messages.value;
  const asked = messages.findLastIndex((message) => message.type === "human");
  const written = await inputOfTurn(thread);
  if (asked < 0) {
    const values = thread.shown.value?.values;
    const answer = isObject(values) ? (values.answer ?? values.output) : values;
    // An entrypoint takes its input as it is, and has no fields but that.
    const isEntrypoint = !("input" in (thread.graph.input.properties ?? {})) && "input" in written;
    return { input: isEntrypoint ? (written.input ?? null) : written, answer: answer ? asText(answer) : "", tools: [] };
  }
  // The earlier turns are a part of the question.
  const question = messages.slice(0, asked + 1).map((message) => ({ ...message, id: undefined }));
  const replies = messages.slice(asked + 1).filter((message) => message.type === "ai");
  return {
    input: { ...written, messages: question as unknown as Json },
    answer: contentOf(replies.at(-1)?.content).text,
    tools: [...new Set(replies.flatMap(callsOf).map((call) => call.name))],
  };
}

async function inputOfTurn(thread: Thread): Promise<Record<string, Json>> {
  const [first] = thread.turn.value;
  const received = first?.kind === "input" ? first.snapshot.parent_checkpoint?.checkpoint_id : undefined;
  if (!received || !thread.id) return {};
  const { tasks } = await getTrace(thread.id, received);
  return Object.fromEntries(tasks[0]?.writes?.map(({ field, value }) => [field, value]) ?? []);
}
