import { count } from "../../model/format";
import { go, route } from "../../model/route";
import type { Thread } from "../../model/thread";
import { Tabs } from "../common/Tabs";
import { StateView } from "./StateView";
import { Timeline } from "./Timeline";

export function Inspector({ thread }: { thread: Thread }) {
  const tab = route.value.tab === "state" ? "State" : "Timeline";
  const branches = [...thread.steps.value.values()].filter((step) => step.children.length === 0).length;
  return (
    <section class="inspector" aria-label="Inspector">
      <header class="bar">
        <Tabs
          label="Inspector"
          tabs={["Timeline", "State"]}
          current={tab}
          onChange={(next) => go({ tab: next === "State" ? "state" : undefined })}
        />
        <span class="figure">
          {thread.branch.value.length > 0 && count(thread.branch.value.length, "step")}
          {!thread.history.complete.value && " loaded"}
          {branches > 1 && ` · ${branches} branches`}
        </span>
      </header>
      {tab === "State" ? <StateView thread={thread} /> : <Timeline thread={thread} />}
    </section>
  );
}
