import json
import secrets
import uuid
from datetime import UTC, datetime

import pytest

import samewire
from samewire.capture import Reader
from samewire.model.tags import tags_in
from samewire.shipped import PRESETS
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


def at(second):
    return datetime.fromtimestamp(1_800_000_000 + second, UTC).isoformat()


def told_and_callers(imported, *calls):
    """Imports calls that follow the registration of ann, bob and cy, a second apart from second 3.

    Returns what `import` said, and for each call the agent whose first token it carries.
    """
    agents = {"ann": [], "bob": ["webhooks"], "cy": []}
    registrations = [
        ("register_agent", {"name": name, "capabilities": capabilities}, {"agent_token": secrets.token_urlsafe()})
        for name, capabilities in agents.items()
    ]
    lines = [
        {"ts": at(second), "tool": tool, "args": args, "response": as_result({"success": True} | flat)}
        for second, (tool, args, flat) in enumerate([*registrations, *calls])
    ]
    capture = imported("\n".join(map(json.dumps, lines)).encode())
    events = list(Reader(capture.path))
    owners = {tag.id: name for name, event in zip(agents, events[1::2], strict=False) for tag in tags_in(event.body)}
    tags = [next(iter(tags_in(request.text())), None) for request in capture.requests[3:]]
    return capture.told, [tag and owners.get(tag.id, "another") for tag in tags]


HIDDEN = {"agent_token": "<REDACTED>"}
DISCOVER = ("discover_agents", HIDDEN, {})


def standup(**actions):
    listed = {name: [{"tool": tool, "at": at(time)} for tool, time in calls] for name, calls in actions.items()}
    return "get_standup", HIDDEN, {"active_agents": [{"name": n, "recent_actions": a} for n, a in listed.items()]}


@pytest.mark.parametrize(
    ("calls", "callers"),
    [
        ([DISCOVER, ("discover_agents", {}, {})], ["ann", "ann"]),
        ([("list_webhooks", HIDDEN, {})], ["bob"]),
        ([("get_task", HIDDEN, {"task": {"from_agent": "gone", "to_agent": "cy"}})], ["cy"]),
        ([("get_task", HIDDEN, {"success": False, "error": 'Agent "cy" is not a party to this task.'})], ["cy"]),
        ([("unregister_agent", {"name": "ann"}, {}), DISCOVER], ["ann", "bob"]),
        ([("revoke_token", {"target_agent_name": "ann", "revoker_name": "cy"}, {}), DISCOVER], ["cy", "bob"]),
        (
            [("revoke_token", {"target_agent_name": "ann", "revoker_name": "cy"}, {"success": False}), DISCOVER],
            ["cy", "ann"],
        ),
        ([("health_check", {}, {}), ("health_check", HIDDEN, {"auth_error": True})], [None, "another"]),
        ([("health_check", {}, {"agent_name": "cy"})], ["cy"]),
        ([DISCOVER, standup(ann=[], cy=[("discover_agents", 2.998)])], ["cy", "ann"]),
        ([DISCOVER, standup(ann=[], bob=[("broadcast", time) for time in (3.5, 3.4, 3.3)])], ["bob", "ann"]),
    ],
)
def test_a_call_that_names_no_caller_gets_the_token_of_a_live_agent_that_fits_the_answers(imported, calls, callers):
    assert told_and_callers(imported, *calls)[1] == callers


def test_a_token_that_comes_only_in_a_notice_is_used_from_then_on(imported):
    notice = json.dumps({"agent_name": "ann", "new_token": secrets.token_urlsafe()}, indent=2)
    reading = ("get_messages", {"agent_name": "ann"}, {"messages": [{"content": f"Rotated.\n```json\n{notice}\n```"}]})
    assert told_and_callers(imported, reading, reading)[1] == ["ann", "another"]


def test_import_says_what_the_log_cannot_reproduce(imported):
    told, _ = told_and_callers(imported, DISCOVER)
    assert "calls that the relay refused" in told
    assert "--pace" not in told and "empty database" not in told and "SAMEWIRE_SECRET" not in told
    rotation = ("rotate_token", {"agent_name": "ann"}, {"grace_expires_at": at(4.5)})
    told, _ = told_and_callers(imported, rotation, DISCOVER, ("get_messages", {"agent_name": "dee", **HIDDEN}, {}))
    assert "--pace 3" in told and "does not show dee registering" in told and "SAMEWIRE_SECRET_AGENT_TOKEN" in told


def test_the_preset_skips_what_needs_a_webhook_and_masks_only_the_seconds_in_a_notice(imported, tmp_path):
    hook = str(uuid.uuid4())

    def answers(seconds=599, other=599):
        return {
            "register_webhook": {"webhook_id": hook},
            "list_webhooks": {"webhooks": [{"id": hook}] if seconds == 599 else [], "count": int(seconds == 599)},
            "delete_webhook": {},
            "get_messages": {"messages": [{"content": f'Rotated. "grace_seconds": {seconds}'}]},
            "get_task": {"note": f'Rotated. "grace_seconds": {other}'},
        }

    lines = [
        {"ts": at(0), "tool": tool, "args": {"webhook_id": hook} if tool == "delete_webhook" else {}, "response": flat}
        for tool, flat in answers().items()
    ]
    capture = imported("\n".join(map(json.dumps, lines)).encode())

    def candidate(request):
        call = request.json()
        text = json.dumps(answers(600, 600)[call["params"]["name"]], indent=2)
        return answer({"jsonrpc": "2.0", "id": call["id"], "result": {"content": [{"type": "text", "text": text}]}})

    with Server(candidate) as server:
        result = samewire.replay(capture.path, server.url, PRESETS / "relay.yaml", strict=False, trace=tmp_path / "t")
    assert [step.outcome for step in result.steps] == ["skipped", "identical", "skipped", "identical", "divergent"]
    assert 'grace_seconds": ?' not in str(result).partition("Drifted")[0]
