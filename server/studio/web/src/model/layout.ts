// Gives an outline's nodes their places. Each open subgraph is laid out by itself, and is then one large node.
import { graphlib, layout as place, type EdgeLabel, type GraphLabel, type NodeLabel } from "@dagrejs/dagre";
import type { Edge } from "../api/types";
import { fitLabel, sizeOf, type Size } from "./measure";
import { spokesOf, type Outline, type OutlineNode } from "./outline";
import { isDense, lanesFor } from "./routing";
import { alongLane, loopOf, loopRoom, throughRows, type Box, type Point, type Slot, type Wire } from "./wires";

export interface PlacedNode extends OutlineNode, Box {}

export interface PlacedEdge extends Edge, Wire {
  /** Whether it is drawn only while its source is selected. */
  onDemand: boolean;
}

export interface Layout extends Size {
  /** A group comes before its members. */
  nodes: PlacedNode[];
  edges: PlacedEdge[];
}

const margin = 20;
const laneWidth = 14;
/** The room between the spokes in a stack, and between them and the trunks on either side. */
const stackGap = 10;
const branchLength = 26;

/** What takes one place in a row: a node, or a stack of spokes. Its members' points are relative to its own. */
interface Block extends Size {
  id: string;
  members: PlacedNode[];
  inner?: Layout;
  stacked?: boolean;
}

function single(node: OutlineNode): Block {
  const title = sizeOf(node);
  const inner = node.inner && layout(node.inner);
  const size = inner ? { width: Math.max(inner.width, title.width), height: inner.height + 22 } : title;
  return { id: node.id, ...size, members: [{ ...node, ...size, x: 0, y: 0 }], inner };
}

function stack(spokes: OutlineNode[], edges: Edge[]): Block {
  const ids = new Set(spokes.map(({ id }) => id));
  const labels = edges.filter(({ target }) => ids.has(target)).map(({ data }) => fitLabel(data).width);
  const x = branchLength + Math.max(...labels);
  const width = Math.max(...spokes.map((spoke) => sizeOf(spoke).width));
  let y = 0;
  const members = spokes.map((spoke) => {
    const member = { ...spoke, x, y, width, height: sizeOf(spoke).height };
    y += member.height + stackGap;
    return member;
  });
  return { id: spokes[0]?.id ?? "", width: x + width + branchLength, height: y - stackGap, members, stacked: true };
}

const moved = <T extends Point>(thing: T, by: Point): T => ({ ...thing, x: thing.x + by.x, y: thing.y + by.y });

/** All the edges from one block to another, which share their way. */
interface Link {
  source: string;
  target: string;
  edges: Edge[];
}

function linksOf(edges: Edge[], blocks: Block[]): Link[] {
  const blockOf = new Map(blocks.flatMap(({ id, members }) => members.map((member) => [member.id, id] as const)));
  const links = new Map<string, Link>();
  for (const edge of edges) {
    const ends = { source: blockOf.get(edge.source) ?? "", target: blockOf.get(edge.target) ?? "" };
    const link = links.get(JSON.stringify(ends)) ?? { ...ends, edges: [] };
    link.edges.push(edge);
    links.set(JSON.stringify(ends), link);
  }
  return [...links.values()];
}

/** Names are prefixed because the library keeps them as keys of plain objects. */
const key = (id: string) => `n${id}`;

