"""Keeps each step's outcome, the differences and what was explained, and at the end draws the result from them."""

from collections import deque
from dataclasses import dataclass, replace

from samewire.events import Event, Message
from samewire.judge.comparison import Mismatch
from samewire.judge.explanation import Explanation, Reason
from samewire.judge.operation import Operation
from samewire.judge.plan import Plan
from samewire.judge.terms import Terms
from samewire.judge.verdict import old_runs
from samewire.judge.verdict.causes import Answer
from samewire.judge.verdict.findings import Findings
from samewire.judge.verdict.forgiven import Forgiven
from samewire.judge.verdict.hints import NewCookies, refused_stand_in, stand_in_may_explain
from samewire.judge.verdict.remedies import Acceptance
from samewire.judge.verdict.strictness import ValueCounts
from samewire.judge.verdict.study import Study
from samewire.judge.verdict.symptoms import Symptoms
from samewire.model.needs import Need
from samewire.model.phrases import plural
from samewire.model.places import Place, general
from samewire.model.results import Outcome, Result, Step, Verdict
from samewire.rules import Rules
from samewire.rules.headings import START_UP

# A step keeps the gravest outcome that it has had. One that had diverged before a message was blocked stays divergent.
_GRAVITY: dict[Outcome, int] = {"identical": 0, "skipped": 0, "blocked": 1, "divergent": 2, "errored": 3}
_OPEN_ANSWERS = 32  # how many answers wait for the rest of their events, before the oldest is grouped as it is
_MAX_WAITING = 1000  # mismatches of one such answer


@dataclass
class Tally:
    """Counts that say how much a replay tested."""

    answers: int = 0  # responses of the candidate
    compared: int = 0  # identical steps whose answers were compared
    uncompared: int = 0  # identical steps for which the recording has no answer
    recorded_refusals: int = 0
    bad_requests: int = 0  # other refusals in the recording, such as a 400
    retries: int = 0  # answers with status 429 that were waited out


