"""A plain tool loop on the Anthropic SDK.

pip install anthropic, set ANTHROPIC_API_KEY, and set LINK to a presigned URL. Then:
python anthropic_loop.py "Download the plan"
"""

import os
import sys
from typing import Any

import anthropic
import urlward

chat = urlward.Guard().conversation(user="ann", id=f"anthropic-{os.getpid()}")


@chat.tool
def get_file(name: str) -> dict[str, str]:
    """Gives a temporary link to one of the user's files."""
    return {"name": name, "download_url": os.environ["LINK"]}


def define(tool: Any, argument: str) -> Any:
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return {"name": tool.__name__, "description": tool.__doc__, "input_schema": schema}


tools: dict[str, Any] = {"get_file": get_file, "fetch": chat.fetch, "download": chat.download}
definitions = [define(get_file, "name"), define(chat.fetch, "url"), define(chat.download, "url")]
client = anthropic.Anthropic()
messages: list[Any] = [{"role": "user", "content": sys.argv[1]}]
chat.user(sys.argv[1])

while True:
    reply = client.messages.create(model="claude-sonnet-4-5", max_tokens=1024, tools=definitions, messages=messages)
    text = "".join(block.text for block in reply.content if block.type == "text")
    calls = [block for block in reply.content if block.type == "tool_use"]
    if not calls:
        break
    chat.model(text)
    results = [
        {"type": "tool_result", "tool_use_id": it.id, "content": str(tools[it.name](**it.input))} for it in calls
    ]
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]

print(chat.answer(text, reveal=True).text)
