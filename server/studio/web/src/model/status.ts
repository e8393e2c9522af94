import { getTrace } from "../api/client";
import type { Snapshot, Task, Trace } from "../api/types";
import { pathOf } from "./graph";
import { idOf } from "./history";
import { gravest, type NodeStatus } from "./progress";
import { isUnfinished, type Step } from "./steps";
import type { Thread } from "./thread";

type Statuses = Map<string, NodeStatus>;

/** Marks the nodes of one step. A node with several tasks stands as the gravest of them does. */
function markStep(statuses: Statuses, within: string[], tasks: { name: string; status: NodeStatus }[]) {
  for (const [name, same] of Map.groupBy(tasks, (task) => task.name)) {
    statuses.set(pathOf([...within, name]), gravest(same.map((task) => task.status)));
  }
}

function statusOf(task: Task, dormant: boolean): NodeStatus {
  if (!isUnfinished(task)) return "done";
  if (task.error) return "failed";
  return dormant || task.interrupts?.length ? "waiting" : "next";
}

/** Marks the nodes inside the subgraphs of a step, at any depth. */
function markInside(statuses: Statuses, within: string[], { tasks }: Trace) {
  for (const [name, hosts] of Map.groupBy(tasks, (task) => task.name)) {
    // Parallel copies of a subgraph share its picture.
    const merged: Statuses = new Map();
    for (const host of hosts) {
      const own: Statuses = new Map();
      for (const step of host.steps ?? []) {
        const inner = step.tasks.map(
          (task) => ({ ...task, status: task.status === "pending" ? "next" : task.status }) as const,
        );
        markStep(own, [...within, name], inner);
        markInside(own, [...within, name], step);
      }
      for (const [path, status] of own) merged.set(path, gravest([status, merged.get(path) ?? "done"]));
    }
    for (const [path, status] of merged) statuses.set(path, status);
  }
}

/** Loads the traces of the turn's steps that ran an open subgraph, oldest first. */
export function loadTraces(thread: Thread, open: string[]): Promise<Trace[]> {
  const id = thread.id ?? "";
  const opens = (tasks: Task[]) => tasks.some((task) => open.includes(pathOf([task.name])));
  const before = ({ snapshot }: Step) => snapshot.parent_checkpoint?.checkpoint_id ?? "";
  const traces = thread.turn.value
    .filter((step) => opens(step.tasks))
    .map((step) => thread.traces.get(id, before(step)));
  const newest = thread.turn.value.at(-1)?.snapshot;
  if (newest && !thread.past.value && opens(newest.tasks)) traces.push(getTrace(id, idOf(newest) ?? ""));
  return Promise.all(traces);
}

function markPending(statuses: Statuses, { tasks }: Snapshot, past: boolean, dormant: boolean) {
  // At an earlier step, a task that has finished since was still to come.
  const pending = tasks.map(
    (task) =>
      ({ name: task.name, status: past && !isUnfinished(task) ? "next" : statusOf(task, dormant && !past) }) as const,
  );
  markStep(statuses, [], pending);
}

/** The status of each node, by path, in the turn that is on show. */
export function nodeStatuses(thread: Thread, traces: Trace[]): Statuses {
  const statuses: Statuses = new Map();
  const past = Boolean(thread.past.value);
  const turn = thread.turn.value;
  for (const task of turn.flatMap((step) => step.tasks)) statuses.set(pathOf([task.name]), "done");
  if (turn.length > 0) for (const trace of traces) markInside(statuses, [], trace);
  const newest = turn.at(-1)?.snapshot;
  if (newest) markPending(statuses, newest, past, thread.dormant.value);
  if (past || !thread.active.value) return statuses;

  // What is stored lags behind a run, whose events say what is next.
  for (const [path, status] of statuses) if (status === "next") statuses.delete(path);
  return new Map([...statuses, ...thread.progress.nodes.value]);
}
