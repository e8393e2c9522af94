import type { RecordedCall } from "../../api/workbench";
import { money } from "../../model/format";
import { Tokens } from "../common/Tokens";

/** The tokens and the cost of some calls together. */
export function Figures({ calls }: { calls: RecordedCall[] }) {
  const sum = (figure: "input_tokens" | "output_tokens" | "cost") =>
    calls.reduce((total, call) => total + (call[figure] ?? 0), 0);
  const priced = calls.some((call) => call.cost !== undefined);
  const unpriced = calls.some((call) => call.kind === "model" && call.cost === undefined);
  return (
    <>
      <Tokens usage={{ input: sum("input_tokens"), output: sum("output_tokens") }} />
      {priced && (
        <span class="figure">
          costs {unpriced && "over "}
          {money(sum("cost"))}
        </span>
      )}
    </>
  );
}
