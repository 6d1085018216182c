"""A hook call as a whole process, in a conversation that has seen 10,000 URLs.

They arrive as a real session's would: 250 calls, each with a result of 40 new URLs.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time


def hook(binary, event, **members):
    payload = json.dumps({"session_id": "s", "cwd": "/tmp", "hook_event_name": event} | members).encode()
    began = time.perf_counter()
    reply = subprocess.run([binary, "hook", "claude-code"], input=payload, stdout=subprocess.PIPE, check=True).stdout
    return (time.perf_counter() - began) * 1000, reply


def url(n):
    return f"https://docs{n % 50}.example.com/guide/section-{n}/page?lang=en"


def signed(n):
    return f"https://files.example/{n}?X-Amz-Signature={n:064x}"


CASES = {
    "prompt": lambda n: ("UserPromptSubmit", {"prompt": f"Read https://pasted.example/{n}"}, b""),
    "allowed fetch": lambda n: ("PreToolUse", {"tool_name": "WebFetch", "tool_input": {"url": url(n)}}, b""),
    "shell command": lambda n: ("PreToolUse", {"tool_name": "Bash", "tool_input": {"command": "cargo test -q"}}, b""),
    "stopped curl": lambda n: (
        "PreToolUse",
        {"tool_name": "Bash", "tool_input": {"command": f"curl a.example/{n}"}},
        b"ask",
    ),
    "cleaned result": lambda n: (
        "PostToolUse",
        {"tool_name": "Bash", "tool_response": {"stdout": signed(n)}},
        b"urlref",
    ),
}


def main(binary):
    with tempfile.TemporaryDirectory() as os.environ["URLWARD_HOME"]:
        with open(f"{os.environ['URLWARD_HOME']}/config.toml", "w") as settings:
            settings.write('profile = "coding"')
        for batch in range(250):
            hits = [{"url": url(n)} for n in range(batch * 40, batch * 40 + 40)]
            hook(binary, "PostToolUse", tool_name="WebSearch", tool_response={"results": hits})
        times = {name: [] for name in CASES}
        for n in range(300):
            for name, case in CASES.items():
                event, members, expected = case(n)
                took, reply = hook(binary, event, **members)
                assert expected in reply and bool(reply) == bool(expected), reply
                times[name].append(took)
    for name, taken in times.items():
        print(
            f"hook  {name:<16}{statistics.median(taken):5.1f} ms  p95 {statistics.quantiles(taken, n=20)[-1]:5.1f} ms"
        )


if __name__ == "__main__":
    main(sys.argv[1])
