import { Clock, MessageCircleQuestionMark, ShieldQuestionMark } from "lucide-preact";
import { useRef } from "preact/hooks";
import { isObject, type Json } from "../../api/json";
import type { Question } from "../../api/types";
import { controlOf, read } from "../../model/form";
import { moment } from "../../model/format";
import { isUnfinished } from "../../model/steps";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { JsonTree } from "../common/JsonTree";
import { LongList, LongText } from "../common/portions";
import { SchemaField } from "../form/SchemaField";
import { submitTo, useAction } from "../hooks";
import { Approval } from "./Approval";

type Pending = Question & { node: string };

/** The open questions. Only the newest checkpoint takes answers; a run from another asks again. */
export function questionsOf(thread: Thread): Pending[] {
  if (thread.past.value) return [];
  const tasks = thread.shown.value?.tasks.filter(isUnfinished) ?? [];
  return tasks.flatMap((task) => task.interrupts?.map((question) => ({ ...question, node: task.name })) ?? []);
}

export function Questions({ thread }: { thread: Thread }) {
  // Cards are hidden during a run, not removed, so that answering one keeps what was typed into the others.
  const running = Boolean(thread.active.value);
  const questions = useRef<Pending[]>([]);
  if (!running) questions.current = questionsOf(thread);
  return (
    <div class="questions" hidden={running || questions.current.length === 0}>
      <LongList items={questions.current} noun="question">
        {(question) => <Card key={question.id} thread={thread} question={question} />}
      </LongList>
    </div>
  );
}

/** Sends the answer that a function makes. The function may throw to say what is wrong with the form. */
export type Answer = (make: () => Json | undefined) => void;

function Card({ thread, question }: { thread: Thread; question: Pending }) {
  const { id, value, node, deadline } = question;
  const { error, act } = useAction();
  const answer: Answer = (make) => act(() => thread.run({ command: { resume: { [id]: make() } } }));
  const call = isObject(value) && typeof value.tool === "string" && "call_id" in value ? value : undefined;
  const title = call ? `Run ${call.tool as string}?` : `${node} asks`;
  return (
    <section class="question card stack" aria-label={title}>
      <h3>
        {call ? <ShieldQuestionMark /> : <MessageCircleQuestionMark />}
        {title}
      </h3>
      {call ? <Approval args={call.args} answer={answer} /> : <Reply question={question} answer={answer} />}
      <Alert text={error ?? (typeof call?.error === "string" && `The tool refused the edit: ${call.error}`)} />
      {deadline && (
        <p class="hint">
          <Clock /> Goes on with its default answer at {moment(deadline)}
        </p>
      )}
    </section>
  );
}

function Reply({ question: { value, schema }, answer }: { question: Question; answer: Answer }) {
  const field = { name: "/", label: "Answer", schema: schema ?? {}, required: true };
  return (
    <form class="stack" onSubmit={submitTo((form) => answer(() => read(field, form)))}>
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
