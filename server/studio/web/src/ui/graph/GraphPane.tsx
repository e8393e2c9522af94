import { Maximize2, Minimize2, Scan, ZoomIn, ZoomOut } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { layout } from "../../model/layout";
import { outline } from "../../model/outline";
import { route } from "../../model/route";
import { loadTraces, nodeStatuses } from "../../model/status";
import type { Thread } from "../../model/thread";
import { IconButton } from "../common/IconButton";
import { useLoad } from "../hooks";
import { Breakpoints } from "./Breakpoints";
import { Edges } from "./Edges";
import { NodeView } from "./NodeView";
import { useViewport } from "./viewport";

export function GraphPane({ thread }: { thread: Thread }) {
  const { open } = route.value;
  const picture = useMemo(() => layout(outline(thread.graph.topology, open)), [thread.graph, JSON.stringify(open)]);
  const { ref, scale, zoom, fit, reveal } = useViewport(picture);
  const [selected, select] = useState<string>();
  const edges = useMemo(() => <Edges picture={picture} selected={selected} />, [picture, selected]);
  const [large, setLarge] = useState(false);

  useEffect(() => {
    if (!large) return;
    const shrink = (event: KeyboardEvent) => event.key === "Escape" && !event.defaultPrevented && setLarge(false);
    addEventListener("keydown", shrink);
    return () => removeEventListener("keydown", shrink);
  }, [large]);

  const turn = thread.turn.value;
  const inside = useLoad(async () => ({ input: turn[0]?.id, traces: await loadTraces(thread, open) }), [turn, picture]);
  const statuses = nodeStatuses(thread, inside.data?.input === turn[0]?.id ? (inside.data?.traces ?? []) : []);
  const selectedNode = picture.nodes.find(({ id }) => id === selected);
  const current = picture.nodes.find(({ id, kind }) => kind !== "group" && (statuses.get(id) ?? "done") !== "done");
  useEffect(() => current && reveal(current), [current]);

  return (
    <section class="graph" data-large={large} aria-label="Graph picture">
      <div class="tools">
        <IconButton icon={ZoomOut} label="Zoom out" onClick={() => zoom(0.8)} />
        <IconButton icon={ZoomIn} label="Zoom in" onClick={() => zoom(1.25)} />
        <IconButton icon={Scan} label="Fit the whole graph" onClick={fit} />
        <IconButton
          icon={large ? Minimize2 : Maximize2}
          label={large ? "Shrink the picture" : "Enlarge the picture"}
          onClick={() => setLarge(!large)}
        />
      </div>
      <div class="viewport" ref={ref}>
        <div class="canvas" style={{ width: `${picture.width}px`, height: `${picture.height}px`, zoom: scale }}>
          {edges}
          {picture.nodes.map((node) => (
            <NodeView
              key={node.id}
              node={node}
              status={statuses.get(node.id)}
              selected={node.id === selected}
              onSelect={() => select(node.id === selected ? undefined : node.id)}
            />
          ))}
        </div>
      </div>
      {!selected && picture.edges.some((edge) => edge.onDemand) && (
        <p class="footer hint">Too many edges to draw. Select a node to see where it leads.</p>
      )}
      {selectedNode && <Breakpoints key={selected} node={selectedNode} onClose={() => select(undefined)} />}
    </section>
  );
}