/** Has the library put the blocks in rows, with room for their loops and for the links that pass between them. */
function arrange(blocks: Block[], links: Link[], loops: Edge[]) {
  const graph = new graphlib.Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ nodesep: 32, edgesep: 24, ranksep: 36, marginx: margin, marginy: margin });
  for (const { id, width, height } of blocks) {
    const room = Math.max(0, ...loops.filter(({ source }) => source === id).map(loopRoom));
    graph.setNode(key(id), { width: width + 2 * room, height });
  }
  const stacks = new Set(blocks.filter(({ stacked }) => stacked).map(({ id }) => id));
  for (const { source, target, edges } of links) {
    // The labels of spokes stand in their stack.
    const width = stacks.has(target) ? 0 : Math.max(...edges.map(({ data }) => fitLabel(data).width));
    graph.setEdge(key(source), key(target), width > 0 ? { width, height: 16, labelpos: "c" } : {});
  }
  place(graph);

  const middleOf = (id: string) => Math.round(graph.node(key(id)).y ?? 0);
  const rows = new Map<number, number>();
  for (const { id, height } of blocks) rows.set(middleOf(id), Math.max(height, rows.get(middleOf(id)) ?? 0));
  const slots = new Map(
    blocks.map(({ id, width, height, stacked = false }): [string, Slot] => {
      const corner = { x: (graph.node(key(id)).x ?? 0) - width / 2, y: middleOf(id) - height / 2 };
      return [id, { ...corner, width, height, stacked, rowHeight: rows.get(middleOf(id)) ?? height }];
    }),
  );
  const wayOf = ({ source, target }: Link) => graph.edge(key(source), key(target));
  return { slots, rows, wayOf, width: graph.graph().width ?? 0, height: graph.graph().height ?? 0 };
}

export function layout(outline: Outline): Layout {
  const stacks = spokesOf(outline);
  const spokes = new Set(stacks.flat());
  const blocks = [
    ...outline.nodes.filter((node) => !spokes.has(node)).map(single),
    ...stacks.map((members) => stack(members, outline.edges)),
  ];
  const loops = outline.edges.filter(({ source, target }) => source === target);
  const links = linksOf(outline.edges, blocks).filter(({ source, target }) => source !== target);
  const lanes = lanesFor(links);
  const { slots, rows, wayOf, width, height } = arrange(
    blocks,
    links.filter((link) => !lanes.has(link)),
    loops,
  );
  const slotOf = (id: string) => slots.get(id) as Slot;

  const nodes: PlacedNode[] = [];
  const edges: PlacedEdge[] = [];
  for (const { id, members, inner } of blocks) {
    const slot = slotOf(id);
    nodes.push(...members.map((member) => moved(member, slot)));
    if (!inner) continue;
    const corner = { x: slot.x + (slot.width - inner.width) / 2, y: slot.y + slot.height - inner.height };
    nodes.push(...inner.nodes.map((node) => moved(node, corner)));
    for (const edge of inner.edges) {
      edges.push({
        ...edge,
        points: edge.points.map((point) => moved(point, corner)),
        label: moved(edge.label, corner),
      });
    }
  }

  const boxes = new Map(nodes.map((node) => [node.id, node]));
  const aside = [...lanes.keys()].flatMap((link) => link.edges);
  const firstLane = width + Math.max(0, ...new Set(aside.map(({ data }) => fitLabel(data).width)));
  for (const link of links) {
    const lane = lanes.get(link);
    for (const edge of link.edges) {
      const ends = {
        from: { slot: slotOf(link.source), box: boxes.get(edge.source) as Box },
        to: { slot: slotOf(link.target), box: boxes.get(edge.target) as Box },
      };
      // A route stands beside the plain edge to the same node.
      const twinned = link.edges.length === 2 && link.edges[0]?.conditional !== link.edges[1]?.conditional;
      const shift = twinned ? (edge.conditional ? 7 : -7) : 0;
      const wire = lane
        ? alongLane(edge, ends, lane, firstLane + lane.index * laneWidth, shift)
        : throughRows(ends, wayOf(link), rows, shift);
      edges.push({ ...edge, ...wire, onDemand: lane !== undefined && isDense(links) });
    }
  }
  for (const edge of loops) edges.push({ ...edge, ...loopOf(edge, boxes.get(edge.source) as Box), onDemand: false });

  const laneCount = new Set([...lanes.values()].map(({ index }) => index)).size;
  return { nodes, edges, width: laneCount > 0 ? firstLane + laneCount * laneWidth + margin / 2 : width, height };
}
