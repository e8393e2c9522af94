// What each task of a step was given, wrote and failed with, down to the steps of its subgraphs.
import { getTracedState } from "../../api/client";
import { asText } from "../../api/json";
import type { Trace, TracedTask, Write } from "../../api/types";
import { count, shorten } from "../../model/format";
import { start } from "../../model/graph";
import { Alert } from "../common/Alert";
import { Fold } from "../common/Fold";
import { JsonTree } from "../common/JsonTree";
import { LongList } from "../common/portions";
import { useLoad } from "../hooks";

/** Where a trace is in its thread. */
interface Place {
  thread: string;
  checkpoint: string;
}

/** A task with what tells it from its like, and for one in a subgraph, the state to show with it. */
interface Row {
  task: TracedTask;
  number?: number;
  state?: { checkpoint: string; after: boolean };
}

function numbered(tasks: TracedTask[]): Row[] {
  const like = Map.groupBy(tasks, (task) => task.name);
  const seen = new Map<string, number>();
  return tasks.map((task) => {
    const number = (seen.get(task.name) ?? 0) + 1;
    seen.set(task.name, number);
    return { task, number: like.get(task.name)?.length === 1 ? undefined : number };
  });
}

function rowsInside(steps: Trace[]): Row[] {
  return steps.flatMap(({ checkpoint_id, tasks }, i) => {
    const next = tasks.every(({ status }) => status === "done") ? steps[i + 1] : undefined;
    const state = { checkpoint: next?.checkpoint_id ?? checkpoint_id, after: next !== undefined };
    return numbered(tasks.filter(({ name }) => name !== start)).map((row) => ({ ...row, state }));
  });
}

const saysMore = ({ input, errors, calls, steps }: TracedTask) => (input ?? errors ?? calls ?? steps) !== undefined;

/** With `always`, a task is listed even if the step's changes say all that there is to say of it. */
export function Tasks({ thread, trace, always = false }: { thread: string; trace: Trace; always?: boolean }) {
  const { tasks, checkpoint_id } = trace;
  const parallel = tasks.length > 1 && tasks.some(({ status }) => status === "done");
  if (!always && !parallel && !tasks.some(saysMore)) return null;
  // The step already names its only task, so the calls of that can stand in its place.
  const [first] = tasks;
  const calls = tasks.length === 1 && first && !saysMore({ ...first, calls: undefined }) ? first.calls : undefined;
  return (
    <div class="tasks">
      <Rows rows={numbered(calls ?? tasks)} place={{ thread, checkpoint: checkpoint_id }} class="task" />
    </div>
  );
}

function Rows({ rows, place, class: kind }: { rows: Row[]; place: Place; class: string }) {
  return (
    <LongList items={rows} noun="task">
      {(row, i) => (
        <Fold key={i} class={kind} summary={<Summary {...row} />}>
          <Details row={row} place={place} />
        </Fold>
      )}
    </LongList>
  );
}

function Summary({ task: { name, status, input, errors = [], steps }, number }: Row) {
  // The thread's log can't tell a task that runs from one that has yet to.
  const standing = status === "pending" ? "unfinished" : status;
  const outcome = status === "done" ? errors.length > 0 && `after ${count(errors.length, "error")}` : standing;
  return (
    <>
      <span class="title">
        {steps && "Inside "}
        {name}
        {number && ` ${number}`}
      </span>
      <span class="preview">{input !== undefined && shorten(asText(input), 120)}</span>
      {outcome && <span class={status === "failed" ? "pill error" : "figure"}>{outcome}</span>}
    </>
  );
}

function Details({ row: { task, state }, place }: { row: Row; place: Place }) {
  const { input, errors = [], writes, calls = [], steps = [], status } = task;
  return (
    <>
      {input !== undefined && <h3>Was sent</h3>}
      {input !== undefined && <JsonTree value={input} />}
      <LongList items={errors} noun="error">
        {(error, i) => <Alert text={errors.length > 1 || status !== "failed" ? `Attempt ${i + 1}: ${error}` : error} />}
      </LongList>
      <Rows rows={[...rowsInside(steps), ...numbered(calls)]} place={place} class="inner" />
      {writes && <Writes title="Wrote" writes={writes} />}
      {!writes && status === "done" && <p class="hint">Wrote nothing.</p>}
      {state && <State place={place} {...state} />}
    </>
  );
}

export function Writes({ title, writes }: { title: string; writes: Write[] }) {
  return (
    <div class="writes">
      <h3>{title}</h3>
      <LongList items={writes} noun="write">
        {({ field, value }) => <JsonTree value={{ [field]: value }} />}
      </LongList>
    </div>
  );
}

function State({ place, checkpoint, after }: { place: Place; checkpoint: string; after: boolean }) {
  const { data, error } = useLoad(() => getTracedState(place.thread, place.checkpoint, checkpoint), [checkpoint]);
  return (
    <>
      <h3>{after ? "State after" : "State before"}</h3>
      {data && <JsonTree value={data} depth={0} />}
      <Alert text={error} />
    </>
  );
}
