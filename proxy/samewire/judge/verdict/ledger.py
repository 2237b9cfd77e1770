"""Keeps what the comparisons have found so far: each step's outcome, the differences, and what was explained."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace

from samewire.events import Event, Message
from samewire.judge.comparison import Mismatch
from samewire.judge.evidence import Instability
from samewire.judge.explanation import Explanation
from samewire.judge.operation import Operation
from samewire.judge.verdict.causes import Answer
from samewire.judge.verdict.findings import Findings
from samewire.judge.verdict.forgiven import Forgiven
from samewire.judge.verdict.instability import unexcused
from samewire.judge.verdict.strictness import ValueCounts
from samewire.judge.verdict.study import Study
from samewire.model.places import Place, general
from samewire.model.results import Difference, Outcome, Step
from samewire.rules import Rules

# A step keeps the gravest outcome that it has had. One that had diverged before a message was blocked stays divergent.
_GRAVITY: dict[Outcome, int] = {"identical": 0, "skipped": 0, "blocked": 1, "divergent": 2, "errored": 3}
_OPEN_ANSWERS = 32  # how many answers wait for the rest of their events, before the oldest is grouped as it is
_MAX_WAITING = 1000  # mismatches of one such answer


class Ledger:
    def __init__(self, steps: int, study: Study | None, unjudged: Mapping[int, Instability]) -> None:
        """In the `unjudged` steps, the mismatches that their instability excuses are dropped."""
        self.steps = [Step(number, "") for number in range(1, steps + 1)]
        self.findings = Findings()
        self.forgiven = Forgiven()
        self.values = ValueCounts(steps)
        self.first_to_fail: Operation | None = None
        self.study, self._unjudged = study, unjudged
        self._open_answers: deque[Answer] = deque()

    @property
    def lists_new_ids(self) -> bool:
        return self.study is not None and self.study.lists_new_ids

    def step(self, number: int) -> Step:
        return self.steps[number - 1]

    def report(
        self, operation: Operation, mismatches: list[Mismatch], line: int, events: tuple[Event, Event] | None = None
    ) -> None:
        """Enters mismatches against a step.

        `line` is where the capture has what they differ from, and `events` are the two that were compared, if any.
        """
        if mismatches and (instability := self._unjudged.get(operation.step.number)):
            mismatches = unexcused(instability, mismatches, events)
        if not mismatches:
            return
        step = operation.step
        if not (self.study and self.study.only_observes):
            answer = self._answer_to(operation, events)
            answer.mismatches += [(mismatch, line) for mismatch in mismatches]
            if events:
                answer.note_events(*events)
        for mismatch in mismatches:
            outcome: Outcome = "divergent"
            if mismatch.change == "errored" or mismatch.change == "blocked":
                outcome = mismatch.change
            if _GRAVITY[outcome] > _GRAVITY[step.outcome]:
                step.outcome = outcome
        if self.study:
            self.study.note_mismatches(operation, mismatches, events)
        if self.first_to_fail is None or step.number < self.first_to_fail.step.number:
            self.first_to_fail = operation

    def _answer_to(self, operation: Operation, events: tuple[Event, Event] | None) -> Answer:
        """An error can come last, as in a trailer, and be the cause of mismatches before it. So they wait for it."""
        # A stream that a GET has opened is no single answer: each of its messages stands alone.
        stands_alone = operation.method == "GET" and events is not None and isinstance(events[0], Message)
        for answer in reversed(self._open_answers):
            if answer.operation is operation and not stands_alone and len(answer.mismatches) < _MAX_WAITING:
                return answer
        if len(self._open_answers) >= _OPEN_ANSWERS:
            self.findings.add(self._open_answers.popleft())
        # With a copy of the operation, no later mismatch joins an answer that stands alone.
        self._open_answers.append(Answer(replace(operation) if stands_alone else operation))
        return self._open_answers[-1]

    def differences(self, rules: Rules) -> list[Difference]:
        while self._open_answers:
            self.findings.add(self._open_answers.popleft())
        return self.findings.differences(rules)

    def explain(self, operation: Operation, explanations: list[Explanation]) -> None:
        if explanations:
            self.values.add_explained(operation, explanations)
        for explanation in explanations:
            self.forgiven.add(operation, explanation)

    def note_new_ids(self, operation: Operation, new_ids: list[tuple[Place, bool]]) -> None:
        """Notes for `learn` where ids were first shown, and whether both sides had the same."""
        if self.study:
            for place, equal in new_ids:
                key = operation.label, general(place)
                self.study.steady[key] = self.study.steady.get(key, True) and equal
