"""Names each mismatch with a baseline so that another run, of either build, gives the same mismatch the same name.

`compare` counts in which runs a name comes up. The evidence of a baseline lists those that the old build showed too.
"""

import hashlib
from collections import Counter

from samewire.baseline import Evidence
from samewire.bodies.values import ABSENT, literal, type_of
from samewire.judge.comparison import Mismatch
from samewire.judge.operation import Operation
from samewire.judge.verdict.changes import VerbWriter
from samewire.judge.verdict.old_runs import changed_ending
from samewire.model.phrases import shortened, visible
from samewire.model.places import selector_for
from samewire.model.results import Symptom

_SHOWN = 120  # characters of a change


class Symptoms:
    """Collects the symptoms of one run."""

    def __init__(self, evidence: Evidence, verbs: VerbWriter) -> None:
        self._rare, self._verbs = evidence.rare, verbs
        self._counts: Counter[str] = Counter()
        self.found: list[Symptom] = []

    def without_noise(self, operation: Operation, mismatches: list[Mismatch]) -> list[Mismatch]:
        """Notes the mismatches of one event, and returns those that the old build is not known to show too."""
        ending = changed_ending(mismatches, None) or ()
        statuses = [each for each in mismatches if each.change == "status"]
        if statuses and len(set(ending)) == 2:  # all that differs in an error page is one symptom
            return mismatches if self._counts_against(operation, statuses[0]) else []
        return [each for each in mismatches if self._counts_against(operation, each)]

    def _counts_against(self, operation: Operation, mismatch: Mismatch) -> bool:
        symptom = self._symptom(operation, mismatch)
        if not symptom.is_pinned and (symptom.key in self._rare or symptom.spot in self._rare):
            return False
        self.found.append(symptom)
        return True

    def _symptom(self, operation: Operation, mismatch: Mismatch) -> Symptom:
        place, change, step = mismatch.place, mismatch.change, operation.step
        if place:
            verb = mismatch.sightings[0].verb
        elif change in ("errored", "blocked"):
            verb = change
        else:
            verb = self._verbs.with_placeholders(f"{mismatch.old} -> {mismatch.new}")
        may_be_late = operation.request.sender == "daemon"  # a call, or a row
        is_extra = may_be_late and change == "added" and (mismatch.part or not place)
        is_extra |= mismatch.lone and not mismatch.part  # an update
        where = () if is_extra else (step.id, operation.label)  # an extra call or row may land beside any step
        recorded = "" if mismatch.old is ABSENT else literal(mismatch.old)
        spot = _digest(where, place, change, recorded, type_of(mismatch.new))
        key = _digest(spot, verb)
        self._counts[key] += 1  # two extra calls are another symptom than one
        return Symptom(
            key=_digest(key, self._counts[key]),
            spot=spot,
            step=step.number,
            label=operation.label,
            place=selector_for(place) if place else "",
            change=change,
            what=visible(shortened(verb, _SHOWN)),
            may_be_late=may_be_late,
            is_pinned=bool(mismatch.rule and mismatch.rule.is_users_exact),
        )


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]
