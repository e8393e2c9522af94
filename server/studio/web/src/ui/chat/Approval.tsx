import { Check, Pencil, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { parseTyped, pretty, type Json } from "../../api/json";
import { JsonTree } from "../common/JsonTree";
import { entry, focusOnMount, submitTo } from "../hooks";
import type { Answer } from "./Questions";

/** Approves, edits or rejects one tool call. */
export function Approval({ args, answer }: { args: Json | undefined; answer: Answer }) {
  const [decision, setDecision] = useState<"approve" | "edit" | "reject">("approve");
  const decide = (form: FormData) => ({
    decision,
    args: decision === "edit" ? parseTyped(entry(form, "args"), "Arguments") : undefined,
    reason: entry(form, "reason") || undefined,
  });
  return (
    <form class="stack" onSubmit={submitTo((form) => answer(() => decide(form)))}>
      {decision === "edit" ? (
        <textarea
          ref={focusOnMount}
          name="args"
          class="code"
          aria-label="Arguments"
          spellcheck={false}
          defaultValue={pretty(args)}
        />
      ) : (
        <JsonTree value={args} depth={Infinity} />
      )}
      {decision === "reject" && (
        <input ref={focusOnMount} name="reason" aria-label="Reason" placeholder="Tell the model why (optional)" />
      )}
      {decision === "approve" ? (
        <div class="actions" key="choose">
          <button class="primary">
            <Check /> Approve
          </button>
          <button type="button" onClick={() => setDecision("edit")}>
            <Pencil /> Edit
          </button>
          <button type="button" onClick={() => setDecision("reject")}>
            <X /> Reject
          </button>
        </div>
      ) : (
        <div class="actions" key="confirm">
          <button class="primary">{decision === "edit" ? "Run with these arguments" : "Reject the call"}</button>
          <button type="button" onClick={() => setDecision("approve")}>
            Back
          </button>
        </div>
      )}
    </form>
  );
}
