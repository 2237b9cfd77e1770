"""Follows the agents in a relay's log, to tell whose token each call carried.

The log hides a token behind a bare `<REDACTED>`, and holds no headers. But it omits the calls that the relay refused
for their token, so a logged call carried a valid one. Most calls name their caller. For the others, an answer may
show who it was, and otherwise any live agent that may call the tool gets the same answers.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from samewire.importers.relay_standups import Standups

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


class Call(NamedTuple):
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

    def caller_of(self, call: Call) -> Agent:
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

    def _any_that_fits(self, call: Call) -> Agent:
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

    def follow(self, call: Call) -> None:
        """Notes what a call changed about the agents."""
        for message in call.answer.get("messages") or ():
            notice = _NOTICE.search(str(message.get("content")))
            if notice and notice[1] in self._agents:  # a managed agent learns of its new token only here
                self._issue(self._agents[notice[1]], notice[2])
        name = call.arguments.get("target_agent_name") or call.named_caller or call.arguments.get("name")
        if name and call.answer.get("success", "error" not in call.answer):
            self._change(self._agents.setdefault(name, Agent()), call)

    def _change(self, agent: Agent, call: Call) -> None:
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
        """An old notice can be read again, so only a token that is seen for the first time is the newest."""
        if isinstance(token, str) and token not in self._issued:
            self._issued.add(token)
            agent.token = token
