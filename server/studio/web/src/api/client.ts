import { byReference, restoreAttachments } from "./attachments";
import { call, path, Refusal } from "./http";
import type { Json, JsonObject } from "./json";
import type * as api from "./types";

/** How many items a request for a list asks for. */
export const pageSize = 100;

export const getCaller = () => call<{ identity: string; role?: string }>("GET", "caller");

export async function listAssistants(): Promise<api.Assistant[]> {
  const all: api.Assistant[] = [];
  for (;;) {
    const page = await call<api.Assistant[]>("POST", "assistants/search", { limit: pageSize, offset: all.length });
    all.push(...page);
    if (page.length < pageSize) return all.sort((a, b) => a.name.localeCompare(b.name));
  }
}

export const getTopology = (assistant: string) => call<api.Topology>("GET", path`assistants/${assistant}/topology`);

export const getSchemas = (assistant: string) =>
  call<Record<"input_schema" | "state_schema", api.Schema | null>>("GET", path`assistants/${assistant}/schemas`);

export interface ThreadFilter {
  metadata?: JsonObject;
  status?: api.ThreadStatus;
  ids?: string[];
}

/** The newest threads, without anything that takes reading them. */
export const listThreads = (filter: ThreadFilter) =>
  call<api.ThreadSummary[]>("POST", "threads/search", {
    ...filter,
    limit: pageSize,
    sort_by: "updated_at",
    sort_order: "desc",
    select: ["thread_id", "status", "updated_at", "state_updated_at", "metadata"],
  });

export const findThreads = (filter: ThreadFilter, query: string, offset: number) =>
  call<{ threads: api.ThreadSummary[]; next_offset?: number }>("POST", "threads/find", {
    ...filter,
    query,
    offset,
    limit: pageSize,
  });

export const getThread = (thread: string) => call<api.ThreadSummary>("GET", path`threads/${thread}`);

export const createThread = (thread_id: string, metadata: JsonObject) =>
  call("POST", "threads", { thread_id, metadata, if_exists: "do_nothing" });

export const deleteThread = (thread: string) => call("DELETE", path`threads/${thread}`);

export async function getState(thread: string, checkpoint?: string): Promise<api.Snapshot> {
  const address =
    (checkpoint ? path`threads/${thread}/state/${checkpoint}` : path`threads/${thread}/state`) + "?subgraphs=true";
  const snapshot = await call<api.Snapshot>("GET", address, undefined, byReference);
  try {
    await restoreAttachments(snapshot, thread, snapshot.checkpoint?.checkpoint_id);
    return snapshot;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // An attachment that only a subgraph has so far can't be fetched by itself.
    return call<api.Snapshot>("GET", address);
  }
}

export const editState = (thread: string, edit: api.StateEdit) => call("POST", path`threads/${thread}/state`, edit);

/** A page of checkpoints of all branches, newest first, without their values and large attachments. */
export const getHistory = (thread: string, before?: string) =>
  call<api.Snapshot[]>(
    "POST",
    path`threads/${thread}/history`,
    {
      limit: pageSize,
      select: ["next", "tasks", "checkpoint", "parent_checkpoint", "metadata", "created_at"],
      before: before && { configurable: { checkpoint_id: before } },
    },
    byReference,
  );

export const getTrace = (thread: string, checkpoint: string) =>
  call<api.Trace>("GET", path`threads/${thread}/trace/${checkpoint}`);

/** A subgraph's state at one of the checkpoints in a trace. */
export const getTracedState = (thread: string, checkpoint: string, inner: string) =>
  call<JsonObject>("GET", path`threads/${thread}/trace/${checkpoint}/${inner}`);

export const listRuns = (thread: string) =>
  call<api.Run[]>(
    "GET",
    path`threads/${thread}/runs?limit=${String(pageSize)}&select=run_id&select=status&select=created_at&select=metadata`,
  );

export const createRun = (thread: string, assistant: string, options: api.RunOptions, metadata: JsonObject) =>
  call<api.Run>("POST", path`threads/${thread}/runs`, {
    ...options,
    metadata,
    assistant_id: assistant,
    // An answer is tied to its question, so it is safe to give while the thread is busy.
    multitask_strategy: options.command ? "enqueue" : "reject",
    stream_mode: ["values", "tasks", "messages-tuple", "tools", "custom"],
    stream_subgraphs: true,
    stream_resumable: true,
  });

/** Sends an update that applies between two steps. The server takes each key once. */
export const post = (thread: string, values: JsonObject, idempotency_key: string) =>
  call("POST", path`threads/${thread}/posts`, { values, idempotency_key });

export const sendSignal = (thread: string, name: string, value: Json, idempotency_key: string) =>
  call("POST", path`threads/${thread}/signals`, { name, value, idempotency_key });

/** Why a run failed. */
export async function getFailure(thread: string, run: string) {
  const result = await call<{ __error__?: { message: string } } | null>(
    "GET",
    path`threads/${thread}/runs/${run}/join`,
  );
  return result?.__error__?.message;
}

export const cancelRun = (thread: string, run: string) => call("POST", path`threads/${thread}/runs/${run}/cancel`);
