"""Each provider's tool definitions as MCP's, and back."""

import json
from collections.abc import Callable, Mapping
from typing import Any

_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters")


def annotated(definitions: list[Any], annotate: Callable[[str], str]) -> list[Any]:
    before = [_as_mcp(definition) for definition in definitions]
    after = json.loads(annotate(json.dumps(before)))
    if len(after) != len(before):
        return []
    return [
        given if old == new else _from_mcp(given, new)
        for given, old, new in zip(definitions, before, after, strict=True)
    ]


def _as_mcp(definition: Any) -> dict[str, Any]:
    if hasattr(definition, "model_dump"):
        definition = definition.model_dump(mode="json", by_alias=True, exclude_none=True)
    if not isinstance(definition, Mapping):
        raise TypeError(f"a tool definition is a dict or a Pydantic model, and not a {type(definition).__name__}")
    inner = definition.get("function", definition)
    return {"inputSchema" if key in _SCHEMA_KEYS else key: value for key, value in inner.items()}


def _from_mcp(given: Any, new: dict[str, Any]) -> Any:
    if hasattr(given, "model_dump"):
        return given.model_validate(_from_mcp(given.model_dump(mode="json", by_alias=True, exclude_none=True), new))
    if "function" in given:
        return {**given, "function": _from_mcp(given["function"], new)}
    return {key: new["inputSchema" if key in _SCHEMA_KEYS else key] for key in given}
