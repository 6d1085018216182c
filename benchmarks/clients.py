"""MCP clients that parse no result, so that the time is the other side's."""

import http.client
import itertools
import json
import subprocess
import time
from pathlib import Path

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def timed(work, *arguments):
    """In milliseconds."""
    began = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - began) * 1000


def memory(process, field):
    """In MiB."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


class Stdio:
    def __init__(self, command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process, self.ids = subprocess.Popen(command, bufsize=0, **pipes, **options), itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    def greet(self):
        self.request("initialize", HELLO)
        self.send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        return self

    def send(self, message):
        self.process.stdin.write(message)

    def receive(self):
        while True:
            chunks = [self.process.stdout.read(1 << 18)]
            while not chunks[-1].endswith(b"\n"):
                assert chunks[-1], f"{self.process.args} ended"
                chunks.append(self.process.stdout.read(1 << 18))
            if len(chunks) > 1 or b'"id"' in chunks[0]:
                return chunks

    def request(self, method, params):
        message = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        self.send(json.dumps(message).encode() + b"\n")
        return self.receive()

    def call(self, tool, at_least=0, **arguments):
        """Milliseconds until the reply, which must be a success of `at_least` bytes."""
        began = time.perf_counter()
        chunks = self.request("tools/call", {"name": tool, "arguments": arguments})
        taken = (time.perf_counter() - began) * 1000
        assert sum(map(len, chunks)) >= at_least and b'"isError":true' not in chunks[-1], chunks[0][:500]
        return taken

    def memory(self, field):
        return memory(self.process, field)


class Http(Stdio):
    def __init__(self, command, port):
        super().__init__(command)
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        while True:
            try:
                self.connection.connect()
                break
            except ConnectionRefusedError:
                assert self.process.poll() is None, f"{command} ended"
                time.sleep(0.05)

    def send(self, message):
        self.connection.request("POST", "/", message, self.headers)
        response = self.connection.getresponse()
        self.reply = response.read()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session

    def receive(self):
        return [self.reply]
