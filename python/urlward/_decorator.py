"""One guarded call of a tool, and the decorator that makes each call of a function one."""

import asyncio
import functools
import inspect
import secrets
from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING, Any, TypeVar

from ._errors import cleaned_error

if TYPE_CHECKING:
    from ._conversation import Conversation

Tool = TypeVar("Tool", bound=Callable[..., Any])

_MARK = "_urlward_guarded"
# Frameworks pass these to a tool themselves.
_FRAMEWORKS = ("agents", "langchain", "langchain_core", "langgraph", "mcp", "pydantic_ai")
_INJECTED = ("Context", "ContextWrapper", "Runtime", "CallbackManager", "CallbackManagerForToolRun")


def already_guarded(function: Tool) -> Tool:
    setattr(function, _MARK, True)
    return function


def is_guarded(function: object) -> bool:
    """A second guard would take what the first has restored for the model's own words."""
    return getattr(function, _MARK, False) is True


class Call:
    """Checks the arguments, runs the tool, and cleans what it returns or raises."""

    def __init__(self, chat: "Conversation", tool: str, connector: str = "", id: str | None = None) -> None:
        self._chat, self._tool = chat, tool
        self._names: dict[str, Any] = {"connector": connector, "call_id": id or secrets.token_hex(8)}

    def clean(self, value: Any, is_error: bool = False) -> Any:
        return self._chat.result(self._tool, value, is_error=is_error, **self._names)

    def run(
        self,
        arguments: Any,
        tool: Callable[[Any], Any],
        refused: Callable[[str], Any] = str,
        clean: Callable[[Any], Any] | None = None,
    ) -> Any:
        verdict = self._chat.call(self._tool, arguments, **self._names)
        if not verdict:
            return refused(str(verdict))
        try:
            value = tool(verdict.arguments)
        except Exception as error:
            replacement = cleaned_error(error, self.clean)
            if replacement is None:
                raise
        else:
            return (clean or self.clean)(value)
        # Out here, the original does not come along as its context.
        raise replacement

    async def arun(
        self,
        arguments: Any,
        tool: Callable[[Any], Awaitable[Any]],
        refused: Callable[[str], Any] = str,
        clean: Callable[[Any], Any] | None = None,
    ) -> Any:
        verdict = await self._chat.acall(self._tool, arguments, **self._names)
        if not verdict:
            return refused(str(verdict))
        try:
            value = await tool(verdict.arguments)
        except Exception as error:
            replacement = await asyncio.to_thread(cleaned_error, error, self.clean)
            if replacement is None:
                raise
        else:
            return await asyncio.to_thread(clean or self.clean, value)
        raise replacement


def guarded(
    function: Any, chat: Callable[[], "Conversation"], name: str | None, connector: str, skip: Collection[str]
) -> Any:
    if function is None:
        return lambda function: guarded(function, chat, name, connector, skip)
    if is_guarded(function):
        return function
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("urlward cannot guard a generator, since a URL could span its pieces; return a list")
    tool, signature = name or getattr(function, "__name__", None), inspect.signature(function)
    if not tool:
        raise TypeError("this callable has no name; give the tool one with name=")

    def prepare(args: Any, kwargs: Any) -> tuple[dict[str, Any], Callable[[dict[str, Any]], Any]]:
        bound = signature.bind(*args, **kwargs)
        extras = next((key for key, it in signature.parameters.items() if it.kind is it.VAR_KEYWORD), "")
        others = bound.arguments.get(extras, {})
        given = {key: value for key, value in bound.arguments.items() if key != extras} | others

        def invoke(checked: dict[str, Any]) -> Any:
            for key, value in checked.items():
                (others if key in others else bound.arguments)[key] = value
            return function(*bound.args, **bound.kwargs)

        return {key: value for key, value in given.items() if key not in skip and not _is_injected(key, value)}, invoke

    @functools.wraps(function)
    def plain(*args: Any, **kwargs: Any) -> Any:
        return Call(chat(), tool, connector).run(*prepare(args, kwargs))

    @functools.wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await Call(chat(), tool, connector).arun(*prepare(args, kwargs))

    is_async = any(map(inspect.iscoroutinefunction, [function, type(function).__call__]))
    return already_guarded(awaited if is_async else plain)


def _is_injected(name: str, value: object) -> bool:
    kind = type(value)
    if kind.__module__.partition(".")[0] in _FRAMEWORKS:
        return kind.__name__.endswith(_INJECTED)
    return name in ("self", "cls") and kind.__module__ != "builtins" or isinstance(value, type)
