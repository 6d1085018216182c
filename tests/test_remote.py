"""`urlward wrap --url`: transports, headers and OAuth."""

import asyncio
import base64
import hashlib
import json
import secrets
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from conftest import BINARY, PATIENCE, SIGNED, TESTS, reference_in, wait_for_port
from mcp import Client, StdioServerParameters
from ports import free_port

JSON = {"Content-Type": "application/json"}


def answer(request, result, **headers):
    message = json.loads(request.body)
    if "id" not in message:
        return 202, {}, ""
    return 200, JSON | headers, json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}, indent=2)


@pytest.mark.parametrize(
    "transport, path, mode",
    [("streamable-http", "/mcp", "legacy"), ("streamable-http", "/mcp", "auto"), ("sse", "/sse", "auto")],
)
def test_the_official_sdk_works_on_both_sides(urlward, transport, path, mode):
    port, progress = free_port(), []
    arguments = ["wrap", "--url", f"http://127.0.0.1:{port}{path}"]

    async def note(done, total, message):
        progress.append(done)

    async def agent():
        async with Client(StdioServerParameters(command=BINARY, args=arguments, env=urlward.env), mode=mode) as client:
            await client.list_tools()
            link = await client.call_tool("get_link", {"reversed_hex": SIGNED[::-1].encode().hex()})
            parsed = await client.call_tool("parse_pdf", {"url": reference_in(repr(link))}, progress_callback=note)
            assert parsed.structured_content == {"result": len(SIGNED)} and progress == [1]
            assert (client.protocol_version == "2026-07-28") == (path == "/mcp" and mode == "auto")

    command = [sys.executable, TESTS / "servers/remote.py", transport, str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for_port(port)
            asyncio.run(asyncio.wait_for(agent(), PATIENCE))
        finally:
            server.kill()


def test_headers_come_from_the_environment_and_a_forgotten_session_is_reopened(urlward, web):
    sessions, faults = [], []

    def route(request):
        if request.command != "POST":
            return 405, {}, ""
        if b'"initialize"' in request.body:
            if faults or request.headers["Mcp-Session-Id"]:
                return faults.pop(), {}, ""
            sessions.append(secrets.token_hex(4))
            return answer(request, {"protocolVersion": "2025-06-18"}, **{"Mcp-Session-Id": sessions[-1]})
        return (
            answer(request, dict(request.headers)) if request.headers["Mcp-Session-Id"] in sessions else (404, {}, "")
        )

    web.routes["/mcp"] = route
    arguments = ["wrap", "--url", f"{web.url}/mcp", "--header", "Authorization: Bearer ${TOKEN}"]
    assert "TOKEN, which is not set" in urlward.run(*arguments).stderr
    gateway = urlward.start(*arguments, TOKEN="from-the-environment")
    gateway.request("initialize")
    sessions.clear()
    faults.append(503)
    assert "503" in gateway.request("ping")["error"]["message"]
    sent = gateway.request("ping")["result"]
    assert (sent["authorization"], sent["mcp-protocol-version"]) == ("Bearer from-the-environment", "2025-06-18")
    assert gateway.close() == 0 and len(gateway.heard) == 3
    assert [request.headers["Mcp-Session-Id"] for request in web.requests if request.command == "DELETE"] == sessions


def test_a_handshake_that_is_never_answered_ends_with_the_client(urlward):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        gateway = urlward.start("wrap", "--url", f"http://127.0.0.1:{silent.getsockname()[1]}/mcp")
        gateway.send("initialize")
        assert gateway.close() == 0


def test_a_broken_stream_is_resumed_and_a_failure_is_an_error_without_the_url(urlward, web):
    def route(request):
        request.begin(200, {"Content-Type": "text/event-stream"})
        resumed = 'data: {"jsonrpc":"2.0",\r\ndata: "id":1,"result":{"u":"' + SIGNED + '"}}\r\n\r\n'
        request.wfile.write(
            (resumed if request.headers["Last-Event-ID"] == "a" else "id: a\nretry: 1\ndata:\n\n").encode()
        )

    web.routes["/mcp"] = route
    gateway = urlward.start("wrap", "--url", f"{web.url}/mcp?key=never-shown")
    assert reference_in(gateway.request("ping")["result"])
    for web.routes["/mcp"], cause in [((500, {}, "never-shown"), "500"), (lambda request: None, "connection closed")]:
        message = gateway.request("ping")["error"]["message"]
        assert cause in message and "never-shown" not in message


class Provider:
    """An MCP server with its authorization server. Each refresh token works once."""

    def __init__(self, web):
        self.access, self.refresh, self.grants, self.issued, self.lock = None, None, [], [], threading.Lock()
        endpoints = {f"{name}_endpoint": f"{web.url}/{name}" for name in ["authorization", "token", "registration"]}
        metadata = endpoints | {"issuer": web.url, "response_types_supported": ["code"]}
        metadata["code_challenge_methods_supported"] = ["S256"]
        resource = {"resource": f"{web.url}/mcp", "authorization_servers": [web.url]}
        self.denial = (401, {"WWW-Authenticate": f'Bearer resource_metadata="{web.url}/resource"'}, "")
        web.routes = {
            "/mcp": self.serve,
            "/resource": (200, JSON, json.dumps(resource)),
            "/.well-known/oauth-authorization-server": (200, JSON, json.dumps(metadata)),
            "/registration": lambda request: (201, JSON, json.dumps(json.loads(request.body) | {"client_id": "c"})),
            "/authorization": self.authorize,
            "/token": self.token,
        }

    def serve(self, request):
        return answer(request, {}) if request.headers["Authorization"] == f"Bearer {self.access}" else self.denial

    def authorize(self, request):
        self.asked = dict(parse_qsl(urlsplit(request.target).query))
        return (
            302,
            {"Location": f"{self.asked['redirect_uri']}?{urlencode({'code': 'c', 'state': self.asked['state']})}"},
            "",
        )

    def token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        with self.lock:
            self.grants.append(form["grant_type"])
            if (
                form.get("refresh_token", "") != self.refresh
                and challenge.decode()[:-1] != self.asked["code_challenge"]
            ):
                return 400, JSON, '{"error":"invalid_grant"}'
            self.access, self.refresh = secrets.token_hex(16), secrets.token_hex(16)
            self.issued += [self.access, self.refresh]
            tokens = {"access_token": self.access, "refresh_token": self.refresh}
            return 200, JSON, json.dumps(tokens | {"token_type": "Bearer", "expires_in": 3600})


def test_three_gateways_with_one_expired_rotating_token_all_stay_signed_in(urlward, web, tmp_path_factory):
    provider, browser = Provider(web), tmp_path_factory.mktemp("browser") / "browser"
    browser.write_text(f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])")
    browser.chmod(0o755)
    gateways = [urlward.start("wrap", "--url", f"{web.url}/mcp", BROWSER=str(browser)) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        for _ in range(3):
            assert [reply.get("result", reply) for reply in pool.map(lambda one: one.request("ping"), gateways)] == [
                {}
            ] * 3
            provider.access = None
    assert provider.grants == ["authorization_code", "refresh_token", "refresh_token"]
    written = urlward.everything_written()
    assert not any(token.encode() in written for token in provider.issued)
