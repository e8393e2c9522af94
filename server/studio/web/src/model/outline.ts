import type { Edge } from "../api/types";
import { end, start, type Graph } from "./graph";

export interface OutlineNode {
  /** The node's path, such as "child:one". */
  id: string;
  label: string;
  /** An open subgraph is a group, and a closed one a folder. */
  kind: "node" | "terminal" | "folder" | "group";
  parent?: string;
}

/** The nodes and edges to draw. A group comes before its members. */
export interface Outline {
  nodes: OutlineNode[];
  edges: Edge[];
}

/** Folds up the subgraphs that are not open. */
export function outline({ topology, expanded }: Graph, open: string[]): Outline {
  const nodes = new Map<string, OutlineNode>();
  const drawnAs = new Map<string, string>();
  for (const { id: path } of expanded.nodes) {
    const names = path.split(":");
    let parent: string | undefined;
    for (const [depth, name] of names.entries()) {
      const id = names.slice(0, depth + 1).join(":");
      const terminal = name === start || name === end;
      const leaf = terminal ? "terminal" : "node";
      const kind = id === path ? leaf : open.includes(id) ? "group" : "folder";
      nodes.set(id, { id, label: terminal ? name.replaceAll("_", "") : name, kind, parent });
      drawnAs.set(path, id);
      if (kind !== "group") break;
      parent = id;
    }
  }

  const edges = new Map<string, Edge>();
  const add = (edge: Edge) => {
    const key = JSON.stringify([edge.source, edge.target]);
    const labels = new Set([edges.get(key)?.data, edge.data].filter(Boolean));
    edges.set(key, { ...edge, data: [...labels].join(", ") });
  };
  for (const edge of expanded.edges) {
    const [source = "", target = ""] = [drawnAs.get(edge.source), drawnAs.get(edge.target)];
    if (source !== target || source === edge.source) add({ ...edge, source, target });
  }
  // Once expanded, a subgraph's edge to itself looks like one of its inner edges.
  for (const edge of topology.edges) {
    if (edge.source === edge.target && nodes.get(edge.source)?.kind === "folder") add(edge);
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()] };
}
