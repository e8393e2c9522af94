import { batch, signal } from "@preact/signals";
import { isObject, type Json } from "../api/json";
import type { RunEvent } from "../api/stream";
import type { Message, Task } from "../api/types";
import { pathOf } from "./graph";
import { extend, messagesIn } from "./messages";

const byGravity = ["running", "failed", "waiting", "next", "done"] as const;
export type NodeStatus = (typeof byGravity)[number];

/** The status of a node whose tasks have these. */
export const gravest = (statuses: NodeStatus[]) => byGravity.find((status) => statuses.includes(status)) ?? "done";

/** What is known of a tool call that is under way. */
export interface Activity {
  /** What it runs with, after any edit. */
  args?: Json;
  /** What it last reported. */
  progress?: Json;
}

interface ToolEvent {
  event: string;
  toolCallId: string;
  input?: Json;
  data?: Json;
}

/** Events are shown in batches, since a model can send them faster than a page can draw. */
const batchMs = 40;
const keptNotes = 200;

/** What a run's stream has said that the thread's stored state doesn't. */
export class Progress {
  /** Messages that are arriving and not yet stored. */
  readonly drafts = signal<Message[]>([]);
  /** By path, such as "child:one". */
  readonly nodes = signal(new Map<string, NodeStatus>());
  /** The newest values that nodes emitted. */
  readonly notes = signal<Json[]>([]);
  /** By the id of the call. */
  readonly tools = signal(new Map<string | undefined, Activity>());
  /** Goes up with each new run. */
  readonly started = signal(0);

  private queue: RunEvent[] = [];
  private messages = new Map<string | undefined, { message: Message; task: string }>();
  /** For each node, the tasks that run, and those that have failed or wait. */
  private tasks = new Map<string, { running: Set<string>; ended: Map<string, NodeStatus> }>();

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
      const path = pathOf([...within, task.name]);
      nodes.set(path, this.track(path, task));
    } else if (mode === "values" && within.length === 0 && !(isObject(data) && "__interrupt__" in data)) {
      // Where there is a conversation, the stored one takes over at each step.
      if (messagesIn(data as Json).length > 0) this.messages.clear();
      this.onValues(data as Json);
    } else if (mode === "tools") {
      this.noteTool(data as ToolEvent);
    } else if (mode === "custom") {
      this.notes.value = [...this.notes.value.slice(1 - keptNotes), data as Json];
    }
  }

  private noteTool({ event, toolCallId, input, data }: ToolEvent) {
    const tools = new Map(this.tools.value);
    if (event === "on_tool_start") tools.set(toolCallId, { args: input });
    else if (event === "on_tool_event") tools.set(toolCallId, { ...tools.get(toolCallId), progress: data });
    else tools.delete(toolCallId);
    this.tools.value = tools;
  }

  /** Notes that a task began or ended, and returns its node's status. */
  private track(path: string, task: Task): NodeStatus {
    const { running, ended } = this.tasks.get(path) ?? {
      running: new Set<string>(),
      ended: new Map<string, NodeStatus>(),
    };
    this.tasks.set(path, { running, ended });
    if ("input" in task) {
      // A retry starts over, so what the failed attempt streamed goes.
      for (const [id, draft] of this.messages) if (draft.task.includes(task.id)) this.messages.delete(id);
      ended.delete(task.id);
      running.add(task.id);
      return "running";
    }
    running.delete(task.id);
    if (task.error) ended.set(task.id, "failed");
    else if (task.interrupts?.length) ended.set(task.id, "waiting");
    return running.size > 0 ? "running" : gravest([...ended.values()]);
  }

  reset() {
    this.queue = [];
    this.messages.clear();
    this.tasks.clear();
    batch(() => {
      this.drafts.value = [];
      this.nodes.value = new Map();
      this.notes.value = [];
      this.tools.value = new Map();
      this.started.value++;
    });
  }
}
