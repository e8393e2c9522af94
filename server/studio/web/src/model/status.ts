import type { Snapshot } from "../api/types";
import { idOf } from "./history";
import type { NodeStatus } from "./progress";
import { isUnfinished, lineage } from "./steps";
import type { Thread } from "./thread";

function markPending(statuses: Map<string, NodeStatus>, snapshot: Snapshot, prefix: string) {
  for (const task of snapshot.tasks) {
    const path = prefix + task.name;
    if (task.interrupts?.length && isUnfinished(task)) statuses.set(path, "waiting");
    else if (task.error) statuses.set(path, "failed");
    else if (snapshot.next.includes(task.name)) statuses.set(path, "next");
    if (task.state) markPending(statuses, task.state, `${path}:`);
  }
}

/** The status of each node, by path, in the turn that is on show. */
export function nodeStatuses(thread: Thread): Map<string, NodeStatus> {
  const [shown, past] = [thread.shown.value, thread.past.value];
  const live = past ? [] : [...thread.progress.nodes.value];
  if (thread.active.value && !past) return new Map(live);

  const statuses = new Map(live.filter(([, status]) => status === "done"));
  const steps = lineage(thread.steps.value.get(idOf(shown) ?? ""));
  const turn = steps.slice(steps.findLastIndex((step) => step.kind === "input") + 1);
  for (const task of turn.flatMap((step) => step.tasks)) statuses.set(task.name, "done");
  if (shown) markPending(statuses, shown, "");
  return statuses;
}
