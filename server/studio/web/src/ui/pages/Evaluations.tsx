import { listEvaluations, type Evaluation } from "../../api/workbench";
import { count, moment } from "../../model/format";
import { go, route } from "../../model/route";
import { threadsChanged } from "../../model/threads";
import { Alert } from "../common/Alert";
import { useLoad } from "../hooks";
import { Results } from "./Results";
import { SavedCases } from "./SavedCases";

/** A graph's evaluations, alone or side by side, and the cases that were saved for it. */
export function Evaluations({ graph }: { graph: string }) {
  const { data, error } = useLoad(listEvaluations, [threadsChanged.value]);
  const all = data?.filter((one) => one.graph === graph);
  const shown = all?.find(({ name }) => name === route.value.evaluation) ?? all?.[0];
  const others = all?.filter((one) => one !== shown) ?? [];
  const base = others.find(({ name }) => name === route.value.base);
  return (
    <main class="page">
      <header class="bar">
        <h2>Evaluations of {graph}</h2>
      </header>
      <Alert text={error} />
      {all?.length === 0 && (
        <p>
          None yet. Run your program with <code>eval cases.jsonl</code> on this server's database.
        </p>
      )}
      {all && shown && (
        <>
          <div class="actions">
            <select
              aria-label="Evaluation"
              value={shown.name}
              onChange={(e) => go({ evaluation: e.currentTarget.value })}
            >
              {all.map(option)}
            </select>
            compared with
            <select
              aria-label="Baseline"
              value={base?.name ?? ""}
              onChange={(e) => go({ base: e.currentTarget.value })}
            >
              <option value="">nothing</option>
              {others.map(option)}
            </select>
            <span class="figure">
              {count(shown.cases, "case")} · {shown.finished ? moment(shown.finished) : "not finished"}
            </span>
          </div>
          <Results key={JSON.stringify([shown.name, base?.name])} evaluation={shown} base={base} />
        </>
      )}
      <SavedCases graph={graph} />
    </main>
  );
}

const option = ({ name }: Evaluation) => (
  <option key={name} value={name}>
    {name}
  </option>
);
