"""Reads the log of the relay daemon (bot-relay-mcp). Each line is a tool call, and becomes an MCP call to `POST /mcp`.

The log hides a secret argument behind a bare `<REDACTED>`. In its place goes the token that `Agents` finds for
the call, which replay then carries like any other. Any other secret is named after its argument.
"""

import json
import math
import re
import secrets
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from samewire.events import Event
from samewire.importers.traffic import Lost, Traffic, request, response
from samewire.model.phrases import some
from samewire.model.text import to_text

_LINE = "line of a relay's log"
_HIDDEN = "<REDACTED>"
_URL = "http://127.0.0.1:3777/mcp"  # the relay's default; the log names no address
_JSON = ("Content-Type", "application/json")
_ACCEPT = ("Accept", "application/json, text/event-stream")
_TOKEN_ARGUMENTS = ("agent_token", "from_agent_token")

_NOT_LOGGED = (
    "Not in a log, and so not tested: calls that the relay refused for their token, rate or arguments, "
    "and all that is not a tool call. `samewire record` keeps those too"
)
_NO_HEADS = "Not compared: statuses and headers, which the log does not hold"
_FLAT = "Taken as the JSON text of a result, with isError if it tells of a failure: flat answers"
_OWN_TOKEN = "Sent with the newest token that the candidate gives the caller: calls that name their caller"
_LENT_TOKEN = "Sent with the token of a live agent that may make them: calls that name no caller"
_OVER_STDIO = "Sent over HTTP, so health_check will name another transport: calls that were made over stdio"

_LISTED = 3  # how many calls of each agent `get_standup` lists

Json = dict[str, Any]

_CALLER_ARGUMENTS = ("from", "agent_name", "creator", "revoker_name", "rotator_name")
_ABOUT_THE_CALLER = ("register_agent", "unregister_agent")  # their `name` is the caller
_CAPABILITIES = {  # that the tools without a named caller need
    "spawn_agent": "spawn",
    "register_webhook": "webhooks",
    "list_webhooks": "webhooks",
    "delete_webhook": "webhooks",
}
_NOT_A_PARTY = re.compile(r'Agent "(.*)" is not a party')
_NOTICE = re.compile(r'"agent_name": "(.*)",\s*"new_token": "([\w-]+)"')  # in the message that tells of a rotation


