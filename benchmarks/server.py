"""`urlward serve` under load from 1,000 users, with the load and the database on the same cores. Linux only.

First 32 connections send as fast as they are answered. Then events are due at a fixed rate, and each
is timed from when it was due, so that a stall counts against all that it delays. An event is about 1 KB.
A user's turn is a message, a fetch of its link, a page with two new links, a call, a result with a
new signed URL, and a download of its reference. A conversation lasts ten turns.
"""

import itertools
import json
import os
import random
import secrets
import select
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from clients import memory
from postgres import Postgres

TOKEN, FILLER = secrets.token_hex(32), "The quick brown fox jumps over the lazy dog, as usual. " * 15
# A machine that cannot keep up with the fixed rates would only measure its backlog.
SHARE = float(os.environ.get("SERVER_SHARE", 1))
HEAD = f"POST /v1/events HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: %d\r\n\r\n%b".encode()


def events(user):
    """Yields each body, and is sent its reply."""
    for turn in itertools.count(user % 10):
        names, site = (
            f'"user":"user-{user}","conversation":"c{turn // 10}"',
            f"https://docs{turn % 50}.example.com/{turn}",
        )
        call = f'{{"event":"call",{names},"tool":"%s","arguments":{{"url":"%s","note":"{FILLER}"}}}}'
        yield f'{{"event":"user",{names},"text":"Read {site}/start. {FILLER}"}}'
        assert b'"allow"' in (yield call % ("fetch", f"{site}/start"))
        yield f'{{"event":"result",{names},"tool":"fetch","result":"{site}/a {FILLER} {site}/b"}}'
        assert b'"allow"' in (yield f'{{"event":"call",{names},"tool":"get_file","arguments":{{"note":"{FILLER}"}}}}')
        signed = f"https://files.example/{turn}?X-Amz-Signature={secrets.token_hex(32)}"
        reply = yield f'{{"event":"result",{names},"tool":"get_file","result":{{"url":"{signed}","text":"{FILLER}"}}}}'
        reference = reply[reply.index(b"urlref:") :][:19].decode()
        assert signed.encode() in (yield call % ("download", reference))


def load(address, seconds, rate, report):
    users, poller, flights = deque((user, next(user)) for user in map(events, range(1000))), select.epoll(), {}
    idle = deque(socket.create_connection(address.split(":")) for _ in range(128 if rate else 32))
    for connection in idle:
        poller.register(connection, select.EPOLLIN)
    due, order = time.perf_counter(), random.Random(0)
    for _ in range(10):
        taken, end = [], time.perf_counter() + seconds / 10
        while (now := time.perf_counter()) < end:
            while idle and due <= now:
                connection, (user, body) = idle.popleft(), users.popleft()
                flights[connection.fileno()] = connection, user, due if rate else now
                connection.sendall(HEAD % (len(body), body.encode()))
                due += 1 / rate if rate else 0
            for descriptor, _ in poller.poll(max(0, due - now) if idle else 1):
                connection, user, began = flights[descriptor]
                reply = connection.recv(65536)
                assert reply.startswith(b"HTTP/1.1 200") and reply.endswith(b"}"), reply
                taken.append(time.perf_counter() - began)
                # In a fixed order all users would take the same step at once, a thousand times in a row.
                users.insert(order.randint(0, len(users)), (user, user.send(reply)))
                idle.append(connection)
        report(taken)


def measure(binary, name, seconds, rate, **env):
    with tempfile.TemporaryDirectory() as home:
        env = (
            os.environ
            | {"URLWARD_HOME": home, "URLWARD_SERVICE_TOKEN": TOKEN, "URLWARD_KEY": secrets.token_hex(32)}
            | env
        )
        with subprocess.Popen([binary, "serve", "--listen", "127.0.0.1:0"], env=env, stderr=subprocess.PIPE) as server:
            times, sizes = [], []

            def report(taken):
                times.extend(taken)
                sizes.append(round(memory(server, "VmRSS")))

            try:
                load(json.loads(server.stderr.readline())["address"], seconds, rate, report)
            finally:
                server.terminate()
        stored = sum(file.stat().st_size for file in Path(home).glob("data/store.db*"))
    quantiles = statistics.quantiles(times, n=100)
    speed = (
        f"{len(times) / seconds:,.0f} events/s  median {quantiles[49] * 1000:.1f} ms  p99 {quantiles[98] * 1000:.1f} ms"
    )
    print(f"serve {name:<11}{speed}  MiB at each tenth: {' '.join(map(str, sizes))}")
    return len(times), stored


def grow_log(postgres):
    """A new cluster stops all commits to fill each log file with zeros. An older one reuses its files."""
    switch = ["-c", "SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()"]
    postgres.run("psql", postgres.url(), *switch * 60, "-c", "CHECKPOINT")


def main(binary, seconds=60, stores=("sqlite", "postgres")):
    if "sqlite" in stores:
        measure(binary, "SQLite", 10, None)
        count, stored = measure(binary, "SQLite", seconds, 5000 * SHARE)
        print(f"      {stored / count:.0f} bytes stored for each event")
    if "postgres" in stores:
        with Postgres("min_wal_size = 1GB") as postgres:
            grow_log(postgres)
            measure(binary, "PostgreSQL", 10, None, URLWARD_STORE_URL=postgres.new_database())
            url = postgres.new_database()
            count, _ = measure(binary, "PostgreSQL", seconds, 2000 * SHARE, URLWARD_STORE_URL=url)
            stored = int(postgres.run("psql", url, "-Atc", "SELECT pg_database_size(current_database())"))
            print(f"      {stored / count:.0f} bytes stored for each event")


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), sys.argv[3:] or ["sqlite", "postgres"])
