import { useState } from "preact/hooks";
import { Refusal } from "../../api/http";
import { parseTyped, pretty, type Json } from "../../api/json";
import { readDraft } from "../../model/drafts";
import { nodeNames } from "../../model/graph";
import { idOf } from "../../model/history";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { JsonTree } from "../common/JsonTree";
import { useDraft } from "../form/draft";
import { entry, focusOnMount, submitTo, useAction } from "../hooks";

interface Props {
  thread: Thread;
  field: string;
  value: Json | undefined;
  /** Its draft's entry "base" is the checkpoint whose value the user has seen. */
  draftName: string;
  onClose: (draftName: string) => void;
}

export function FieldEditor({ thread, field, value, draftName, onClose }: Props) {
  const { busy, error, act } = useAction();
  const draft = useDraft(draftName);
  const [original] = useState(() => pretty(value));
  const [refused, setRefused] = useState(false);
  const stale = !thread.past.value && readDraft(draftName).base !== idOf(thread.head.value);

  async function save(form: FormData) {
    // What is typed is the whole new value, so it must not pass through the field's reducer.
    const values = { [field]: { __overwrite__: parseTyped(entry(form, "value"), field) } };
    const { base } = draft.read();
    try {
      await thread.edit({ values, as_node: entry(form, "node") || undefined, if_head: base });
    } catch (cause) {
      const head = idOf(thread.head.value);
      if (!(cause instanceof Refusal) || cause.status !== 409 || head === base) throw cause;
      draft.amend({ base: head });
      setRefused(true);
      throw new Error(
        "The thread has changed since you began, so this was not saved. Save again to replace the value.",
        { cause },
      );
    }
    onClose(draftName);
  }

  return (
    <form {...draft.form} class="stack" onSubmit={submitTo((form) => act(() => save(form)))}>
      {(stale || refused) && (
        <div class="newer">
          <p class="hint">The thread has moved on. Its value is now:</p>
          <JsonTree value={value} />
        </div>
      )}
      <textarea
        ref={draft.read().value === undefined ? focusOnMount : null}
        name="value"
        class="code"
        aria-label={`Value of ${field}`}
        spellcheck={false}
        defaultValue={original}
      />
      <Alert text={error} />
      <div class="actions">
        <button class="primary" disabled={busy || Boolean(thread.active.value)}>
          {thread.past.value ? "Save as a branch" : "Save"}
        </button>
        <button type="button" onClick={() => onClose(draftName)}>
          Discard
        </button>
        <select name="node" class="last" aria-label="Write as" title="The node whose edges decide what runs next">
          <option value="">As the last node</option>
          {nodeNames(thread.graph).map((node) => (
            <option value={node}>As {node}</option>
          ))}
        </select>
      </div>
    </form>
  );
}
