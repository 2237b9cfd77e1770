"""Chooses the exchanges that the page shows, reads them from the capture and the trace, and lays them out.

The first step of each difference comes first, then the first step of each pair of values, then the other steps that
failed, and last those that passed. A step's *rank*, from 0 to 3, says which of these it is.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from samewire.capture import Reader
from samewire.events import Event, Message, Request
from samewire.model.errors import Unverified
from samewire.model.phrases import plural, shortened, visible
from samewire.model.results import Difference, Result
from samewire.protocols import answered_id, asks_in, conversation_of
from samewire.reports.page.columns import Row, one_column, size_of, two_columns
from samewire.reports.page.lines import lines_of
from samewire.reports.page.tables import RowTable, tables_of
from samewire.reports.wording import FAILED, listed_steps, steps_of

BUDGET = 4_000_000  # characters, for all exchanges
PART_BUDGET = 60_000  # for one request, or one pair of answers
MAX_STEPS = 2_000
MAX_PASSED = 500  # of those steps: they are seldom read, and each takes time to lay out
_SMALLEST_PART = 2_000
_MAX_CALLS = 20  # of one step
_MAX_EVENTS = 2_000  # of one exchange
_MAX_HELD = 32 << 20  # characters of bodies in memory, for each file and each rank of steps


class Part(NamedTuple):
    """One box of an exchange on the page."""

    title: str
    columns: tuple[str, ...]  # the headings of two columns, or none for a single one
    rows: list[Row]
    folded: bool = False  # it is closed until the reader opens it


class ShownStep(NamedTuple):
    request: str  # its method and its real target
    parts: list[Part]
    tables: list[RowTable]  # the rows that it wrote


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


def has_answers(result: Result) -> bool:
    """Without a trace, `compare` names the recording that it began with, whose answers were never compared."""
    return bool(result.trace or not result.old_runs)


def exchanges(result: Result) -> dict[int, ShownStep]:
    """Returns the steps that the page has room for, by their number."""
    ranks = _ranks(result)
    if not ranks or not has_answers(result):
        return {}
    traffic = TrafficCollector(ranks)
    traffic.read(result.capture, result.trace)
    differences: defaultdict[int, list[Difference]] = defaultdict(list)
    for difference in result.differences:
        for number in () if difference.is_in_rows else difference.steps:
            differences[number].append(difference)
    # With many differences each gets less, so that the last one still has its exchange.
    examples = sum(rank == 0 for rank in ranks.values())
    part_budget = max(min(PART_BUDGET, BUDGET // (2 * examples + 1)), _SMALLEST_PART)
    shown, spent = {}, 0
    for number in ranks:
        step = traffic.steps.pop(number, StepTraffic())
        parts = list(_parts(step, differences[number], number, part_budget)) if step.own.recorded else []
        tables = tables_of(result.writes, number, part_budget) if result.writes else []
        spent += sum(size_of(part.rows) for part in parts) + sum(table.size for table in tables)
        if spent > BUDGET:
            break
        if parts or tables:
            shown[number] = ShownStep(_request_line(step.own), parts, tables)
    return shown


def _ranks(result: Result) -> dict[int, int]:
    """Returns the rank of each step that may be shown, in the order of their ranks."""
    steps = [step for step, _ in listed_steps(result)]
    groups = [
        [number for difference in result.differences for number in steps_of(result, difference)[:1]],
        [number for each in result.differences for pair in each.pairs for number in steps_of(result, pair)[:1]],
        [step.number for step in steps if step.outcome in FAILED],
        [step.number for step in steps if step.outcome not in FAILED][:MAX_PASSED],
    ]
    ranks: dict[int, int] = {}
    for rank, numbers in enumerate(groups):
        for number in numbers:
            if len(ranks) < MAX_STEPS:
                ranks.setdefault(number, rank)
    return ranks


def _parts(step: StepTraffic, differences: Sequence[Difference], number: int, budget: int) -> Iterator[Part]:
    of_calls = [each for each in differences if any(label.startswith("call ") for label in each.labels)]
    of_step = [each for each in differences if not all(label.startswith("call ") for label in each.labels)]
    yield from _own_parts(step.own, of_step, number, budget)
    for call in step.calls:
        yield from _call_parts(call, of_calls, number, budget // len(step.calls))
    if step.more_calls:
        yield Part("More calls", (), [Row("note", f"{plural(step.more_calls, 'call')}, not on this page")])
    if not step.whole:
        yield Part("Too large", (), [Row("note", "some of this step's events are not on this page")])


def _own_parts(own: Exchange, differences: Sequence[Difference], number: int, budget: int) -> Iterator[Part]:
    recorded_request = lines_of(own.recorded[:1])
    if not _was_sent(own):
        yield Part("Request, as recorded", (), one_column(recorded_request, budget))
        yield Part("Recorded answer", (), one_column(lines_of(own.recorded[1:]), budget))
        return
    sent = lines_of(own.live[:1])
    yield Part("Request, as sent to the candidate", (), one_column(sent, budget))
    if any(line.place != "header host" for line in set(sent) ^ set(recorded_request)):
        yield Part("Request, as recorded", (), one_column(recorded_request, budget), folded=True)
    answers = two_columns(own.recorded[1:], own.live[1:], differences, number, budget)
    yield Part("Answer", ("recorded", "candidate"), answers)


def _call_parts(call: Exchange, differences: Sequence[Difference], number: int, budget: int) -> Iterator[Part]:
    name = _request_line(call)
    if not name:
        return
    rows = two_columns(call.recorded[:1], call.live[:1], differences, number, budget)
    differs = any(row.kind == "reported" for row in rows)
    yield Part(f"The service's call: {name}", ("recorded", "candidate"), rows, folded=not differs)
    if call.recorded[1:]:
        answer = one_column(lines_of(call.recorded[1:]), budget)
        yield Part("The recorded answer to that call", (), answer, folded=True)


def _was_sent(exchange: Exchange) -> bool:
    return bool(exchange.live) and isinstance(exchange.live[0], Request)


def _request_line(exchange: Exchange) -> str:
    first: list[Event] = [*exchange.live[:1], *exchange.recorded[:1]]
    request = next((event for event in first if isinstance(event, Request)), None)
    return visible(shortened(f"{request.method} {request.target}", 300)) if request else ""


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
            conversation = conversation_of(event) or self._conversations[event.exchange]
            self._conversations[event.exchange] = conversation
            if self._asked:
                return self._asked.pop((conversation, answered_id(event)), None)
        return None


class TrafficCollector:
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
