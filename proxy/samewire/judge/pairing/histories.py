"""Which recorded row is which live one.

Rows that were there before pair by their keys. A new row pairs with an equal one, the nearest in steps first. What is
left then pairs with the likest row, so that a report can name the columns that differ.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from operator import attrgetter

from samewire.bodies.values import literal
from samewire.events import Event
from samewire.events.rows import Row
from samewire.judge.comparison import Comparison
from samewire.judge.comparison.rows import RowComparer, Version
from samewire.judge.operation import Operation
from samewire.judge.pairing.versions import are_parted_by_start_up
from samewire.model.tags import MARK

_NEAR = 32  # how many live rows on either side of a recorded one's step are looked at
_TRIED = 4  # how many of those are compared in full
_ROUNDS = 3  # a row may fit only once the rows that it refers to are paired
_TOLERATED = (0, 1, 3, math.inf)  # differing values; the likest rows are paired first
_STEP = attrgetter("step")


@dataclass(eq=False)
class History:
    """All the versions of one row in one run."""

    versions: list[Version] = field(default_factory=list)
    step: int = 0  # at which it was first written
    is_optional: bool = False  # it needs no counterpart: no step left it changed, or a rule ignores it
    partner: "History | None" = None
    fingerprint: tuple[Hashable, ...] = ()  # of `first`, for each column

    @property
    def first(self) -> Row:
        """The row as it was found, or as the step that made it left it."""
        if self.versions[0].row.change != "inserted":
            return self.versions[0].row
        return next((each for each in self.versions if each.counts), self.versions[0]).row


class _Pool(list[History]):
    """Live rows that have no partner yet, in the order of their steps."""

    def near(self, step: int) -> list[History]:
        """Returns the nearest rows, and of those in one step the earliest first."""
        middle = bisect_left(self, step, key=_STEP)
        return sorted(self[max(middle - _NEAR, 0) : middle + _NEAR], key=lambda each: abs(each.step - step))

    def take(self, history: History) -> None:
        del self[self.index(history, bisect_left(self, history.step, key=_STEP))]


class Pairing:
    def __init__(self, comparer: RowComparer, operation_of: Callable[[Event], Operation]) -> None:
        self._comparer, self._operation = comparer, operation_of
        self.late: set[str] = set()  # the tables whose rows were seen to land beside other steps

    def pair(self, ours: list[History], theirs: list[History]) -> None:
        """Gives each row its `partner`, if it has one. A row that needs one chooses before one that does not."""
        ours, theirs = sorted(ours, key=attrgetter("is_optional")), sorted(theirs, key=_STEP)
        pools = self._pools(theirs, lambda each: each.is_optional)
        for history in ours:  # most rows come in the same order, at the same step
            pool = pools[self._sort_of(history), history.is_optional]
            self._try(history, [each for each in pool.near(history.step)[:1] if each.step == history.step], pool)
        for _ in range(_ROUNDS):
            ours, theirs = self._left(ours, recorded=True), self._left(theirs, recorded=False)
            pools = self._pools(theirs, lambda each: each.fingerprint)
            for history in ours:
                pool = pools[self._sort_of(history), history.fingerprint]
                self._try(history, sorted(pool.near(history.step), key=attrgetter("is_optional")), pool)
        pools = self._pools(self._left(theirs, recorded=False), lambda each: each.is_optional)
        for tolerated in _TOLERATED:
            for history in (each for each in ours if not each.partner):
                for is_optional in (False, True):
                    self._try_likest(history, pools[self._sort_of(history), is_optional], tolerated)

    def _pools(self, rows: list[History], key: Callable[[History], Hashable]) -> dict[Hashable, _Pool]:
        pools: dict[Hashable, _Pool] = defaultdict(_Pool)
        for each in rows:
            pools[self._sort_of(each), key(each)].append(each)
        return pools

    def _sort_of(self, history: History) -> tuple[str, str]:
        """Returns what two rows must share to be paired. A secret is no key here: its tag may differ by run."""
        first = history.versions[0].row
        if first.change in ("inserted", "many"):
            return first.table, first.change
        key = " ".join(literal(first.values.get(column)) for column in self._comparer.table_of(first).key)
        return first.table, "" if MARK in key else key

    def _left(self, rows: list[History], *, recorded: bool) -> list[History]:
        """Returns the rows that have no partner, with fingerprints that know the ids which are bound by now."""
        left = [each for each in rows if not each.partner]
        for each in left:
            each.fingerprint = self._comparer.fingerprint(self._operation(each.first), each.first, recorded=recorded)
        return left

    def _try_likest(self, history: History, pool: _Pool, tolerated: float) -> None:
        def distance(other: History) -> int:
            return sum(ours != theirs for ours, theirs in zip(history.fingerprint, other.fingerprint, strict=True))

        options = [each for each in pool.near(history.step) if not tolerated or self._may_be_changed(history, each)]
        self._try(history, sorted(options, key=distance), pool, tolerated)

    def _may_be_changed(self, ours: History, theirs: History) -> bool:
        """Says whether two unequal rows may be one. Those that were there before need a key that ties them."""
        if ours.is_optional or theirs.is_optional or not self._sort_of(ours)[1]:
            return False
        # A row that a migration made is not one that a request made.
        return ours.first.change == "found" or not are_parted_by_start_up(ours.versions[0], theirs.versions[0])

    def _try(self, history: History, options: list[History], pool: _Pool, tolerated: float = 0) -> None:
        """Pairs a recorded row with the first live one in which no more values differ than are tolerated."""
        for other in options[:_TRIED] if not history.partner else ():
            comparison = self._compare_beginnings(history, other)
            if len(comparison.mismatches) <= tolerated:
                history.partner, other.partner = other, history
                pool.take(other)
                self._comparer.bind(history.versions[0].row, other.versions[0].row, comparison)
                if other.step != history.step and history.first.exchange and other.first.exchange:
                    self.late.add(history.first.table)
                return

    def _compare_beginnings(self, ours: History, theirs: History) -> Comparison:
        """In one run, a worker may have got at a new row before its step ended. Its very first version still fits."""
        operation, old, new = self._operation(ours.first), ours.versions[0].row, theirs.versions[0].row
        comparison = self._comparer.identities(operation, ours.first, theirs.first)
        if not comparison.mismatches or (old is ours.first and new is theirs.first):
            return comparison
        earliest = self._comparer.identities(operation, old, new)
        return comparison if earliest.mismatches else earliest