def seconds_of(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


class Standups:
    """Reads from the answers of `get_standup` who made a call. Show it the whole log with `add` before you ask.

    That tool lists each agent's last calls. So a call that is sent with the wrong agent's token changes a later answer.
    """

    def __init__(self) -> None:
        self._call_times: dict[str, list[float]] = defaultdict(list)  # by tool, in order
        self._makers: dict[tuple[str, float], str] = {}  # by a call's tool and time
        self._spans: dict[str, list[tuple[float, float]]] = defaultdict(list)  # by agent: each list's end and start

    def add(self, tool: str, time: float, answer: dict[str, Any]) -> None:
        """Notes a call. If it is a standup, also notes which earlier calls it lists, and under which agent."""
        self._call_times[tool].append(time)
        if tool != "get_standup":
            return
        for agent in answer.get("active_agents", ()):
            listed = [(action["tool"], seconds_of(action["at"])) for action in agent.get("recent_actions", ())]
            begins = min(at for _, at in listed) if len(listed) >= _LISTED else -math.inf
            self._spans[agent["name"]].append((time, begins))
            for listed_tool, at in listed:
                times = self._call_times[listed_tool]
                index = bisect_left(times, at)  # the relay notes a call just before it logs it
                if index < len(times):
                    self._makers[listed_tool, times[index]] = agent["name"]

    def maker_of(self, tool: str, time: float) -> str:
        """Returns the agent among whose last calls this one is listed, or an empty text."""
        return self._makers.get((tool, time), "")

    def would_list(self, agent: str, time: float) -> bool:
        """Whether the next list of an agent's last calls would hold a call that it made at this time."""
        spans = self._spans[agent]
        index = bisect_right(spans, time, key=lambda span: span[0])
        return index < len(spans) and spans[index][1] <= time


class ToolCall(NamedTuple):
    tool: str
    time: float
    arguments: Json
    answer: Json  # the JSON in the result's text

    @property
    def named_caller(self) -> str:
        keys = ("name",) if self.tool in _ABOUT_THE_CALLER else _CALLER_ARGUMENTS
        return next((self.arguments[key] for key in keys if isinstance(self.arguments.get(key), str)), "")


@dataclass
class Agent:
    token: str = ""  # the newest; empty if the log does not show one being issued
    recovery_token: str = ""
    capabilities: list[str] = field(default_factory=list)
    is_live: bool = False  # it registered itself, and has been neither revoked nor unregistered since


class Agents:
    """Follows the agents in a log, to tell whose token each call carried.

    The log holds no token and no header. But it omits the calls that the relay refused for their token, so a logged
    call carried a valid one. Most calls name their caller. For the others, an answer may show who it was, and otherwise
    any live agent that may call the tool gets the same answers.
    """

    def __init__(self, standups: Standups) -> None:
        self._standups = standups
        self._agents: dict[str, Agent] = {}  # by name, the oldest first
        self._issued: set[str] = set()

    def named(self, name: str) -> Agent:
        return self._agents.get(name) or Agent()

    def caller_of(self, call: ToolCall) -> Agent:
        """Returns the agent whose token a call is to carry. It has no token if the log shows none that would do."""
        if call.named_caller:
            return self.named(call.named_caller)
        if call.tool == "health_check":  # it needs no token, and says whose it got
            return self.named(call.answer.get("agent_name", ""))
        if outsider := _NOT_A_PARTY.match(str(call.answer.get("error"))):
            return self.named(outsider[1])
        if maker := self._standups.maker_of(call.tool, call.time):
            return self.named(maker)
        return self._any_that_fits(call)

    def _any_that_fits(self, call: ToolCall) -> Agent:
        """Returns a live agent that may make a call, and if possible one for which no later answer would show it."""
        names = list(self._agents)
        if call.tool == "get_task" and (task := call.answer.get("task")):
            names = [task.get("from_agent"), task.get("to_agent")]
        needed = _CAPABILITIES.get(call.tool)
        names.sort(key=lambda name: self._standups.would_list(name, call.time))
        for agent in map(self.named, names):
            if agent.is_live and agent.token and (needed is None or needed in agent.capabilities):
                return agent
        return Agent()

    def follow(self, call: ToolCall) -> None:
        """Notes what a call changed about the agents."""
        for message in call.answer.get("messages") or ():
            notice = _NOTICE.search(str(message.get("content")))
            if notice and notice[1] in self._agents:  # a managed agent learns of its new token only here
                self._issue(self._agents[notice[1]], notice[2])
        name = call.arguments.get("target_agent_name") or call.named_caller or call.arguments.get("name")
        if name and call.answer.get("success", "error" not in call.answer):
            self._change(self._agents.setdefault(name, Agent()), call)

    def _change(self, agent: Agent, call: ToolCall) -> None:
        """Notes what a successful call changed about one agent: its tokens, its capabilities, or its being live."""
        self._issue(agent, call.answer.get("agent_token") or call.answer.get("new_token"))
        agent.recovery_token = call.answer.get("recovery_token") or agent.recovery_token
        if call.tool == "register_agent":
            agent.is_live = True
            agent.capabilities = call.answer.get("agent", call.arguments).get("capabilities", [])
        elif call.tool == "expand_capabilities":
            agent.capabilities = call.answer.get("capabilities", [])
        elif call.tool in ("revoke_token", "unregister_agent"):
            agent.is_live = False

    def _issue(self, agent: Agent, token: object) -> None:
        """Makes a token the agent's newest, unless it was seen before: an old notice can be read again."""
        if isinstance(token, str) and token not in self._issued:
            self._issued.add(token)
            agent.token = token


class _LogLine(NamedTuple):
    """One line of the log."""

    number: int
    call: ToolCall
    result: Json  # as MCP gives it
    client: str


def read(data: bytes, traffic: Traffic) -> None:
    """Adds the calls of a log to `traffic`. All lines are read first, since a later answer can show who made a call."""
    lines, entries, standups = data.split(b"\n"), [], Standups()
    for number, line in enumerate(lines, 1):
        with traffic.reading(f"{traffic.path}:{number}", _LINE):
            if number == len(lines) and line.strip() and not line.rstrip().endswith(b"}"):
                raise Lost("a torn line")
            if line.strip():
                entry = _entry(number, json.loads(to_text(line)), traffic.notes)
                standups.add(entry.call.tool, entry.call.time, entry.call.answer)
                entries.append(entry)
    log = _Log(traffic, Agents(standups))
    for entry in entries:
        with traffic.reading(f"{traffic.path}:{entry.number}", _LINE):
            traffic.add(log.exchange(entry))
    log.add_remarks()


def _entry(number: int, logged: Json, notes: Counter[str]) -> _LogLine:
    if not re.fullmatch(r"[\w./-]{1,200}", logged["tool"]):
        raise ValueError
    # A hidden value in an answer was issued by the daemon, so any fresh one can stand for it.
    result = _unhidden(logged["response"], lambda _: secrets.token_urlsafe(32))
    if not (isinstance(result, dict) and isinstance(result.get("content"), list)):
        notes[_FLAT] += 1
        result = _as_result(result)
    if logged.get("transport") == "stdio":
        notes[_OVER_STDIO] += 1
    notes[_NO_HEADS] += 1
    call = ToolCall(logged["tool"], seconds_of(logged["ts"]), logged.get("args") or {}, _json_in(result))
    return _LogLine(number, call, result, logged.get("source_ip") or "")


def _as_result(flat: Any) -> Json:
    """Wraps an answer that the log holds as a flat object into the result that MCP would give."""
    result: Json = {"content": [{"type": "text", "text": json.dumps(flat, ensure_ascii=False, indent=2)}]}
    if isinstance(flat, dict) and not flat.get("success", "error" not in flat):
        result["isError"] = True
    return result


class _Log:
    """Turns the entries of one log into exchanges, in order."""

    def __init__(self, traffic: Traffic, agents: Agents) -> None:
        self._traffic, self._agents = traffic, agents
        self._strangers: list[str] = []  # callers whose registration is not in the log
        self._grace_periods: list[tuple[float, float]] = []  # when each began and ended
        self._last_time = 0.0

    def exchange(self, entry: _LogLine) -> list[Event]:
        """Returns the HTTP request and answer that stand for one line."""
        call = entry.call
        headers, arguments = self._with_secrets(call)
        self._agents.follow(call)
        self._last_time = call.time
        if expiry := call.answer.get("grace_expires_at"):
            self._grace_periods.append((call.time, seconds_of(expiry)))
        body = _rpc(entry.number, method="tools/call", params={"name": call.tool, "arguments": arguments})
        asked = request(call.time, "POST", _URL, headers, "HTTP/1.1", entry.client).replace(body=body)
        answered = response(call.time, 200, [_JSON]).replace(lacks=("headers", "cookies", "status"))
        return [asked, answered.replace(body=_rpc(entry.number, result=entry.result))]

    def add_remarks(self) -> None:
        """Says what a replay of this log cannot reproduce, and what it needs."""
        remarks = self._traffic.remarks
        if self._strangers:
            remarks.append(
                f"The log does not show {some(self._strangers)} registering, so an empty database will refuse their "
                "calls. Begin a log on an empty database"
            )
        expired = [ended - began for began, ended in self._grace_periods if ended < self._last_time]
        if expired:
            remarks.append(
                f"A token's grace period ran out during the log: replay with --pace {math.ceil(max(expired)) + 1}, "
                "which keeps the pauses that this needs"
            )
        remarks.append(_NOT_LOGGED)

    def _with_secrets(self, call: ToolCall) -> tuple[list[tuple[str, str]], Json]:
        """Returns the headers and arguments to send. A call with no token among its arguments had it in a header."""
        caller, headers = self._agents.caller_of(call), [_JSON, _ACCEPT]
        if caller.token:
            self._traffic.notes[_OWN_TOKEN if call.named_caller or call.tool == "health_check" else _LENT_TOKEN] += 1
            if not call.arguments.keys() & {*_TOKEN_ARGUMENTS, "recovery_token"}:
                headers.append(("X-Agent-Token", caller.token))
        elif call.named_caller not in ("", *self._strangers) and call.tool != "register_agent":
            self._strangers.append(call.named_caller)
        return headers, _unhidden(call.arguments, partial(self._secret, caller))

    def _secret(self, caller: Agent, argument: str) -> str:
        """Returns what to send for an argument that the log hid: the caller's token, or else a placeholder."""
        if argument in _TOKEN_ARGUMENTS and caller.token:
            return caller.token
        if argument == "recovery_token" and caller.recovery_token:
            return caller.recovery_token
        name = re.sub("[^a-z0-9]+", "_", argument.lower()).strip("_") or "secret"
        return self._traffic.placeholders.setdefault(name, secrets.token_urlsafe(32))


def _unhidden(value: Any, secret: Callable[[str], str], key: str = "") -> Any:
    """Returns a copy in which each hidden value is `secret(its key)`."""
    if isinstance(value, dict):
        return {inner: _unhidden(item, secret, inner) for inner, item in value.items()}
    if isinstance(value, list):
        return [_unhidden(item, secret, key) for item in value]
    return secret(key) if value == _HIDDEN else value


def _json_in(result: Json) -> Json:
    try:
        return dict(json.loads(result["content"][0]["text"]))
    except (LookupError, TypeError, ValueError):
        return {}


def _rpc(number: int, **members: Any) -> str:
    return json.dumps({"jsonrpc": "2.0", "id": number, **members}, ensure_ascii=False)
