"""Groups mismatches into numbered differences, and works out the rules that would accept each."""

import re
from dataclasses import dataclass, field

from samewire.bodies.values import ABSENT, Tree, literal, type_of
from samewire.judge.bindings import IDENTITY
from samewire.judge.mismatch import Mismatch
from samewire.model.places import STATUS, selector_for
from samewire.model.results import CHANGES, Difference, RuleLine
from samewire.model.tags import MARK
from samewire.model.times import DAY, TIME_PATTERN, parse_time

_SHOWN = 4000
_MAX_VERBS = 200  # a place with more different changes than this needs a wider rule than `accept` writes
_MANY_LABELS = 3  # a change in more endpoints than this is accepted everywhere
_TIME = re.compile(TIME_PATTERN)


@dataclass
class _Group:
    difference: Difference
    steps: dict[int, None] = field(default_factory=dict)  # ordered sets
    items: dict[str, None] = field(default_factory=dict)
    verbs: dict[str, dict[str, None]] = field(default_factory=dict)  # by label


class Findings:
    def __init__(self) -> None:
        self._groups: dict[tuple[str, ...], _Group] = {}
        self.began = 0.0  # when the recording did

    def add(self, mismatch: Mismatch, step: int, label: str, line: int, hints: list[str]) -> None:
        place = selector_for(mismatch.place) if mismatch.place else ""
        verb = self._verb(mismatch) if place else ""
        # A status or a passage of text is known by its values; anything else by its place.
        by_value = mismatch.place == STATUS or (
            mismatch.part and not isinstance(mismatch.place[-1], int) and place != "whole stream"
        )
        key = (place, mismatch.change, verb if by_value else "" if place else f"{mismatch.old} {mismatch.new}")
        if key not in self._groups:
            rule = mismatch.rule
            old, new = _shown(mismatch.old, mismatch.new) if place else (mismatch.old, mismatch.new)
            self._groups[key] = _Group(Difference(place, mismatch.change, old, new, line, hints=list(hints)))
            self._groups[key].difference.rule = f"{rule.source}  {rule.text}" if rule else ""
        group = self._groups[key]
        group.steps[step] = None
        if mismatch.item and len(group.items) < 100:
            group.items[mismatch.item] = None
        verbs = group.verbs.setdefault(label, {})
        if len(verbs) <= _MAX_VERBS:
            verbs[verb] = None

    def _verb(self, mismatch: Mismatch) -> str:
        if mismatch.change == "order":
            return "any order"
        if mismatch.change in ("added", "removed"):
            value = mismatch.new if mismatch.change == "added" else mismatch.old
            return f"{mismatch.change} {self._general(literal(value))}" if mismatch.part else mismatch.change
        old, new = literal(mismatch.old), literal(mismatch.new)
        if self._general(old) != self._general(new) or f"{MARK}k" in new:  # a keyed id never comes again
            old, new = self._general(old), self._general(new)
        return f"becomes {new} from {old}"

    def _general(self, text: str) -> str:
        """With placeholders for what will be different again in the next replay."""

        def recent(found: re.Match[str]) -> str:
            moment = parse_time(found[0])
            return (
                "{time}"
                if moment and (moment.seconds > self.began - DAY or moment.format == "time of day")
                else found[0]
            )

        return _TIME.sub(recent, IDENTITY.sub(lambda found: "{secret}" if found[0][0] == "<" else "{id}", text))

    def differences(self) -> list[Difference]:
        """Causes come before their effects, which show at later steps; what breaks comes before what is added."""
        found = []
        for group in self._groups.values():
            difference = group.difference
            difference.steps, difference.labels = sorted(group.steps), list(group.verbs)
            difference.items = list(group.items)
            difference.remedy = _remedy(difference, group.verbs)
            found.append(difference)
        found.sort(key=lambda each: (each.change == "added", each.steps[0], CHANGES.index(each.change)))
        for number, difference in enumerate(found, 1):
            difference.number = number
        return found


def _remedy(difference: Difference, verbs: dict[str, dict[str, None]]) -> list[RuleLine]:
    if len(verbs) > _MANY_LABELS and difference.change != "status":
        verbs = {"everywhere": {verb: None for each in verbs.values() for verb in each}}
    if not difference.place or any(len(each) > _MAX_VERBS for each in verbs.values()):
        return []
    return [RuleLine(heading, difference.place, tuple(each)) for heading, each in verbs.items()]


def _shown(old: Tree, new: Tree) -> tuple[str, str]:
    """Each with its type. Long values are cut alike, from a little before the first point at which they differ."""
    texts = ["" if value is ABSENT or value is None else literal(value) for value in (old, new)]
    start = 0
    if max(map(len, texts)) > _SHOWN:
        same = next((at for at, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts)))
        start = max(same - 200, 0)
    cut = ["..." * bool(start) + text[start : start + _SHOWN] + "..." * (len(text) > start + _SHOWN) for text in texts]
    return f"{type_of(old)} {cut[0]}".strip(), f"{type_of(new)} {cut[1]}".strip()
