"""The official MCP SDK on both sides, the AWS SDK's signatures, and an S3 server that verifies them."""

import asyncio
import hashlib
import json
import secrets
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from conftest import BINARY, TESTS, reference_in, wait_for_port
from mcp import Client, StdioServerParameters
from ports import free_port

NAMES = ["Q3 plan.pdf", "2026년 사업계획.docx", "a+b.txt", "it's.txt", "100% done %41.txt", "deep/er/(final)~.txt"]


@pytest.fixture
def s3(tmp_path_factory, monkeypatch):
    root = tmp_path_factory.mktemp("s3")
    port = free_port()
    access, secret = secrets.token_hex(10), secrets.token_hex(20)
    env = {
        "AWS_ACCESS_KEY_ID": access,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    command = ["s3s-fs", "--host", "127.0.0.1", "--port", str(port), "--access-key", access, "--secret-key", secret]
    with subprocess.Popen([*command, root], stdout=subprocess.DEVNULL) as server:
        try:
            wait_for_port(port)
            client = boto3.Session().client(
                "s3", config=Config(signature_version="s3v4", s3={"addressing_style": "path"})
            )
            client.create_bucket(Bucket="files")
            yield client, env
        finally:
            server.kill()


def clients(urlward, env, mode):
    def client(*arguments):
        server = StdioServerParameters(command=BINARY, args=list(arguments), env=urlward.env | env, cwd=urlward.cwd)
        return Client(server, mode=mode)

    return client("wrap", "--", sys.executable, str(TESTS / "servers/storage.py")), client("mcp")


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_presigned_link_is_hidden_and_another_process_downloads_it(urlward, s3, mode):
    storage, env = s3
    bodies = {name: secrets.token_bytes(5000) for name in NAMES}
    for name, body in bodies.items():
        storage.put_object(Bucket="files", Key=name, Body=body)

    async def agent():
        connector, tools = clients(urlward, env, mode)
        async with connector, tools:
            assert [tool.name for tool in (await tools.list_tools()).tools] == ["fetch", "download", "upload"]
            for name, body in bodies.items():
                result = await connector.call_tool("get_file", {"name": name})
                reference = result.structured_content["download_url"]
                assert reference == reference_in(result.content[0].text) and "X-Amz" not in repr(result)
                report = await tools.call_tool("download", {"url": reference})
                assert not report.is_error, report
                saved = json.loads(report.content[0].text)
                assert Path(saved["path"]) == urlward.cwd / "downloads" / Path(name).name
                assert Path(saved["path"]).read_bytes() == body and saved["sha256"] == hashlib.sha256(body).hexdigest()

    asyncio.run(agent())
    signed = storage.generate_presigned_url("get_object", {"Bucket": "files", "Key": NAMES[0]})
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(signed.replace("Q3%20plan", "a%2Bb"))


def test_a_file_is_uploaded_to_a_presigned_link(urlward, s3):
    storage, env = s3
    urlward.settings(network='methods = ["GET", "PUT"]')
    body = secrets.token_bytes(700_000)
    (urlward.cwd / "shot.png").write_bytes(body)

    async def agent():
        connector, tools = clients(urlward, env, "auto")
        async with connector, tools:
            link = await connector.call_tool("get_file", {"name": NAMES[1], "operation": "put_object"})
            report = await tools.call_tool(
                "upload", {"url": link.structured_content["download_url"], "path": "shot.png"}
            )
            assert not report.is_error, report

    asyncio.run(agent())
    assert storage.get_object(Bucket="files", Key=NAMES[1])["Body"].read() == body
