import { RadioTower } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { sendSignal } from "../../api/client";
import { parseTyped } from "../../api/json";
import type { AwaitedSignal } from "../../api/types";
import { moment } from "../../model/format";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { useDraft } from "../form/draft";
import { entry, submitTo, useAction } from "../hooks";

/** Says which signal a task waits for, and lets a developer send it. */
export function SignalWait({ thread, signal }: { thread: Thread; signal: AwaitedSignal }) {
  const { name, path, deadline, refused } = signal;
  const id = thread.id ?? "";
  // The server takes one signal for this wait, however often it is sent.
  const once = useMemo(() => `studio-${Math.random()}`, [thread.runs.value[0]?.run_id]);
  const { busy, error, act } = useAction();
  const draft = useDraft(`signal:${id}:${name}`);
  const send = (form: FormData) =>
    sendSignal(id, name, parseTyped(entry(form, "value").trim() || "null", "The value"), once);
  const title = `${path} waits for the signal “${name}”`;
  return (
    <form
      {...draft.form}
      class="card stack signal"
      aria-label={title}
      onSubmit={submitTo((form) => act(() => send(form)))}
    >
      <h3>
        <RadioTower /> {title}
      </h3>
      <div class="actions">
        <input name="value" class="code" aria-label={`Value of ${name}`} placeholder="Its value, as JSON" />
        <button disabled={busy}>Send signal</button>
      </div>
      <Alert text={error ?? (refused && `The last one did not count: ${refused}`)} />
      {deadline && <p class="hint">Goes on without it at {moment(deadline)}</p>}
    </form>
  );
}
