"""Chooses the exchanges that the page shows, and keeps them within its budget.

The first step of each difference comes first, then the first step of each pair of values, then the other steps that
failed, and last those that passed.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from samewire.events import Event, Request
from samewire.model.phrases import plural, shortened, visible
from samewire.model.results import Difference, Result
from samewire.reports.page.columns import Row, one_column, size_of, two_columns
from samewire.reports.page.lines import lines_of
from samewire.reports.page.traffic import Exchange, StepTraffic, Traffic
from samewire.reports.wording import FAILED

BUDGET = 4_000_000  # characters, for all exchanges
PART_BUDGET = 60_000  # for one request, or one pair of answers
MAX_STEPS = 2_000
MAX_PASSED = 500  # of those steps: they are seldom read, and each takes time to lay out
_SMALLEST_PART = 2_000


class Part(NamedTuple):
    """One box of an exchange on the page."""

    title: str
    columns: tuple[str, ...]  # the headings of two columns, or none for a single one
    rows: list[Row]
    folded: bool = False  # it is closed until the reader opens it


class ShownStep(NamedTuple):
    request: str  # its method and its real target
    parts: list[Part]


def exchanges(result: Result) -> dict[int, ShownStep]:
    """Returns the steps that the page has room for, by their number."""
    ranks = _ranks(result)
    if not ranks:
        return {}
    traffic = Traffic(ranks)
    traffic.read(result.capture, result.trace)
    differences: defaultdict[int, list[Difference]] = defaultdict(list)
    for difference in result.differences:
        for number in difference.steps:
            differences[number].append(difference)
    # With many differences each gets less, so that the last one still has its exchange.
    examples = sum(rank == 0 for rank in ranks.values())
    part_budget = max(min(PART_BUDGET, BUDGET // (2 * examples + 1)), _SMALLEST_PART)
    shown, spent = {}, 0
    for number in ranks:
        step = traffic.steps.pop(number, None)
        if not step or not step.own.recorded:
            continue
        parts = list(_parts(step, differences[number], part_budget))
        spent += sum(size_of(part.rows) for part in parts)
        if spent > BUDGET:
            break
        shown[number] = ShownStep(_request_line(step.own), parts)
    return shown


def _ranks(result: Result) -> dict[int, int]:
    """Returns the rank of each step that may be shown, in the order of their ranks."""
    groups = [
        [number for difference in result.differences for number in difference.steps[:1]],
        [number for difference in result.differences for pair in difference.pairs for number in pair.steps[:1]],
        [step.number for step in result.steps if step.outcome in FAILED],
        [step.number for step in result.steps if step.outcome not in FAILED][:MAX_PASSED],
    ]
    ranks: dict[int, int] = {}
    for rank, numbers in enumerate(groups):
        for number in numbers:
            if len(ranks) < MAX_STEPS:
                ranks.setdefault(number, rank)
    return ranks


def _parts(step: StepTraffic, differences: Sequence[Difference], budget: int) -> Iterator[Part]:
    of_calls = [each for each in differences if any(label.startswith("call ") for label in each.labels)]
    of_step = [each for each in differences if not all(label.startswith("call ") for label in each.labels)]
    yield from _own_parts(step.own, of_step, budget)
    for call in step.calls:
        yield from _call_parts(call, of_calls, budget // len(step.calls))
    if step.more_calls:
        yield Part("More calls", (), [Row("note", f"{plural(step.more_calls, 'call')}, not on this page")])
    if not step.whole:
        yield Part("Too large", (), [Row("note", "some of this step's events are not on this page")])


def _own_parts(own: Exchange, differences: Sequence[Difference], budget: int) -> Iterator[Part]:
    recorded_request, recorded_answer = lines_of(own.recorded[:1]), lines_of(own.recorded[1:])
    if not _was_sent(own):
        yield Part("Request, as recorded", (), one_column(recorded_request, budget))
        yield Part("Recorded answer", (), one_column(recorded_answer, budget))
        return
    sent = lines_of(own.live[:1])
    yield Part("Request, as sent to the candidate", (), one_column(sent, budget))
    if any(line.place != "header host" for line in set(sent) ^ set(recorded_request)):
        yield Part("Request, as recorded", (), one_column(recorded_request, budget), folded=True)
    answers = two_columns(recorded_answer, lines_of(own.live[1:]), differences, budget)
    yield Part("Answer", ("recorded", "candidate"), answers)


def _call_parts(call: Exchange, differences: Sequence[Difference], budget: int) -> Iterator[Part]:
    name = _request_line(call)
    if not name:
        return
    rows = two_columns(lines_of(call.recorded[:1]), lines_of(call.live[:1]), differences, budget)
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
