"""Compares two lists: by position if that finds nothing, and else after their items have been paired.

The pairing goes by fingerprints, and is only a proposal. Each pair is then compared in full, once.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import cache
from typing import TYPE_CHECKING

from samewire.bodies.values import ABSENT, Repeated, Tree
from samewire.judge.comparison import align
from samewire.judge.comparison.fingerprints import Fingerprints, item_name, likeness
from samewire.judge.comparison.mismatch import Mismatch
from samewire.model.places import Nth, Place
from samewire.rules import Rule

if TYPE_CHECKING:
    from samewire.judge.comparison.trees import Comparer


def compare_lists(
    comparer: Comparer, place: Place, old: list[Tree], new: list[Tree], rule: Rule | None
) -> list[Mismatch]:
    lists = _Lists(comparer, place, old, new)
    if len(old) == len(new):
        by_position: list[align.Pair] = [(index, index) for index in range(len(old))]
        if len(old) <= 1:
            return lists.compare(comparer, by_position)
        probe = comparer.attempt(probing=True)
        found = lists.compare(probe, by_position)
        if not found:
            comparer.bindings.adopt(probe.bindings)
            return []
        if comparer.probing:
            return found
    any_order = rule.verb("any order") if rule else None
    if rule and any_order and rule.may_reorder(old):
        return lists.in_any_order(rule, any_order.argument)
    return lists.in_order()


class _Lists:
    def __init__(self, comparer: Comparer, place: Place, old: list[Tree], new: list[Tree]) -> None:
        self._comparer, self._place, self._old, self._new = comparer, place, old, new
        self._index = Nth if isinstance(old, Repeated) else int

    def compare(self, comparer: Comparer, pairs: list[align.Pair]) -> list[Mismatch]:
        found: list[Mismatch] = []
        for a, b in pairs:
            old = ABSENT if a is None else self._old[a]
            new = ABSENT if b is None else self._new[b]
            index = (b or 0) if a is None else a
            if here := comparer.values((*self._place, self._index(index)), old, new):
                name = item_name(old) or item_name(new)
                found += [each._replace(item=name or each.item) for each in here]
                if comparer.probing:
                    break
        return found

    def in_order(self) -> list[Mismatch]:
        """Reports a new order as one difference, if that explains more than items which came and went."""
        ours, theirs = self._fingerprints()
        alike = cache(lambda a, b: likeness(ours[a], theirs[b]))
        pairs, reordered = align.best_order(ours, theirs, alike)
        found = self.compare(self._comparer, pairs)
        return [Mismatch(self._place, "order", self._old, self._new), *found] if reordered else found

    def in_any_order(self, rule: Rule, key: str) -> list[Mismatch]:
        """With a key, as in `any order by name`, only items that have the same value under it pair."""
        ours, theirs = self._fingerprints(key)

        def fits(a: int, b: int) -> bool:
            return self._comparer.fits((*self._place, self._index(a)), self._old[a], self._new[b])

        def alike(a: int, b: int) -> float:
            return likeness(ours[a], theirs[b])

        pairs = align.in_any_order(ours, theirs, likeness=None if key else alike, fits=fits)
        if align.is_reordered(pairs):
            self._comparer.credit(rule, self._place, self._old, self._new)
        return self.compare(self._comparer, pairs)

    def _fingerprints(self, key: str = "") -> tuple[list[Hashable], list[Hashable]]:
        prints = Fingerprints(self._comparer.context, self._comparer.bindings)

        def of(index: int, item: Tree, recorded: bool) -> Hashable:
            if not key:
                return prints.of((*self._place, self._index(index)), item, recorded=recorded)
            member = item.get(key) if isinstance(item, dict) else item
            return prints.of((*self._place, 0, key), member, recorded=recorded)

        return (
            [of(index, item, True) for index, item in enumerate(self._old)],
            [of(index, item, False) for index, item in enumerate(self._new)],
        )
