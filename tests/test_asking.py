"""Questions through elicitation, in both styles and at both doors, and the pinned list."""

import asyncio
import json

import pytest
from conftest import BINARY, SCRIPTED, SIGNED
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_someone_who_pastes_a_link_answers_one_form(urlward, web, mode):
    web.routes = {"/pasted": '<a href="/a">a</a> <a href="/b">b</a>', "/a": "page a", "/b": "page b"}
    answers, forms = ["deny", None, "once", "site"], []

    async def person(context, params):
        forms.append(params)
        choice = answers.pop(0)
        return ElicitResult(action="accept", content={"allow": choice}) if choice else ElicitResult(action="cancel")

    async def agent():
        server = StdioServerParameters(command=BINARY, args=["mcp"], env=urlward.env)
        async with Client(server, mode=mode, elicitation_callback=person) as client:
            paths = ["pasted", "pasted", "pasted", "a", "b"]
            return [(await client.call_tool("fetch", {"url": f"{web.url}/{path}"})).content[0].text for path in paths]

    texts = asyncio.run(agent())
    assert (
        "urlward allow" in texts[1] and texts[0].startswith("approval_required") and texts[3:] == ["page a", "page b"]
    )
    assert [request.target for request in web.requests] == ["/pasted", "/a", "/b"] and f"{web.url}/pasted" in forms[
        0
    ].message
    choices = [form.requested_schema["properties"]["allow"]["enum"] for form in forms[2:]]
    assert choices == [["once", "always", "deny"], ["once", "site", "always", "deny"]]


def test_the_gateway_holds_a_call_for_its_answer_while_others_go_on(urlward):
    gateway = urlward.wrap()
    gateway.request("initialize", capabilities={"elicitation": {"form": {}}})
    held = [gateway.send("tools/call", name="fetch", arguments={"url": f"https://x.example/{n}"}) for n in range(2)]
    first, second = gateway.read(), gateway.read()
    assert "result" in gateway.request("ping")
    gateway.write({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": held[0]}})
    assert gateway.read()["params"] == {"requestId": first["id"]}
    for question in [first, second]:
        gateway.write(
            {"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": {"allow": "once"}}}
        )
    reply = gateway.read()
    assert reply["id"] == held[1] and "received" in reply["result"]


def test_a_stateless_answer_never_reaches_the_server_and_cannot_be_forged(urlward):
    gateway = urlward.wrap()
    call = {"name": "fetch", "arguments": {"url": "https://x.example/"}, "_meta": STATELESS}
    question = gateway.request("tools/call", **call, requestState="the server's")["result"]
    answers = {name: {"action": "accept", "content": {"allow": "once"}} for name in question["inputRequests"]}
    forged = gateway.request("tools/call", **call, inputResponses=answers, requestState=question["requestState"] + "0")
    assert forged["result"]["resultType"] == "input_required"
    result = gateway.request("tools/call", **call, inputResponses=answers, requestState=question["requestState"])[
        "result"
    ]
    assert json.loads(bytes.fromhex(result["received"]).decode()[::-1])["params"] == call | {
        "requestState": "the server's"
    }


def test_the_pinned_list_assigns_roles_and_shows_what_changed(urlward):
    def tools(*options, **schemas):
        listed = [{"name": name, "inputSchema": {"properties": {argument: {}}}} for name, argument in schemas.items()]
        script = json.dumps({"tools": listed}).encode().hex()
        return urlward.run("tools", *options, "--name", "crm", "--", *SCRIPTED, script)

    shown = tools(post_card="link", read_file="path").stdout
    assert (
        "crm/post_card\n" in shown
        and "checked  link (from its name" in shown
        and "source   page (a known tool)" in shown
    )
    assert "write it with --pin" in tools("--check", post_card="link").stderr
    tools("--pin", post_card="link", read_file="path")
    pins = urlward.home / "pins.toml"
    pins.write_text(pins.read_text().replace("checked =", "loads ="))
    assert tools("--check", post_card="link", list_cards="query").returncode == 0
    changed = tools("--check", post_card="image_url", import_csv="url")
    assert changed.returncode == 1
    assert (
        changed.stdout
        == "+ crm/import_csv: url loads\n- crm/post_card: link checked\n+ crm/post_card: image_url checked\n"
    )
    assert "received" in urlward.wrap("crm").call("post_card", link=urlward.supplied(SIGNED)[0])
    assert "urlward/download\n  source   page (a known tool)\n  loads    url" in urlward.run("tools").stdout
    pins.write_text("format = 2")
    assert "newer urlward" in urlward.run("mcp").stderr
