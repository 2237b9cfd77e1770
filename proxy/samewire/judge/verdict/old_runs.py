"""Brings the evidence of a baseline into the verdict.

The values of a step that is unstable in the old build vary too much to be judged. But it may end only in a way in which
some old run ended, and what the user calls `exact` holds wherever the answer is of the recorded sort.
"""

from samewire.baseline import Evidence, Instability
from samewire.events import Event, Response
from samewire.judge.comparison import Mismatch
from samewire.judge.explanation import Reason
from samewire.judge.verdict.causes import is_error
from samewire.model.results import Guess, OldRuns, Result, Step


def summary(evidence: Evidence, steps: list[Step]) -> OldRuns:
    """Returns what the reports say of the old runs, with these steps under their present numbers."""
    lost = {step.number: evidence.lost[step.id] for step in steps if step.id in evidence.lost}
    unstable = {step.number: evidence.unstable[step.id].why for step in steps if step.id in evidence.unstable}
    causes = tuple(evidence.causes.get(steps[min(lost) - 1].id, ())) if lost else ()
    noise = list(dict.fromkeys(evidence.rare.values()))
    runs = min(evidence.runs.values())
    return OldRuns(runs, evidence.reproduced, lost, unstable, causes, noise, probe_notes=evidence.probe_notes)


def add_to(result: Result, evidence: Evidence, *, same_key: bool) -> None:
    """Tells a result what the old runs showed. An id or a secret that they all drew anew is no guess."""
    if not evidence.runs:
        return
    result.old_runs = summary(evidence, result.steps)
    result.overlapped &= not all(step.id for step in result.steps)  # the old build's answers came one at a time
    if not any(evidence.was_repeated(step.id) for step in result.steps):
        return

    def is_settled(guess: Guess) -> bool:
        if guess.kind == Reason.UNCOMPARED_SECRET and not same_key:
            return False
        return all(evidence.was_repeated(result.steps[number - 1].id) for number in guess.steps)

    result.guesses = [guess for guess in result.guesses if not is_settled(guess)]
    if same_key:
        result.explained.pop(Reason.UNCOMPARED_SECRET, None)
    if not result.guesses:
        counts = result.strictness
        result.strictness = counts._replace(guessed=0, explained=counts.explained + counts.guessed)


def skip_unstable(steps: list[Step], evidence: Evidence) -> None:
    """Marks the unstable steps that did not fail as skipped, since little of them was compared."""
    for step in steps:
        if step.id in evidence.unstable and step.outcome == "identical":
            step.outcome = "skipped"


def unexcused(
    instability: Instability, mismatches: list[Mismatch], events: tuple[Event, Event] | None
) -> list[Mismatch]:
    """Returns the mismatches that count though their step is unstable."""
    changed = changed_ending(mismatches, events)
    if changed is None:
        return list(filter(_is_pinned, mismatches))
    if changed[-1] in instability.endings:
        return [each for each in mismatches if each.change == "status" and _is_pinned(each)]
    return [each for each in mismatches if each.change in ("status", "errored", "blocked")] or mismatches


def outside_crashes(mismatches: list[Mismatch], events: tuple[Event, Event] | None) -> list[Mismatch]:
    """Where a probe crashes both builds, only their statuses count. The rest may be a traceback, with its lines."""
    if events and all(isinstance(each, Response) and each.status >= 500 for each in events):
        return [each for each in mismatches if each.change == "status"]
    return mismatches


def changed_ending(mismatches: list[Mismatch], events: tuple[Event, Event] | None) -> tuple[str, ...] | None:
    """Names the recorded and the live ending of a step, if they differ. Without an answer, it names only the live."""
    for each in mismatches:
        if each.change in ("errored", "blocked"):
            return (each.change,)
        if each.change == "status":
            return _class_of(int(each.old)), _class_of(int(each.new))
    if events and sort_of(events[0]) != sort_of(events[1]):
        return sort_of(events[0]), sort_of(events[1])
    return None


def sort_of(answer: Event) -> str:
    """A redirect is a sort of its own: it is how a here sends a stranger to its login, and how it accepts a form."""
    if is_error(answer):
        return "a refusal"
    if isinstance(answer, Response) and 300 <= answer.status < 400 and answer.status != 304:
        return "a redirect"
    return "a success"


def _class_of(status: int) -> str:
    """Each server error is a class of its own, so that an old build which is sometimes busy excuses no crash."""
    return str(status) if status >= 500 else f"{status // 100}xx"


def _is_pinned(mismatch: Mismatch) -> bool:
    return mismatch.rule is not None and mismatch.rule.is_users_exact
