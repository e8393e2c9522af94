import { batch, computed, effect, signal, untracked } from "@preact/signals";
import * as client from "../api/client";
import { Refusal } from "../api/http";
import { parseTyped, type Json } from "../api/json";
import { runEvents } from "../api/stream";
import type { Run, RunOptions, RunStart, Snapshot, StateEdit } from "../api/types";
import { messageOf } from "./format";
import { slugOf, type Graph } from "./graph";
import { History, idOf } from "./history";
import { conversationOf, messagesIn } from "./messages";
import { pause } from "./pause";
import { Progress } from "./progress";
import { go, latest, route } from "./route";
import { buildSteps, lineage, tipOf } from "./steps";
import { threadsChanged, titleFor } from "./threads";

const pollMs = 1500;
const timelineMs = 300;

const isActive = (run: Run) => run.status === "pending" || run.status === "running";
const editedSince = (head: Snapshot, run: Run | undefined) =>
  head.metadata?.source === "update" && Date.parse(head.created_at ?? "") > Date.parse(run?.created_at ?? "");

/** The settings that runs are given, as JSON text. */
export const settings = signal("");

/** A thread as the page shows it, kept in step with the server. It has no id until its first run. */
export class Thread {
  readonly history = new History();
  readonly progress = new Progress((values) => {
    this.head.value = { ...(this.head.value ?? blank), values, next: [], tasks: [] };
  });
  readonly runs = signal<Run[]>([]);
  /** The run that is being followed. */
  readonly active = signal<Run>();
  /** Why the newest run failed, if it did. */
  readonly failure = signal<string>();
  /** Why the page can't keep up with the server. */
  readonly problem = signal<Error>();
  readonly head = signal<Snapshot>();
  private readonly fetched = signal<Snapshot>();

  readonly steps = computed(() => buildSteps(this.history.checkpoints.value, this.runs.value));
  /** The steps of the chosen branch. */
  readonly branch = computed(() => {
    const { branch, at } = route.value;
    const step = this.steps.value.get(branch ?? at ?? "") ?? [...this.steps.value.values()].at(-1);
    return lineage(step && tipOf(step));
  });
  /** The checkpoint on show, unless that is the newest. */
  readonly past = computed(() => {
    const id = route.value.at ?? route.value.branch;
    return id === idOf(this.history.checkpoints.value[0]) ? undefined : id;
  });
  readonly shown = computed(() => (this.past.value ? this.fetched.value : this.head.value));
  readonly messages = computed(() =>
    this.past.value ? messagesIn(this.shown.value?.values) : conversationOf(this.head.value),
  );

  private readonly closed = new AbortController();
  private lastEvent = { run: "", id: "-1" };
  private timelineDue = false;
  private lastTurn: Promise<unknown> = Promise.resolve();

  constructor(
    readonly graph: Graph,
    public id: string | undefined,
  ) {
    if (!id) this.head.value = blank;
  }

  /** Keeps the thread up to date until the returned function is called. */
  watch(): () => void {
    void this.poll();
    const stop = effect(() => {
      const checkpoint = this.past.value;
      if (checkpoint && this.history.checkpoints.value.length > 0) untracked(() => void this.fetchPast(checkpoint));
    });
    return () => {
      stop();
      this.closed.abort();
    };
  }

  /** Starts a run from the checkpoint on show. */
  async run(start: RunStart) {
    const { before, after } = route.value;
    const options = {
      ...start,
      checkpoint_id: this.past.value,
      interrupt_before: before.length > 0 ? before : undefined,
      interrupt_after: after.length > 0 ? after : undefined,
      context: settings.value.trim() ? parseTyped(settings.value, "Settings") : undefined,
    };
    await this.inTurn(() => this.start(options));
  }

  async cancel() {
    if (this.id && this.active.value) await client.cancelRun(this.id, this.active.value.run_id);
  }

  /** Writes to the checkpoint on show, which forks the thread if that is not the newest. */
  async edit(edit: StateEdit) {
    const [id, checkpoint_id] = [this.id, this.past.value];
    if (!id) return;
    await this.inTurn(async () => {
      await client.editState(id, { ...edit, checkpoint_id });
      await this.load(id);
    });
    this.progress.reset();
    if (!this.closed.signal.aborted) go(latest);
    threadsChanged.value++;
  }

  /** The ids of the runs from one to another, or to the newest, oldest first. */
  runsBetween(first: string | undefined, last: string | undefined): string[] {
    const known = [...this.runs.value.toReversed(), this.active.value].flatMap((run) => run?.run_id ?? []);
    const ids = [...new Set(known)];
    return ids.slice(Math.max(ids.indexOf(first ?? ""), 0), last ? ids.indexOf(last) + 1 : undefined);
  }

