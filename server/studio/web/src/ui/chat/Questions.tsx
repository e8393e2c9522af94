import { Clock, MessageCircleQuestionMark, ShieldQuestionMark } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Json } from "../../api/json";
import type { Question } from "../../api/types";
import { readDraft } from "../../model/drafts";
import { controlOf, read } from "../../model/form";
import { countdown, moment } from "../../model/format";
import { tooLate, type Pending, type Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { JsonTree } from "../common/JsonTree";
import { LongList, LongText } from "../common/portions";
import { useDraft } from "../form/draft";
import { SchemaField } from "../form/SchemaField";
import { submitTo, useAction } from "../hooks";
import { Approval, approvalIn } from "./Approval";

export function Questions({ thread }: { thread: Thread }) {
  // An answered card goes away, so the focus moves here, from where Tab leads to the next.
  const ref = useRef<HTMLDivElement>(null);
  const holdFocus = () => ref.current?.focus({ preventScroll: true });
  return (
    <div ref={ref} class="questions" role="group" aria-label="Questions" tabIndex={-1}>
      <LongList items={thread.questions.value} noun="question">
        {(question) => <Card key={question.id} thread={thread} question={question} onLeave={holdFocus} />}
      </LongList>
    </div>
  );
}

/** Sends the answer that a function makes. The function may throw to say what is wrong with the form. */
export type Answer = (make: () => Json | undefined) => void;

interface CardProps {
  thread: Thread;
  question: Pending;
  /** Called if the card goes away while it has the focus. */
  onLeave: () => void;
}

function Card({ thread, question, onLeave }: CardProps) {
  const { id, task, deadline, refused } = question;
  const { error, act } = useAction();
  const answer: Answer = (make) => act(() => thread.answer(id, make()));
  const request = approvalIn(question);
  // An edit that the tool refuses comes back as another question about the same call.
  const draftName = request ? `call:${task.id}:${request.call_id}` : `question:${id}`;

  const ref = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const card = ref.current;
    return () => {
      if (card?.contains(document.activeElement)) onLeave();
      const begun = Object.values(readDraft(draftName)).some((text) => text && text !== "approve");
      if (begun && thread.lost(id)) thread.notice.value = tooLate;
    };
  }, []);

  const title = request ? `Run ${request.tool}?` : `${task.name} asks`;
  const toolRefusal = typeof request?.error === "string" && `The tool refused the edit: ${request.error}`;
  return (
    <section ref={ref} class="question card stack" aria-label={title}>
      <h3>
        {request ? <ShieldQuestionMark /> : <MessageCircleQuestionMark />}
        {title}
      </h3>
      {request ? (
        <Approval request={request} draftName={draftName} answer={answer} />
      ) : (
        <Reply question={question} draftName={draftName} answer={answer} />
      )}
      <Alert text={error ?? (refused ? `Asked again: ${refused}` : toolRefusal)} />
      {deadline && <Deadline at={deadline} />}
    </section>
  );
}

function Deadline({ at }: { at: string }) {
  const [now, setNow] = useState(Date.now());
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return (
    <p class="hint" role="timer">
      <Clock /> Goes on with its default answer at {moment(at)}, in {countdown(Date.parse(at) - now)}
    </p>
  );
}

function Reply({
  question: { value, schema },
  draftName,
  answer,
}: {
  question: Question;
  draftName: string;
  answer: Answer;
}) {
  const draft = useDraft(draftName);
  const field = { name: "/", label: "Answer", schema: schema ?? {}, required: true };
  return (
    <form {...draft.form} class="stack" onSubmit={submitTo((form) => answer(() => read(field, form)))}>
      {typeof value === "string" ? (
        <p class="plain">
          <LongText text={value} />
        </p>
      ) : (
        <JsonTree value={value} depth={2} />
      )}
      {controlOf(field.schema) === "flag" ? (
        <div class="actions">
          <button type="button" class="primary" onClick={() => answer(() => true)}>
            Yes
          </button>
          <button type="button" onClick={() => answer(() => false)}>
            No
          </button>
        </div>
      ) : (
        <>
          <SchemaField field={field} root />
          <div class="actions">
            <button class="primary">Send answer</button>
          </div>
        </>
      )}
    </form>
  );
}
