// Programs that are built on LangGraph's clients: AG-UI's adapter (CopilotKit), assistant-ui, the AI SDK and deepagents.
import { LangGraphAgent } from "@ag-ui/langgraph";
import { LangSmithDeploymentTransport } from "@ai-sdk/langchain";
import { createAsyncSubAgentMiddleware } from "deepagents";
import {
  apiKey, apiUrl, assert, client, collect, dataOf, eventually, newThread, pendingOf, say, streamed, test, textOf, transcript, uuid, valuesOf,
} from "./helpers.mjs";
import { mount } from "./react.mjs";

const { appendLangChainChunk, unstable_createLangGraphStream, useLangGraphMessages } = await import("@assistant-ui/react-langgraph");

/** Only Gyre's fixture has the graph `desk`, and only Gyre refuses a misspelt key. */
const gyreTest = (name, fn) => test(name, fn, { skip: !process.env.AGENT_DESK });

const adapter = (graphId, options) => new LangGraphAgent({ client, graphId, threadId: uuid(), emitInterruptOutcome: true, ...options });
async function run(agent, content, parameters) {
  if (content) agent.addMessage({ id: uuid(), role: "user", content });
  const events = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  assert.equal(events.at(-1).type, "RUN_FINISHED", JSON.stringify(events.at(-1)));
  return events;
}
const deltas = (events, wanted) => events.filter(({ type }) => type === wanted).map(({ delta }) => delta).join("");
const lastText = async (thread) => textOf((await valuesOf(thread)).messages.at(-1));

test("AG-UI's adapter streams calls and text over two turns", async () => {
  const agent = adapter("tools");
  const events = await run(agent, "2+3");
  assert.equal(deltas(events, "TEXT_MESSAGE_CONTENT"), "Result: 5");
  if (process.env.AGENT_DESK) assert.equal(deltas(events, "TOOL_CALL_ARGS"), '{"a":2,"b":3}');
  await run(agent, "4+5");
  assert.deepEqual(transcript((await valuesOf(agent.threadId)).messages).slice(3), ["ai: Result: 5", "human: 4+5", "ai: ", "tool: 9", "ai: Result: 9"]);
});

test("AG-UI's adapter answers a graph that has no messages", async () => {
  const agent = adapter("approval", { initialState: { request: "refund" } });
  await run(agent);
  await run(agent, "", { resume: [{ interruptId: agent.pendingInterrupts[0].id, status: "resolved", payload: "yes" }] });
  assert.deepEqual(agent.state.log, ["draft:refund", 'review:"yes"', "finish"]);
});

gyreTest("AG-UI's adapter approves one call and cancels another, and no message is doubled", async () => {
  const agent = adapter("desk");
  await run(agent, "refund 1 refund 2");
  const [first, second] = agent.pendingInterrupts;
  const approved = { interruptId: first.id, status: "resolved", payload: { decision: "approve" } };
  await run(agent, "", { resume: [approved, { interruptId: second.id, status: "cancelled" }] });
  assert.deepEqual((await valuesOf(agent.threadId)).messages.map(({ type }) => type), ["human", "ai", "tool", "tool", "ai"]);
  assert.match(await lastText(agent.threadId), /refunded 1, Error: .*did not run/);
});

gyreTest("AG-UI's adapter withdraws a question", async () => {
  const agent = adapter("desk");
  await run(agent, "refund 1");
  await run(agent, "", { resume: [{ interruptId: agent.pendingInterrupts[0].id, status: "cancelled" }] });
  assert.deepEqual(await pendingOf(agent.threadId), []);
  assert.equal((await client.threads.get(agent.threadId)).status, "idle");
  await run(agent, "Well?");
  assert.match(await lastText(agent.threadId), /^Results: Error: this call did not run/);
});

gyreTest("keys that front ends add are taken in input and edits, and a misspelt one is not", async () => {
  const thread = await newThread();
  const added = { tools: [], messages: [], context: { a: 1 }, callbackThreadId: uuid() };
  await client.runs.wait(thread, "nested", { input: { trail: "x", ...added } });
  await client.threads.updateState(thread, { values: { trail: "edited", ...added } });
  assert.equal((await valuesOf(thread)).trail, "edited");
  await assert.rejects(client.runs.wait(thread, "nested", { input: { trial: "x", ...added } }), /trial/);
  await assert.rejects(client.runs.wait(thread, "nested", { input: say("lost") }), /messages/);
});

gyreTest("a chunk in the mode events has all of LangChain's members", async () => {
  const events = dataOf(await streamed(await newThread(), "echo", { input: say("one"), streamMode: "events" }), "events");
  const { chunk } = events.find(({ event }) => event === "on_chat_model_stream").data;
  const members = ["additional_kwargs", "response_metadata", "tool_calls", "invalid_tool_calls", "tool_call_chunks", "usage_metadata"];
  assert.deepEqual(members.filter((name) => !(name in chunk)), []);
});

