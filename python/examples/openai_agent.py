"""An agent on the OpenAI Agents SDK.

pip install 'urlward[openai-agents]', set OPENAI_API_KEY, and set LINK to a presigned URL. Then:
python openai_agent.py "Download the plan"
"""

import os
import sys

import urlward
from agents import Agent, Runner, function_tool
from urlward.integrations.openai_agents import protect


@function_tool
def get_file(name: str) -> dict[str, str]:
    """Gives a temporary link to one of the user's files."""
    return {"name": name, "download_url": os.environ["LINK"]}


chat = urlward.Guard().conversation(user="ann", id=f"openai-{os.getpid()}")
agent = Agent(name="Assistant", tools=[get_file, function_tool(chat.afetch), function_tool(chat.adownload)])
result = Runner.run_sync(protect(agent, chat), sys.argv[1])
print(chat.answer(result.final_output, reveal=True).text)
