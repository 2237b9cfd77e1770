import json
import secrets
from datetime import UTC, datetime

import pytest

import samewire
from support import Server, answer

CALLS = [
    ("register_agent", {"name": "ann"}),
    ("register_agent", {"name": "bob"}),
    ("get_messages", {"agent_name": "ann", "agent_token": "<REDACTED>"}),
    ("rotate_token", {"agent_name": "ann", "agent_token": "<REDACTED>"}),
    ("send_message", {"from": "ann", "to": "bob", "agent_token": "<REDACTED>"}),
    ("send_message", {"from": "bob", "to": "ghost"}),  # bob sends his token in a header
]


class Relay:
    """It takes only an agent's newest token, and answers as an event stream."""

    def __init__(self, code="NOT_FOUND"):
        self.tokens, self.issued, self.code = {}, [], code

    def run(self, tool, arguments):
        if tool in ("register_agent", "rotate_token"):
            self.issued.append(secrets.token_urlsafe())
            self.tokens[arguments.get("name") or arguments["agent_name"]] = self.issued[-1]
            return {"success": True, "agent_token" if tool == "register_agent" else "new_token": self.issued[-1]}
        return {"success": False, "error_code": self.code} if arguments.get("to") == "ghost" else {"success": True}

    def __call__(self, request):
        call = request.json()
        tool, arguments = call["params"]["name"], call["params"]["arguments"]
        token = arguments.get("agent_token") or request.headers["X-Agent-Token"] or "none"
        known = tool == "register_agent" or token == self.tokens.get(
            arguments.get("from") or arguments.get("agent_name")
        )
        result = as_result(self.run(tool, arguments) if known else {"success": False, "error_code": "AUTH_FAILED"})
        message = json.dumps({"result": result, "jsonrpc": "2.0", "id": call["id"]})
        return answer(f"event: message\ndata: {message}\n\n", headers={"Content-Type": "text/event-stream"})


def as_result(flat):
    return {"content": [{"type": "text", "text": json.dumps(flat)}]} | ({} if flat["success"] else {"isError": True})


def as_hidden(flat):
    return {key: "<REDACTED>" if key.endswith("token") else value for key, value in flat.items()}


def log(relay, calls, shape):
    common = {"ts": datetime.now(UTC).isoformat(), "transport": "http", "source_ip": "127.0.0.1"}
    lines = [common | {"tool": tool, "args": args, "response": shape(relay.run(tool, args))} for tool, args in calls]
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


@pytest.mark.parametrize("shape", [as_result, dict, as_hidden])
def test_a_log_replays_with_each_callers_newest_token(imported, shape):
    capture = imported(log(relay := Relay(), CALLS, shape))
    assert [request.label for request in capture.requests] == [f"tool {tool}" for tool, _ in CALLS]
    assert not any(token[:8] in capture.text for token in relay.issued)
    assert "SAMEWIRE_SECRET" not in capture.told
    trace = capture.path.with_name("trace.jsonl")
    with Server(Relay()) as same, Server(Relay("GONE")) as changed:
        assert samewire.replay(capture.path, same.url, trace=trace).verdict == "verified"
        result = samewire.replay(capture.path, changed.url, strict=False, trace=trace)
    assert [step.number for step in result.steps if step.outcome != "identical"] == [6]


def test_a_token_whose_owner_is_unknown_is_not_guessed(imported):
    capture = imported(log(Relay(), [CALLS[0], ("discover_agents", {"agent_token": "<REDACTED>"})], as_result))
    assert "<REDACTED:agent_token:" in capture.requests[1].body
    assert (
        "Cannot be verified without SAMEWIRE_SECRET_AGENT_TOKEN" in capture.told and "discover_agents" in capture.told
    )
    with Server(Relay()) as server, pytest.raises(samewire.Unverified, match="SAMEWIRE_SECRET_AGENT_TOKEN"):
        samewire.replay(capture.path, server.url, trace=capture.path.with_name("trace.jsonl"))
