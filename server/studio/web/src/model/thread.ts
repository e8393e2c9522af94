import { batch, computed, effect, signal, untracked } from "@preact/signals";
import * as client from "../api/client";
import { Refusal } from "../api/http";
import { parseTyped, type Json } from "../api/json";
import { runEvents } from "../api/stream";
import type { Message, Question, Run, RunOptions, RunStart, Snapshot, StateEdit, Task } from "../api/types";
import { settings } from "./drafts";
import { messageOf } from "./format";
import { breakpoints, chosenBreakpoints, slugOf, type Graph, type Side } from "./graph";
import { History, idOf } from "./history";
import { conversationOf, messagesIn } from "./messages";
import { pause } from "./pause";
import { Progress } from "./progress";
import { go, latest, redirect, route } from "./route";
import { Sender } from "./sender";
import { buildSteps, isUnfinished, lineage, tipOf } from "./steps";
import { homeOf, lookUp, threadsChanged } from "./threads";
import { FinishedTraces, resultsSoFar } from "./traces";

const pollMs = 1500;
const timelineMs = 300;
/** How far back the page looks by itself for the start of a turn. */
const longestTurn = 2000;

const isActive = (run: Run) => run.status === "pending" || run.status === "running";
const editedSince = (head: Snapshot, run: Run | undefined) =>
  head.metadata?.source === "update" && Date.parse(head.created_at ?? "") > Date.parse(run?.created_at ?? "");

export const tooLate = "That came too late: the question was answered elsewhere, or no longer waits.";

/** A question that waits, with the task that asks it. */
export type Pending = Question & { task: Task };

/** A thread as the page shows it, kept in step with the server. It has no id until its first run. */
export class Thread {
  readonly history = new History();
  readonly traces = new FinishedTraces();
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
  /** What the user must be told, until they dismiss it or start another run. */
  readonly notice = signal<string>();
  /** Whether the server has no such thread. */
  readonly missing = signal(false);
  readonly head = signal<Snapshot>();
  /** The results of tool calls whose round has yet to finish. */
  readonly earlyResults = signal<Message[]>([]);
  /** The messages that this page has sent to a running thread. */
  readonly posted = signal<Message[]>([]);
  /** The questions that this page has answered or dropped, while its runs have yet to end. */
  readonly settled = signal<string[]>([]);
  private readonly fetched = signal<Snapshot>();
  /** The run with which this page last began a turn or a branch. */
  private readonly opener = signal<string>();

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
  /** The steps from the last input to the checkpoint on show. */
  readonly turn = computed(() => {
    const newest = this.history.checkpoints.value[0];
    const run = this.active.value?.run_id;
    const notYetStored = run && run === this.opener.value && run !== newest?.metadata?.run_id;
    if (notYetStored && !this.past.value) return [];
    const steps = lineage(this.steps.value.get(this.past.value ?? idOf(newest) ?? ""));
    const input = steps.findLastIndex((step) => step.kind === "input");
    return steps.slice(Math.max(input, 0));
  });
  readonly shown = computed(() => (this.past.value ? this.fetched.value : this.head.value));
  readonly messages = computed(() =>
    this.past.value ? messagesIn(this.shown.value?.values) : conversationOf(this.head.value),
  );
  /** Only the newest checkpoint takes answers; a run from another asks again. */
  readonly questions = computed((): Pending[] => {
    const tasks = this.past.value ? [] : (this.history.checkpoints.value[0]?.tasks.filter(isUnfinished) ?? []);
    const asked = tasks.flatMap((task) => task.interrupts?.map((question) => ({ ...question, task })) ?? []);
    return asked.filter(({ id }) => !this.settled.value.includes(id));
  });

  /** Whether the newest step waits for a signal or a moment. Only the head says so. */
  readonly dormant = computed(() => Boolean(this.head.value?.due ?? this.head.value?.signals?.length));

  private readonly closed = new AbortController();
  private readonly sender: Sender;
  private lastEvent = { run: "", id: "-1" };
  /** How the server described the thread before it was last loaded. */
  private version = "";
  /** The runs that are going or about to, oldest first. */
  private underWay: Run[] = [];
  /** The runs that stand for answers given during the one that is followed. */
  private answering: Run[] = [];
  private timelineDue = false;
  private lastTurn: Promise<unknown> = Promise.resolve();