class Ledger:
    def __init__(self, plan: Plan, terms: Terms, study: Study | None, acceptance: Acceptance) -> None:
        self._plan, self._terms, self.study, self.acceptance = plan, terms, study, acceptance
        self.steps = [Step(number, "", id=step.id) for number, step in enumerate(plan.planned, 1)]
        self.findings = Findings(acceptance.verbs)
        self._symptoms = Symptoms(plan.evidence, acceptance.verbs)
        self.forgiven = Forgiven()
        self.values = ValueCounts(plan.steps)
        self.tally = Tally()
        self.new_cookies = NewCookies()
        self.first_to_fail: Operation | None = None
        self._missing: set[Need] = set()  # the credentials for want of which a step may have failed
        self._excused: set[int] = set()  # steps without an answer, which the old build sometimes lacked too
        self._open_answers: deque[Answer] = deque()

    def step(self, number: int) -> Step:
        return self.steps[number - 1]

    def report(
        self, operation: Operation, mismatches: list[Mismatch], line: int, events: tuple[Event, Event] | None = None
    ) -> list[Mismatch]:
        """Enters mismatches against a step, and returns those that nobody has accepted.

        `line` is where the capture has what they differ from, and `events` are the two that were compared, if any.
        """
        found = mismatches
        instability = self._plan.evidence.unstable.get(operation.step.id)
        if mismatches and instability and operation.label != START_UP:
            mismatches = old_runs.unexcused(instability, mismatches, events)
        if operation.step.probe:
            mismatches = old_runs.outside_crashes(mismatches, events)
        if mismatches and not (self.study and self.study.only_observes):
            mismatches, accepted = self.acceptance.sift(operation, mismatches, events)
            self.explain(operation, accepted)
            found = mismatches if accepted else found
            if mismatches and self._plan.evidence.runs:
                mismatches = self._without_rare_noise(operation, mismatches)
        if not mismatches:
            return found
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
        if operation.stand_ins and any(stand_in_may_explain(operation, each) for each in mismatches):
            self._missing.update(operation.stand_ins)
        if self.study:
            self.study.note_mismatches(operation, mismatches, events)
        if self.first_to_fail is None or step.number < self.first_to_fail.step.number:
            self.first_to_fail = operation
        return found

    def _without_rare_noise(self, operation: Operation, mismatches: list[Mismatch]) -> list[Mismatch]:
        """Forgives what the old build showed too. Until the end, a step without an answer keeps that outcome."""
        left = self._symptoms.without_noise(operation, mismatches)
        if len(left) < len(mismatches):
            self.explain(operation, [Explanation(Reason.RARE_NOISE)])
        change = mismatches[0].change
        if not left and (change == "errored" or change == "blocked"):
            operation.step.outcome = change
            self._excused.add(operation.step.number)
        return left

    def _answer_to(self, operation: Operation, events: tuple[Event, Event] | None) -> Answer:
        """Returns the open answer that collects an operation's mismatches, or begins one.

        Mismatches are not grouped at once, because the error that caused them can come last, as in a trailer.
        """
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

    def explain(self, operation: Operation, explanations: list[Explanation]) -> None:
        """Enters what differed and was forgiven, by a binding, the clock or a rule."""
        if explanations:
            self.values.add_explained(operation, explanations)
        for explanation in explanations:
            self.forgiven.add(operation, explanation)
        if self.study:
            self.study.note_explanations(explanations)

    def note_new_ids(self, operation: Operation, new_ids: list[tuple[Place, bool]]) -> None:
        """Notes for `learn` where ids were first shown, and whether both sides had the same."""
        if self.study:
            for place, equal in new_ids:
                key = operation.label, general(place)
                self.study.steady[key] = self.study.steady.get(key, True) and equal

    def result(self, capture: str, gaps: list[str], rules: Rules) -> Result:
        """Draws the result, once every step has been judged."""
        plan, terms = self._plan, self._terms
        while self._open_answers:
            self.findings.add(self._open_answers.popleft())
        for number in self._excused - {each.step for each in self._symptoms.found}:
            self.step(number).outcome = "skipped"
        old_runs.skip_unstable(self.steps, plan.evidence)
        missing = [need for need in plan.needs if need in self._missing]
        verdict, reason = self._verdict(capture, gaps, missing)
        result = Result(verdict, capture, reason, target=terms.target, steps=self.steps, overlapped=plan.overlapped)
        result.differences, result.missing = self.findings.differences(self.steps, verdict != "unverified"), missing
        result.symptoms, result.has_gaps = self._symptoms.found, bool(gaps)
        result.explained, result.guesses = self.forgiven.reasons, self.forgiven.guesses()
        result.rules = self.forgiven.rule_uses(rules)
        result.strictness = self.values.strictness(self.steps)
        result.until = terms.until if terms.until < len(self.steps) else 0
        result.warnings = _warnings(result, gaps, self.tally, terms) + self.values.warnings()
        if self.forgiven.unlisted_guesses:
            result.warnings.append(f"{self.forgiven.unlisted_guesses:,} more guesses are at places that are not listed")
        result.warnings += self.new_cookies.warnings()
        old_runs.add_to(result, plan.evidence, same_key=terms.same_key)
        if result.old_runs:
            result.old_runs.refusals = self.tally.recorded_refusals + self.tally.bad_requests
        if self.study:
            self.study.result = result
        return result

    def _verdict(self, capture: str, gaps: list[str], missing: list[Need]) -> tuple[Verdict, str]:
        """Returns the verdict, and its reason where the differences do not show it."""
        first = self.first_to_fail
        if first is None:
            # An unstable step is compared, and then counts as skipped.
            if not self.tally.compared or all(step.outcome == "skipped" for step in self.steps):
                return "unverified", f"{capture}: no step was compared"
            return "best-effort" if gaps else "verified", ""
        if not self.tally.answers:
            hint = "; if it asks for a client certificate, give one that it accepts with --client-cert"
            is_tls = self._terms.target.startswith("https:")
            return "unverified", f"the candidate at {self._terms.target} answered no request{hint if is_tls else ''}"
        if first.stand_ins and first.live_refusal and not (first.recorded_refusal or first.step.probe):
            return "unverified", refused_stand_in(first, missing, self._plan)
        return "diverged", ""


def _warnings(result: Result, gaps: list[str], tally: Tally, terms: Terms) -> list[str]:
    warnings, half = [], len(result.steps) / 2
    if gaps:
        warnings.append(f"the capture is best-effort: {'; '.join(gaps[:5])}")
    if tally.recorded_refusals > half:
        warnings.append("most recorded answers are refusals, so little was tested")
    if result.counts()["skipped"] > half and not terms.until:
        warnings.append("most steps were skipped")
    noted = [step for step in result.steps if step.note]
    if dependants := [step for step in noted if step.outcome == "skipped"]:
        first = dependants[0]
        warnings.append(f"{len(dependants)} steps were skipped for want of a value; step {first.number}: {first.note}")
    if streams := [step for step in noted if step.outcome != "skipped"]:
        first = streams[0]
        warnings.append(f"only a part of {plural(len(streams), 'stream')} was sent; step {first.number}: {first.note}")
    if tally.uncompared:
        warnings.append(f"{tally.uncompared} steps were sent but not compared: the recording has no answer")
    if tally.retries:
        warnings.append(f"{tally.retries} answers with status 429 were waited out")
    return warnings
