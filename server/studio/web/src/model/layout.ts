import { graphlib, layout as place, type EdgeLabel, type GraphLabel, type NodeLabel } from "@dagrejs/dagre";
import type { Edge } from "../api/types";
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
  label: Point;
}

export interface Layout {
  nodes: PlacedNode[];
  edges: PlacedEdge[];
  width: number;
  height: number;
}

/** Routing takes far more than linear time, so edges beyond this many are drawn straight. */
const routedEdges = 250;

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

/** The edges that shape the picture: all of them, or in a dense graph the first way into each node. */
function shaping(edges: Edge[]): Set<Edge> {
  if (edges.length <= routedEdges) return new Set(edges);
  const plainFirst = edges.toSorted((a, b) => Number(a.conditional ?? false) - Number(b.conditional ?? false));
  const into = Map.groupBy(plainFirst, (edge) => edge.target);
  return new Set([...into.values()].flatMap((group) => group.slice(0, 1)));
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
  const routed = shaping(edges);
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
    if (routed.has(edge)) {
      const { points = [], x = 0, y = 0 } = graph.edge(key(edge.source), key(edge.target));
      return { ...edge, path: curve(points), label: { x, y } };
    }
    const [a, b] = [box(edge.source), box(edge.target)];
    const from = { x: a.x + a.width / 2, y: a.y + a.height };
    const to = { x: b.x + b.width / 2, y: b.y };
    return { ...edge, path: curve([from, to]), label: { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 } };
  };
  const { width = 0, height = 0 } = graph.graph();
  return { nodes: nodes.map((node) => ({ ...node, ...box(node.id) })), edges: edges.map(route), width, height };
}
