import { useEffect, useState } from "preact/hooks";
import { asText } from "../../api/json";
import type { Snapshot, Task } from "../../api/types";
import { messageOf, tally } from "../../model/format";
import { isSubgraph } from "../../model/graph";
import { InnerSteps, keptInnerSteps, type InnerStep } from "../../model/inner";
import { batchMs } from "../../model/progress";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { Fold } from "../common/Fold";
import { JsonTree } from "../common/JsonTree";
import { LongList } from "../common/portions";

interface Props {
  thread: Thread;
  /** The checkpoint before the step, and the one after it if it has finished. */
  from: Snapshot;
  to?: Snapshot;
}

/** What happened inside the subgraphs of a step, if it has any. */
export function Inside({ thread, from, to }: Props) {
  const hosts = from.tasks.filter((task) => isSubgraph(thread.graph, task.name));
  if (hosts.length === 0) return null;
  const runs = thread.runsBetween(from.metadata?.run_id, to?.metadata?.run_id);
  const unfinished = thread.shown.value?.tasks.filter(
    (task) => !to && task.state && hosts.some(({ id }) => id === task.id),
  );
  return (
    <Fold class="inside" summary={`Inside ${tally(hosts.map((task) => task.name))}`}>
      <Steps thread={thread.id ?? ""} runs={runs} hosts={hosts.map((task) => task.id)} />
      <LongList items={unfinished ?? []} noun="subgraph">
        {(task) => <Standing key={task.id} task={task} />}
      </LongList>
    </Fold>
  );
}

function Steps({ thread, runs, hosts }: { thread: string; runs: string[]; hosts: string[] }) {
  const [{ steps, error }, show] = useState<{ steps?: InnerStep[]; error?: string }>({});
  useEffect(() => {
    const [inner, outdated] = [new InnerSteps(hosts), new AbortController()];
    const settle = (error?: string) => outdated.signal.aborted || show({ steps: inner.list, error });
    let due: number | undefined;
    const soon = () => {
      due ??= window.setTimeout(() => {
        due = undefined;
        settle();
      }, batchMs);
    };
    inner.read(thread, runs, outdated.signal, soon).then(
      () => settle(),
      (cause: unknown) => {
        clearTimeout(due);
        settle(messageOf(cause));
      },
    );
    return () => outdated.abort();
  }, [runs.join(), hosts.join()]);
  return (
    <>
      {steps?.length === 0 && !error && (
        <p class="hint">No steps are on record. The server keeps those of runs from this page, for a while.</p>
      )}
      {steps?.length === keptInnerSteps && <p class="hint">These are the last {keptInnerSteps} steps.</p>}
      {steps?.map((step) => (
        <Step key={step.task.id} step={step} />
      ))}
      <Alert text={error} />
    </>
  );
}

function Step({ step: { path, task, ended, state, applied } }: { step: InnerStep }) {
  const status = !ended ? "started" : task.interrupts?.length ? "waiting" : task.error ? "failed" : undefined;
  const summary = [
    <span class="path">{path.slice(1).join(" › ")}</span>,
    status && <span class="figure">{status}</span>,
  ];
  return (
    <Fold class="inner" summary={summary}>
      <Alert text={Boolean(task.error) && asText(task.error)} />
      {!status && <h3>Wrote</h3>}
      {!status && <JsonTree value={task.result} />}
      <h3>{applied ? "State after" : "State before"}</h3>
      <JsonTree value={state} depth={0} />
    </Fold>
  );
}

/** The stored state of an unfinished subgraph, which outlasts the events. */
function Standing({ task: { name, state } }: { task: Task }) {
  if (!state) return null;
  return (
    <Fold class="inner" summary={`State of ${name}, before ${tally(state.next)}`}>
      <JsonTree value={state.values} depth={0} />
      {state.tasks.map((task) => (
        <Standing key={task.id} task={task} />
      ))}
    </Fold>
  );
}
