// The parts of the server's protocol that the page reads.
import type { Json, JsonObject } from "./json";

export interface Assistant {
  assistant_id: string;
  graph_id: string;
  name: string;
  metadata: JsonObject;
}

export interface Edge {
  source: string;
  target: string;
  conditional?: boolean;
  data?: string;
}

export interface Topology {
  nodes: { name: string; interrupt_before?: boolean; interrupt_after?: boolean; subgraph?: Topology }[];
  edges: Edge[];
}

/** A JSON Schema. */
export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  enum?: Json[];
  default?: Json;
  minimum?: number;
  maximum?: number;
  format?: string;
}

export type ThreadStatus = "idle" | "busy" | "interrupted" | "error";

export interface ThreadSummary {
  thread_id: string;
  status: ThreadStatus;
  updated_at: string;
  state_updated_at?: string;
  metadata: JsonObject;
  /** The start of its first input. */
  opening?: string;
}

export interface Question {
  id: string;
  value: Json;
  schema?: Schema | null;
  deadline?: string | null;
  /** Why it is asked again. */
  refused?: string;
  /** Only someone with this role may answer. */
  role?: string;
}

export interface AwaitedSignal {
  name: string;
  /** Who waits for it. */
  path: string;
  deadline?: string;
  /** Why the last such signal did not count. */
  refused?: string;
}

export interface Task {
  id: string;
  name: string;
  error?: Json;
  result?: Json;
  attempts?: number;
  interrupts?: Question[];
  state?: Snapshot | null;
}

export interface Snapshot {
  values?: Json;
  next: string[];
  tasks: Task[];
  checkpoint: { checkpoint_id: string | null } | null;
  parent_checkpoint: { checkpoint_id: string } | null;
  metadata: { step?: number; source?: string; run_id?: string } | null;
  created_at: string | null;
  due?: string | null;
  signals?: AwaitedSignal[];
}

export interface Write {
  field: string;
  value: Json;
  overwrite?: boolean;
}

/** The step after a checkpoint, as the thread's log has it. */
export interface Trace {
  checkpoint_id: string;
  /** The writes of the edit that made the checkpoint. */
  edit?: Write[];
  tasks: TracedTask[];
}

export interface TracedTask {
  name: string;
  status: "done" | "failed" | "waiting" | "pending";
  /** What was sent to it. */
  input?: Json;
  writes?: Write[];
  errors?: string[];
  calls?: TracedTask[];
  /** Those of the graph that it runs. */
  steps?: Trace[];
}

export interface Run {
  run_id: string;
  status: "pending" | "running" | "success" | "error" | "interrupted" | "timeout";
  created_at: string;
  metadata?: JsonObject | null;
}

/** What a run starts from: input, answers by question id, or neither to go on. */
export interface RunStart {
  input?: Json;
  command?: { resume: JsonObject };
}

export interface RunOptions extends RunStart {
  checkpoint_id?: string;
  interrupt_before?: string[];
  interrupt_after?: string[];
  context?: Json;
}

export interface StateEdit {
  values: JsonObject;
  as_node?: string;
  /** The edit is refused unless this checkpoint is still the newest. */
  if_head?: string;
  checkpoint_id?: string;
}

export interface ToolCall {
  id?: string;
  name: string;
  /** A string while the arguments arrive, or if they never became JSON. */
  args: Json;
}

export interface Message {
  id?: string;
  type: string;
  name?: string;
  content: Json;
  status?: string;
  tool_call_id?: string;
  tool_calls?: ToolCall[];
  invalid_tool_calls?: ToolCall[];
  tool_call_chunks?: { index: number; id?: string | null; name?: string | null; args?: string | null }[];
  usage_metadata?: { input_tokens?: number; output_tokens?: number } | null;
  /** Its run ended before it did. */
  partial?: boolean;
  /** On a tool's message: it only stands in for a result, since the call was dropped. */
  unfinished?: "not_run" | "interrupted";
  /** On a tool's message: the arguments that the call ran with, if a person changed them. */
  args?: Json;
}
