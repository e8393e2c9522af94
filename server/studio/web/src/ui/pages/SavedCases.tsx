import { Download, Trash2 } from "lucide-preact";
import { asText } from "../../api/json";
import { deleteCase, listCases, type Case } from "../../api/workbench";
import { download } from "../../model/files";
import { count } from "../../model/format";
import { contentOf, messagesIn } from "../../model/messages";
import { href, toThread } from "../../model/route";
import { Alert } from "../common/Alert";
import { IconButton } from "../common/IconButton";
import { LongList, LongText } from "../common/portions";
import { useAction, useLoad } from "../hooks";

export function SavedCases({ graph }: { graph: string }) {
  const { data: cases = [], error, retry } = useLoad(() => listCases(graph), [graph]);
  const removal = useAction();
  const dataset = () => cases.map((saved) => `${JSON.stringify(saved)}\n`).join("");
  async function remove({ id }: Case) {
    if (!confirm(`Delete the case “${id}”?`)) return;
    await deleteCase(graph, id);
    retry();
  }
  return (
    <section class="stack saved" aria-label="Saved cases">
      <header class="actions">
        <h3>{count(cases.length, "saved case")}</h3>
        <button class="last" disabled={cases.length === 0} onClick={() => download("cases.jsonl", dataset())}>
          <Download /> Download the dataset
        </button>
      </header>
      <Alert text={error ?? removal.error} />
      {cases.length === 0 && <p class="hint">“Save as a case”, above a thread, adds one.</p>}
      <LongList items={cases} noun="case">
        {(saved) => (
          <article key={saved.id} class="card">
            <CaseView saved={saved} />
            {saved.metadata?.thread && <a href={href(toThread(saved.metadata.thread))}>Its thread</a>}
            <IconButton icon={Trash2} label={`Delete ${saved.id}`} onClick={() => removal.act(() => remove(saved))} />
          </article>
        )}
      </LongList>
    </section>
  );
}

export function CaseView({ saved: { id, input, expected, tools } }: { saved: Case }) {
  const asked = messagesIn(input).at(-1);
  return (
    <div class="case plain">
      <strong>{id}</strong>
      <p>
        <LongText text={asked ? contentOf(asked.content).text : asText(input)} first={500} />
      </p>
      {expected !== undefined && (
        <p class="hint">
          Expected: <LongText text={asText(expected)} first={500} />
        </p>
      )}
      {tools && <p class="hint">Tools: {tools.join(", ") || "none"}</p>}
    </div>
  );
}
