import { batch, signal } from "@preact/signals";
import { isObject, type Json } from "../api/json";
import type { RunEvent } from "../api/stream";
import type { Message, Task } from "../api/types";
import { extend, messagesIn } from "./messages";

export type NodeStatus = "running" | "done" | "failed" | "waiting" | "next";

/** Events are shown in batches, since a model can send them faster than a page can draw. */
export const batchMs = 40;
const keptNotes = 200;

/** What a run's stream has said that the thread's stored state doesn't. */
export class Progress {
  /** Messages that are arriving and not yet stored. */
  readonly drafts = signal<Message[]>([]);
  /** By path, such as "child:one". */
  readonly nodes = signal(new Map<string, NodeStatus>());
  /** The newest values that nodes emitted. */
  readonly notes = signal<Json[]>([]);
  /** Goes up with each new run. */
  readonly started = signal(0);

  private queue: RunEvent[] = [];
  private messages = new Map<string | undefined, { message: Message; task: string }>();
  private running = new Map<string, Set<string>>();

  constructor(private onValues: (values: Json) => void) {}

  add(event: RunEvent) {
    if (this.queue.push(event) === 1) setTimeout(() => this.flush(), batchMs);
  }

  flush() {
    if (this.queue.length === 0) return;
    const nodes = new Map(this.nodes.value);
    batch(() => {
      for (const event of this.queue.splice(0)) this.apply(event, nodes);
      this.drafts.value = [...this.messages.values()].map(({ message }) => message);
      const changed = [...nodes].some(([path, status]) => this.nodes.value.get(path) !== status);
      if (changed) this.nodes.value = nodes;
    });
  }

  private apply({ mode, within, data }: RunEvent, nodes: Map<string, NodeStatus>) {
    if (mode === "messages") {
      const [chunk, from] = data as [Message, { langgraph_checkpoint_ns?: string }];
      const message = extend(this.messages.get(chunk.id)?.message, chunk);
      this.messages.set(chunk.id, { message, task: from.langgraph_checkpoint_ns ?? "" });
    } else if (mode === "tasks") {
      const task = data as Task;
      const path = [...within, task.name].join(":");
      nodes.set(path, this.track(path, task));
    } else if (mode === "values" && within.length === 0 && !(isObject(data) && "__interrupt__" in data)) {
      // Where there is a conversation, the stored one takes over at each step.
      if (messagesIn(data as Json).length > 0) this.messages.clear();
      this.onValues(data as Json);
    } else if (mode === "custom") {
      this.notes.value = [...this.notes.value.slice(1 - keptNotes), data as Json];
    }
  }

  /** Notes that a task began or ended, and returns its node's status. */
  private track(path: string, task: Task): NodeStatus {
    const tasks = this.running.get(path) ?? new Set();
    this.running.set(path, tasks);
    if ("input" in task) {
      // A retry starts over, so what the failed attempt streamed goes.
      for (const [id, draft] of this.messages) if (draft.task.includes(task.id)) this.messages.delete(id);
      tasks.add(task.id);
      return "running";
    }
    tasks.delete(task.id);
    if (tasks.size > 0) return "running";
    if (task.interrupts?.length) return "waiting";
    return task.error ? "failed" : "done";
  }

  reset() {
    this.queue = [];
    this.messages.clear();
    this.running.clear();
    batch(() => {
      this.drafts.value = [];
      this.nodes.value = new Map();
      this.notes.value = [];
      this.started.value++;
    });
  }
}