  constructor(
    readonly graph: Graph,
    public id: string | undefined,
  ) {
    this.sender = new Sender(graph.assistant);
    if (!id) this.head.value = blank;
  }

  /** Keeps the thread up to date until the returned function is called. */
  watch(): () => void {
    void this.poll();
    const stopFetching = effect(() => {
      const checkpoint = this.past.value;
      if (checkpoint && this.history.checkpoints.value.length > 0) untracked(() => void this.fetchPast(checkpoint));
    });
    const stopReaching = effect(() => {
      if (!this.lacksSteps()) return;
      untracked(() => void this.history.loadEarlier(this.id ?? "").catch((error: unknown) => this.report(error)));
    });
    return () => {
      stopFetching();
      stopReaching();
      this.closed.abort();
    };
  }

  /** Starts a run from the checkpoint on show. */
  async run(start: RunStart) {
    const stops = (side: Side) =>
      chosenBreakpoints(this.graph, side).length > 0 ? breakpoints(this.graph, side) : undefined;
    const options = {
      ...start,
      checkpoint_id: this.past.value,
      interrupt_before: stops("before"),
      interrupt_after: stops("after"),
      context: settings.value.trim() ? parseTyped(settings.value, "Settings") : undefined,
    };
    await this.inTurn(() => this.start(options));
  }

  /** Answers a question, also while other tasks run. */
  async answer(question: string, value: Json | undefined) {
    try {
      await this.run({ command: { resume: { [question]: value } } });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await this.inTurn(() => this.load(this.id ?? ""));
      if (this.questions.value.some(({ id }) => id === question)) throw error;
      this.notice.value = tooLate;
    }
  }

  /** Whether a question has stopped waiting, although nothing on this page settled it. */
  lost(question: string): boolean {
    if (this.past.value || this.settled.value.includes(question)) return false;
    return !this.questions.value.some(({ id }) => id === question);
  }

  /** Gives a running agent a message, which it reads before it next asks its model. */
  async steer(content: Json) {
    if (!this.id) return;
    const message = await this.sender.post(this.id, content);
    this.posted.value = [...this.posted.value, message];
  }

  async cancel() {
    if (!this.id || !this.active.value) return;
    // An answer's run would take the thread up again.
    for (const { run_id } of this.answering.splice(0)) await client.cancelRun(this.id, run_id);
    await client.cancelRun(this.id, this.active.value.run_id);
  }

  /** Writes to the checkpoint on show, which forks the thread if that is not the newest. */
  async edit(edit: StateEdit) {
    const id = this.id;
    const checkpoint_id = this.past.value;
    if (!id) return;
    await this.inTurn(async () => {
      try {
        await client.editState(id, { ...edit, checkpoint_id, if_head: checkpoint_id ? undefined : edit.if_head });
      } finally {
        await this.load(id);
      }
    });
    this.progress.reset();
    if (!this.closed.signal.aborted) go(latest);
    threadsChanged.value++;
  }

  /** Reads and changes of the thread take turns, so that a slow answer never lands on top of a later one. */
  private inTurn(action: () => Promise<void>): Promise<void> {
    const done = this.lastTurn.then(action);
    this.lastTurn = done.catch(() => undefined);
    return done;
  }

