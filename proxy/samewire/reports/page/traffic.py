"""Reads the events of chosen steps, with their calls, from a capture and its trace."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from samewire.capture import Reader
from samewire.events import Event, Message, Request
from samewire.model.errors import Unverified
from samewire.protocols import answer_id, asks_in, conversation_of, messages_in

_MAX_CALLS = 20  # of one step
_MAX_EVENTS = 2_000  # of one exchange
_MAX_HELD = 32 << 20  # characters of bodies in memory, for each file and each rank of steps


@dataclass
class Exchange:
    """The events of one step or call on both sides. Each list begins with the request, or is empty."""

    recorded: list[Event] = field(default_factory=list)
    live: list[Event] = field(default_factory=list)


@dataclass
class StepTraffic:
    own: Exchange = field(default_factory=Exchange)
    calls: list[Exchange] = field(default_factory=list)  # those that the service made before the next step began
    more_calls: int = 0
    whole: bool = True  # false if its bodies found no room in memory


class _Askers:
    """Finds the step that a message on a listening stream answers, since its differences are reported there."""

    def __init__(self) -> None:
        self._conversations: dict[int, str] = {}  # of each GET that is still open
        self._asked: dict[tuple[str, str], int] = {}  # the exchange, by conversation and id

    def note(self, event: Event, *, is_shown: bool) -> int | None:
        """Takes each event of a step. Returns the exchange of the request that it answers, if that is another."""
        if isinstance(event, Request) and event.method == "GET":
            self._conversations[event.exchange] = conversation_of(event)
        elif isinstance(event, Request) and is_shown:
            self._asked.update({(conversation_of(event), ask.id): event.exchange for ask in asks_in(event)})
        elif event.is_last:
            self._conversations.pop(event.exchange, None)
        elif isinstance(event, Message) and event.exchange in self._conversations:
            return self._asker_of(event)
        return None

    def _asker_of(self, message: Message) -> int | None:
        conversation = conversation_of(message) or self._conversations[message.exchange]
        self._conversations[message.exchange] = conversation
        answers = messages_in(message) if self._asked else []
        return self._asked.pop((conversation, answer_id(answers[0])), None) if answers else None


class Traffic:
    """Collects the traffic of the steps in `ranks`. Each rank has its own room, so the best is never crowded out."""

    def __init__(self, ranks: Mapping[int, int]) -> None:
        self.steps: dict[int, StepTraffic] = {}
        self._ranks = ranks
        self._step_numbers: dict[int, int] = {}  # by exchange in the capture
        self._exchanges: dict[int, tuple[int, Exchange]] = {}  # likewise, each with its step
        self._held: dict[int, int] = {}

    def read(self, capture: str, trace: str) -> None:
        """Reads what it can. A file that has gone since the replay costs the page its exchanges, and nothing more."""
        if not os.path.isfile(capture):
            return
        try:
            self._read_capture(Reader(Path(capture)))
            self._held.clear()
            if trace:
                self._read_trace(Reader(Path(trace)))
        except Unverified:
            self.steps.clear()

    def _read_capture(self, events: Iterable[Event]) -> None:
        step, askers = 0, _Askers()
        for event in events:
            if isinstance(event, Request) and event.sender == "peer":
                step += 1
                self._step_numbers[event.exchange] = step
                if step in self._ranks:
                    self._exchanges[event.exchange] = step, self.steps.setdefault(step, StepTraffic()).own
            elif isinstance(event, Request) and (call := self._new_call(step)):
                self._exchanges[event.exchange] = call
            for number, exchange in self._homes(event, askers):
                self._keep(event, exchange.recorded, number)

    def _read_trace(self, events: Iterable[Event]) -> None:
        """A step has the same exchange number in both files. A call has its own, and names the one that answered it."""
        step, askers = 0, _Askers()
        for event in events:
            homes = []
            if isinstance(event, Request) and event.sender == "daemon":
                homes = self._homes_of_live_call(event, step)
            elif event.exchange in self._step_numbers:
                step = max(step, self._step_numbers[event.exchange])
                homes = self._homes(event, askers)
            for number, exchange in homes:
                self._keep(event, exchange.live, number)

    def _homes(self, event: Event, askers: _Askers) -> list[tuple[int, Exchange]]:
        """Returns the chosen exchanges that show an event, each with its step."""
        asker = askers.note(event, is_shown=event.exchange in self._exchanges)
        return [self._exchanges[number] for number in (event.exchange, asker) if number in self._exchanges]

    def _homes_of_live_call(self, call: Request, step: int) -> list[tuple[int, Exchange]]:
        home = self._exchanges.get(call.pairs)
        if not call.pairs or (home and home[1].live):  # it is an extra one
            home = self._new_call(step)
        return [home] if home else []

    def _new_call(self, step: int) -> tuple[int, Exchange] | None:
        step = max(step, 1)  # a call at start-up counts towards the first step
        if step not in self._ranks:
            return None
        traffic = self.steps.setdefault(step, StepTraffic())
        if len(traffic.calls) >= _MAX_CALLS:
            traffic.more_calls += 1
            return None
        traffic.calls.append(Exchange())
        return step, traffic.calls[-1]

    def _keep(self, event: Event, events: list[Event], step: int) -> None:
        rank = self._ranks[step]
        held = self._held.get(rank, 0) + len(event.body)
        if held > _MAX_HELD or len(events) >= _MAX_EVENTS:
            self.steps[step].whole = False
        else:
            self._held[rank] = held
            events.append(event)
