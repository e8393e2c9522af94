import { Check, Pencil, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { isObject, parseTyped, pretty, type Json } from "../../api/json";
import type { Question } from "../../api/types";
import { readDraft } from "../../model/drafts";
import { JsonTree } from "../common/JsonTree";
import { LongText } from "../common/portions";
import { useDraft } from "../form/draft";
import { entry, focusOnMount, submitTo } from "../hooks";
import type { Answer } from "./Questions";

export interface ApprovalRequest {
  tool: string;
  call_id: string;
  args?: Json;
  /** What the call would do. */
  preview?: Json;
  /** Why the tool refused an edit. */
  error?: Json;
}

/** The call that a question is about, if it takes a decision on one. Its value alone could be anybody's. */
export function approvalIn({ value, schema }: Question): ApprovalRequest | undefined {
  const decides = schema?.properties?.decision?.enum?.includes("approve");
  if (!decides || !isObject(value) || typeof value.tool !== "string" || typeof value.call_id !== "string")
    return undefined;
  return { ...value, tool: value.tool, call_id: value.call_id };
}

interface Props {
  request: ApprovalRequest;
  draftName: string;
  answer: Answer;
}

/** Approves, edits or rejects one tool call. */
export function Approval({ request: { args, preview }, draftName, answer }: Props) {
  const draft = useDraft(draftName);
  const [decision, setDecision] = useState(() => readDraft(draftName).decision ?? "approve");
  // A card that comes back by itself leaves the focus where it is.
  const [chosen, setChosen] = useState(false);
  const focus = chosen ? focusOnMount : null;
  function choose(next: "approve" | "edit" | "reject") {
    draft.amend({ decision: next });
    setDecision(next);
    setChosen(true);
  }
  const decide = (form: FormData) => ({
    decision,
    args: decision === "edit" ? parseTyped(entry(form, "args"), "Arguments") : undefined,
    reason: entry(form, "reason") || undefined,
  });
  return (
    <form {...draft.form} class="stack" onSubmit={submitTo((form) => answer(() => decide(form)))}>
      {decision === "edit" ? (
        <textarea
          ref={focus}
          name="args"
          class="code"
          aria-label="Arguments"
          spellcheck={false}
          defaultValue={pretty(args)}
        />
      ) : (
        <JsonTree value={args} depth={Infinity} />
      )}
      {typeof preview === "string" && decision !== "edit" && (
        <pre class="effect" aria-label="What it would do">
          <LongText text={preview} />
        </pre>
      )}
      {decision === "reject" && (
        <input ref={focus} name="reason" aria-label="Reason" placeholder="Tell the model why (optional)" />
      )}
      {decision === "approve" ? (
        <div class="actions" key="choose">
          <button class="primary">
            <Check /> Approve
          </button>
          <button type="button" ref={focus} onClick={() => choose("edit")}>
            <Pencil /> Edit
          </button>
          <button type="button" onClick={() => choose("reject")}>
            <X /> Reject
          </button>
        </div>
      ) : (
        <div class="actions" key="confirm">
          <button class="primary">{decision === "edit" ? "Run with these arguments" : "Reject the call"}</button>
          <button type="button" onClick={() => choose("approve")}>
            Back
          </button>
        </div>
      )}
    </form>
  );
}
