import { useState } from "preact/hooks";
import { pageSize } from "../../api/client";
import { getResults, type Comparison, type Evaluation, type Result, type Summary } from "../../api/workbench";
import { count, duration, money } from "../../model/format";
import { href, toThread } from "../../model/route";
import { Alert } from "../common/Alert";
import { LongText } from "../common/portions";
import { useLoad } from "../hooks";
import { CaseView } from "./SavedCases";

const score = (value: number) => value.toFixed(2);
const signed = (value: number) => (value < 0 ? "−" : "+") + score(Math.abs(value));

const figures: Record<string, (summary: Summary) => string> = {
  "Failed or paused": ({ failed, paused }) => String(failed + paused),
  "Median time": ({ median_ns }) => duration(median_ns / 1e6),
  Tokens: ({ spent }) => spent.usage.total_tokens.toLocaleString("en"),
  Cost: ({ spent: { calls, cost, unpriced = 0 } }) =>
    unpriced === calls ? "no prices" : `${unpriced > 0 ? "over " : ""}${money(cost)}`,
};

export function Results({ evaluation, base }: { evaluation: Evaluation; base: Evaluation | undefined }) {
  const [offset, setOffset] = useState(0);
  const { data, error } = useLoad(() => getResults(evaluation.name, base?.name, offset), [offset, evaluation.finished]);
  if (!data) return <Alert text={error} />;
  const { comparison, cases, total } = data;
  const names = base ? [base.name, evaluation.name] : [evaluation.name];
  return (
    <>
      <Alert text={error} />
      <Scores names={names} alone={evaluation.summary} comparison={comparison} />
      <h3>
        {comparison
          ? `${total} of ${count(comparison.base.done + comparison.base.failed + comparison.base.paused, "paired case")} changed`
          : "Cases, the worst first"}
      </h3>
      {cases.map(({ base, candidate }) => (
        <article key={candidate.case.id} class="card results" aria-label={candidate.case.id}>
          <CaseView saved={candidate.case} />
          {[base ?? [], candidate].flat().map((result, index) => (
            <ResultView name={names[index] ?? ""} result={result} />
          ))}
        </article>
      ))}
      {total > pageSize && (
        <div class="actions">
          <button disabled={offset === 0} onClick={() => setOffset(offset - pageSize)}>
            Previous cases
          </button>
          <button disabled={offset + pageSize >= total} onClick={() => setOffset(offset + pageSize)}>
            Next cases
          </button>
        </div>
      )}
    </>
  );
}

function Scores({ names, alone, comparison }: { names: string[]; alone: Summary; comparison?: Comparison }) {
  const summaries = comparison ? [comparison.base, comparison.candidate] : [alone];
  const scorers = Object.keys(comparison?.differences ?? alone.scores ?? {});
  return (
    <table class="scores">
      <tr>
        <td />
        {names.map((name) => (
          <th scope="col">{name}</th>
        ))}
        {comparison && <th scope="col">Difference, with its 95% interval</th>}
      </tr>
      {scorers.map((scorer) => {
        const d = comparison?.differences[scorer];
        const means = d ? [d.base, d.candidate] : [alone.scores?.[scorer]?.value ?? 0];
        return (
          <tr>
            <th scope="row">{scorer}</th>
            {means.map((mean) => (
              <td>{score(mean)}</td>
            ))}
            {d && (
              <td>
                {signed(d.value)} ({signed(d.low)} to {signed(d.high)}) <Verdict low={d.low} high={d.high} />
              </td>
            )}
          </tr>
        );
      })}
      {Object.entries(figures).map(([name, show]) => (
        <tr>
          <th scope="row">{name}</th>
          {summaries.map((summary) => (
            <td>{show(summary)}</td>
          ))}
          {comparison && <td />}
        </tr>
      ))}
    </table>
  );
}

function Verdict({ low, high }: { low: number; high: number }) {
  if (low > 0) return <span class="pill busy">better</span>;
  if (high < 0) return <span class="pill error">worse</span>;
  return <span class="hint">may be chance</span>;
}

function ResultView({ name, result }: { name: string; result: Result }) {
  return (
    <div class="stack">
      <span class="actions">
        <a href={href(toThread(result.thread))} title="Open its thread">
          {name}
        </a>
        {result.status !== "done" && <span class="pill interrupted">{result.status}</span>}
        {Object.entries(result.scores ?? {}).map(([scorer, { value, reason }]) => (
          <span class={`pill ${value < 1 ? "error" : "busy"}`} title={reason}>
            {scorer} {score(value)}
          </span>
        ))}
      </span>
      <p class="plain">
        <LongText text={result.error ?? result.answer ?? ""} first={500} />
      </p>
    </div>
  );
}
