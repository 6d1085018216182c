"""Exceptions repeat what a tool was given, and frameworks show them to the model."""

import traceback
from collections.abc import Callable
from typing import Any

_PLAIN = (str, int, float, type(None))


class ToolError(Exception):
    """Stands in for a tool's exception that held a secret and could not be copied without it."""


def cleaned_error(error: Exception, clean: Callable[[Any, bool], Any]) -> Exception | None:
    """A copy of `error` without its secrets, causes or frames. None if nothing that it shows holds one."""
    attributes = {name: value for name, value in vars(error).items() if isinstance(value, _PLAIN)}
    shown = {"message": str(error), "repr": repr(error), "attributes": attributes, "related": _related(error, set())}
    safe = clean(shown, True)
    if safe is shown:
        return None
    message = safe["message"] if isinstance(safe, dict) else str(safe)
    try:
        copy = type(error).__new__(type(error))
        vars(copy).update(safe["attributes"])
        copy.args = (message,)
        if str(copy) in (message, repr(message)):
            return copy
    except Exception:
        pass
    return ToolError(f"{type(error).__name__}: {message}")


def _related(error: BaseException, seen: set[int]) -> list[str]:
    if id(error) in seen:
        return []
    seen.add(id(error))
    others = [error.__cause__, error.__context__, *getattr(error, "exceptions", ())]
    inner = [line for other in others if isinstance(other, BaseException) for line in _related(other, seen)]
    return traceback.format_exception_only(error) + inner
