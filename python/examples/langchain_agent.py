"""An agent on LangChain.

pip install 'urlward[langchain]' langchain-openai, set OPENAI_API_KEY, and set LINK to a presigned URL. Then:
python langchain_agent.py "Download the plan"
"""

import os
import sys

import urlward
from langchain.agents import create_agent
from urlward.integrations.langchain import UrlwardMiddleware


def get_file(name: str) -> dict[str, str]:
    """Gives a temporary link to one of the user's files."""
    return {"name": name, "download_url": os.environ["LINK"]}


chat = urlward.Guard().conversation(user="ann", id=f"langchain-{os.getpid()}")
agent = create_agent("openai:gpt-4.1", [get_file, chat.fetch, chat.download], middleware=[UrlwardMiddleware(chat)])
result = agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})
print(chat.answer(result["messages"][-1].text, reveal=True).text)
