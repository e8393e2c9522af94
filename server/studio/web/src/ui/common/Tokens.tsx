import type { Usage } from "../../model/messages";

export function Tokens({ usage: { input, output } }: { usage: Usage }) {
  if (input + output === 0) return null;
  const [read, written] = [input.toLocaleString("en"), output.toLocaleString("en")];
  return (
    <span class="figure" title={`${read} input and ${written} output tokens`}>
      {read} → {written} tokens
    </span>
  );
}
