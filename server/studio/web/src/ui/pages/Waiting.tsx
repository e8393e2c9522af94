import { CircleCheck } from "lucide-preact";
import { useState } from "preact/hooks";
import { asText, isObject, type Json } from "../../api/json";
import { moment, shorten } from "../../model/format";
import { href, toGraph } from "../../model/route";
import { findWaiting, type Titled } from "../../model/waiting";
import { Alert } from "../common/Alert";
import { Empty } from "../common/Empty";
import { useLoad } from "../hooks";

const liveMs = 2000;

/** The questions that wait, in the threads of all graphs. */
export function Waiting() {
  const [pages, setPages] = useState(1);
  const { data, error } = useLoad(() => findWaiting(pages), [pages], liveMs);
  const empty = data && data.forRole.length + data.others.length === 0;
  return (
    <main class="page">
      <header class="bar">
        <h2>Waiting for an answer</h2>
      </header>
      <Alert text={error} />
      {empty && !data.more && <Empty icon={CircleCheck} title="Nothing waits" text="No thread has a question." />}
      {data && (
        <>
          <Group title="For your role" threads={data.forRole} />
          <Group title={data.forRole.length > 0 ? "Others" : "Questions"} threads={data.others} />
          {data.more && (
            <button class="link" onClick={() => setPages(pages * 2)}>
              Look for more
            </button>
          )}
        </>
      )}
    </main>
  );
}

function describe(question: Json): string {
  const isApproval = isObject(question) && typeof question.tool === "string" && "args" in question;
  return shorten(isApproval ? `Approve ${asText(question.tool)} ${asText(question.args)}` : asText(question), 300);
}

function Group({ title, threads }: { title: string; threads: Titled[] }) {
  if (threads.length === 0) return null;
  return (
    <section class="stack" aria-label={title}>
      <h3>{title}</h3>
      {threads.map(({ thread_id, title, metadata, owner, interrupts }) => (
        <a
          key={thread_id}
          class="card asking"
          href={href({ ...toGraph(asText(metadata.graph_id)), thread: thread_id })}
        >
          <span class="actions">
            <strong class="title">{title}</strong>
            <span class="figure last">{[owner, asText(metadata.graph_id)].filter(Boolean).join(" · ")}</span>
          </span>
          {interrupts.slice(0, 5).map(({ value, deadline }) => (
            <span class="plain">
              {describe(value)} {deadline && <span class="pill interrupted">until {moment(deadline)}</span>}
            </span>
          ))}
          {interrupts.length > 5 && <span class="hint">and {interrupts.length - 5} more</span>}
        </a>
      ))}
    </section>
  );
}
