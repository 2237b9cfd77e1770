"""The log of the relay daemon (bot-relay-mcp): a line for each tool call, replayed as MCP calls to `POST /mcp`.

The log hides a secret argument behind a bare `<REDACTED>`, and omits calls that were refused before their tool ran. So
a logged call carried a valid token of its caller. Where the call names its caller and the log shows that agent's token
being issued, the step sends that token. Nothing else is guessed: any other secret needs a variable.
"""

import json
import re
import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Any

from samewire.importers.traffic import Lost, Traffic, request, response
from samewire.model.events import Event, to_text
from samewire.model.tags import variable

Json = dict[str, Any]

_HIDDEN = "<REDACTED>"
_URL = "http://127.0.0.1:3777/mcp"  # the relay's default; the log names no address
_HEADERS = [("Content-Type", "application/json"), ("Accept", "application/json, text/event-stream")]
_CALLERS = ("from", "creator", "rotator_name", "revoker_name", "agent_name")
_NAMED_BY_NAME = ("register_agent", "unregister_agent")
# The fields that hold a token, in an answer or among arguments, and the kind of token in each.
_KINDS = {"agent_token": "agent", "from_agent_token": "agent", "new_token": "agent", "recovery_token": "recovery"}


def read(data: bytes, traffic: Traffic) -> None:
    log, lines = _Log(traffic), data.split(b"\n")
    for number, line in enumerate(lines, 1):
        with traffic.reading(f"{traffic.path}:{number}", "line of a relay's log"):
            if number == len(lines) and line.strip() and not line.rstrip().endswith(b"}"):
                raise Lost("a torn line")
            if line.strip():
                traffic.add(log.exchange(number, json.loads(to_text(line))))
    for name, tools in log.unknown.items():
        note = f"Cannot be verified without {variable(name)}: a {_HIDDEN} whose owner the log does not show"
        traffic.notes[f"{note}, in {', '.join(dict.fromkeys(tools))}"] = len(tools)


class _Log:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._tokens: dict[tuple[str, str], str] = {}  # by agent and kind, the newest
        self.unknown: dict[str, list[str]] = {}  # by the name of an argument, the tool of each call that hid it

    def exchange(self, number: int, entry: Json) -> list[Event]:
        tool, arguments, notes = entry["tool"], entry.get("args") or {}, self._traffic.notes
        if not re.fullmatch(r"[\w./-]{1,200}", tool):
            raise ValueError
        # A hidden value in an answer was a secret that the daemon issued: any fresh one keeps its identity.
        result = _unhidden(entry["response"], lambda _: secrets.token_urlsafe(32))
        if not (isinstance(result, dict) and isinstance(result.get("content"), list)):
            notes["Taken as the JSON text of a result, with isError if it tells of a failure: flat answers"] += 1
            result = _wrapped(result)
        answer = _flat(result)
        names = [arguments.get(key) for key in (*_CALLERS, *["name"] * (tool in _NAMED_BY_NAME))]
        caller = str(next(filter(None, [*names, tool == "health_check" and answer.get("agent_name")]), ""))
        headers = list(_HEADERS)
        if (token := self._tokens.get((caller, "agent"))) and not _KINDS.keys() & arguments.keys():
            notes[
                "Sent with the caller's newest token in X-Agent-Token: calls that have none among their arguments"
            ] += 1
            headers.append(("X-Agent-Token", token))
        arguments = _unhidden(arguments, lambda name: self._secret(name, caller, tool))
        for name, kind in _KINDS.items():
            if isinstance(answer.get(name), str) and (owner := arguments.get("target_agent_name") or caller):
                self._tokens[owner, kind] = answer[name]
        time = datetime.fromisoformat(entry["ts"]).timestamp()
        asked = request(time, "POST", _URL, headers, "HTTP/1.1", entry.get("source_ip") or "")
        asked.body = _rpc(number, method="tools/call", params={"name": tool, "arguments": arguments})
        answered = response(time, 200, _HEADERS[:1])
        answered.body, answered.lacks = _rpc(number, result=result), ["headers", "cookies", "status"]
        notes["Not compared: statuses and headers, which the log does not hold"] += 1
        return [asked, answered]

    def _secret(self, name: str, caller: str, tool: str) -> str:
        if token := self._tokens.get((caller, _KINDS.get(name, ""))):
            self._traffic.notes[f"Sent as the newest token that the candidate gives the caller: {_HIDDEN} tokens"] += 1
            return token
        name = re.sub("[^a-z0-9]+", "_", name.lower()).strip("_") or "secret"
        self.unknown.setdefault(name, []).append(tool)
        return self._traffic.placeholders.setdefault(name, secrets.token_urlsafe(32))


def _unhidden(value: Any, secret: Callable[[str], str], name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _unhidden(item, secret, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_unhidden(item, secret, name) for item in value]
    return secret(name) if value == _HIDDEN else value


def _wrapped(flat: Any) -> Json:
    failed = isinstance(flat, dict) and not flat.get("success", "error" not in flat)
    content = [{"type": "text", "text": json.dumps(flat, ensure_ascii=False, indent=2)}]
    return {"content": content, "isError": True} if failed else {"content": content}


def _flat(result: Json) -> Json:
    try:
        return dict(json.loads(result["content"][0]["text"]))
    except (LookupError, TypeError, ValueError):
        return {}


def _rpc(number: int, **members: Any) -> str:
    return json.dumps({"jsonrpc": "2.0", "id": number, **members}, ensure_ascii=False)
