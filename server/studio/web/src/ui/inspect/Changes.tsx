import { GitBranch, Pencil } from "lucide-preact";
import { getState, getTrace } from "../../api/client";
import { Refusal } from "../../api/http";
import type { Json } from "../../api/json";
import { diff } from "../../model/diff";
import { moment } from "../../model/format";
import { go } from "../../model/route";
import type { Step } from "../../model/steps";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { JsonTree } from "../common/JsonTree";
import { LongList } from "../common/portions";
import { useAction, useLoad } from "../hooks";
import { Tasks, Writes } from "./Tasks";

/** Compares stored states, so it shows what reducers made of the writes. The trace says who wrote them. */
async function detailsOf(thread: Thread, { id, snapshot, kind, tasks }: Step) {
  const threadID = thread.id ?? "";
  const parent = snapshot.parent_checkpoint?.checkpoint_id;
  // An edit also applies what finished tasks had written, which is none of its own doing.
  const mixed = kind === "edit" && tasks.length > 0;
  const [before, after, trace, own] = await Promise.all([
    parent ? getState(threadID, parent) : undefined,
    getState(threadID, id),
    parent && (kind === "nodes" || kind === "input" || mixed) ? thread.traces.get(threadID, parent) : undefined,
    mixed ? getTrace(threadID, id) : undefined,
  ]).catch((error: unknown) => {
    const pruned = error instanceof Refusal && error.status === 404;
    throw pruned ? new Refusal(404, "The checkpoint before this step is no longer kept.") : error;
  });
  return { changes: mixed ? [] : diff(before?.values, after.values), trace, edit: own && (own.edit ?? []) };
}

export function Changes({ thread, step }: { thread: Thread; step: Step }) {
  const details = useLoad(() => detailsOf(thread, step), [step.id]);
  const { changes, trace, edit } = details.data ?? {};
  // An entrypoint's input is no part of its state.
  const input =
    step.kind === "input" && changes?.every(({ added }) => added === undefined)
      ? trace?.tasks[0]?.writes?.filter(({ value }) => value !== null)
      : undefined;
  const { busy, error, act } = useAction();
  const { next, created_at, metadata } = step.snapshot;
  return (
    <div class="changes stack">
      {input && <Writes title="Input" writes={input} />}
      {edit && <Writes title="The edit wrote" writes={edit} />}
      {changes?.length === 0 && !input && !edit && <p class="hint">Nothing changed.</p>}
      <LongList items={changes ?? []} noun="change">
        {({ field, removed, added, list }) => (
          <div class="change">
            <h3>{field}</h3>
            <Side kind="del" value={removed} list={list} />
            <Side kind="ins" value={added} list={list} />
          </div>
        )}
      </LongList>
      {trace && step.kind !== "input" && <Tasks thread={thread.id ?? ""} trace={trace} always={Boolean(edit)} />}
      <Alert text={details.error ?? error} />
      <div class="actions">
        {next.length > 0 && step.children.length > 0 && (
          <button disabled={busy || Boolean(thread.active.value)} onClick={() => act(() => thread.run({}))}>
            <GitBranch /> Fork from here
          </button>
        )}
        <button onClick={() => go({ tab: "state" })}>
          <Pencil /> Edit state
        </button>
        <span class="hint last" title={`Checkpoint ${step.id}`}>
          Step {metadata?.step} · {created_at && moment(created_at)}
        </span>
      </div>
    </div>
  );
}

function Side({ kind: Tag, value, list }: { kind: "del" | "ins"; value: Json | undefined; list: boolean }) {
  const items = list && Array.isArray(value) ? value : undefined;
  if (value === undefined || items?.length === 0) return null;
  return (
    <Tag>
      <JsonTree value={items?.length === 1 ? items[0] : value} depth={(items?.length ?? 0) > 3 ? 0 : 1} />
    </Tag>
  );
}
