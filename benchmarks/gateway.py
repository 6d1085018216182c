"""What `urlward wrap` and its peers add to a tools/call, and urlward's start-up time and memory.

Each has its own copy of one server, and they are called in turn with that server alone.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from clients import Http, Stdio
from ports import free_port

HERE = Path(__file__).resolve().parent
CASES = [
    (1000, "text", 0),
    (1000, "text", 3),
    (10**6, "text", 3),
    (10**6, "structured", 3),
    (10**6, "json-in-text", 3),
    (10**7, "text", 3),
]
SECONDS_A_CASE = 6
FASTMCP = "import json, sys, fastmcp.server as s; s.create_proxy(json.loads(sys.argv[1])).run(show_banner=False)"


def contenders(binary, peers, server, folder):
    """Yields each one's name, its client, and its name for the tool."""
    entry, port = {"command": server[0], "args": server[1:]}, free_port()
    yield "direct", Stdio(server), "list_docs"
    yield "floor", Stdio([binary.parent / "examples/floor", *server]), "list_docs"
    yield "urlward", Stdio([binary, "wrap", "--", *server]), "list_docs"
    backend = "".join(f"{key} = {json.dumps(value)}\n" for key, value in entry.items())
    (folder / "proxy.toml").write_text(
        f'[proxy]\nname = "p"\n[proxy.listen]\nhost = "127.0.0.1"\nport = {port}\n'
        f'[observability]\nlog_level = "error"\n[[backends]]\nname = "docs"\ntransport = "stdio"\n{backend}'
    )
    yield "mcp-proxy", Http([peers / "bin/mcp-proxy", "--config", folder / "proxy.toml"], port), "docs/list_docs"
    proxy = [peers / "fastmcp/bin/python", "-c", FASTMCP, json.dumps({"mcpServers": {"docs": entry}})]
    yield "FastMCP", Stdio(proxy, env=os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off"}), "list_docs"
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"mcp-gateway": {"servers": {"docs": entry}}}}))
    gateway = [peers / "mcp-gateway/bin/mcp-gateway", "--mcp-json-path", folder / "mcp.json", "-p", "basic"]
    yield "mcp-gateway", Stdio(gateway, cwd=folder), "docs_list_docs"


def latency(binary, peers, size, shape, signed, fresh):
    server = [sys.executable, str(HERE / "results.py"), str(size), shape, str(signed), fresh]
    with tempfile.TemporaryDirectory() as os.environ["URLWARD_HOME"], ExitStack() as stack:
        started = contenders(binary, peers, server, Path(os.environ["URLWARD_HOME"]))
        clients = {name: (stack.enter_context(client), tool) for name, client, tool in started}
        times = {name: [] for name, (client, _) in clients.items() if client.greet()}
        end = time.monotonic() + SECONDS_A_CASE
        while len(times["mcp-gateway"]) < 3 or time.monotonic() < end:
            for name, (client, tool) in clients.items():
                # A turn is a short run of calls, so that none is timed only just after a slow peer took the caches.
                turn = time.monotonic() + 0.1
                while time.monotonic() < turn:
                    times[name].append(client.call(tool, at_least=size * 0.9))
        peak = clients["urlward"][0].memory("VmHWM")
    added = {name: statistics.median(taken) - statistics.median(times["direct"]) for name, taken in times.items()}
    _, floor, ours, *theirs = added.values()
    cells = " ".join(f"{value:9.3f}" for value in (floor, ours, *theirs))
    print(f"{size:>10,} {shape:<13}{signed:<7}{fresh:<5}{cells} {ours / min(theirs):9.2f} {peak:9.0f}", flush=True)


def start_up(command):
    times = []
    for _ in range(50):
        began = time.perf_counter()
        with Stdio(command) as client:
            client.request("tools/list", {})
            times.append((time.perf_counter() - began) * 1000)
            idle = client.memory("VmRSS")
    print(f"{command[1]:<5} first reply {statistics.median(times):.1f} ms after start, then {idle:.1f} MiB")


def peak(binary, size):
    server = [sys.executable, str(HERE / "results.py"), str(size), "text", "3", "same"]
    with tempfile.TemporaryDirectory() as os.environ["URLWARD_HOME"], Stdio([binary, "wrap", "--", *server]) as client:
        client.greet()
        for _ in range(5):
            client.call("list_docs", at_least=size * 0.9)
        print(f"wrap  peaks at {client.memory('VmHWM') * 2**20 / size:.1f} times a result of {size:,} bytes")


def main(binary, peers):
    # A program that has just been linked lies in memory in large blocks, which would all count as its own.
    with binary.open("rb") as program:
        os.fsync(program)
        os.posix_fadvise(program.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with tempfile.TemporaryDirectory() as os.environ["URLWARD_HOME"]:
        start_up([binary, "wrap", "--", "cat"])
        start_up([binary, "mcp"])
    for size in [10**7, 2 * 10**7, 6 * 10**7]:
        peak(binary, size)
    print("Added ms: floor, urlward, mcp-proxy, FastMCP, mcp-gateway; urlward over the fastest peer; its peak MiB")
    for size, shape, signed in CASES:
        for fresh in ["same", "new"]:
            latency(binary, peers, size, shape, signed, fresh)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
