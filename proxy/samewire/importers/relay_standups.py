"""Reads from the answers of `get_standup` who made a call.

That tool lists each agent's last calls. So a call that is sent with the wrong agent's token changes a later answer.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from datetime import datetime
from typing import Any

_LISTED = 3  # calls of each agent


def seconds_of(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


class Standups:
    """Show it the whole log with `add` before you ask."""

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
