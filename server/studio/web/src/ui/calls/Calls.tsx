import { ChartNoAxesGantt, Lock, Sparkles, Wrench } from "lucide-preact";
import { Refusal } from "../../api/http";
import { listCalls } from "../../api/workbench";
import { count, duration } from "../../model/format";
import { idOf } from "../../model/history";
import { go, route } from "../../model/route";
import type { Thread } from "../../model/thread";
import { waterfall, type Row } from "../../model/waterfall";
import { Alert } from "../common/Alert";
import { Empty } from "../common/Empty";
import { LongList } from "../common/portions";
import { useLoad } from "../hooks";
import { CallDialog } from "./CallDialog";
import { Figures } from "./Figures";

const liveMs = 500;

async function load(thread: string | undefined) {
  try {
    return thread ? await listCalls(thread) : [];
  } catch (error) {
    if (error instanceof Refusal && error.status === 403) return "private";
    throw error;
  }
}

/** The nodes, models and tools of the turn on show. */
export function Calls({ thread }: { thread: Thread }) {
  const version = thread.active.value?.run_id ?? idOf(thread.history.checkpoints.value[0]);
  const { data: calls, error } = useLoad(() => load(thread.id), [thread.id, version], thread.active.value && liveMs);
  if (!calls) return <Alert text={error} />;
  if (calls === "private") {
    return (
      <Empty icon={Lock} title="Calls are private" text="Reading them takes the server's key, or a developer's role." />
    );
  }
  if (calls.length === 0) {
    const text = "A graph with the option gyre.Record() keeps each model and tool call. One shows when its step ends.";
    return <Empty icon={ChartNoAxesGantt} title="No calls" text={text} />;
  }
  const rows = waterfall(thread.turn.value, calls);
  const shown = rows.flatMap((row) => row.call ?? []);
  const open = route.value.call;
  return (
    <div class="scroll waterfall" role="tabpanel" aria-label="Calls">
      <Alert text={error} />
      <p class="actions totals">
        <strong>{count(shown.length, "call")} in this turn</strong>
        <Figures calls={shown} />
      </p>
      <LongList items={rows} noun="row">
        {(row) => <RowView row={row} />}
      </LongList>
      {shown.length < calls.length && (
        <p class="actions totals">
          <span class="hint">{count(calls.length, "call")} in the thread. Pick a step in the timeline for others.</span>
          <Figures calls={calls} />
        </p>
      )}
      {open && thread.id && <CallDialog key={open} thread={thread.id} id={open} />}
    </div>
  );
}

function RowView({ row: { title, call, unfinished, ms, left, width } }: { row: Row }) {
  const Icon = call?.kind === "tool" ? Wrench : Sparkles;
  const content = (
    <>
      <span class="title" title={title}>
        {call && <Icon />} {title}
      </span>
      <span class="track">{!unfinished && <span style={{ left: `${left * 100}%`, width: `${width * 100}%` }} />}</span>
      <span class="figure">{call?.error ? "failed" : !unfinished && duration(ms)}</span>
    </>
  );
  if (!call) return <div class="row">{content}</div>;
  return (
    <button class="row" data-kind={call.error ? "failed" : call.kind} onClick={() => go({ call: String(call.id) })}>
      {content}
    </button>
  );
}
