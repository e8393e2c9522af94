// BenchmarkThreadsAtOnce of ../go/wide on LangGraph JS and the Postgres in GYRE_TEST_POSTGRES.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import pg from "pg";

const steps = 20;
const pool = new pg.Pool({ connectionString: process.env.GYRE_TEST_POSTGRES, max: 16 }); // as Gyre's
const checkpointer = new PostgresSaver(pool, undefined, { schema: "langgraph_bench" });
await checkpointer.setup();
const graph = new StateGraph(Annotation.Root({ n: Annotation({ reducer: (a, b) => a + b, default: () => 0 }) }))
  .addNode("step", () => ({ n: 1 }))
  .addEdge(START, "step")
  .addConditionalEdges("step", (s) => (s.n < steps ? "step" : END), ["step", END])
  .compile({ checkpointer });

async function turn() {
  const { n } = await graph.invoke({ n: 0 }, { durability: "sync", configurable: { thread_id: randomUUID() } });
  assert.equal(n, steps);
}

for (let i = 0; i < 20; i++) await turn(); // warms the compiler and the pool
for (const threads of [1, 16, 256]) {
  const start = performance.now();
  let rounds = 0;
  for (; performance.now() - start < 2000; rounds++) await Promise.all(Array.from({ length: threads }, turn));
  const perStep = ((performance.now() - start) * 1e6) / (rounds * threads * steps);
  console.log(`BenchmarkThreadsAtOnce/langgraphjs/${threads}\t${rounds}\t${Math.round(perStep)} ns/step`);
}
await pool.query("DROP SCHEMA langgraph_bench CASCADE");
await pool.end();
