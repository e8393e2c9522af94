import { SearchX, Unplug } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import type { Assistant } from "../api/types";
import { chosenBreakpoints, loadGraph, sides, type Graph } from "../model/graph";
import { href, redirect, route, toThread } from "../model/route";
import { Thread } from "../model/thread";
import { Conversation } from "./chat/Conversation";
import { Empty } from "./common/Empty";
import { Guard } from "./common/Guard";
import { GraphPane } from "./graph/GraphPane";
import { useLoad } from "./hooks";
import { Inspector } from "./inspect/Inspector";

export function Workspace({ assistant }: { assistant: Assistant }) {
  const { data: graph, error, retry } = useLoad(() => loadGraph(assistant), [assistant]);
  useEffect(() => {
    document.title = `${assistant.name} · Gyre Studio`;
  }, [assistant]);
  if (error) {
    return (
      <Empty icon={Unplug} title="Couldn't load this graph" text={error}>
        <button onClick={retry}>Try again</button>
      </Empty>
    );
  }
  return graph ? <Panes graph={graph} /> : null;
}

function Panes({ graph }: { graph: Graph }) {
  // A new thread that has just been given its id is still the same thread.
  const id = route.value.thread;
  const current = useRef<{ thread: Thread; key: object }>(null);
  if (!current.current || current.current.thread.id !== id) {
    current.current = { thread: new Thread(graph, id), key: {} };
  }
  const { thread, key } = current.current;
  useEffect(() => thread.watch(), [thread]);
  // A link may have breakpoints for nodes that are gone.
  useEffect(() => {
    const stale = sides.filter((side) => chosenBreakpoints(graph, side).length < route.value[side].length);
    for (const side of stale) redirect({ [side]: chosenBreakpoints(graph, side) });
  }, [graph]);
  if (thread.missing.value) {
    return (
      <Empty icon={SearchX} title="No such thread" text="It may have been deleted, or belong to another server.">
        <a href={href(toThread())}>Start a new thread</a>
      </Empty>
    );
  }
  return (
    <main class="workspace">
      <Guard key={key}>
        <Conversation thread={thread} />
      </Guard>
      <div class="side">
        <Guard>
          <GraphPane thread={thread} />
        </Guard>
        <Guard key={key}>
          <Inspector thread={thread} />
        </Guard>
      </div>
    </main>
  );
}
