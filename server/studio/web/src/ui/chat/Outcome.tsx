import { LoaderCircle, Pause, Play, Radio, RotateCw } from "lucide-preact";
import { asText } from "../../api/json";
import { fieldsOf } from "../../model/diff";
import { count, moment } from "../../model/format";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { Fold } from "../common/Fold";
import { JsonTree } from "../common/JsonTree";
import { LongList } from "../common/portions";
import { useAction } from "../hooks";
import { questionsOf } from "./Questions";

/** The state of a graph that has no conversation to show. */
export function Values({ thread }: { thread: Thread }) {
  const fields = [...fieldsOf(thread.shown.value?.values)];
  if (thread.messages.value.length > 0 || fields.length === 0) return null;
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
  const next = [...new Set(shown.next)].join(", ");
  let reason = cancelled ? `Cancelled at ${next}` : `Paused before ${next}`;
  if (shown.due) reason = `Asleep in ${next} until ${moment(shown.due)}`;
  if (failure) reason = `Stopped at ${next}`;
  if (past) reason = `Next: ${next}`;
  return (
    <>
      <Alert text={failure} />
      {next && questionsOf(thread).length === 0 && (
        <p class="outcome card" role="status">
          <Pause />
          <span>{reason}</span>
          <button
            class="primary"
            hidden={Boolean(shown.due) && !past}
            disabled={busy}
            onClick={() => act(() => thread.run({}))}
          >
            {failure ? <RotateCw /> : <Play />}
            {past ? "Run from here" : failure ? "Retry" : "Continue"}
          </button>
        </p>
      )}
      <Alert text={error} />
    </>
  );
}
