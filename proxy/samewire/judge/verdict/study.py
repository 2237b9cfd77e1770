"""All that the judge found in one run, ungrouped. Noise is inferred from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from samewire.events import Event, Response
from samewire.judge.carrying.bindings import Bindings
from samewire.judge.comparison import Mismatch
from samewire.judge.explanation import Explanation
from samewire.judge.operation import Operation
from samewire.judge.plan import Plan
from samewire.judge.values import runs_in
from samewire.judge.verdict.causes import is_error, quote
from samewire.judge.verdict.likeness import other_kind
from samewire.judge.verdict.old_runs import changed_ending, sort_of
from samewire.model.needs import Need
from samewire.model.phrases import shortened
from samewire.model.places import Place
from samewire.model.results import Result
from samewire.rules import Rule, Rules

_QUOTED = 100  # characters of an error


class Observation(NamedTuple):
    step: int
    exchange: int
    label: str
    mismatch: Mismatch


class Departure(NamedTuple):
    """A step that got another kind of answer than the recorded one, got none, or could not be sent."""

    step: int
    label: str
    what: str
    stand_ins: tuple[Need, ...]  # the credentials that it carried as stand-ins
    raced: bool


@dataclass
class Study:
    """The caller sets the first five fields, and the judge fills the others."""

    lists_new_ids: bool = False  # whether to fill `steady`, which makes comparing slower
    only_observes: bool = False  # nobody will read the result's differences, so they need not be grouped
    same_state: bool = False  # the run began with the capture's data, so another shape of answer is no departure
    borrowed_answers: bool = False  # each probe may still have the answer of the step that it was made from
    # Is shown the mismatches of each answer before they count, and returns `carry` rules that apply from then on.
    rules_to_add: Callable[[list[Observation]], list[Rule]] | None = None

    result: Result = field(default_factory=lambda: Result("unverified", ""))
    plan: Plan = field(default_factory=Plan)
    rules: Rules = field(default_factory=lambda: Rules([]))
    bindings: Bindings = field(default_factory=Bindings)  # the target's
    observations: list[Observation] = field(default_factory=list)
    forgiven: dict[Rule, list[Explanation]] = field(default_factory=dict)  # unless it `only_observes`
    departures: dict[int, Departure] = field(default_factory=dict)  # by step
    endings: dict[int, set[str]] = field(default_factory=dict)  # by step: both of them, if it ended in another way
    stale: dict[int, str] = field(default_factory=dict)  # exchanges that these rules would send otherwise: the method
    # By label and general place: whether all the ids that the daemon first gave there were equal on both sides.
    steady: dict[tuple[str, Place], bool] = field(default_factory=dict)
    shared_runs: set[str] = field(default_factory=set)  # the runs of letters and digits in both answers to a write

    def note_answers(self, operation: Operation, old: Event, new: Event) -> None:
        if operation.may_create:
            ours, theirs = (runs_in(f"{event.header('location')} {event.body}") for event in (old, new))
            self.shared_runs.update(set(ours).intersection(theirs))

    def note_explanations(self, explanations: list[Explanation]) -> None:
        """Keeps what the user's and the inferred rules forgave. A joined rule counts for each of its lines."""
        for each in explanations if not self.only_observes else ():
            if isinstance(each.reason, Rule) and not each.reason.shipped:
                for rule in each.reason.parts or (each.reason,):
                    self.forgiven.setdefault(rule, []).append(each)

    def note_mismatches(
        self, operation: Operation, mismatches: list[Mismatch], events: tuple[Event, Event] | None
    ) -> None:
        self.observations += observations_of(operation, mismatches)
        number = operation.step.number
        if changed := changed_ending(mismatches, events):
            self.endings.setdefault(number, set()).update(changed)
        if number not in self.departures and (what := _departure(mismatches, events, self.same_state)):
            raced = self.plan.step(number).raced
            self.departures[number] = Departure(number, operation.label, what, tuple(operation.stand_ins), raced)


def observations_of(operation: Operation, mismatches: list[Mismatch]) -> list[Observation]:
    parts = (part for each in mismatches for part in each.parts or (each,))  # noise in an asset gets a narrow rule
    return [Observation(operation.step.number, operation.request.exchange, operation.label, each) for each in parts]


def _departure(mismatches: list[Mismatch], events: tuple[Event, Event] | None, same_state: bool) -> str:
    """Says in words how an answer departs, or returns an empty text if it does not."""
    for mismatch in mismatches:
        if mismatch.change in ("blocked", "errored"):
            return str(mismatch.new)
    if events is None:
        return ""
    if sort_of(events[0]) == sort_of(events[1]):
        bodies_differ = any(each.place[:1] not in (("header",), ("cookie",)) for each in mismatches)
        return "" if same_state else other_kind(*events, bodies_differ=bodies_differ)
    return f"{_described(events[0])} became {_described(events[1])}"


def _described(answer: Event) -> str:
    details = [str(answer.status)] if isinstance(answer, Response) else []
    if is_error(answer) and (error := quote(answer)):
        details.append(shortened(error, _QUOTED))
    return f"{sort_of(answer)} ({', '.join(details)})" if details else sort_of(answer)