  /** Reads and changes of the thread take turns, so that a slow answer never lands on top of a later one. */
  private inTurn(action: () => Promise<void>): Promise<void> {
    const done = this.lastTurn.then(action);
    this.lastTurn = done.catch(() => undefined);
    return done;
  }

  private async start(options: RunOptions) {
    const { assistant } = this.graph;
    const id = this.id ?? (await this.create(options.input));
    const run = await client.createRun(id, assistant.assistant_id, options).catch(async (error: unknown) => {
      if (!this.id && error instanceof Refusal) await client.deleteThread(id);
      throw error;
    });
    threadsChanged.value++;
    if (this.closed.signal.aborted) return;
    batch(() => {
      this.id = id;
      this.head.value = { ...(this.shown.value ?? blank), next: [], tasks: [] };
      go({ ...latest, graph: slugOf(assistant), thread: id });
    });
    void this.follow(id, run);
  }

  private async create(input: Json | undefined) {
    const { graph_id, assistant_id } = this.graph.assistant;
    return (await client.createThread({ graph_id, assistant_id, title: titleFor(input) })).thread_id;
  }

  private async load(id: string) {
    // Runs come first, so that a run which has ended is never paired with a state from before its end.
    const runs = await client.listRuns(id);
    const failed = runs[0]?.status === "error" || runs[0]?.status === "timeout" ? runs[0] : undefined;
    const [head, failure] = await Promise.all([
      client.getState(id),
      failed && client.getFailure(id, failed.run_id),
      this.history.refresh(id),
    ]);
    batch(() => {
      this.runs.value = runs;
      this.head.value = head;
      this.failure.value = editedSince(head, failed) ? undefined : failure;
      this.problem.value = undefined;
    });
  }

  private async fetchPast(checkpoint: string) {
    if (!this.id || checkpoint === idOf(this.fetched.value)) return;
    try {
      const snapshot = await client.getState(this.id, checkpoint);
      if (checkpoint === this.past.value) this.fetched.value = snapshot;
      await this.history.reach(this.id, route.value.branch ?? checkpoint);
    } catch (error) {
      if (checkpoint !== this.past.value) return;
      this.fetched.value = undefined;
      this.report(error);
    }
  }

  /** Notices runs that others start, such as a deadline, and recovers from a lost connection. */
  private async poll() {
    while (!this.closed.signal.aborted) {
      if (!document.hidden || !this.head.value) {
        await this.inTurn(() => this.catchUp()).catch((error: unknown) => this.report(error));
      }
      await pause(pollMs);
    }
  }

  private async catchUp() {
    const { id } = this;
    if (!id || this.active.value) return;
    if (this.head.value && !this.problem.value) {
      const [[newest], [known]] = [await client.listRuns(id, 1), this.runs.value];
      const unchanged = newest?.run_id === known?.run_id && newest?.status === known?.status;
      if (unchanged && !this.runs.value.some(isActive)) return;
      if (newest?.run_id !== known?.run_id) this.progress.reset();
      threadsChanged.value++;
    }
    await this.load(id);
    const run = this.runs.value.findLast(isActive);
    if (run) void this.follow(id, run);
  }

  private async follow(id: string, run: Run) {
    if (this.lastEvent.run !== run.run_id) {
      this.lastEvent = { run: run.run_id, id: "-1" };
      this.progress.reset();
    }
    this.active.value = run;
    try {
      for await (const event of runEvents(id, run.run_id, this.lastEvent.id, this.closed.signal)) {
        if (this.active.value !== run) return;
        this.lastEvent.id = event.id ?? this.lastEvent.id;
        this.progress.add(event);
        if (event.mode === "tasks" || event.mode === "values") void this.refreshTimeline(id);
      }
      this.progress.flush();
      await this.inTurn(() => this.load(id));
    } catch (error) {
      this.report(error instanceof TypeError ? new Error("Lost the connection to the server.") : error);
    }
    if (this.active.value === run) this.active.value = undefined;
    threadsChanged.value++;
  }

  private async refreshTimeline(id: string) {
    if (this.timelineDue) return;
    this.timelineDue = true;
    await pause(timelineMs);
    if (this.active.value) await this.history.refresh(id).catch((error: unknown) => this.report(error));
    this.timelineDue = false;
  }

  private report(error: unknown) {
    this.problem.value = error instanceof Error ? error : new Error(messageOf(error));
  }
}

const blank: Snapshot = {
  next: [],
  tasks: [],
  checkpoint: null,
  parent_checkpoint: null,
  metadata: null,
  created_at: null,
};
