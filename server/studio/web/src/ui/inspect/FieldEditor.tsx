import { parseTyped, pretty, type Json } from "../../api/json";
import { nodeNames } from "../../model/graph";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { entry, focusOnMount, submitTo, useAction } from "../hooks";

interface Props {
  thread: Thread;
  field: string;
  value: Json | undefined;
  onClose: () => void;
}

export function FieldEditor({ thread, field, value, onClose }: Props) {
  const { busy, error, act } = useAction();
  async function save(form: FormData) {
    // What is typed is the whole new value, so it must not pass through the field's reducer.
    const values = { [field]: { __overwrite__: parseTyped(entry(form, "value"), field) } };
    await thread.edit({ values, as_node: entry(form, "node") || undefined });
    onClose();
  }
  return (
    <form class="stack" onSubmit={submitTo((form) => act(() => save(form)))}>
      <textarea
        ref={focusOnMount}
        name="value"
        class="code"
        aria-label={`Value of ${field}`}
        spellcheck={false}
        defaultValue={pretty(value)}
      />
      <Alert text={error} />
      <div class="actions">
        <button class="primary" disabled={busy}>
          {thread.past.value ? "Save as a branch" : "Save"}
        </button>
        <button type="button" onClick={onClose}>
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
