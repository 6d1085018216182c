"""urlward for LangChain and LangGraph: `pip install 'urlward[langchain]'`."""

import asyncio
import copy
import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ToolCallRequest
from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Command

from .._conversation import Conversation
from .._decorator import Call, is_guarded
from ._messages import new_user_text, text_of

__all__ = ["UrlwardMiddleware"]


class UrlwardMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Guards every tool of a `create_agent`. Put it last, so that other middleware sees no restored URL.

    In a graph of your own, give its `wrap_tool_call` and `awrap_tool_call` to the `ToolNode`, and call `chat.user`.

    Args:
        chat: The conversation, or a function from a run's `runtime` to it.
        from_user: False for a sub-agent, whose input a model writes.
    """

    def __init__(self, chat: Conversation | Callable[[Any], Conversation], *, from_user: bool = True) -> None:
        super().__init__()
        self._chat_of: Callable[[Any], Conversation] = (lambda _: chat) if isinstance(chat, Conversation) else chat
        self._from_user = from_user

    def before_agent(self, state: AgentState[Any], runtime: Any) -> None:
        text = new_user_text((isinstance(message, HumanMessage), message.content) for message in state["messages"])
        if text is not None:
            chat = self._chat_of(runtime)
            (chat.user if self._from_user else chat.model)(text)

    async def abefore_agent(self, state: AgentState[Any], runtime: Any) -> None:
        await asyncio.to_thread(self.before_agent, state, runtime)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        return self._heard(request, handler(self._prepared(request)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        response = await handler(await asyncio.to_thread(self._prepared, request))
        return await asyncio.to_thread(self._heard, request, response)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if is_guarded(getattr(request.tool, "func", None)):
            return handler(request)
        call, *rest = self._call(request, handler)
        return call.run(request.tool_call["args"], *rest)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if _guards_itself(request.tool):
            return await handler(request)
        call, *rest = self._call(request, handler)
        return await call.arun(request.tool_call["args"], *rest)

    def _prepared(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        chat = self._chat_of(request.runtime)
        if request.system_message:
            chat.system(text_of(request.system_message.content))
        own = [tool for tool in request.tools if isinstance(tool, BaseTool) and not _guards_itself(tool)]
        before = [convert_to_openai_tool(tool) for tool in own]
        annotated = {
            tool.name: tool.model_copy(update={"args_schema": new["function"]["parameters"]})
            for tool, old, new in zip(own, before, chat.tools(before), strict=True)
            if new is not old
        }
        return request.override(tools=[annotated.get(getattr(tool, "name", ""), tool) for tool in request.tools])

    def _heard(self, request: ModelRequest[Any], response: Any) -> Any:
        self._chat_of(request.runtime).model("\n".join(text_of(message.content) for message in response.result))
        return response

    def _call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> tuple[Call, Any, Any, Any]:
        name, id = request.tool_call["name"], request.tool_call["id"]
        call = Call(self._chat_of(request.runtime), name, id=id)
        return (
            call,
            lambda checked: handler(request.override(tool_call={**request.tool_call, "args": checked})),
            lambda refusal: ToolMessage(refusal, tool_call_id=id, name=name, status="error"),
            lambda outcome: _cleaned(outcome, call),
        )


def _guards_itself(tool: BaseTool | None) -> bool:
    """In an async run, which falls back on the plain function."""
    return is_guarded(getattr(tool, "coroutine", None) or getattr(tool, "func", None))


def _cleaned(outcome: Any, call: Call) -> Any:
    """Only messages go to the model. An artifact and the rest of the state are the application's."""
    if isinstance(outcome, BaseMessage):
        is_error = isinstance(outcome, ToolMessage) and outcome.status == "error"
        return outcome.model_copy(update={"content": call.clean(outcome.content, is_error)})
    if isinstance(outcome, (list, tuple)):
        return type(outcome)(_cleaned(item, call) for item in outcome)
    if isinstance(outcome, Command):
        return dataclasses.replace(outcome, update=_cleaned_update(outcome.update, call))
    return call.clean(outcome) if isinstance(outcome, (dict, str)) else outcome


def _cleaned_update(update: Any, call: Call) -> Any:
    """An update is a dict, a list of pairs, the messages alone, or an object of the state's class."""
    if isinstance(update, dict):
        return update | {"messages": _cleaned(update["messages"], call)} if "messages" in update else update
    if isinstance(update, (list, tuple)) and all(isinstance(pair, tuple) and len(pair) == 2 for pair in update):
        return [(name, _cleaned(value, call) if name == "messages" else value) for name, value in update]
    if hasattr(update, "messages"):
        update = copy.copy(update)
        object.__setattr__(update, "messages", _cleaned(update.messages, call))
        return update
    return _cleaned(update, call)
