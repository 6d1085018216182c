"""Which of a run's messages the person has just written."""

from collections.abc import Iterable
from typing import Any


def new_user_text(messages: Iterable[tuple[bool, Any]]) -> str | None:
    """The text of the user's messages at the end, each given as whether it is theirs and its content.

    Earlier ones were reported in their own turn, or are summaries that a model wrote.
    """
    latest: list[Any] = []
    for is_users, content in messages:
        latest = [*latest, content] if is_users else []
    return "\n".join(map(text_of, latest)) if latest else None


def text_of(content: Any) -> str:
    """Without attached files, which a stranger may have written."""
    blocks = [content] if isinstance(content, str) else content or []
    texts = (block if isinstance(block, str) else block["text"] for block in blocks if _is_text(block))
    return "\n".join(texts)


def _is_text(block: Any) -> bool:
    return isinstance(block, str) or block.get("type") in ("text", "input_text", "output_text")
