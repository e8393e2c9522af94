import { getSchemas, getTopology } from "../api/client";
import type { Assistant, Schema, Topology } from "../api/types";
import { controlOf } from "./form";

export const start = "__start__";
export const end = "__end__";

/** All that the page knows of a graph apart from its threads. */
export interface Graph {
  assistant: Assistant;
  topology: Topology;
  /** With every subgraph replaced by its nodes, named like "child:one". */
  expanded: Topology;
  input: Schema;
  fields: string[];
  /** Whether its input has messages. */
  chats: boolean;
}

export async function loadGraph(assistant: Assistant): Promise<Graph> {
  const id = assistant.assistant_id;
  const [topology, expanded, schemas] = await Promise.all([
    getTopology(id, false),
    getTopology(id, true),
    getSchemas(id),
  ]);
  const input = schemas.input_schema ?? {};
  const fields = Object.keys(schemas.state_schema?.properties ?? {});
  const messages = input.properties?.messages;
  const chats = messages !== undefined && ["json", "any"].includes(controlOf(messages));
  return { assistant, topology, expanded, input, fields, chats };
}

/** How links name an assistant. A graph's own goes by the graph's name, which reads better. */
export const slugOf = (assistant: Assistant) =>
  assistant.metadata.created_by === "system" ? assistant.graph_id : assistant.assistant_id;

export const isSubgraph = ({ expanded }: Graph, node: string) =>
  expanded.nodes.some(({ id }) => id.startsWith(`${node}:`));

/** The names of the graph's own nodes. */
export const nodeNames = ({ topology }: Graph) =>
  topology.nodes.map(({ id }) => id).filter((id) => id !== start && id !== end);
