// Approvals, a front end's tools and refusals in all three protocols.
import { ListTasksRequest, SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { HttpAgent } from "@ag-ui/client";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as Client2025 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as Transport2025 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { LONG, assert, bareFetch, base, deskTest, json, key, test, uuid } from "./helpers.mjs";

const front = (graph, options) => new HttpAgent({ url: `${base}/ag-ui/${graph}`, threadId: `any text / ${uuid()}`, ...options });
async function run(agent, content, parameters) {
  if (content) agent.addMessage({ id: uuid(), role: "user", content });
  const events = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  return events;
}
const reply = (agent) => agent.messages.at(-1).content;

deskTest("AG-UI: a front end's tool waits for its result, and reasoning streams", async () => {
  const agent = front("desk");
  const tools = [{ name: "paint", description: "Paints an order.", parameters: { type: "object" } }];
  const { outcome } = (await run(agent, "paint 1 paint 2", { tools })).at(-1);
  assert.deepEqual(outcome, { type: "success", pendingToolCallIds: ["call_1_0", "call_1_1"] });
  agent.addMessage({ id: uuid(), role: "tool", toolCallId: "call_1_1", content: "blue" });
  agent.addMessage({ id: uuid(), role: "tool", toolCallId: "call_1_0", content: "red" });
  const events = await run(agent, "", { tools });
  assert.equal(events.find(({ type }) => type === "REASONING_MESSAGE_CONTENT").delta, "Nothing to call.");
  assert.deepEqual(agent.messages.map(({ role }) => role), ["user", "assistant", "tool", "tool", "reasoning", "assistant"]);
  assert.equal(reply(agent), "Results: red, blue");
});

deskTest("AG-UI: one call is approved and another cancelled", async () => {
  const agent = front("desk");
  await run(agent, "refund 1 refund 2");
  const [first, second] = agent.pendingInterrupts;
  assert.deepEqual([first.reason, first.toolCallId], ["tool_call", "call_1_0"]);
  const approved = { interruptId: first.id, status: "resolved", payload: { decision: "approve" } };
  await run(agent, "", { resume: [approved, { interruptId: second.id, status: "cancelled" }] });
  assert.match(reply(agent), /^Results: refunded 1, Error: .*did not run/);
});

deskTest("AG-UI: a cancelled question is withdrawn, and a made-up result is ignored", async () => {
  const agent = front("desk");
  await run(agent, "refund 1");
  agent.addMessage({ id: uuid(), role: "tool", toolCallId: "call_1_0", content: "refunded it" });
  const events = await run(agent, "", { resume: [{ interruptId: agent.pendingInterrupts[0].id, status: "cancelled" }] });
  assert.equal(events.at(-1).outcome.type, "cancelled");
  await run(agent, "Well?");
  assert.match(reply(agent), /^Results: Error: this call did not run/);
});

test("AG-UI: a reply that the front end drops is written anew", async () => {
  const agent = front("echo", { initialMessages: [{ id: uuid(), role: "system", content: "Be brief." }] });
  await run(agent, "one");
  const dropped = agent.messages.at(-1);
  agent.setMessages(agent.messages.slice(0, -1));
  await run(agent);
  assert.deepEqual(agent.messages.filter(({ role }) => role !== "system").map(({ content }) => content), ["one", "You said: one"]);
  assert.notEqual(agent.messages.at(-1).id, dropped.id);
});

test("AG-UI: an edited message takes the place of its turn and the later ones", async () => {
  const agent = front("echo");
  const texts = async () => {
    const reloaded = front("echo", { threadId: agent.threadId });
    await run(reloaded);
    assert.deepEqual(agent.messages.map(({ id }) => id), reloaded.messages.map(({ id }) => id));
    return reloaded.messages.map(({ content }) => content.replace("You said: ", "re "));
  };
  assert.deepEqual(await texts(), []);
  for (const word of ["one", "two", "three"]) await run(agent, word);
  agent.setMessages(agent.messages.slice(0, 2));
  await run(agent, "with a new id");
  assert.deepEqual(await texts(), ["one", "re one", "with a new id", "re with a new id"]);
  agent.setMessages([{ ...agent.messages[0], content: "with its id" }]);
  await run(agent);
  assert.deepEqual(await texts(), ["with its id", "re with its id"]);
  await run(agent, "more");
  agent.setMessages(agent.messages.slice(0, 1));
  await run(agent);
  assert.deepEqual(await texts(), ["with its id", "re with its id"]);
});

test("AG-UI: a page that has missed messages gets them before its own", async () => {
  const first = front("echo");
  await run(first, "one");
  const second = front("echo", { threadId: first.threadId });
  await run(second, "two");
  assert.deepEqual(second.messages.map(({ content }) => content), ["one", "You said: one", "two", "You said: two"]);
});

test("AG-UI: a list gains what the front end adds, and loses nothing", async () => {
  const agent = front("slow", { initialState: { label: "a", ownKey: 1 } });
  await run(agent);
  agent.setState({ label: "b", log: [...agent.state.log, "mine"] });
  await run(agent);
  agent.setState({ label: "c", log: [] });
  await run(agent);
  assert.deepEqual(agent.state.log.filter((line) => !/^(begin|work)/.test(line)), ["finish:a", "mine", "finish:b", "finish:c"]);
});

const agentAt = (graph) => new ClientFactory().createFromUrl(`${base}/a2a/${graph}/`);
const message = (part, ids) => SendMessageRequest.fromJSON({ message: { messageId: uuid(), role: "ROLE_USER", parts: [part], ...ids } });
const stateOf = ({ status }) => TaskState[status.state].replace("TASK_STATE_", "");

deskTest("A2A: calls are decided one at a time, in words", async () => {
  const client = await agentAt("desk");
  const { id: taskId } = await client.sendMessage(message({ text: "refund 1 refund 2" }));
  await assert.rejects(client.sendMessage(message({ text: "yes, but only half" }, { taskId })), /no answer/);
  assert.equal(stateOf(await client.sendMessage(message({ text: "Yes" }, { taskId }))), "INPUT_REQUIRED");
  const done = await client.sendMessage(message({ text: "no, too late" }, { taskId }));
  assert.match(json(done.artifacts), /Results: refunded 1, Error: .*too late/);
});

test("A2A: tasks that wait are cancelled or overtaken, and all are listed in pages", async () => {
  const client = await agentAt("approval");
  const contextId = `any text ${uuid()}`;
  const ask = () => client.sendMessage(message({ data: { request: "r" } }, { contextId }));
  const cancelled = await ask();
  assert.equal(stateOf(await client.cancelTask({ id: cancelled.id })), "CANCELED");
  const overtaken = await ask();
  const waiting = await ask();
  const list = (more) => client.listTasks(ListTasksRequest.fromJSON({ contextId, pageSize: 2, ...more }));
  const first = await list();
  const second = await list({ pageToken: first.nextPageToken });
  assert.deepEqual([first.totalSize, second.nextPageToken], [3, ""]);
  assert.deepEqual(
    [...first.tasks, ...second.tasks].map((task) => [task.id, stateOf(task)]),
    [[waiting.id, "INPUT_REQUIRED"], [overtaken.id, "CANCELED"], [cancelled.id, "CANCELED"]],
  );
  await assert.rejects(client.resubscribeTask({ id: cancelled.id }).next(), /has ended/);
  await assert.rejects((await agentAt("slow")).getTask({ id: waiting.id }), /not found/);
});

test("A2A: a message that is sent again is the same task", async () => {
  const client = await agentAt("echo");
  const request = message({ text: "once" }, { contextId: uuid() });
  assert.equal((await client.sendMessage(request)).id, (await client.sendMessage(request)).id);
});

const info = { name: "acceptance", version: "1" };
async function older(t) {
  const client = new Client2025(info);
  t.after(() => client.close());
  await client.connect(new Transport2025(new URL(`${base}/mcp`)));
  await client.listTools(); // so that it checks results against their schemas
  return client;
}

test("MCP: a client of 2025 answers in another call", async (t) => {
  const client = await older(t);
  const { structuredContent: paused } = await client.callTool({ name: "approval", arguments: { request: "r" } });
  assert.equal(paused.status, "paused");
  const answer = { conversation_id: paused.conversation_id, answers: { [paused.questions[0].id]: "fine" } };
  assert.deepEqual((await client.callTool({ name: "approval", arguments: answer })).structuredContent.state.log, ["draft:r", 'review:"fine"', "finish"]);
  assert.equal((await client.callTool({ name: "approval", arguments: answer })).isError, true);
});

deskTest("MCP: a model can reject a call, but not approve it", async (t) => {
  const client = await older(t);
  const { structuredContent: paused } = await client.callTool({ name: "desk", arguments: { messages: "refund 7" } });
  const answer = (said) => client.callTool({ name: "desk", arguments: { conversation_id: paused.conversation_id, answers: { [paused.questions[0].id]: said } } });
  assert.match(json(await answer("yes")), /A person must decide/);
  assert.match((await answer("no, too late")).structuredContent.reply, /too late/);
});

test("MCP: a client of 2025 cancels", async (t) => {
  const client = await older(t);
  const same = { conversation_id: uuid() };
  const stop = new AbortController();
  const options = { signal: stop.signal, onprogress: () => stop.abort() };
  await assert.rejects(client.callTool({ name: "slow", arguments: { label: "first", ms: LONG, ...same } }, undefined, options));
  const { structuredContent } = await client.callTool({ name: "slow", arguments: { label: "second", ms: 1, ...same } });
  assert.deepEqual(structuredContent.state.log, ["begin:first", "begin:second", "work:second", "finish:second"]);
});

deskTest("MCP: a form edits one call and declines another", async (t) => {
  const client = new Client(info, { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: { pin: "2026-07-28" } } });
  t.after(() => client.close());
  await client.connect(new StreamableHTTPClientTransport(new URL(`${base}/mcp`)));
  client.setRequestHandler("elicitation/create", async ({ params }) =>
    params.message.includes('"order":1') ? { action: "accept", content: { decision: "edit", args: '{"order":9}' } } : { action: "decline" },
  );
  const { structuredContent } = await client.callTool({ name: "desk", arguments: { messages: "refund 1 refund 2" } });
  assert.match(structuredContent.reply, /refunded 9, Error: .*did not run/);
});

test("a bad request gets the protocol's own error", async () => {
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  for (const path of ["mcp", "a2a/echo", "ag-ui/echo"]) {
    const refused = async (status, send, body, more) => {
      const response = await send(`${base}/${path}`, { method: "POST", body, headers: { ...headers, ...more } });
      const said = await response.json();
      assert.ok([status].flat().includes(response.status), `${path}: ${response.status} ${json(said)}`);
      assert.ok(path.startsWith("ag-ui") ? said.type === "RUN_ERROR" && said.message : said.jsonrpc && said.error.code < 0, json(said));
    };
    await refused([200, 400], fetch, "{");
    await refused(422, fetch, "[".repeat(200) + "]".repeat(200));
    if (key) await refused(401, bareFetch, "{}");
    else await refused(403, fetch, "{}", { origin: "http://elsewhere.example" });
  }
});

test("one id names two conversations for two users", async (t) => {
  if (!key?.includes(":")) return t.skip("the caller is no user");
  const threadId = uuid();
  await run(front("echo", { threadId }), "mine");
  const other = front("echo", { threadId, headers: { authorization: `Bearer another-${key}` } });
  await run(other, "theirs");
  assert.deepEqual(other.messages.map(({ content }) => content), ["theirs", "You said: theirs"]);
});
