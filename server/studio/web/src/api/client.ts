import { call } from "./http";
import type { JsonObject } from "./json";
import type * as api from "./types";

/** How many items a request for a list asks for. */
export const pageSize = 100;

/** Builds a path in which each substituted value stays one segment. */
export const path = (parts: TemplateStringsArray, ...values: string[]) =>
  String.raw(parts, ...values.map(encodeURIComponent));

export async function listAssistants(): Promise<api.Assistant[]> {
  const all: api.Assistant[] = [];
  for (;;) {
    const page = await call<api.Assistant[]>("POST", "assistants/search", { limit: pageSize, offset: all.length });
    all.push(...page);
    if (page.length < pageSize) return all.sort((a, b) => a.name.localeCompare(b.name));
  }
}

export const getTopology = (assistant: string, expanded: boolean) =>
  call<api.Topology>("GET", path`assistants/${assistant}/graph` + (expanded ? "?xray=true" : ""));

export const getSchemas = (assistant: string) =>
  call<Record<"input_schema" | "state_schema", api.Schema | null>>("GET", path`assistants/${assistant}/schemas`);

export interface ThreadFilter {
  metadata: JsonObject;
  status?: api.ThreadStatus;
  ids?: string[];
}

export const searchThreads = (filter: ThreadFilter, offset: number) =>
  call<api.ThreadSummary[]>("POST", "threads/search", {
    ...filter,
    offset,
    limit: pageSize,
    sort_by: "updated_at",
    sort_order: "desc",
    select: ["thread_id", "status", "updated_at", "metadata"],
    extract: { opening: "values.messages[0].content" },
  });

export const createThread = (metadata: JsonObject) => call<api.ThreadSummary>("POST", "threads", { metadata });

export const deleteThread = (thread: string) => call("DELETE", path`threads/${thread}`);

export const getState = (thread: string, checkpoint?: string) =>
  call<api.Snapshot>(
    "GET",
    (checkpoint ? path`threads/${thread}/state/${checkpoint}` : path`threads/${thread}/state`) + "?subgraphs=true",
  );

export const editState = (thread: string, edit: api.StateEdit) => call("POST", path`threads/${thread}/state`, edit);

/** A page of checkpoints of all branches, newest first and without their values. */
export const getHistory = (thread: string, before?: string) =>
  call<api.Snapshot[]>("POST", path`threads/${thread}/history`, {
    limit: pageSize,
    select: ["next", "tasks", "checkpoint", "parent_checkpoint", "metadata", "created_at"],
    before: before && { configurable: { checkpoint_id: before } },
  });

export const listRuns = (thread: string, limit = pageSize) =>
  call<api.Run[]>(
    "GET",
    path`threads/${thread}/runs?limit=${String(limit)}&select=run_id&select=status&select=created_at`,
  );

export const createRun = (thread: string, assistant: string, options: api.RunOptions) =>
  call<api.Run>("POST", path`threads/${thread}/runs`, {
    ...options,
    assistant_id: assistant,
    multitask_strategy: "reject",
    stream_mode: ["values", "tasks", "messages-tuple", "custom"],
    stream_subgraphs: true,
    stream_resumable: true,
  });

/** Why a run failed. */
export async function getFailure(thread: string, run: string) {
  const result = await call<{ __error__?: { message: string } } | null>(
    "GET",
    path`threads/${thread}/runs/${run}/join`,
  );
  return result?.__error__?.message;
}

export const cancelRun = (thread: string, run: string) => call("POST", path`threads/${thread}/runs/${run}/cancel`);