  private async start(options: RunOptions) {
    if (this.id && !this.version) await this.catchUp();
    if (this.id && !this.version) throw new Error("This thread is not here, or not this graph's.");
    const { thread, run } = await this.sender.start(this.id, options);
    threadsChanged.value++;
    if (this.closed.signal.aborted) return;
    const opens = options.input !== undefined || options.checkpoint_id !== undefined;
    batch(() => {
      this.id = thread;
      this.version ||= "new";
      this.notice.value = undefined;
      if (opens) this.opener.value = run.run_id;
      if (opens) this.earlyResults.value = [];
      if (!this.active.value) this.head.value = { ...(this.shown.value ?? blank), next: [], tasks: [] };
      go({ ...latest, graph: slugOf(this.graph.assistant), thread });
      const dropped = opens ? this.questions.value.map(({ id }) => id) : [];
      this.settled.value = [...this.settled.value, ...dropped, ...Object.keys(options.command?.resume ?? {})];
      if (this.active.value) this.answering.push(run);
      else void this.follow(thread, run);
    });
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
    // A turn that was queued before a question is held until that is answered.
    const active = runs.filter(isActive).reverse();
    const held = active.length > 0 && head.next.length > 0 && (await lookUp(id))?.status === "interrupted";
    this.underWay = held && active.every(({ status }) => status === "pending") ? [] : active;
    const midRound = head.next.length > 0 && conversationOf(head).length > 0;
    const earlyResults = midRound ? resultsSoFar(await client.getTrace(id, idOf(head) ?? "")) : [];
    batch(() => {
      const stored = new Set(conversationOf(head).map((message) => message.id));
      this.posted.value = this.posted.value.filter((message) => !stored.has(message.id));
      this.runs.value = runs;
      this.head.value = head;
      this.earlyResults.value = earlyResults;
      this.failure.value = editedSince(head, failed) ? undefined : failure;
      this.problem.value = undefined;
      if (this.underWay.length === 0) this.settled.value = [];
    });
  }

  private async fetchPast(checkpoint: string) {
    if (!this.id || checkpoint === idOf(this.fetched.value)) return;
    try {
      const snapshot = await client.getState(this.id, checkpoint);
      if (checkpoint === this.past.value) this.fetched.value = snapshot;
    } catch (error) {
      if (checkpoint !== this.past.value) return;
      this.fetched.value = undefined;
      this.report(error);
    }
  }

  /** Whether the step on show, or the start of its turn, is older than the history that has been loaded. */
  private lacksSteps(): boolean {
    if (this.history.complete.value || this.active.value) return false;
    const past = this.past.value;
    if (past && past !== idOf(this.fetched.value)) return false; // it may not exist at all
    const turn = this.turn.value;
    return turn[0]?.kind !== "input" && turn.length < longestTurn;
  }

  /** Notices what others do to the thread, such as a deadline's run or an edit, and recovers from a lost connection. */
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
    const summary = await lookUp(id);
    this.missing.value = !summary;
    if (!summary || this.closed.signal.aborted) return;
    const home = homeOf(summary, this.graph.assistant);
    if (home) {
      redirect({ graph: home, open: [], before: [], after: [] });
      return;
    }
    const version = [summary.status, summary.updated_at, summary.state_updated_at].join();
    if (version === this.version && !this.problem.value && this.underWay.length === 0) return;
    const known = this.runs.value[0];
    await this.load(id);
    this.version = version;
    if (this.runs.value[0]?.run_id !== known?.run_id) this.progress.reset();
    this.followNext(id);
  }

  private followNext(id: string) {
    const run = this.underWay.find(({ status }) => status === "running") ?? this.underWay[0];
    this.active.value = undefined;
    if (run) void this.follow(id, run);
  }

  private async follow(id: string, run: Run) {
    if (this.lastEvent.run !== run.run_id) {
      this.lastEvent = { run: run.run_id, id: "-1" };
      this.progress.reset();
    }
    this.active.value = run;
    this.answering = [];
    try {
      for await (const event of runEvents(id, run.run_id, this.lastEvent.id, this.closed.signal)) {
        this.lastEvent.id = event.id ?? this.lastEvent.id;
        this.progress.add(event);
        if (event.mode === "tasks" || event.mode === "values") void this.refreshTimeline(id);
      }
      this.progress.flush();
      await this.inTurn(async () => {
        await this.load(id);
        // A stream that ended before its run did is joined again by the next poll.
        const ended = !this.underWay.some(({ run_id }) => run_id === run.run_id);
        if (ended) batch(() => this.followNext(id));
        else this.active.value = undefined;
      });
    } catch (error) {
      this.report(error instanceof TypeError ? new Error("Lost the connection to the server.") : error);
      this.active.value = undefined;
    }
    threadsChanged.value++;
  }

  private async refreshTimeline(id: string) {
    if (this.timelineDue) return;
    this.timelineDue = true;
    await pause(timelineMs);
    // Events that come while the history is read ask for it again.
    this.timelineDue = false;
    if (this.active.value) await this.history.refresh(id).catch((error: unknown) => this.report(error));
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
