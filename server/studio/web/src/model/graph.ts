import { signal } from "@preact/signals";
import { getSchemas, getTopology } from "../api/client";
import type { Assistant, Schema, Topology } from "../api/types";
import { controlOf } from "./form";
import { route } from "./route";

export const start = "__start__";
export const end = "__end__";

/** All that the server has, once that is known. */
export const assistants = signal<Assistant[]>([]);

/** All that the page knows of a graph apart from its threads. */
export interface Graph {
  assistant: Assistant;
  topology: Topology;
  input: Schema;
  fields: string[];
  /** Whether its input has messages. */
  chats: boolean;
}

export async function loadGraph(assistant: Assistant): Promise<Graph> {
  const id = assistant.assistant_id;
  const [topology, schemas] = await Promise.all([getTopology(id), getSchemas(id)]);
  const input = schemas.input_schema ?? {};
  const fields = Object.keys(schemas.state_schema?.properties ?? {});
  const messages = input.properties?.messages;
  const chats = messages !== undefined && ["json", "any"].includes(controlOf(messages));
  return { assistant, topology, input, fields, chats };
}

/** How links name an assistant. A graph's own goes by the graph's name, which reads better. */
export const slugOf = (assistant: Assistant) =>
  assistant.metadata.created_by === "system" ? assistant.graph_id : assistant.assistant_id;

/** Names a node by the subgraphs around it, as in "child:one". A colon within a name is escaped. */
export const pathOf = (names: string[]) => names.map((name) => name.replace(/[\\:]/g, "\\$&")).join(":");

/** The names of the graph's own nodes. */
export const nodeNames = ({ topology }: Graph) =>
  topology.nodes.map(({ name }) => name).filter((name) => name !== start && name !== end);

export const sides = ["before", "after"] as const;
export type Side = (typeof sides)[number];

/** The nodes that the graph was compiled to pause at. */
export const compiledBreakpoints = ({ topology }: Graph, side: Side) =>
  topology.nodes.filter((node) => node[`interrupt_${side}`]).map(({ name }) => name);

/** The breakpoints that were set on the page, without those of nodes that the graph no longer has. */
export const chosenBreakpoints = (graph: Graph, side: Side) =>
  nodeNames(graph).filter((name) => route.value[side].includes(name));

/** All the nodes that a run from the page pauses at. A run's list replaces the graph's, so it has to include that. */
export const breakpoints = (graph: Graph, side: Side) => [
  ...new Set([...compiledBreakpoints(graph, side), ...chosenBreakpoints(graph, side)]),
];