gyreTest("Agent Chat UI's decisions each decide one call: the first that waits", async () => {
  const thread = await newThread();
  await client.runs.wait(thread, "desk", { input: say("refund 1 refund 2 refund 3") });
  const [first, second] = (await pendingOf(thread)).map(({ value }) => value);
  assert.deepEqual([first.tool, first.action_requests], ["refund", [{ name: "refund", args: { order: 1 } }]]);
  assert.deepEqual([first, second].map((value) => value.review_configs[0].allowed_decisions), [["approve", "edit", "reject"], []]);
  const decide = (...decisions) => client.runs.wait(thread, "desk", { input: {}, command: { resume: { decisions } } });
  await decide({ type: "approve" });
  assert.equal((await pendingOf(thread)).length, 2);
  await assert.rejects(decide({ type: "edit", edited_action: { name: "other", args: {} } }), /name of the tool/);
  await decide({ type: "edit", edited_action: { name: "refund", args: { order: "20" } } });
  await assert.rejects(decide({ type: "approve" }, { type: "approve" }), /more decisions/);
  await decide({ type: "reject", message: "Too late." });
  assert.match(await lastText(thread), /refunded 1, .*refunded 20, Error: .*Too late/s);
});

gyreTest("the result that Agent Chat UI makes up never reaches the model, and a real one is kept", async () => {
  const thread = await newThread();
  await client.runs.wait(thread, "desk", { input: say("refund 1 refund 2") });
  await client.runs.wait(thread, "desk", { command: { resume: { decisions: [{ type: "approve" }] } } });
  const madeUp = (call) => ({ type: "tool", tool_call_id: call, id: `do-not-render-${uuid()}`, content: "Successfully handled tool call." });
  const messages = [madeUp("call_1_0"), madeUp("call_1_1"), { id: uuid(), type: "human", content: "Well?" }];
  const { checkpoint } = await client.threads.getState(thread); // the page always names the newest
  await client.runs.wait(thread, "desk", { input: { messages }, checkpoint });
  assert.match(await lastText(thread), /^Results: refunded 1, Error: this call did not run/);
});

gyreTest("Agent Chat UI's Mark as Resolved withdraws the question", async () => {
  const thread = await newThread();
  await client.runs.wait(thread, "desk", { input: say("refund 1") });
  await client.runs.wait(thread, "desk", { input: {}, command: { goto: "__end__" } });
  assert.deepEqual(await pendingOf(thread), []);
  assert.match(await lastText(thread), /did not run/);
});

test("assistant-ui shows a turn with a tool call", async (t) => {
  t.mock.method(console, "warn", () => {}); // about each event that it has no use for
  const externalId = await newThread();
  const toServer = unstable_createLangGraphStream({ client, assistantId: "tools" });
  const stream = (messages, config) => toServer(messages, { ...config, initialize: async () => ({ externalId }) });
  const view = mount(t, () => useLangGraphMessages({ stream, appendMessage: appendLangChainChunk }));
  await view.now.sendMessage([{ id: uuid(), type: "human", content: "2+3" }], {});
  await eventually(() => assert.deepEqual(transcript(view.now.messages), ["human: 2+3", "ai: ", "tool: 5", "ai: Result: 5"]));
});

test("the AI SDK's transport streams a call, its result and the reply", async () => {
  const transport = new LangSmithDeploymentTransport({ url: apiUrl, apiKey, graphId: "tools" });
  const parts = await collect(await transport.sendMessages({ messages: [{ id: uuid(), role: "user", parts: [{ type: "text", text: "2+3" }] }] }));
  assert.equal(parts.map(({ inputTextDelta }) => inputTextDelta ?? "").join(""), '{"a":2,"b":3}');
  assert.equal(parts.find(({ type }) => type === "tool-output-available").output, "5");
  assert.equal(deltas(parts, "text-delta"), "Result: 5");
});

test("deepagents starts a sub-agent in the background, and reads its result", async () => {
  const subAgent = { name: "helper", description: "Repeats.", graphId: "echo", url: apiUrl, headers: apiKey ? { "x-api-key": apiKey } : {} };
  const { tools } = createAsyncSubAgentMiddleware({ asyncSubAgents: [subAgent] });
  const use = (name, args, state) => tools.find((tool) => tool.name === name).func(args, undefined, { state, toolCallId: "c", config: { configurable: { thread_id: uuid() } } });
  const started = await use("start_async_task", { agentName: "helper", description: "one two" }, { messages: [] });
  assert.ok(started.update, String(started));
  const [taskId] = Object.keys(started.update.asyncTasks);
  await eventually(async () => assert.match((await use("check_async_task", { taskId }, started.update)).update.messages[0].content, /You said: one two/));
});
