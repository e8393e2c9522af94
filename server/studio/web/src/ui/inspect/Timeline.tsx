import { Footprints } from "lucide-preact";
import { getTrace } from "../../api/client";
import { tally } from "../../model/format";
import { go, route } from "../../model/route";
import type { Step } from "../../model/steps";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { Empty } from "../common/Empty";
import { useAction, useFollowEnd, useLoad } from "../hooks";
import { StepView } from "./StepView";
import { Tasks } from "./Tasks";

/** The steps of one branch, oldest first. */
export function Timeline({ thread }: { thread: Thread }) {
  const { id, history } = thread;
  const { at } = route.value;
  const steps = thread.branch.value;
  const scroller = useFollowEnd(!at && thread.progress.started.value);
  const { busy, error, act } = useAction();

  function select(step: Step | undefined) {
    // The branch is named only if it isn't the newest, so that the newest can go on growing.
    const tip = steps.at(-1);
    const newest = tip === [...thread.steps.value.values()].at(-1);
    go({ at: step?.id, branch: newest && !step?.children.length ? undefined : tip?.id });
  }

  function onKeyDown(event: KeyboardEvent) {
    const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const heads = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>(".head")];
    const index = heads.indexOf(event.target as HTMLElement);
    if (!move || index < 0 || !heads[index + move]) return;
    event.preventDefault();
    heads[index + move]?.focus();
    select(steps[index + move]);
  }

  return (
    <div class="scroll" role="tabpanel" aria-label="Timeline" ref={scroller}>
      <div class="timeline">
        {steps.length === 0 && (
          <Empty icon={Footprints} title="No steps yet" text="Each step shows up here with what it changed." />
        )}
        {id && !history.complete.value && (
          <button class="earlier" disabled={busy} onClick={() => act(() => history.loadEarlier(id))}>
            Load earlier steps
          </button>
        )}
        <Alert text={error} />
        <ol onKeyDown={onKeyDown}>
          {steps.map((step) => (
            <StepView
              key={step.id}
              thread={thread}
              step={step}
              selected={step.id === at}
              tabbable={step.id === (at ?? steps.at(-1)?.id)}
              onSelect={() => select(step.id === at ? undefined : step)}
            />
          ))}
          <Upcoming thread={thread} />
        </ol>
      </div>
    </div>
  );
}

/** The step that the branch has yet to finish. */
function Upcoming({ thread }: { thread: Thread }) {
  const tip = thread.branch.value.at(-1);
  if (!tip?.snapshot.next.length) return null;
  const { next, tasks } = tip.snapshot;
  const running = thread.active.value && !route.value.branch;
  const waits = tasks.some((task) => task.interrupts?.length) || (thread.dormant.value && !route.value.branch);
  const stopped = tasks.some((task) => task.error) ? "stopped" : "next";
  return (
    <li>
      <div class="upcoming">
        <span class="title">{tally(next)}</span>
        <span class="figure">{running ? "running" : waits ? "waiting" : stopped}</span>
      </div>
      <Unfinished key={tip.id} thread={thread.id ?? ""} step={tip} />
    </li>
  );
}

/** The tasks of the step after one, which are read again whenever the history is. */
function Unfinished({ thread, step }: { thread: string; step: Step }) {
  const { data: trace } = useLoad(() => getTrace(thread, step.id), [step.snapshot]);
  return trace ? <Tasks thread={thread} trace={trace} /> : null;
}
