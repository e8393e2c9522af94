import { filesIn } from "../../model/files";
import { count } from "../../model/format";
import { go, route } from "../../model/route";
import type { Thread } from "../../model/thread";
import { Calls } from "../calls/Calls";
import { Tabs } from "../common/Tabs";
import { Files } from "./Files";
import { StateView } from "./StateView";
import { Timeline } from "./Timeline";

const panels = { Timeline, State: StateView, Calls, Files };
const names = Object.keys(panels) as (keyof typeof panels)[];

export function Inspector({ thread }: { thread: Thread }) {
  const tab = names.find((name) => name.toLowerCase() === route.value.tab) ?? "Timeline";
  const hasFiles = tab === "Files" || filesIn(thread.head.value?.values).size > 0;
  const Panel = panels[tab];
  const branches = [...thread.steps.value.values()].filter((step) => step.children.length === 0).length;
  return (
    <section class="inspector" aria-label="Inspector">
      <header class="bar">
        <Tabs
          label="Inspector"
          tabs={names.filter((name) => name !== "Files" || hasFiles)}
          current={tab}
          onChange={(next) => go({ tab: next === "Timeline" ? undefined : next.toLowerCase() })}
        />
        <span class="figure">
          {thread.branch.value.length > 0 && count(thread.branch.value.length, "step")}
          {!thread.history.complete.value && " loaded"}
          {branches > 1 && ` · ${branches} branches`}
        </span>
      </header>
      <Panel thread={thread} />
    </section>
  );
}
