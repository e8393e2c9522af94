import { useState } from "preact/hooks";
import { pretty, parseTyped } from "../../api/json";
import { saveCase } from "../../api/workbench";
import { proposeCase, type Proposal } from "../../model/cases";
import { href } from "../../model/route";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { Dialog } from "../common/Dialog";
import { useDraft } from "../form/draft";
import { entry, submitTo, useAction, useLoad } from "../hooks";

/** Saves the turn on show as a case for evaluations. */
export function SaveCase({ thread, onClose }: { thread: Thread; onClose: () => void }) {
  const { data: proposal, error } = useLoad(() => proposeCase(thread), [thread]);
  const [saved, setSaved] = useState(false);
  return (
    <Dialog title="Save as a case" onClose={onClose}>
      <Alert text={error} />
      {saved ? (
        <p role="status">
          Saved. It is with the others under <a href={href({ page: "evaluations" })}>Evaluations</a>.
        </p>
      ) : (
        proposal && <CaseForm thread={thread} proposal={proposal} onSaved={() => setSaved(true)} />
      )}
    </Dialog>
  );
}

function CaseForm({ thread, proposal, onSaved }: { thread: Thread; proposal: Proposal; onSaved: () => void }) {
  // The end of a checkpoint's id is random, so each turn has a name of its own.
  const name = `turn-${thread.turn.value[0]?.id.slice(-8) ?? ""}`;
  const draft = useDraft(`case:${name}`);
  const { busy, error, act } = useAction();
  async function save(form: FormData) {
    const tools = entry(form, "tools").match(/[^\s,]+/g) ?? undefined;
    await saveCase(thread.graph.assistant.graph_id, {
      id: entry(form, "id").trim(),
      input: parseTyped(entry(form, "input"), "Input"),
      expected: entry(form, "expected").trim() || undefined,
      tools: tools?.filter((tool) => tool !== "none"),
      metadata: { thread: thread.id ?? "" },
    });
    draft.replace({});
    onSaved();
  }
  return (
    <form class="stack" {...draft.form} onSubmit={submitTo((form) => act(() => save(form)))}>
      <label class="labelled">
        Name
        <input name="id" aria-label="Name" required pattern=".*\S.*" maxLength={50} defaultValue={name} />
        <span class="hint">It replaces a saved case of the same name.</span>
      </label>
      <label class="labelled">
        Expected answer
        <textarea name="expected" aria-label="Expected answer" defaultValue={proposal.answer} />
        <span class="hint">This is what the graph answered. Correct it, or leave it empty for any answer.</span>
      </label>
      <label class="labelled">
        Expected tools
        <input name="tools" aria-label="Expected tools" defaultValue={proposal.tools.join(", ")} />
        <span class="hint">Those of sub-agents count too. Write “none” for none, or leave it empty for any.</span>
      </label>
      <label class="labelled">
        Input
        <textarea name="input" aria-label="Input" class="code" defaultValue={pretty(proposal.input)} />
      </label>
      <Alert text={error} />
      <div class="actions">
        <button class="primary last" disabled={busy}>
          Save case
        </button>
      </div>
    </form>
  );
}
