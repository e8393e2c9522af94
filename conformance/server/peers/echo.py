"""The fixture's echo graph, for the servers that the load test compares with."""
from langchain_core.language_models import GenericFakeChatModel
from langgraph.graph import START, MessagesState, StateGraph


async def agent(state: MessagesState):
    model = GenericFakeChatModel(messages=iter([f"You said: {state['messages'][-1].content}"]))
    return {"messages": [await model.ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(agent).add_edge(START, "agent").compile()
