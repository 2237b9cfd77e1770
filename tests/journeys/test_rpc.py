"""JSON-RPC as MCP uses it, where a scripted server can show what the official one does not."""

import base64
import json
import uuid

import pytest

from support import Server, answer, send

TOOLS = [{"name": name, "description": f"The {name} tool", "inputSchema": {}} for name in ("add", "find", "wipe")]


def rpc(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def mirrored(value):
    return f"=?base64?{base64.b64encode(value.encode()).decode()}?="


class Daemon:
    def __init__(self, tools=TOOLS, streams=False, backwards=False, sums=1):
        self.tools, self.streams, self.backwards, self.sums = tools, streams, backwards, sums
        self.title = f"é {uuid.uuid4()}"

    def __call__(self, request):
        asked = request.json()
        if request.headers["Mcp-Param-Title"] not in (None, mirrored(self.title)):
            return answer(status=400)
        results = [self.result(each) for each in (asked if isinstance(asked, list) else [asked])]
        results = results[::-1] if self.backwards else results
        if self.streams:
            events = "".join(f"data: {json.dumps(each)}\n\n" for each in results)
            return answer(events, headers={"Content-Type": "text/event-stream"})
        return answer(results if isinstance(asked, list) else results[0])

    def result(self, message):
        results = {None: {"tools": self.tools}, "find": {"title": self.title}, "add": {"sum": self.sums}, "wipe": {}}
        return {"jsonrpc": "2.0", "id": message["id"], "result": results[message["params"].get("name")]}


@pytest.fixture(scope="module")
def capture(studio):
    with Server(Daemon()) as server, studio.recording(server.url) as recording:
        send(recording.port, "POST /mcp", rpc(1, "tools/list"))
        title = send(recording.port, "POST /mcp", rpc(2, "tools/call", name="find")).json()["result"]["title"]
        wipe = rpc(3, "tools/call", name="wipe", arguments={"title": title})
        assert send(recording.port, "POST /mcp", wipe, {"Mcp-Param-Title": mirrored(title)}).status == 200
        send(recording.port, "POST /mcp", [rpc(4, "tools/call", name="add"), rpc(5, "tools/call", name="find")])
    return studio.capture


@pytest.mark.parametrize("streams", [False, True], ids=["as JSON", "as events"])
@pytest.mark.parametrize("backwards", [False, True], ids=["in order", "backwards"])
@pytest.mark.parametrize(("sums", "alarms"), [(1, []), (2, ["tool add"])])
def test_answers_pair_by_id_however_they_are_framed(capture, replay, streams, backwards, sums, alarms):
    with Server(Daemon(streams=streams, backwards=backwards, sums=sums)) as server:
        result = replay(capture, server.url, "include: [mcp]")
    assert (result.alarms, len(result.differences)) == (alarms, len(alarms)), str(result)


@pytest.mark.parametrize(
    ("tools", "name"),
    [
        (TOOLS[1:], "add"),
        ([{**TOOLS[0], "name": "ask"}, *TOOLS], "ask"),
        ([TOOLS[2], {**TOOLS[1], "description": ""}, TOOLS[0]], "find"),
    ],
    ids=["removed", "added", "changed"],
)
def test_a_change_in_the_list_of_tools_is_that_tools_change(capture, replay, tools, name):
    with Server(Daemon(tools)) as server:
        result = replay(capture, server.url, "include: [mcp]")
    assert [difference.items for difference in result.differences] == [[name]], str(result)
