import { CircleCheck } from "lucide-preact";
import { findThreads, pageSize } from "../../api/client";
import { Refusal } from "../../api/http";
import { asText, isObject, type Json } from "../../api/json";
import { listPaused, listWaitingForRole, type Asking } from "../../api/workbench";
import { moment, shorten } from "../../model/format";
import { href, toGraph } from "../../model/route";
import { threadsChanged, titleOf } from "../../model/threads";
import { Alert } from "../common/Alert";
import { Empty } from "../common/Empty";
import { useLoad } from "../hooks";

type Titled = Asking & { title: string };

async function withTitles(threads: Asking[]): Promise<Titled[]> {
  const ids = threads.map((thread) => thread.thread_id);
  const found = ids.length > 0 ? (await findThreads({ ids }, "", 0)).threads : [];
  const titles = new Map(found.map((thread) => [thread.thread_id, titleOf(thread)]));
  return threads.map((thread) => ({ ...thread, title: titles.get(thread.thread_id) ?? thread.thread_id }));
}

async function load() {
  const [forRole, paused] = await Promise.all([
    listWaitingForRole().catch((error: unknown) => {
      if (error instanceof Refusal && error.status < 429) return []; // the caller has no role
      throw error;
    }),
    listPaused(),
  ]);
  const listed = new Set(forRole.map((thread) => thread.thread_id));
  const others = paused
    .map((thread) => ({ ...thread, interrupts: Object.values(thread.interrupts ?? {}).flat() }))
    .filter((thread) => !listed.has(thread.thread_id) && thread.interrupts.length > 0);
  return {
    forRole: await withTitles(forRole),
    others: await withTitles(others),
    more: Math.max(forRole.length, paused.length) === pageSize,
  };
}

/** The questions that wait, in the threads of all graphs. */
export function Waiting() {
  const { data, error } = useLoad(load, [threadsChanged.value]);
  const empty = data && data.forRole.length + data.others.length === 0;
  return (
    <main class="page">
      <header class="bar">
        <h2>Waiting for an answer</h2>
      </header>
      <Alert text={error} />
      {empty && !data.more && (
        <Empty icon={CircleCheck} title="Nothing waits" text="No paused thread has a question." />
      )}
      {data && (
        <>
          <Group title="For your role" threads={data.forRole} />
          <Group title={data.forRole.length > 0 ? "Others" : "Oldest first"} threads={data.others} />
          {data.more && <p class="hint">Only the {pageSize} threads that have been paused longest are looked at.</p>}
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
