"""Has deepagents run a graph of the fixture server at AGENT_URL as a sub-agent in the background."""

import os
import time
import unittest
import uuid
from types import SimpleNamespace

from deepagents.middleware.async_subagents import AsyncSubAgentMiddleware


class SubAgent(unittest.TestCase):
    def test_start_update_and_check(self):
        headers = {"authorization": f"Bearer {os.environ.get('AGENT_API_KEY', 'none')}"}
        helper = {"name": "helper", "description": "Repeats.", "graph_id": "echo", "url": os.environ["AGENT_URL"], "headers": headers}
        tools = {tool.name: tool.func for tool in AsyncSubAgentMiddleware(async_subagents=[helper]).tools}
        config = {"configurable": {"thread_id": str(uuid.uuid4())}}
        runtime = SimpleNamespace(state={"messages": []}, tool_call_id="c", config=config, context=None)

        def use(name, **args):
            result = tools[name](runtime=runtime, **args)
            self.assertNotIsInstance(result, str)  # which is how it reports a failure
            runtime.state.update(result.update)
            return result.update["messages"][0].content

        def result_of(task):
            while '"running"' in (said := use("check_async_task", task_id=task)) or '"pending"' in said:
                time.sleep(0.05)
            return said

        use("start_async_task", description="one", subagent_type="helper")
        [task] = runtime.state["async_tasks"]
        self.assertIn("You said: one", result_of(task))
        use("update_async_task", task_id=task, message="two")
        self.assertIn("You said: two", result_of(task))


if __name__ == "__main__":
    unittest.main()
