// Picks the edges that go round the picture in lanes: those that would crowd it, or take too long to lay out.

interface Link {
  source: string;
  target: string;
}

/** A lane is shared by the edges into one target, or by those out of one source. */
export interface Lane {
  index: number;
  owner: "source" | "target";
}

/** This many long edges of one node would run side by side as a band. */
const band = 4;

/** An edge costs more for each row that it passes. This is how many all may pass, beyond those that hold the graph together. */
const budget = 300;

/** Whether drawing all the edges would hide the nodes. */
export const isDense = (edges: Link[]) => edges.length > 500;

/** Gives each node the row after its deepest predecessor, ignoring edges that loop back. */
function rows(edges: Link[]): Map<string, { row: number; by: Link }> {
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

  const places = new Map<string, { row: number; by: Link }>();
  for (const node of finished.reverse()) {
    seen.delete(node);
    const row = (places.get(node)?.row ?? 0) + 1;
    for (const by of leaving.get(node) ?? []) {
      if (seen.has(by.target) && row > (places.get(by.target)?.row ?? 0)) places.set(by.target, { row, by });
    }
  }
  return places;
}

/** Gives a lane to each edge that is not to be laid out. One edge into each node always is, and then the shortest. */
export function lanesFor<T extends Link>(edges: T[]): Map<T, Lane> {
  const places = rows(edges);
  const backbone = new Set([...places.values()].map(({ by }) => by));
  const others = edges.filter((edge) => !backbone.has(edge));
  // Only one node's edges are drawn at a time, so one lane will do.
  if (isDense(edges)) return new Map(others.map((edge) => [edge, { index: 0, owner: "source" }]));

  const span = ({ source, target }: Link) => Math.abs((places.get(source)?.row ?? 0) - (places.get(target)?.row ?? 0));
  const long = others.filter((edge) => span(edge) > 1);
  const fans = { source: Map.groupBy(long, (edge) => edge.source), target: Map.groupBy(long, (edge) => edge.target) };
  const fanOf = (edge: Link, end: Lane["owner"]) => fans[end].get(edge[end])?.length ?? 0;

  const lanes = new Map<T, Lane>();
  const byNode = new Map<string, Lane>();
  let spent = 0;
  for (const edge of others.sort((a, b) => span(a) - span(b))) {
    const owner = fanOf(edge, "source") > fanOf(edge, "target") ? "source" : "target";
    if (fanOf(edge, owner) < band && spent + span(edge) <= budget) {
      spent += span(edge);
      continue;
    }
    const lane = byNode.get(owner + edge[owner]) ?? { index: byNode.size, owner };
    byNode.set(owner + edge[owner], lane);
    lanes.set(edge, lane);
  }
  return lanes;
}
