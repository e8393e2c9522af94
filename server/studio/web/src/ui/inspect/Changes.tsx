import { GitBranch, Pencil } from "lucide-preact";
import { getState } from "../../api/client";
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
import { Inside } from "./Inside";

/** Compares stored states, so it shows what reducers made of the writes. */
async function changesOf(thread: string, { id, snapshot }: Step) {
  const parent = snapshot.parent_checkpoint?.checkpoint_id;
  const [before, after] = await Promise.all([parent ? getState(thread, parent) : undefined, getState(thread, id)]);
  return diff(before?.values, after.values);
}

export function Changes({ thread, step }: { thread: Thread; step: Step }) {
  const changes = useLoad(() => changesOf(thread.id ?? "", step), [step.id]);
  const { busy, error, act } = useAction();
  const { next, created_at, metadata } = step.snapshot;
  return (
    <div class="changes stack">
      {changes.data?.length === 0 && <p class="hint">Nothing changed.</p>}
      <LongList items={changes.data ?? []} noun="change">
        {({ field, removed, added, list }) => (
          <div class="change">
            <h3>{field}</h3>
            <Side kind="del" value={removed} list={list} />
            <Side kind="ins" value={added} list={list} />
          </div>
        )}
      </LongList>
      {step.kind === "nodes" && step.parent && (
        <Inside thread={thread} from={step.parent.snapshot} to={step.snapshot} />
      )}
      <Alert text={changes.error ?? error} />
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
