"""Which version of a recorded row is which version of the live one."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from samewire.events import Event
from samewire.events.rows import AT_START_UP
from samewire.judge.comparison.rows import Course, RowComparer, Version
from samewire.judge.operation import Operation

Pair = tuple[Version | None, Version | None]  # a recorded version and a live one


class Alignment:
    def __init__(
        self, comparer: RowComparer, operation_of: Callable[[Event], Operation], numbers: Mapping[int, int]
    ) -> None:
        """`numbers` has the number of each step, by its exchange."""
        self._comparer, self._operation, self._numbers = comparer, operation_of, numbers

    def changes(self, ours: list[Version], theirs: list[Version]) -> list[tuple[Pair, list[str]]]:
        """Returns the versions of a row to compare, each pair with its columns, in the order of their steps.

        Each column is followed by itself, since a worker and a request may write to one row in either order.
        """
        comparer = self._comparer
        together: dict[tuple[Course, Course], list[str]] = defaultdict(list)
        for column in comparer.table_of((ours or theirs)[0].row).columns:
            old_course = comparer.course(column, ours, theirs, recorded=True)
            together[old_course, comparer.course(column, theirs, ours, recorded=False)].append(column)
        changes: dict[tuple[int, ...], tuple[Pair, list[str]]] = {}
        for (old_course, new_course), columns in together.items():
            for pair in self._aligned(_along(old_course, ours), _along(new_course, theirs), columns):
                changes.setdefault(tuple(id(each and each.row) for each in pair), (pair, []))[1].extend(columns)
        return sorted(changes.values(), key=lambda each: self._numbers.get(known(each[0]).row.exchange, 0))

    def _aligned(self, ours: list[Version], theirs: list[Version], columns: list[str]) -> Iterator[Pair]:
        """Yields, in order, each version of a row that counts, with its counterpart if it has one."""
        ours, theirs = ours[::-1], theirs[::-1]  # the next is at the end
        surplus = sum(each.counts for each in ours) - sum(each.counts for each in theirs)
        while True:
            old, new = _next_that_counts(ours), _next_that_counts(theirs)
            if not old and not new:
                return
            options: list[Pair] = [(old, each) for each in _passed(theirs, old, ours)]
            options += [(each, new) for each in _passed(ours, new, theirs)]
            if options or surplus or are_parted_by_start_up(old, new):  # or else the two are one, equal or not
                options.insert(0, (old, new))
            equal = next((pair for pair in options if self._are_equal(*pair, columns)), None)
            old, new = equal or self._unequal(old, new, surplus)
            surplus += bool(new and new.counts) - bool(old and old.counts)
            yield _taken(ours, old), _taken(theirs, new)

    def _are_equal(self, old: Version | None, new: Version | None, columns: list[str]) -> bool:
        if not old or not new or (old.row.change == "deleted") != (new.row.change == "deleted"):
            return False
        return not self._comparer.versions(self._operation(old.row), old.row, new.row, columns).mismatches

    def _unequal(self, old: Version | None, new: Version | None, surplus: int) -> Pair:
        """Takes two unequal versions for one that has changed, unless one side has more of them and this is earlier."""
        if not old or not new:
            return old, new
        lead = self._numbers.get(old.row.exchange, 0) - self._numbers.get(new.row.exchange, 0)
        if are_parted_by_start_up(old, new):
            return (old, None) if lead < 0 else (None, new)
        if (old.row.change == "deleted") != (new.row.change == "deleted"):
            return (None, new) if old.row.change == "deleted" else (old, None)
        if surplus > 0 > lead:
            return old, None
        return (None, new) if surplus < 0 < lead else (old, new)


def are_parted_by_start_up(old: Version | None, new: Version | None) -> bool:
    return bool(old and new and (old.row.exchange == AT_START_UP) != (new.row.exchange == AT_START_UP))


def _next_that_counts(versions: list[Version]) -> Version | None:
    return next((each for each in reversed(versions) if each.counts), None)


def _passed(versions: list[Version], wanted: Version | None, its_own: list[Version]) -> list[Version]:
    """Returns the next versions that do not count, and that may stand for one of the other side which does.

    The way in which a row was left in the end is not excused by a version that the other side went beyond.
    """
    passed = []
    for each in reversed(versions) if wanted else ():
        if each.counts:
            break
        if each.row.change != "found" and (wanted is not its_own[0] or each is versions[0]):
            passed.append(each)
    return passed


def _taken(versions: list[Version], wanted: Version | None) -> Version | None:
    """Takes the versions up to one off the list, and returns that one."""
    while wanted and versions.pop() is not wanted:
        pass
    return wanted


def _along(course: Course, versions: list[Version]) -> list[Version]:
    return [versions[index]._replace(counts=counts) for index, counts in course]


def known(pair: Pair) -> Version:
    """Returns the recorded version of a pair, or else the live one."""
    version = pair[0] or pair[1]
    assert version
    return version
