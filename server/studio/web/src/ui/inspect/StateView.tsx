import { Braces, Pencil } from "lucide-preact";
import { useState } from "preact/hooks";
import { fieldsOf } from "../../model/diff";
import { idOf } from "../../model/history";
import type { Thread } from "../../model/thread";
import { Empty } from "../common/Empty";
import { IconButton } from "../common/IconButton";
import { JsonTree } from "../common/JsonTree";
import { LongList } from "../common/portions";
import { FieldEditor } from "./FieldEditor";

/** The state at the checkpoint on show, field by field. */
export function StateView({ thread }: { thread: Thread }) {
  const [editing, setEditing] = useState<{ field: string; checkpoint: string }>();
  const shown = thread.shown.value;
  const values = fieldsOf(shown?.values);
  // Until a selected step's state arrives, that of the one selected before is on show.
  const settled = !thread.active.value && idOf(shown) === (thread.past.value ?? idOf(shown));
  const checkpoint = settled ? idOf(shown) : undefined;
  if (!idOf(shown) && values.size === 0) {
    return <Empty icon={Braces} title="No state yet" text="After a run you can read and edit each field here." />;
  }
  return (
    <div class="scroll state" role="tabpanel" aria-label="State">
      <LongList items={[...new Set([...thread.graph.fields, ...values.keys()])]} noun="field">
        {(field) => (
          <section key={field} aria-label={field}>
            <header>
              <h3>{field}</h3>
              <IconButton
                icon={Pencil}
                label={`Edit ${field}`}
                disabled={!checkpoint}
                onClick={() => setEditing(checkpoint ? { field, checkpoint } : undefined)}
              />
            </header>
            {editing?.field === field && editing.checkpoint === checkpoint ? (
              <FieldEditor
                thread={thread}
                field={field}
                value={values.get(field)}
                onClose={() => setEditing(undefined)}
              />
            ) : (
              <JsonTree value={values.get(field)} depth={0} />
            )}
          </section>
        )}
      </LongList>
    </div>
  );
}
