"""urlward for the OpenAI Agents SDK: `pip install 'urlward[openai-agents]'`."""

import copy
import json
from typing import Any, TypeVar

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    GuardrailFunctionOutput,
    Handoff,
    InputGuardrail,
    ItemHelpers,
    ModelResponse,
    RunContextWrapper,
    Tool,
)
from agents.tool import get_function_tool_origin
from agents.tool_context import ToolContext

from .._conversation import Conversation
from .._decorator import Call, already_guarded, is_guarded
from ._messages import new_user_text

__all__ = ["protect"]

Context = TypeVar("Context")


def protect(agent: Agent[Context], chat: Conversation, *, from_user: bool = True) -> Agent[Context]:
    """A copy of `agent` for one conversation, with its function tools, MCP tools and handoffs guarded.

    Hosted tools run at OpenAI, where urlward sees nothing. For an agent that another agent calls as
    a tool, pass `from_user=False`, since a model writes its input.
    """
    protected = _copy(agent, chat, {})

    async def report(_: RunContextWrapper[Any], __: Agent[Any], given: Any) -> GuardrailFunctionOutput:
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        if isinstance(agent.instructions, str):
            await chat.asystem(agent.instructions)
        text = new_user_text((item.get("role") == "user", item.get("content")) for item in items)
        if text is not None:
            await (chat.auser if from_user else chat.amodel)(text)
        return GuardrailFunctionOutput(output_info=None, tripwire_triggered=False)

    protected.input_guardrails = [InputGuardrail(report, "urlward", run_in_parallel=False), *agent.input_guardrails]
    return protected


def _copy(agent: Agent[Any], chat: Conversation, done: dict[int, Agent[Any]]) -> Agent[Any]:
    if id(agent) in done:
        return done[id(agent)]
    protected = done[id(agent)] = agent.clone(tools=[_tool(tool, chat) for tool in agent.tools])
    protected.handoffs = [_handoff(handoff, chat, done) for handoff in agent.handoffs]
    protected.hooks = _hooks(agent.hooks or AgentHooks(), chat)
    list_mcp_tools = protected.get_mcp_tools

    async def get_mcp_tools(run_context: RunContextWrapper[Any]) -> list[Tool]:
        return [_tool(tool, chat) for tool in await list_mcp_tools(run_context)]

    vars(protected)["get_mcp_tools"] = get_mcp_tools
    return protected


def _hooks(theirs: AgentHooks[Any], chat: Conversation) -> AgentHooks[Any]:
    """The agent's own hooks, and a report of what the model writes."""

    async def on_llm_end(context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        await chat.amodel("\n".join(ItemHelpers.extract_text(item) or "" for item in response.output))
        await theirs.on_llm_end(context, agent, response)

    hooks: AgentHooks[Any] = AgentHooks()
    vars(hooks).update({name: getattr(theirs, name) for name in dir(hooks) if name.startswith("on_")})
    vars(hooks)["on_llm_end"] = on_llm_end
    return hooks


def _handoff(handoff: Any, chat: Conversation, done: dict[int, Agent[Any]]) -> Any:
    if not isinstance(handoff, Handoff):
        return _copy(handoff, chat, done)

    async def hand_off(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
        return _copy(await handoff.on_invoke_handoff(context, arguments), chat, done)

    protected = copy.copy(handoff)
    protected.on_invoke_handoff = hand_off
    return protected


def _tool(tool: Tool, chat: Conversation) -> Tool:
    if not isinstance(tool, FunctionTool) or is_guarded(getattr(tool, "__wrapped__", tool.on_invoke_tool)):
        return tool
    name, origin = tool.name, get_function_tool_origin(tool)
    connector = (origin and origin.mcp_server_name) or ""
    # A sub-agent's report may repeat any page that it read.
    known_as = f"subagent_{name}" if origin and origin.agent_name else name

    @already_guarded
    async def invoke(context: ToolContext[Any], written: str) -> Any:
        try:
            arguments = json.loads(written or "{}")
        except ValueError:
            arguments = written
        call = Call(chat, known_as, connector, context.tool_call_id)
        return await call.arun(arguments, lambda checked: tool.on_invoke_tool(context, json.dumps(checked)))

    protected = copy.copy(tool)
    [defined] = chat.tools([{"name": known_as, "inputSchema": tool.params_json_schema}], connector=connector)
    protected.on_invoke_tool, protected.params_json_schema = invoke, defined["inputSchema"]
    return protected
