"""Drives the fixture server at AGENT_URL through LangGraph's Python client."""

import asyncio
import os
import unittest
import uuid

from langgraph_sdk import get_client, get_sync_client
from langgraph_sdk.errors import ConflictError, NotFoundError

SERVER = {"url": os.environ["AGENT_URL"], "api_key": os.environ.get("AGENT_API_KEY")}
client = get_sync_client(**SERVER)


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


def new_thread(**options):
    return client.threads.create(**options)["thread_id"]


class Client(unittest.TestCase):
    def test_discovery(self):
        [assistant] = client.assistants.search(graph_id="nested", metadata={"created_by": "system"})
        graph = client.assistants.get_graph(assistant["assistant_id"], xray=True)
        self.assertIn("child:one", [node["id"] for node in graph["nodes"]])
        self.assertIn("trail", client.assistants.get_schemas("nested")["state_schema"]["properties"])
        self.assertEqual(list(client.assistants.get_subgraphs("nested")), ["child"])

    def test_conversation(self):
        tag = str(uuid.uuid4())
        thread = new_thread(metadata={"tag": tag})
        values = client.runs.wait(thread, "tools", input=say("2+3"))
        self.assertEqual([m["content"] for m in values["messages"]], ["2+3", "", "5", "Result: 5"])
        [found] = client.threads.search(metadata={"tag": tag})
        self.assertEqual((found["thread_id"], found["status"], found["values"]), (thread, "idle", values))
        history = client.threads.get_history(thread, limit=2)
        older = client.threads.get_history(thread, limit=1, before=history[1]["checkpoint"])
        self.assertEqual([s["metadata"]["step"] for s in history + older], [3, 2, 1])
        client.threads.update_state(thread, {"messages": [{"type": "ai", "content": "PS"}]}, as_node="agent")
        self.assertEqual(client.threads.get_state(thread)["values"]["messages"][-1]["content"], "PS")
        client.threads.delete(thread)
        with self.assertRaises(NotFoundError):
            client.threads.get(thread)

    def test_stream_and_rejoin(self):
        thread = new_thread()
        parts = list(client.runs.stream(thread, "echo", input=say("a b"), stream_mode="messages-tuple", stream_resumable=True))
        tokens = [part for part in parts if part.event == "messages"]
        self.assertEqual("".join(part.data[0]["content"] for part in tokens), "You said: a b")
        rest = client.runs.join_stream(thread, parts[0].data["run_id"], last_event_id=tokens[1].id)
        self.assertEqual([part for part in rest if part.event == "messages"], tokens[2:])

    def test_events_mode(self):
        parts = client.runs.stream(None, "echo", input=say("a b"), stream_mode="events")
        chunks = [p.data["data"]["chunk"] for p in parts if p.event == "events" and p.data["event"] == "on_chat_model_stream"]
        self.assertEqual("".join(chunk["content"] for chunk in chunks), "You said: a b")

    def test_interrupt(self):
        thread = new_thread()
        paused = client.runs.wait(thread, "approval", input={"request": "r"})
        self.assertEqual([i["value"] for i in paused["__interrupt__"]], [{"by": "review", "request": "r"}])
        done = client.runs.wait(thread, "approval", command={"resume": False})
        self.assertEqual(done["log"], ["draft:r", "review:false", "finish"])

    def test_background_run(self):
        thread = new_thread()
        run = client.runs.create(thread, "slow", input={"label": "a", "ms": 25_000})
        with self.assertRaises(ConflictError):
            client.runs.create(thread, "slow", input={"label": "b"}, multitask_strategy="reject")
        client.runs.cancel(thread, run["run_id"], wait=True)
        self.assertEqual([r["status"] for r in client.runs.list(thread, select=["status"])], ["interrupted"])
        run = client.runs.create(thread, "slow", input={"label": "c", "ms": 200}, context={"user": "ada"})
        self.assertEqual(client.runs.join(thread, run["run_id"])["seen"], {"user": "ada"})

    def test_store_and_crons(self):
        root = str(uuid.uuid4())
        client.store.put_item([root, "a"], "k", {"n": 1})
        self.assertEqual(client.store.get_item([root, "a"], "k")["value"], {"n": 1})
        self.assertEqual([i["key"] for i in client.store.search_items([root], filter={"n": 1})["items"]], ["k"])
        self.assertEqual(client.store.list_namespaces(prefix=[root])["namespaces"], [[root, "a"]])
        thread = new_thread()
        cron = client.crons.create_for_thread(thread, "echo", schedule="0 0 1 1 *", input=say("tick"))
        self.assertEqual([c["cron_id"] for c in client.crons.search(thread_id=thread)], [cron["cron_id"]])
        client.crons.delete(cron["cron_id"])

    def test_async_client_raises_a_failure(self):
        async def fail():
            async with get_client(**SERVER) as other:
                await other.runs.wait(None, "slow", input={"label": "x", "fail": True})

        with self.assertRaisesRegex(Exception, "boom:x"):
            asyncio.run(fail())


if __name__ == "__main__":
    unittest.main()
