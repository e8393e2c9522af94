// Lays out the steps of a turn, and their calls, along one line of time.
import type { RecordedCall } from "../api/workbench";
import { tally } from "./format";
import type { Step } from "./steps";

interface Span {
  title: string;
  /** It is absent in the row of a step. */
  call?: RecordedCall;
  /** Set for a step that has not ended, and so has no time. */
  unfinished?: boolean;
  start: number;
  ms: number;
}

/** A row's place is in fractions of the whole width. */
export type Row = Span & { left: number; width: number };

function spanOf(call: RecordedCall): Span {
  // The row of the step names the node, and a tool's path ends in its name.
  const names = (call.path ?? "").split("/").slice(1);
  if (call.kind === "model") names.push(call.name || "model");
  return { title: names.join(" › ") || call.name, call, start: Date.parse(call.start), ms: call.ms };
}

function spansOf(turn: Step[], calls: RecordedCall[]): Span[] {
  const byStep = Map.groupBy(calls, (call) => call.checkpoint_id);
  const after = (checkpoint: string | undefined) =>
    (byStep.get(checkpoint) ?? []).map(spanOf).sort((a, b) => a.start - b.start);
  const unfinished = (step: Step | undefined): Span[] => {
    const own = after(step?.id);
    return own[0]
      ? [{ title: tally(step?.snapshot.next ?? []), start: own[0].start, ms: 0, unfinished: true }, ...own]
      : [];
  };
  const spans = turn.flatMap((step) => {
    // What ran after a checkpoint belongs to the first way that went on from it.
    if (step.kind !== "nodes") return step.kind === "edit" && step.siblings[0] === step ? unfinished(step.parent) : [];
    const ms = Math.max(step.ms ?? 0, 0);
    const start = Date.parse(step.snapshot.created_at ?? "") - ms;
    const title = tally(step.tasks.map((task) => task.name));
    return [{ title, start, ms }, ...after(step.snapshot.parent_checkpoint?.checkpoint_id)];
  });
  const last = turn.at(-1);
  return last?.children.length === 0 ? [...spans, ...unfinished(last)] : spans;
}

/** The time in which nothing ran is left out, or a wait for a person would dwarf the rest. */
export function waterfall(turn: Step[], calls: RecordedCall[]): Row[] {
  const spans = spansOf(turn, calls);
  const offsets = new Map<Span, number>();
  let busy = 0;
  let end = -Infinity;
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    end = Math.max(end, span.start);
    offsets.set(span, busy - (end - span.start));
    busy += Math.max(span.start + span.ms - end, 0);
    end = Math.max(end, span.start + span.ms);
  }
  const whole = busy || 1;
  return spans.map((span) => ({ ...span, left: (offsets.get(span) ?? 0) / whole, width: span.ms / whole }));
}
