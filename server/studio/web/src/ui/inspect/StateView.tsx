import { Braces, Pencil } from "lucide-preact";
import { useState } from "preact/hooks";
import { fieldsOf } from "../../model/diff";
import { readDraft, writeDraft } from "../../model/drafts";
import { idOf } from "../../model/history";
import type { Thread } from "../../model/thread";
import { Empty } from "../common/Empty";
import { IconButton } from "../common/IconButton";
import { JsonTree } from "../common/JsonTree";
import { LongList } from "../common/portions";
import { FieldEditor } from "./FieldEditor";

/** The state at the checkpoint on show, field by field. */
export function StateView({ thread }: { thread: Thread }) {
  // A field is being edited for as long as it has a draft.
  const [, redraw] = useState({});
  const draftName = (field: string) => `field:${thread.id ?? ""}:${thread.past.value ?? ""}:${field}`;
  const keep = (name: string, base: string | undefined) => {
    writeDraft(name, base ? { base } : {});
    redraw({});
  };
  const shown = thread.shown.value;
  const values = fieldsOf(shown?.values);
  // Until a selected step's state arrives, that of the one selected before is on show.
  const arrived = idOf(shown) === (thread.past.value ?? idOf(shown));
  const checkpoint = arrived && !thread.active.value ? idOf(shown) : undefined;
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
                disabled={!checkpoint || Boolean(readDraft(draftName(field)).base)}
                onClick={() => keep(draftName(field), checkpoint)}
              />
            </header>
            {arrived && readDraft(draftName(field)).base ? (
              <FieldEditor
                key={draftName(field)}
                draftName={draftName(field)}
                thread={thread}
                field={field}
                value={values.get(field)}
                onClose={(name) => keep(name, undefined)}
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
