"""Finds the steps in which an inferred rule leaves nothing of the body to compare.

The builds would agree there whatever the new one said, so such a step is no more reproduced than one that both refuse.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from samewire.capture import Reader
from samewire.events import Event, Message, Response
from samewire.judge.evidence import Limit, digest_of
from samewire.judge.plan import Plan
from samewire.judge.verdict.study import Observation
from samewire.model.places import BODY, selector_for

_FORGIVE_ANY_BODY = frozenset(("ignore", "any string", "any list", "any object"))


def unchecked_steps(baseline: Path, plan: Plan, limits: Sequence[Limit], seen: Iterable[Observation]) -> set[int]:
    """`seen` are the mismatches between the old runs, before any rule was inferred for them."""
    wide = {
        limit.heading: limit
        for limit in limits
        if limit.selector == selector_for(BODY) and _FORGIVE_ANY_BODY.intersection(limit.verbs)
    }
    varied = {
        each.exchange: wide[each.label]
        for each in seen
        if each.label in wide and each.mismatch.place == BODY and each.exchange not in plan.calls
    }
    if not varied:
        return set()
    checked = set()
    for event in Reader(baseline):
        is_answer = isinstance(event, Response | Message) and event.sender == "daemon"
        if is_answer and event.exchange in varied and _is_checked(event, varied[event.exchange]):
            checked.add(event.exchange)
    return {step for exchange, step in plan.step_numbers().items() if exchange in varied and exchange not in checked}


def _is_checked(answer: Event, limit: Limit) -> bool:
    """A rule that is limited to one line of a text, or to one message of a stream, leaves the others to compare."""
    body = answer.digest or answer.body
    if not body or not limit.values:
        return False
    return digest_of(body) not in limit.values and digest_of(answer.document.tree) not in limit.values
