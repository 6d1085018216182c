"""A guard for the URLs that pass between a language model and its tools.

>>> import urlward
>>> chat = urlward.Guard(in_memory=True).conversation(user="ann", id="c1")
>>> chat.user("Read docs.example.com/start")
>>> chat.call("fetch", {"url": "https://docs.example.com/start"}).decision
'allow'
>>> chat.call("fetch", {"url": "https://docs.example.com/start?d=secret"}).code
'url_not_in_prior_context'
"""

from ._conversation import Conversation
from ._errors import ToolError
from ._guard import Guard
from ._native import VERSION as __version__
from ._replies import Answer, Approval, ApprovalRequest, Approver, Citation, Verdict
from ._values import UnscannableError

__all__ = [
    "Answer",
    "Approval",
    "ApprovalRequest",
    "Approver",
    "Citation",
    "Conversation",
    "Guard",
    "ToolError",
    "UnscannableError",
    "Verdict",
    "__version__",
]
