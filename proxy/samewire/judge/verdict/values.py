"""Writes the two values of a mismatch: for a reader, and as the verb of a rule that accepts just that change."""

import re

from samewire.bodies.values import ABSENT, Tree, literal, type_of
from samewire.judge.comparison import Mismatch
from samewire.judge.values import ID_OR_TAG
from samewire.model.lazy import regex
from samewire.model.phrases import shared_start, shortened
from samewire.model.tags import MARK
from samewire.model.times import DAY, TIME_PATTERN, parse_time
from samewire.rules.verbs import is_retyped

_SHOWN = 4000  # characters of a value
_BRIEF = 40
_TIME = regex(TIME_PATTERN)


def shown(old: Tree, new: Tree) -> tuple[str, str]:
    """Writes each value with its type, as in `number 19.99`."""
    texts = ["" if value is ABSENT or value is None else literal(value) for value in (old, new)]
    before, after = _cut_alike(texts[0], texts[1])
    return f"{type_of(old)} {before}".strip(), f"{type_of(new)} {after}".strip()


def brief(old: Tree, new: Tree) -> str:
    """Writes a change in a few words, as in `19.99 -> 20.01`."""
    texts = ["(absent)" if value is ABSENT else literal(value) for value in (old, new)]
    return " -> ".join(_cut_alike(texts[0], texts[1], _BRIEF))


def _cut_alike(old: str, new: str, limit: int = _SHOWN) -> tuple[str, str]:
    """Cuts long texts from a little before the point at which they differ."""
    start = max(shared_start(old, new) - min(limit // 4, 200), 0) if max(len(old), len(new)) > limit else 0
    lead = "..." if start else ""
    return lead + shortened(old[start:], limit), lead + shortened(new[start:], limit)


class VerbWriter:
    """Writes verbs that will still hold in the next replay, whose ids, secrets and times are new."""

    def __init__(self) -> None:
        self._began = 0.0

    def note_request(self, time: float) -> None:
        """The first request shows when the recording began. A time from before that is data, and stays as it is."""
        self._began = self._began or time

    def exact(self, mismatch: Mismatch) -> str:
        """Returns the verb that accepts this pair of values. Mismatches with the same verb are the same change."""
        if mismatch.change == "order":
            return "any order"
        if mismatch.change in ("added", "removed"):
            value = mismatch.new if mismatch.change == "added" else mismatch.old
            return f"{mismatch.change} {self.with_placeholders(literal(value))}"
        if is_retyped(mismatch.old, mismatch.new):
            return f"now a {type_of(mismatch.new)}"
        old, new = literal(mismatch.old), literal(mismatch.new)
        general_old, general_new = self.with_placeholders(old), self.with_placeholders(new)
        if general_old != general_new or f"{MARK}k" in new:  # a keyed id never comes again
            return f"becomes {general_new} from {general_old}"
        return f"becomes {new} from {old}"

    def with_placeholders(self, text: str) -> str:
        """Replaces what will be different again in the next replay."""

        def if_recent(found: re.Match[str]) -> str:
            moment = parse_time(found[0])
            if moment and (moment.seconds > self._began - DAY or moment.format == "time of day"):
                return "{time}"
            return found[0]

        return _TIME.sub(if_recent, ID_OR_TAG.sub(lambda found: "{secret}" if found[0][0] == "<" else "{id}", text))


def for_any_value(mismatch: Mismatch, exact_verb: str) -> str:
    """Returns the verb that accepts a whole difference: a key that came or went may have any value."""
    is_a_key = mismatch.change in ("added", "removed") and not mismatch.part
    return mismatch.change if is_a_key else exact_verb
