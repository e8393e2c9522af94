// The server keeps no history of a subgraph, so its steps are read from the events of the runs that took them.
import { isObject, type Json } from "../api/json";
import { runEvents, type RunEvent } from "../api/stream";
import type { Task } from "../api/types";

/** A task inside a subgraph, at any depth. */
export interface InnerStep {
  /** Its node, after the subgraph nodes that it is within. */
  path: string[];
  task: Task;
  ended: boolean;
  /** The subgraph's state as the task found it, and once its step is over, as that left it. */
  state: Json | undefined;
  applied: boolean;
}

/** Each step holds a whole state. */
export const keptInnerSteps = 200;

/** The steps inside some tasks, in the order in which they began. */
export class InnerSteps {
  private readonly byTask = new Map<string, InnerStep & { scope: string }>();

  constructor(private readonly hosts: string[]) {}

  get list(): InnerStep[] {
    return [...this.byTask.values()];
  }

  /** Reads runs, oldest first, to their end, and calls back after each change. */
  async read(thread: string, runs: string[], signal: AbortSignal, onChange: () => void) {
    for (const run of runs) {
      for await (const event of runEvents(thread, run, "-1", signal, ["tasks", "values"])) {
        if (!this.hosts.includes(event.tasks[0] ?? "")) continue;
        this.add(event);
        onChange();
      }
    }
  }

  private add({ mode, within, tasks, data }: RunEvent) {
    const scope = tasks.join();
    if (mode === "tasks") {
      const task = data as Task & { input?: Json };
      const ended = !("input" in task);
      const state = ended ? this.byTask.get(task.id)?.state : task.input;
      this.byTask.set(task.id, { path: [...within, task.name], task, ended, state, applied: false, scope });
      for (const id of this.byTask.keys()) if (this.byTask.size > keptInnerSteps) this.byTask.delete(id);
    } else if (mode === "values" && !(isObject(data) && "__interrupt__" in data)) {
      for (const step of this.byTask.values()) {
        const succeeded = step.ended && !step.task.error && !step.task.interrupts?.length;
        if (step.scope === scope && succeeded && !step.applied) [step.state, step.applied] = [data as Json, true];
      }
    }
  }
}
