import { LoaderCircle, Pause, Play, Radio, RotateCw } from "lucide-preact";
import { asText, isObject, type Json } from "../../api/json";
import { fieldsOf } from "../../model/diff";
import { count, moment } from "../../model/format";
import { breakpoints } from "../../model/graph";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { Fold } from "../common/Fold";
import { JsonTree } from "../common/JsonTree";
import { LongList } from "../common/portions";
import { useAction } from "../hooks";
import { SignalWait } from "./SignalWait";

/** Fields in which an agent keeps its own accounts. */
const bookkeeping = ["messages", "usage", "spent"];

const isBlank = (value: Json | undefined): boolean =>
  !value || (Array.isArray(value) ? value.length === 0 : isObject(value) && Object.values(value).every(isBlank));

/** The state, or beside a conversation, what else of it has been written. */
export function Values({ thread }: { thread: Thread }) {
  const talks = thread.messages.value.length > 0;
  const fields = [...fieldsOf(thread.shown.value?.values)].filter(
    ([field, value]) => !talks || !(bookkeeping.includes(field) || isBlank(value)),
  );
  if (fields.length === 0) return null;
  return (
    <dl class="card values">
      <LongList items={fields} noun="field">
        {([field, value]) => (
          <div key={field}>
            <dt>{field}</dt>
            <dd>
              <JsonTree value={value} />
            </dd>
          </div>
        )}
      </LongList>
    </dl>
  );
}

/** What the run's nodes emitted. */
export function Notes({ thread }: { thread: Thread }) {
  const notes = thread.progress.notes.value;
  if (notes.length === 0 || thread.past.value) return null;
  const newest = <span class="preview">{asText(notes.at(-1)).slice(0, 200)}</span>;
  return (
    <Fold class="notes" summary={[<Radio />, count(notes.length, "event"), newest]}>
      <JsonTree value={notes} depth={0} />
    </Fold>
  );
}

/** Names a pause by the breakpoint that caused it. */
function pauseBefore(thread: Thread, next: string[]): string {
  const ran = thread.turn.value.at(-1)?.tasks.map(({ name }) => name) ?? [];
  const after = breakpoints(thread.graph, "after").filter((node) => ran.includes(node));
  const before = breakpoints(thread.graph, "before").filter((node) => next.includes(node));
  if (after.length === 0) return `Paused before ${(before.length > 0 ? before : next).join(", ")}`;
  return `Paused after ${after.join(", ")}${before.length > 0 ? ` and before ${before.join(", ")}` : ""}`;
}

/** Says how the run is doing or why it stopped, and offers to go on. */
export function Outcome({ thread }: { thread: Thread }) {
  const { busy, error, act } = useAction();
  const [shown, past] = [thread.shown.value, thread.past.value];
  if (thread.active.value) {
    const paths = [...thread.progress.nodes.value].flatMap(([path, status]) => (status === "running" ? path : []));
    const innermost = paths.filter((path) => !paths.some((other) => other.startsWith(`${path}:`)));
    return (
      <p class="outcome" role="status">
        <LoaderCircle class="spin" />
        <span>Running {innermost.join(", ")}</span>
      </p>
    );
  }
  if (!shown) return null;

  const cancelled = !past && thread.runs.value[0]?.status === "interrupted";
  const failure = !past && thread.failure.value;
  const failed = past ? [] : shown.tasks.filter((task) => task.error).map(({ name }) => name);
  const retries = !cancelled && (Boolean(failure) || failed.length > 0);
  const signals = past ? [] : (shown.signals ?? []);
  const next = [...new Set(shown.next)].join(", ");
  let reason = cancelled ? `Cancelled at ${next}` : pauseBefore(thread, [...new Set(shown.next)]);
  if (shown.due) reason = `Asleep in ${next} until ${moment(shown.due)}`;
  if (retries) reason = `Stopped at ${[...new Set(failed)].join(", ") || next}`;
  if (past) reason = `Next: ${next}`;
  return (
    <>
      <Alert text={failure} />
      <LongList items={signals} noun="signal">
        {(signal) => <SignalWait thread={thread} signal={signal} />}
      </LongList>
      {next && (retries || thread.questions.value.length + signals.length === 0) && (
        <p class="outcome card" role="status">
          <Pause />
          <span>{reason}</span>
          <button
            class="primary"
            hidden={Boolean(shown.due) && !past && !retries}
            disabled={busy}
            onClick={() => act(() => thread.run({}))}
          >
            {retries ? <RotateCw /> : <Play />}
            {past ? "Run from here" : retries ? "Retry" : "Continue"}
          </button>
        </p>
      )}
      <Alert text={error} />
    </>
  );
}
