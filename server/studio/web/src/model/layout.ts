import { graphlib, layout as place, type EdgeLabel, type GraphLabel, type NodeLabel } from "@dagrejs/dagre";
import type { Edge } from "../api/types";
import { affordable } from "./routing";
import type { Outline, OutlineNode } from "./outline";

interface Point {
  x: number;
  y: number;
}

/** Its point is its top left corner. */
export interface PlacedNode extends OutlineNode, Point {
  width: number;
  height: number;
}

export interface PlacedEdge extends Edge {
  /** SVG path data. */
  path: string;
  /** Whether it keeps clear of the nodes. */
  routed: boolean;
  label: Point;
}

export interface Layout {
  nodes: PlacedNode[];
  edges: PlacedEdge[];
  width: number;
  height: number;
}

const bulge = 20;
const ruler = new OffscreenCanvas(0, 0).getContext("2d");

function textWidth(text: string, size: number): number {
  if (!ruler) return text.length * size;
  ruler.font = `500 ${size}px ${getComputedStyle(document.body).fontFamily}`;
  return Math.min(Math.ceil(ruler.measureText(text).width), 220);
}

function sizeOf({ kind, label }: OutlineNode) {
  if (kind === "terminal") return { width: 58, height: 24 };
  return { width: Math.max(96, textWidth(label, 13) + (kind === "folder" ? 72 : 52)), height: 36 };
}

/** A line through the points with its corners rounded. */
function curve(points: Point[]): string {
  const parts = points.map(({ x, y }, i) => {
    const next = points[i + 1];
    if (i === 0) return `M${x},${y}`;
    return next ? `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}` : `L${x},${y}`;
  });
  return parts.join("");
}

export function layout({ nodes, edges }: Outline): Layout {
  const graph = new graphlib.Graph<GraphLabel, NodeLabel, EdgeLabel>({ compound: true });
  const grouped = nodes.some((node) => node.kind === "group");
  graph.setGraph({ nodesep: 32, edgesep: 24, ranksep: grouped ? 26 : 40, marginx: 24, marginy: 24 });
  // Names are prefixed because the library keeps them as keys of plain objects.
  const key = (id: string) => `n${id}`;
  for (const node of nodes) {
    graph.setNode(key(node.id), sizeOf(node));
    if (node.parent) graph.setParent(key(node.id), key(node.parent));
  }
  const routed = affordable(edges);
  for (const { source, target, data } of routed) {
    graph.setEdge(key(source), key(target), data ? { width: textWidth(data, 11) + 12, height: 16, labelpos: "c" } : {});
  }
  place(graph);

  const box = (id: string) => {
    const { x = 0, y = 0, width, height } = graph.node(key(id));
    // A group grows upwards to make room for its name.
    const extra = graph.children(key(id)).length > 0 ? 8 : 0;
    return { x: x - width / 2, y: y - height / 2 - extra, width, height: height + extra };
  };
  const route = (edge: Edge): PlacedEdge => {
    const loop = edge.source === edge.target;
    if (routed.has(edge) && !loop) {
      const { points = [], x = 0, y = 0 } = graph.edge(key(edge.source), key(edge.target));
      return { ...edge, routed: true, path: curve(points), label: { x, y } };
    }
    const [a, b] = [box(edge.source), box(edge.target)];
    const from = { x: a.x + a.width, y: a.y + a.height * (loop ? 0.2 : 0.5) };
    const to = { x: b.x + b.width, y: b.y + b.height * (loop ? 0.8 : 0.5) };
    const side = Math.max(from.x, to.x) + bulge;
    return {
      ...edge,
      routed: loop,
      path: curve([from, { x: side, y: from.y }, { x: side, y: to.y }, to]),
      label: { x: side + textWidth(edge.data ?? "", 11) / 2 + 4, y: (from.y + to.y) / 2 },
    };
  };
  const { width = 0, height = 0 } = graph.graph();
  return { nodes: nodes.map((node) => ({ ...node, ...box(node.id) })), edges: edges.map(route), width, height };
}
