"""Collects how the value at one place of one endpoint varied, and chooses the narrowest verbs that explain it."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum

from samewire.bodies.values import ABSENT, Tree, literal, type_of
from samewire.judge.comparison import Mismatch
from samewire.judge.values import ID_OR_TAG
from samewire.judge.verdict.study import Observation
from samewire.model.phrases import cut_alike, shared_start
from samewire.model.places import BODY, STREAM, Place
from samewire.model.shapes import is_plain_words, looks_random
from samewire.model.times import parse_epoch, parse_time
from samewire.noise import masks
from samewire.noise.mismatches import (
    ROUNDING,
    distance,
    is_chatter,
    is_lifetime,
    is_reordering,
    is_stopwatch,
    lone_value,
)
from samewire.rules.literals import number_of, text_of
from samewire.rules.scopes import SHORT_LIST
from samewire.rules.verbs import TYPES

_FAR = 10  # units of the last digit between three numbers; two must be that squared apart
_RANDOM_LENGTH = 4  # characters, from which texts that are no words do not agree by chance
_MAX_SAMPLES = 40  # in one round; what they do not cover shows again in the next
_ENOUGH_OCCURRENCES = 3  # to have seen all the words, or lengths, that a value has
_SHOWN = 45  # characters of a value in a comment


class Treatment(Enum):
    """The sort of rule that a place gets."""

    CARRY = "carry"
    RENDER_TIME = "a mask for all pages, since runs agree on a few milliseconds by chance"
    NARROW = "the narrowest verbs that fit the values"
    WIDE = "verbs that keep little more than the type, since no narrow one fits"


@dataclass
class Variation:
    old_runs: int  # how many runs of one build from one state were compared; 0 if replays were, with their recording
    treatment: Treatment = Treatment.NARROW
    samples: list[Mismatch] = field(default_factory=list)  # some mismatches, each with other values
    steps: set[int] = field(default_factory=set)
    # By step, place and recorded value: that value, and then the others that stood there.
    occurrences: dict[tuple[int, Place, str], dict[str, Tree]] = field(default_factory=dict)
    kept: dict[str, None] = field(default_factory=dict)  # the verbs of the user's rules that a new line would hide
    stubborn: bool = False  # a first attempt did not explain it

    @staticmethod
    def joined(parts: list["Variation"]) -> "Variation":
        """Returns one variation for several places that are to share a line."""
        whole = Variation(parts[0].old_runs, parts[0].treatment, kept=parts[0].kept)
        for part in parts:
            whole.samples += part.samples
            whole.steps |= part.steps
            whole.occurrences |= part.occurrences
            whole.stubborn |= part.stubborn
        return whole

    @property
    def place(self) -> Place:
        return self.samples[0].place

    @property
    def comes_and_goes(self) -> bool:
        return any(sample.change in ("added", "removed") for sample in self.samples)

    @property
    def is_unsteady_write(self) -> bool:
        """Whether some runs wrote a row that others did not. The next may do so at any step, and with any value."""
        return any(sample.lone for sample in self.samples)

    @property
    def is_reordered_list(self) -> bool:
        return any(sample.change == "order" for sample in self.samples)

    def recorded_values(self) -> list[Tree]:
        """Returns the values of the capture that were seen to vary."""
        return [next(iter(values.values())) for values in self.occurrences.values()]

    def add(self, found: Iterable[Observation]) -> None:
        """Takes mismatches at this place. One that comes a second time shows that the verbs did not explain it."""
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
        if self.treatment is Treatment.CARRY:
            return ["carry"]
        if self.treatment is Treatment.RENDER_TIME:
            return [verb for each in self.samples for verb in masks.verbs_for_render_times(each.old, each.new)]
        if not self.place:
            return ["any count"]
        verbs = ["any order"] if any(map(is_reordering, self.samples)) else []
        if self.place == STREAM:
            return verbs + _verbs_for_chatter(filter(is_chatter, self.samples))
        if self.comes_and_goes and self.is_unsteady_write:
            return _verbs_for_rows(map(lone_value, self.samples))
        if self.comes_and_goes:
            verbs += ["added", "removed"]
        changed = [each for each in self.samples if each.change in ("changed", "type") and not is_reordering(each)]
        if not changed:
            return verbs
        if self.treatment is Treatment.WIDE:
            return [*verbs, _wide_verb(changed)]
        return verbs + self._narrow_verbs(changed)

    def _narrow_verbs(self, changed: list[Mismatch]) -> list[str]:
        """Returns `within` for a lifetime, `any TYPE` for numbers, times and UUIDs, and else patterns for text."""
        are_whole_values = not any(each.part or each.place == BODY for each in changed)
        if are_whole_values and _all_are("number", changed) and any(map(is_lifetime, changed)):
            return [f"within {_tolerance(changed)}"]
        for type_name in ("number", "time", "uuid"):
            if are_whole_values and _all_are(type_name, changed):
                return [f"any {type_name}"]
        return self._verbs_for_texts(changed, are_whole_values)

    def _verbs_for_texts(self, changed: list[Mismatch], are_whole_values: bool) -> list[str]:
        # After old runs the gate uses the rule at once, so it must hold for values that were not seen.
        few = self.old_runs > 0 and len(self.occurrences) < _ENOUGH_OCCURRENCES
        pairs = [(each.old, each.new) for each in changed if isinstance(each.old, str) and isinstance(each.new, str)]
        verbs = masks.verbs_for(pairs, whole=are_whole_values, fresh_too=self.stubborn, few=few)
        if are_whole_values and any(type_of(each.old) == "number" for each in changed):
            return ["any number", *verbs]
        return verbs

    @property
    def has_many_possible_values(self) -> bool:
        """Whether each run gave a quite different value, so that runs would not agree on one by chance."""
        if is_stopwatch(self.place) or self.treatment is Treatment.RENDER_TIME:  # a cold start can spread 0 or 1
            return False
        if any(is_reordering(sample) and not isinstance(sample.old, list) for sample in self.samples):
            return False
        enough = min(self.old_runs, 3)
        return all(len(values) >= enough and _are_far_apart(values.values()) for values in self.occurrences.values())

    def summary(self) -> str:
        """Returns the comment for its line: where it varied, and an example."""
        first, steps = self.samples[0], sorted(self.steps)
        where = f"step {steps[0]}" if len(steps) == 1 else f"step {steps[0]} and {len(steps) - 1} more"
        if not first.place:
            return f"{where}: the number of calls varied"
        if first.change == "order":
            return f"{where}: the same items in another order"
        old, new = cut_alike(*_texts(first), _SHOWN)
        return f"{where}: {old} became {new}"


def _tolerance(lifetimes: list[Mismatch]) -> int:
    """Returns N for `within N`. A lifetime may vary more than it was seen to, but never becomes just any number."""
    widest = min(max(map(distance, lifetimes)), 1e15)
    return ROUNDING if widest <= ROUNDING else math.ceil(5 * widest)


def _all_are(type_name: str, mismatches: list[Mismatch]) -> bool:
    fits = TYPES[type_name]
    return all(fits(each.old) and fits(each.new) for each in mismatches)


def _wide_verb(changed: list[Mismatch]) -> str:
    """Returns `any TYPE` if all the values have one type, and else `ignore`."""
    types = {type_of(value) for each in changed for value in (each.old, each.new)}
    if len(types) == 1 and types <= TYPES.keys():
        return f"any {types.pop()}"
    return "ignore"


def _texts(mismatch: Mismatch) -> tuple[str, str]:
    old, new = ("nothing" if value is ABSENT else literal(value) for value in (mismatch.old, mismatch.new))
    return old, new


def _verbs_for_chatter(mismatches: Iterable[Mismatch]) -> list[str]:
    """Returns one verb for each group of messages with the same keys. It names the words that all of them have."""
    groups: dict[tuple[str, ...], list[Tree]] = {}
    for message in map(lone_value, mismatches):
        groups.setdefault(tuple(sorted(message)), []).append(message)
    common = (_words_in_common(messages) for messages in groups.values())
    return [f"ignore messages with {literal(words)}" for words in common if words]


def _verbs_for_rows(changes: Iterable[Tree]) -> list[str]:
    """Returns one verb for the inserted rows and one for the deleted. Each names the values that all of them have."""
    groups: dict[str, list[Tree]] = {}
    for change in changes:
        for write, row in change.items() if isinstance(change, dict) else ():
            groups.setdefault(write, []).append(row)
    common = {write: _numbers_in_common(rows) | _words_in_common(rows) for write, rows in groups.items()}
    return [f"ignore rows with {literal({write: values})}" for write, values in common.items()]


def _numbers_in_common(rows: list[Tree]) -> dict[str, Tree]:
    """Returns the columns in which all the rows have one number, but for their own key and times."""
    return {
        column: value
        for column, value in rows[0].items()
        if isinstance(value, bytes) and column != "id" and not parse_epoch(value.decode())
        if all(row.get(column) == value for row in rows)
    }


def _words_in_common(values: list[Tree]) -> Tree:
    """Returns the strings that all the values have in the same places, but for ids and times. None if none."""
    first = values[0]
    if all(isinstance(value, dict) for value in values):
        members = {key: _words_in_common([value.get(key) for value in values]) for key in first}
        return {key: member for key, member in members.items() if member}
    if not isinstance(first, str) or any(value != first for value in values):
        return None
    if ID_OR_TAG.search(first) or parse_time(first) or looks_random(first):
        return None
    return first


def _are_far_apart(values: Collection[Tree]) -> bool:
    """Says yes for 1000 and 1377, for `x7Kq` and `b3Vn`, and for long lists. It says no for 1 and 2, and for words."""
    if all(isinstance(value, list) for value in values):
        return all(len(value) > SHORT_LIST for value in values)
    parts = _differing_parts([text_of(value) or literal(value) for value in values if value is not ABSENT])
    numbers = [number for part in parts if (number := number_of(part)) is not None]
    if len(numbers) < len(values):
        return all(len(part) >= _RANDOM_LENGTH for part in parts) and not all(map(is_plain_words, parts))
    last_digit = Decimal(1).scaleb(-min(max(len(part.partition(".")[2]) for part in parts), 20))
    return float(max(numbers)) - float(min(numbers)) >= float(last_digit) * (_FAR if len(values) > 2 else _FAR**2)


def _differing_parts(texts: list[str]) -> list[str]:
    """Cuts off what all the texts begin and end with, but not a part of a number."""
    start = len(texts[0][: shared_start(*texts)].rstrip("0123456789."))
    rests = [text[start:][::-1] for text in texts]
    end = len(rests[0][: shared_start(*rests)].rstrip("0123456789."))
    return [text[start : len(text) - end] for text in texts]
