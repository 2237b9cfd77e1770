"""Follows the agents in a relay's log, to tell whose token each call carried.

The log hides a token behind a bare `<REDACTED>`, and holds no headers. But it omits the calls that the relay refused
for their token, so a logged call carried a valid one. Most calls name their caller. For the others, an answer may
show who it was, and otherwise any live agent that may call the tool gets the same answers.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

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
        self._call_times[tool].append(time)
        for agent in answer.get("active_agents", ()) if tool == "get_standup" else ():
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
