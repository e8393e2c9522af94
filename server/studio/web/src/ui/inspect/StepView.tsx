import { ChevronLeft, ChevronRight, GitBranch } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { asText } from "../../api/json";
import type { Task } from "../../api/types";
import { count, duration, tally } from "../../model/format";
import { go } from "../../model/route";
import { tipOf, type Step } from "../../model/steps";
import type { Thread } from "../../model/thread";
import { IconButton } from "../common/IconButton";
import { LongList, LongText } from "../common/portions";
import { Tokens } from "../common/Tokens";
import { Changes } from "./Changes";

const titles = { input: "Input", edit: "State edited", fork: "Fork", nodes: "Step" };

function titleOf({ kind, tasks }: Step): string {
  const ran = tally(tasks.map((task) => task.name));
  return ran && kind === "edit" ? `${ran}, then state edited` : ran || titles[kind];
}

const retriesOf = (tasks: Task[]) => tasks.reduce((sum, task) => sum + Math.max((task.attempts ?? 1) - 1, 0), 0);

interface Props {
  thread: Thread;
  step: Step;
  selected: boolean;
  /** One step is in the tab order; the arrow keys reach the rest. */
  tabbable: boolean;
  onSelect: () => void;
}

export function StepView({ thread, step, selected, tabbable, onSelect }: Props) {
  const ref = useRef<HTMLLIElement>(null);
  useEffect(() => {
    if (selected) ref.current?.scrollIntoView({ block: "nearest" });
  }, [selected]);
  const retries = retriesOf(step.tasks);
  return (
    <li ref={ref} class="step" data-kind={step.kind} aria-current={selected && "step"}>
      {step.siblings.length > 1 && <Branches step={step} />}
      <button class="head" aria-expanded={selected} tabIndex={tabbable ? 0 : -1} onClick={onSelect}>
        <span class="title">{titleOf(step)}</span>
        {retries > 0 && <span class="pill interrupted">{retries === 1 ? "1 retry" : `${retries} retries`}</span>}
        <Tokens usage={step.usage} />
        {step.ms !== undefined && <span class="figure time">{duration(step.ms)}</span>}
      </button>
      {selected && <Changes thread={thread} step={step} />}
      <LongList items={step.snapshot.tasks.filter((task) => task.error)} noun="failure">
        {({ name, error, attempts = 1 }) => (
          <p class="failure">
            <strong>
              {name} failed{attempts > 1 && ` after ${count(attempts, "attempt")}`}
            </strong>
            <LongText text={asText(error)} first={2000} />
          </p>
        )}
      </LongList>
    </li>
  );
}

/** Switches among the ways that the thread went on from the previous step. */
function Branches({ step }: { step: Step }) {
  const index = step.siblings.indexOf(step);
  const button = (icon: typeof ChevronLeft, label: string, sibling: Step | undefined) => (
    <IconButton
      icon={icon}
      label={label}
      disabled={!sibling}
      onClick={() => sibling && go({ branch: tipOf(sibling).id, at: undefined })}
    />
  );
  return (
    <div class="branches">
      <GitBranch />
      Branch {index + 1} of {step.siblings.length}
      {button(ChevronLeft, "Previous branch", step.siblings[index - 1])}
      {button(ChevronRight, "Next branch", step.siblings[index + 1])}
    </div>
  );
}
