// The routes for looking into a run, and for evaluations. All but those of cases and questions are for developers alone.
import { pageSize } from "./client";
import { call, path } from "./http";
import type { Json, JsonObject } from "./json";
import type { Message, Question, ThreadStatus, ThreadSummary } from "./types";

export interface ModelRequest {
  system?: string;
  tools?: JsonObject[];
  messages: Message[];
}

export interface RecordedCall {
  id: number;
  kind: "model" | "tool";
  name: string;
  path?: string;
  /** The checkpoint before the step that made it. */
  checkpoint_id?: string;
  start: string;
  ms: number;
  first_chunk_ms?: number;
  input_tokens?: number;
  output_tokens?: number;
  cost?: number;
  error?: string;
}

/** A tool's request is its arguments. */
export type WholeCall = RecordedCall & { request: ModelRequest | string; reply: Message };

export const listCalls = (thread: string) => call<RecordedCall[]>("GET", path`threads/${thread}/calls`);

export const getCall = (thread: string, id: string) => call<WholeCall>("GET", path`threads/${thread}/calls/${id}`);

export const listModels = () => call<string[]>("GET", "models");

export const tryRequest = (model: number, request: JsonObject) =>
  call<RecordedCall & { reply: Message }>("POST", "models/try", { model, request });

/** A line of a dataset. */
export interface Case {
  id: string;
  input: Json;
  expected?: Json;
  tools?: string[];
  metadata?: Record<string, string>;
}

export interface Summary {
  done: number;
  failed: number;
  paused: number;
  scores: Record<string, { value: number }> | null;
  median_ns: number;
  spent: { calls: number; cost: number; unpriced?: number; usage: { total_tokens: number } };
}

export interface Evaluation {
  name: string;
  graph: string;
  started: string;
  finished?: string;
  cases: number;
  summary: Summary;
}

export interface Result {
  case: Case;
  thread: string;
  status: "done" | "failed" | "paused" | "running";
  error?: string;
  answer?: string;
  scores?: Record<string, { value: number; reason?: string }>;
}

export interface Comparison {
  base: Summary;
  candidate: Summary;
  unpaired: number;
  differences: Record<string, Record<"base" | "candidate" | "value" | "low" | "high", number>>;
}

export interface Results {
  comparison?: Comparison;
  cases: { base?: Result; candidate: Result }[];
  total: number;
}

export const listEvaluations = async () => (await call<Evaluation[] | null>("GET", "evaluations")) ?? [];

export const getResults = (name: string, base: string | undefined, offset: number) =>
  call<Results>("POST", "evaluations/results", { name, base, offset, limit: pageSize });

// Saved cases are items of the caller's store.
const namespace = ["gyre", "eval", "cases"];
const keyOf = (graph: string, id: string) => JSON.stringify([graph, id]);

export const saveCase = (graph: string, saved: Case) =>
  call("PUT", "store/items", { namespace, key: keyOf(graph, saved.id), value: { graph, case: saved }, index: false });

export const deleteCase = (graph: string, id: string) =>
  call("DELETE", "store/items", { namespace, key: keyOf(graph, id) });

export async function listCases(graph: string): Promise<Case[]> {
  const all: Case[] = [];
  for (;;) {
    const query = { namespace_prefix: namespace, filter: { graph }, limit: pageSize, offset: all.length };
    const { items } = await call<{ items: { value: { case: Case } }[] }>("POST", "store/items/search", query);
    all.push(...items.map((item) => item.value.case));
    if (items.length < pageSize) return all;
  }
}

export type Asking = Pick<ThreadSummary, "thread_id" | "metadata"> & { owner?: string; interrupts: Question[] };

/** The stopped threads with questions for the caller's role, oldest first. */
export const listWaitingForRole = (offset: number) =>
  call<Asking[]>("POST", "threads/waiting", { limit: pageSize, offset });

/** The threads with a status, oldest first, each with whatever questions it has. */
export async function listWithQuestions(status: ThreadStatus, offset: number): Promise<Asking[]> {
  type Found = Omit<Asking, "interrupts"> & { interrupts?: Record<string, Question[]> };
  const found = await call<Found[]>("POST", "threads/search", {
    status,
    offset,
    limit: pageSize,
    sort_by: "updated_at",
    sort_order: "asc",
    select: ["thread_id", "metadata", "interrupts"],
  });
  return found.map((thread) => ({ ...thread, interrupts: Object.values(thread.interrupts ?? {}).flat() }));
}
