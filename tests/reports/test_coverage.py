"""What a replay never tried."""

import json

import pytest
import yaml

import samewire
from samewire.capture import Header, Writer
from samewire.vault import Vault
from support import Server, answer
from support.paper import REDACTION, ask, say

PATHS = {
    "/users/{name}": {"get": {}, "delete": {}, "parameters": []},
    "/users/me": {"get": {}},
    "/files/{name}.json": {"$ref": "#/components/pathItems/file"},
    "/stop": {"post": {}},
    "x-internal": {"get": {}},
}
DESCRIPTION = {"paths": PATHS, "components": {"pathItems": {"file": {"get": {}}}}}


@pytest.fixture
def replay(tmp_path):
    def replay(*steps, **flags):
        vault = Vault(REDACTION, {})
        with Writer(tmp_path / "capture.jsonl", Header(REDACTION.lines)) as writer:
            for number, (request, body) in enumerate(steps, 1):
                for event in (request, say(body)):
                    writer.write(vault.redact(event.replace(exchange=number, time=1_700_000_000)))
        with Server(*[answer(body) for _, body in steps]) as server:
            return samewire.replay(tmp_path / "capture.jsonl", server.url, **flags)

    return replay


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("api.json", "\ufeff" + json.dumps(DESCRIPTION | {"basePath": "/v1"})),
        ("api.yaml", yaml.safe_dump(DESCRIPTION | {"servers": [{"url": "https://{host}/v1/"}]}).replace("\n", "\r\n")),
    ],
)
def test_the_operations_that_were_never_sent_are_named(replay, tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    lines = ["GET /v1/users/me?a=1", "GET /files/a.json", "GET /unknown", "POST /v1/stop"]
    result = replay(*[(ask(line), {}) for line in lines], openapi=tmp_path / name, until=3)
    [coverage] = result.coverage
    assert (coverage.total, set(coverage.untried)) == (5, {"GET /users/{name}", "DELETE /users/{name}", "POST /stop"})
    assert "Verdict: verified, only up to step 3 of 4 (--until)" in str(result)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.json", '{\n"paths": }', r"a\.json:2: not JSON"),
        ("a.yaml", "paths:\n  - [\n", r"a\.yaml:3: not YAML"),
        ("a.yaml", "everywhere: {}", "not an OpenAPI description"),
        ("a.yaml", "[" * 100_000, "nested too deep|nesting depth"),
        ("a.yaml", "paths: {/a: {$ref: other.yaml}}", "another file"),
        ("a.yaml", "\0", "not JSON or YAML"),
    ],
    ids=range(6),
)
def test_a_bad_description_is_refused_before_the_replay(tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    with pytest.raises(samewire.Unverified, match=said):
        samewire.diff("no capture", "no trace", openapi=tmp_path / name)


def test_the_tools_that_the_service_lists_and_nobody_called_are_named(replay):
    def rpc(**members):
        return {"jsonrpc": "2.0", "id": 1, **members}

    tools = [{"name": name, "inputSchema": {}} for name in ("search", "delete")]
    result = replay(
        (ask("POST /mcp", rpc(method="tools/list")), rpc(result={"tools": tools})),
        (ask("POST /mcp", rpc(method="tools/call", params={"name": "search"})), rpc(result={})),
    )
    assert "Never tried, of the tools in tools/list:\n  tool delete\n  The replay tried 1 of 2." in str(result)


@pytest.mark.parametrize(
    ("url", "variable", "fitting", "other"),
    [
        ("https://shop.test/{v}", {"default": "api/v2"}, "/api/v2", "/api/v3"),
        ("https://shop.test/{v}", {"default": "v1"}, "/v7", "/api/v7"),
        ("https://shop.test/{v}", {"default": "v1", "enum": ["v1", "v2"]}, "/v2", "/admin"),
        ("https://shop.test{v}", {"default": "/api"}, "/api", "/admin"),
        ("{v}/v1", {"default": "https://shop.test/api"}, "/api/v1", "/api"),
        ("api/v1", {}, "/api/v1", "/v1"),
        ("./v1/", {}, "/v1", "/v2"),
        ("../v1", {}, "/v1", "/v2"),
        ("shop.test/v1", {}, "/v1", "/v2"),
    ],
)
def test_the_url_of_a_server_may_be_relative_and_have_variables(replay, tmp_path, url, variable, fitting, other):
    servers = [{"url": url, "variables": {"v": variable}}]
    (tmp_path / "api.json").write_text(json.dumps({"servers": servers, "paths": {"/a": {"get": {}, "put": {}}}}))
    result = replay((ask(f"GET {fitting}/a"), {}), (ask(f"PUT {other}/a"), {}), openapi=tmp_path / "api.json")
    assert result.coverage[0].untried == ("PUT /a",)


def test_the_servers_of_an_operation_replace_those_of_the_description(replay, tmp_path):
    paths = {"/a": {"get": {}, "put": {"servers": [{"url": "/v2"}]}}}
    (tmp_path / "api.json").write_text(json.dumps({"servers": [{"url": "/v1"}], "paths": paths}))
    result = replay((ask("GET /v1/a"), {}), (ask("PUT /v1/a"), {}), openapi=tmp_path / "api.json")
    assert result.coverage[0].untried == ("PUT /a",)
