// What there is to draw of one graph, before anything has a place.
import type { Edge, Topology } from "../api/types";
import { end, pathOf, sides, start, type Side } from "./graph";

export interface OutlineNode {
  /** The node's path, such as "child:one". */
  id: string;
  label: string;
  /** An open subgraph is a group, and a closed one a folder. */
  kind: "node" | "terminal" | "folder" | "group";
  nested: boolean;
  /** The breakpoints that its graph was compiled with. */
  compiled: Side[];
  /** What is inside a group. */
  inner?: Outline;
}

export interface Outline {
  nodes: OutlineNode[];
  edges: Edge[];
}

/** Folds up the subgraphs that are not open. The edges of one that is open meet its border. */
export function outline(topology: Topology, open: string[], within: string[] = []): Outline {
  const idOf = (name: string) => pathOf([...within, name]);
  const nodes = topology.nodes.map((node): OutlineNode => {
    const { name, subgraph } = node;
    const id = idOf(name);
    const shared = { id, nested: within.length > 0, compiled: sides.filter((side) => node[`interrupt_${side}`]) };
    if (name === start || name === end) return { ...shared, kind: "terminal", label: name.replaceAll("_", "") };
    if (!subgraph || !open.includes(id)) return { ...shared, kind: subgraph ? "folder" : "node", label: name };
    return { ...shared, kind: "group", label: name, inner: outline(subgraph, open, [...within, name]) };
  });

  // Routes between the same two nodes are drawn as one, but apart from a plain edge.
  const alike = Map.groupBy(topology.edges, (edge) => JSON.stringify([edge.source, edge.target, edge.conditional]));
  const edges = [...alike.values()].flatMap((same) =>
    same.slice(0, 1).map(({ source, target, conditional }) => ({
      source: idOf(source),
      target: idOf(target),
      conditional,
      data: same.flatMap(({ data }) => data || []).join(", "),
    })),
  );
  return { nodes, edges };
}

/** A row of more nodes than this is too wide to read. */
const widestRow = 6;

/** Finds the spokes of hubs: many nodes that one node alone leads to, and that all lead to the same ones. */
export function spokesOf({ nodes, edges }: Outline): OutlineNode[][] {
  const entering = Map.groupBy(edges, (edge) => edge.target);
  const leaving = Map.groupBy(edges, (edge) => edge.source);
  const candidates = nodes.filter(
    ({ id, kind }) => (kind === "node" || kind === "folder") && entering.get(id)?.length === 1,
  );
  const alike = Map.groupBy(candidates, ({ id }) => {
    const targets = leaving.get(id)?.map(({ target }) => target) ?? [];
    return JSON.stringify([entering.get(id)?.[0]?.source, targets.sort()]);
  });
  return [...alike.values()].filter((spokes) => spokes.length > widestRow);
}
