"""Says what still holds in a step that is unstable in the old build.

Its values vary too much to be judged. But it may end only in a way in which some old run ended, and what the user
calls `exact` holds wherever the answer is of the recorded sort.
"""

from samewire.events import Event, Response
from samewire.judge.comparison import Mismatch
from samewire.judge.evidence import Instability
from samewire.judge.verdict.causes import is_error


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
