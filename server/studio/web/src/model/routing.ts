// Laying out an edge costs more for each row of nodes that it passes, so in a large graph not all can be routed.
import type { Edge } from "../api/types";

/** How many rows the routed edges may pass in all, beyond those that hold the graph together. */
const budget = 300;

/** Whether drawing all the edges would hide the nodes. */
export const isDense = (edges: Edge[]) => edges.length > 500;

/** Gives each node the row after its deepest predecessor, ignoring edges that loop back. */
function rows(edges: Edge[]): Map<string, { row: number; by: Edge }> {
  const leaving = Map.groupBy(edges, (edge) => edge.source);
  const seen = new Set<string>();
  const finished: string[] = [];
  const visit = (node: string) => {
    if (seen.has(node)) return;
    seen.add(node);
    for (const { target } of leaving.get(node) ?? []) visit(target);
    finished.push(node);
  };
  for (const node of leaving.keys()) visit(node);

  const places = new Map<string, { row: number; by: Edge }>();
  for (const node of finished.reverse()) {
    seen.delete(node);
    const row = (places.get(node)?.row ?? 0) + 1;
    for (const by of leaving.get(node) ?? []) {
      if (seen.has(by.target) && row > (places.get(by.target)?.row ?? 0)) places.set(by.target, { row, by });
    }
  }
  return places;
}

/** The edges to route: one into each node, and then the shortest of the others. */
export function affordable(edges: Edge[]): Set<Edge> {
  const places = rows(edges);
  const chosen = new Set([...places.values()].map(({ by }) => by));
  if (isDense(edges)) return chosen;
  const span = ({ source, target }: Edge) => Math.abs((places.get(source)?.row ?? 0) - (places.get(target)?.row ?? 0));
  let spent = 0;
  for (const edge of edges.filter((other) => !chosen.has(other)).sort((a, b) => span(a) - span(b))) {
    spent += span(edge);
    if (spent <= budget) chosen.add(edge);
  }
  // The order of edges decides which way loops are drawn.
  return new Set(edges.filter((edge) => chosen.has(edge)));
}
