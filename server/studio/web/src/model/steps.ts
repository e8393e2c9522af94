// Turns checkpoints, which say what runs next, into steps, which say what ran.
import type { Run, Snapshot, Task } from "../api/types";
import { idOf } from "./history";
import { messagesIn, usageOf, type Usage } from "./messages";

export interface Step {
  /** The checkpoint that the step led to. */
  id: string;
  snapshot: Snapshot;
  kind: "input" | "nodes" | "edit" | "fork";
  /** The tasks that ran. Those of an edit had finished before it, and their writes were applied with it. */
  tasks: Task[];
  ms?: number;
  usage: Usage;
  parent?: Step;
  /** Oldest first, as are the siblings, which include the step. */
  children: Step[];
  siblings: Step[];
}

const isInput = (snapshot: Snapshot | undefined) => snapshot?.metadata?.source === "input";

function kindOf(snapshot: Snapshot, previous: Snapshot | undefined): Step["kind"] {
  if (snapshot.metadata?.source === "update") return "edit";
  if (snapshot.metadata?.source === "fork") return "fork";
  return isInput(snapshot) || isInput(previous) ? "input" : "nodes";
}

/** A step that a later run took up is timed from that run's start, which leaves out the wait. */
function elapsed(snapshot: Snapshot, previous: Snapshot | undefined, runs: Run[]): number | undefined {
  const run = snapshot.metadata?.run_id;
  const resumed = run !== previous?.metadata?.run_id;
  const start = resumed ? runs.find(({ run_id }) => run_id === run)?.created_at : previous?.created_at;
  return start && snapshot.created_at ? Date.parse(snapshot.created_at) - Date.parse(start) : undefined;
}

function tasksOf(kind: Step["kind"], previous: Snapshot | undefined, parent: Step | undefined): Task[] {
  const tasks = previous?.tasks ?? [];
  const editsHead = kind === "edit" && parent?.children.length === 0;
  if (editsHead) return tasks.filter((task) => !isUnfinished(task));
  return kind === "nodes" ? tasks : [];
}

/** Builds the tree of steps, oldest first, from checkpoints that are newest first. */
export function buildSteps(checkpoints: Snapshot[], runs: Run[]): Map<string, Step> {
  const byID = new Map(checkpoints.map((snapshot) => [idOf(snapshot) ?? "", snapshot]));
  const parents = new Set(checkpoints.map((snapshot) => snapshot.parent_checkpoint?.checkpoint_id));
  const steps = new Map<string, Step>();
  for (const [id, snapshot] of [...byID].reverse()) {
    // Input takes two checkpoints, one to receive it and one to apply it, and shows as one step.
    if (isInput(snapshot) && parents.has(id)) continue;
    const previous = snapshot.parent_checkpoint ? byID.get(snapshot.parent_checkpoint.checkpoint_id) : undefined;
    const parent = steps.get((isInput(previous) ? previous : snapshot)?.parent_checkpoint?.checkpoint_id ?? "");
    const kind = kindOf(snapshot, previous);
    const tasks = tasksOf(kind, previous, parent);
    const step: Step = {
      id,
      snapshot,
      kind,
      tasks,
      ms: kind === "nodes" ? elapsed(snapshot, previous, runs) : undefined,
      usage: usageOf(tasks.flatMap((task) => messagesIn(task.result))),
      parent,
      children: [],
      siblings: parent?.children ?? [],
    };
    step.siblings.push(step);
    steps.set(id, step);
  }
  return steps;
}

/** The steps that lead to one, itself last. */
export function lineage(step: Step | undefined): Step[] {
  const steps = [];
  for (; step; step = step.parent) steps.push(step);
  return steps.reverse();
}

/** The end of the branch that goes on from a step, taking the newest way at each fork. */
export function tipOf(step: Step): Step {
  for (let child = step.children.at(-1); child; child = child.children.at(-1)) step = child;
  return step;
}

export const isUnfinished = (task: Task) => task.result === undefined || task.result === null;
