"""A daemon with the habits of the relay (bot-relay-mcp), under the `relay` preset."""

import json
import secrets
import time
import uuid
from datetime import UTC, datetime

import pytest

from support import Server, answer, send
from support.paper import ask, play

TOKENS = []


def now(offset=0):
    return datetime.fromtimestamp(time.time() + offset, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Relay:
    refusal = "AUTH_FAILED"

    def __init__(self, uptime=0, throttles=0):
        self.uptime, self.throttles = uptime, throttles
        self.tokens, self.inboxes, self.requests, self.spawned = {}, {}, 0, False

    def __call__(self, request):
        self.requests += 1
        if self.requests == self.throttles:
            return answer({"error": "Too many requests"}, 429, {"Retry-After": "1"})
        message = request.json()
        tool, arguments = message["params"]["name"], message["params"]["arguments"]
        agent = self.tokens.get(arguments.pop("agent_token", None) or request.headers["X-Agent-Token"])
        if agent or tool == "register_agent":
            outcome = {"success": True, **getattr(self, tool)(agent, **arguments)}
        else:
            outcome = {"success": False, "error_code": self.refusal, "error": f"Unknown token at {now()}"}
        result = {"content": [{"type": "text", "text": json.dumps(outcome, indent=2)}], "isError": "error" in outcome}
        event = json.dumps({"result": result, "jsonrpc": "2.0", "id": message["id"]})
        return answer(f"event: message\ndata: {event}\n\n", headers={"Content-Type": "text/event-stream"})

    def mint(self, name):
        TOKENS.append(token := secrets.token_urlsafe(32))
        self.tokens = {old: owner for old, owner in self.tokens.items() if owner != name} | {token: name}
        return token

    def register_agent(self, _, name):
        self.inboxes[name] = []
        agent = {"id": str(uuid.uuid4()), "name": name, "created_at": now(), "session_id": str(uuid.uuid4())}
        return {"agent": agent | {"agent_status": "idle"}, "agent_token": self.mint(name)}

    def send_message(self, agent, to, content):
        message = {"id": str(uuid.uuid4()), "from": agent, "content": content, "created_at": now()}
        self.inboxes[to].append(message | {"seq": len(self.inboxes[to]) + 1})
        return {"message_id": message["id"], "delivery_id": secrets.token_hex(6), "note": f"Sent as {message['id']}."}

    def get_messages(self, agent, since=""):
        messages, self.inboxes[agent] = [each for each in self.inboxes[agent] if each["created_at"] > since], []
        return {"messages": messages, "count": len(messages), "since": since}

    def get_messages_summary(self, agent):
        return {"previews": [each["content"][:50] for each in self.inboxes[agent]]}

    def rotate_token(self, agent):
        return {"new_token": self.mint(agent), "rotated_at": now()}

    def rotate_token_admin(self, agent, target):
        notice = json.dumps({"new_token": self.mint(target), "grace_seconds": 599 + self.uptime % 2}, indent=2)
        self.send_message(agent, agent, f"Token rotated. Old one valid until {now(600)}.\n```json\n{notice}\n```")
        return {}

    def health_check(self, _):
        return {"status": "ok", "uptime_seconds": self.uptime}

    def spawn_agent(self, _):
        self.spawned = True
        return {}


@pytest.fixture(scope="module")
def capture(studio):
    with Server(Relay()) as server, studio.recording(server.url) as recording:

        def call(tool, headers=(), **arguments):
            params = {"name": tool, "arguments": arguments}
            message = {"jsonrpc": "2.0", "id": len(server.received), "method": "tools/call", "params": params}
            event = send(recording.port, "POST /mcp", message, headers).body.partition(b"data: ")[2]
            return json.loads(json.loads(event)["result"]["content"][0]["text"])

        lead, ann, bob = (call("register_agent", name=name)["agent_token"] for name in ("lead", "ann", "bob"))
        time.sleep(1.2)  # the pause that a replay drops, and so runs into the rate limit
        first = call("send_message", agent_token=lead, to="ann", content="hello")["message_id"]
        call("send_message", {"X-Agent-Token": bob}, to="ann", content=f"about {first}")
        assert [call("get_messages", agent_token=ann)["count"] for _ in range(2)] == [2, 0]
        call("send_message", agent_token=ann, to="bob", content="too early")
        time.sleep(0.05)
        since = now()
        time.sleep(0.05)
        call("send_message", agent_token=ann, to="bob", content="in time")
        assert call("get_messages", agent_token=bob, since=since)["count"] == 1
        stale, ann = ann, call("rotate_token", agent_token=ann)["new_token"]
        assert call("get_messages", agent_token=stale)["error_code"] == "AUTH_FAILED"
        call("rotate_token_admin", agent_token=lead, target="bob")
        notice = call("get_messages", agent_token=lead)["messages"][0]["content"]
        bob = json.loads(notice.split("```")[1].removeprefix("json"))["new_token"]
        call("send_message", agent_token=bob, to="ann", content=f"use this: {bob}")
        assert bob[:40] in call("get_messages_summary", agent_token=ann)["previews"][0]
        call("spawn_agent", agent_token=lead)
        call("health_check", agent_token=lead)
    return studio.capture


@pytest.mark.parametrize("throttles", [0, 4], ids=["unthrottled", "with a 429"])
def test_the_same_build_raises_no_alarm(capture, replay, throttles):
    with Server(relay := Relay(uptime=7, throttles=throttles)) as server:
        result = replay(capture, server.url, "include: [relay]")
    assert result.verdict == "verified", str(result)
    assert [step.label for step in result.steps if step.outcome == "skipped"] == ["tool spawn_agent"]
    assert not relay.spawned
    assert not any(token[:16] in result.written for token in TOKENS)


def test_a_changed_error_code_diverges(capture, replay):
    with Server(relay := Relay()) as server:
        relay.refusal = "UNAUTHORIZED"
        result = replay(capture, server.url, "include: [relay]")
    assert (result.verdict, result.alarms) == ("diverged", ["tool get_messages"]), str(result)
    assert "error_code" in str(result)


@pytest.mark.parametrize(("rotator", "verdict"), [("self", "verified"), ("admin", "diverged")])
def test_the_dashboards_snapshot_may_show_a_second_less_of_grace(rotator, verdict):
    def snapshot(seconds, rotator):
        notice = json.dumps({"grace_seconds": seconds, "rotator": rotator}, indent=2)
        return {"messages": [{"content": f"[RELAY SECURITY] Token rotated.\n```json\n{notice}\n```\n"}]}

    step = ask("GET /api/snapshot"), snapshot(600, "self"), snapshot(599, rotator)
    assert play(step, rules="include: [relay]").result.verdict == verdict
