"""Collects how the value at one place of one endpoint varied, and chooses the narrowest verbs that explain it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

from samewire.advice import chatter, texts
from samewire.advice.noise import is_lifetime, is_reordering
from samewire.bodies.values import ABSENT, Tree, literal, type_of
from samewire.judge.comparison import Mismatch
from samewire.judge.verdict.study import Observation
from samewire.model.phrases import shortened
from samewire.model.places import BODY, STREAM, Place
from samewire.rules.literals import number_of
from samewire.rules.verbs import TYPES

ROUNDING = 2  # seconds by which a lifetime differs when the clock ticks during a request

_MAX_SAMPLES = 40  # in one round; what they do not cover shows again in the next
_ENOUGH_OCCURRENCES = 3  # to have seen all the words, or lengths, that a value has
_SHOWN = 45  # characters of a value in a comment


class Remedy(Enum):
    """The sort of rule that a place gets."""

    CARRY = "carry"
    NARROW = "the narrowest verbs that fit the values"
    WIDE = "verbs that keep little more than the type, since no narrow one fits"


@dataclass
class Variation:
    remedy: Remedy = Remedy.NARROW
    samples: list[Mismatch] = field(default_factory=list)  # some mismatches, each with other values
    steps: set[int] = field(default_factory=set)
    # By step, place and recorded value: that value, and then the others that stood there.
    occurrences: dict[tuple[int, Place, str], dict[str, Tree]] = field(default_factory=dict)
    kept: dict[str, None] = field(default_factory=dict)  # the verbs of the user's rules that a new line would hide
    stubborn: bool = False  # a first attempt did not explain it
    is_final: bool = False  # nobody will add to its rule after a false alarm, as one does with `learn`

    @staticmethod
    def joined(parts: list["Variation"]) -> "Variation":
        """Returns one variation for several places that are to share a line."""
        whole = Variation(parts[0].remedy, kept=parts[0].kept, is_final=parts[0].is_final)
        for part in parts:
            whole.samples += part.samples
            whole.steps |= part.steps
            whole.occurrences |= part.occurrences
            whole.stubborn |= part.stubborn
        return whole

    @property
    def place(self) -> Place:
        return self.samples[0].place

    def add(self, found: Iterable[Observation]) -> None:
        known = {_texts(sample) for sample in self.samples}
        fresh: dict[tuple[str, str], Mismatch] = {}
        for seen in found:
            mismatch = seen.mismatch
            old, new = _texts(mismatch)
            self.steps.add(seen.step)
            self.occurrences.setdefault((seen.step, mismatch.place, old), {old: mismatch.old})[new] = mismatch.new
            if (old, new) in known:
                self.stubborn = True
            else:
                fresh[old, new] = mismatch
        self.samples += list(fresh.values())[:_MAX_SAMPLES]

    def verbs(self) -> list[str]:
        """Returns the verbs for its line, or none if nothing fits."""
        if self.remedy is Remedy.CARRY:
            return ["carry"]
        if not self.place:
            return ["any count"]
        verbs = ["any order"] if any(map(is_reordering, self.samples)) else []
        if self.place == STREAM:
            return verbs + chatter.verbs_for(filter(chatter.is_chatter, self.samples))
        if any(sample.change in ("added", "removed") for sample in self.samples):
            verbs += ["added", "removed"]
        changed = [each for each in self.samples if each.change in ("changed", "type") and not is_reordering(each)]
        if not changed:
            return verbs
        if self.remedy is Remedy.WIDE:
            return [*verbs, _wide_verb(changed)]
        return verbs + self._narrow_verbs(changed)

    def _narrow_verbs(self, changed: list[Mismatch]) -> list[str]:
        are_whole_values = not any(each.part or each.place == BODY for each in changed)
        if are_whole_values and _all_are("number", changed) and any(map(is_lifetime, changed)):
            return [f"within {_tolerance(changed)}"]
        for type_name in ("number", "time", "uuid"):
            if are_whole_values and _all_are(type_name, changed):
                return [f"any {type_name}"]
        return self._verbs_for_texts(changed, are_whole_values)

    def _verbs_for_texts(self, changed: list[Mismatch], are_whole_values: bool) -> list[str]:
        few = self.is_final and len(self.occurrences) < _ENOUGH_OCCURRENCES
        pairs = [(each.old, each.new) for each in changed if isinstance(each.old, str) and isinstance(each.new, str)]
        verbs = texts.verbs_for(pairs, whole=are_whole_values, fresh_too=self.stubborn, few=few)
        if are_whole_values and any(type_of(each.old) == "number" for each in changed):
            return ["any number", *verbs]
        return verbs

    def summary(self) -> str:
        """Returns the comment for its line: where it varied, and an example."""
        first, steps = self.samples[0], sorted(self.steps)
        where = f"step {steps[0]}" if len(steps) == 1 else f"step {steps[0]} and {len(steps) - 1} more"
        if not first.place:
            return f"{where}: the number of calls varied"
        if first.change == "order":
            return f"{where}: the same items in another order"
        old, new = _texts(first)
        same = len(texts.common_start([old, new]))
        if same > 30:
            old, new = f"...{old[same - 15 :]}", f"...{new[same - 15 :]}"
        return f"{where}: {shortened(old, _SHOWN)} became {shortened(new, _SHOWN)}"


def distance(mismatch: Mismatch) -> float:
    """Returns how far apart two numbers are. Any other two values are infinitely far apart."""
    old, new = number_of(mismatch.old), number_of(mismatch.new)
    return math.inf if old is None or new is None else abs(float(old) - float(new))


def _tolerance(lifetimes: list[Mismatch]) -> int:
    """A lifetime may vary a little more than it was seen to, but it never becomes just any number."""
    widest = min(max(map(distance, lifetimes)), 1e15)
    return ROUNDING if widest <= ROUNDING else math.ceil(5 * widest)


def _all_are(type_name: str, mismatches: list[Mismatch]) -> bool:
    fits = TYPES[type_name]
    return all(fits(each.old) and fits(each.new) for each in mismatches)


def _wide_verb(changed: list[Mismatch]) -> str:
    types = {type_of(value) for each in changed for value in (each.old, each.new)}
    if len(types) == 1 and types <= TYPES.keys():
        return f"any {types.pop()}"
    return "ignore"


def _texts(mismatch: Mismatch) -> tuple[str, str]:
    old, new = ("nothing" if value is ABSENT else literal(value) for value in (mismatch.old, mismatch.new))
    return old, new
