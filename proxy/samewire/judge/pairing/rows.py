"""The rows that two runs wrote: which recorded row is which live one, and where their versions differ.

They are judged at the end of a run. By then each late write has landed, and the answers have bound their ids. Rows that
were there before pair by their keys. A new row pairs with an equal one, the nearest first, or else with the closest.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest

from samewire.bodies.values import literal
from samewire.events import Event
from samewire.events.rows import AT_START_UP, Row, counts
from samewire.judge.comparison import Comparison
from samewire.judge.comparison.rows import Course, RowComparer, Version, as_lone
from samewire.judge.operation import Operation
from samewire.judge.pairing.examiner import Examiner
from samewire.judge.plan import Plan
from samewire.judge.verdict.tables import Tables
from samewire.model.results import RowChange, Writes
from samewire.model.tags import MARK
from samewire.rules import Rules, Scope
from samewire.rules.headings import START_UP, Subject

_NEAR = 32  # how many live rows a recorded one is tried with
_ROUNDS = 3  # a row may fit only once the rows that it refers to are paired
_TOLERATED = (0, 1, 3, math.inf)  # differing values; the likest rows are paired first
_SHOWN = 25  # a report shows so many equal rows of one table in one step, and as many that differ
_LATE = "an earlier step may have caused it: a write that comes after its answer lands beside a later step"


@dataclass(eq=False)
class _History:
    """All the versions of one row in one run."""

    versions: list[Version] = field(default_factory=list)
    step: int = 0  # at which it was first written
    is_optional: bool = False  # it needs no counterpart: no step left it changed, or a rule ignores it

    @property
    def first(self) -> Row:
        """The row as it was found, or as the step that made it left it."""
        if self.versions[0].row.change != "inserted":
            return self.versions[0].row
        return (_next_that_counts(self.versions[::-1]) or self.versions[0]).row


_Group = dict[_History, None]  # an ordered set of live rows
_Pair = tuple[Version | None, Version | None]  # a recorded version and a live one


class Rows:
    def __init__(self, examiner: Examiner, plan: Plan, rules: Rules) -> None:
        self._examiner, self._ledger, self._plan, self._rules = examiner, examiner.ledger, plan, rules
        self._numbers = plan.step_numbers() | {AT_START_UP: 0} if plan.rows else {}
        self.scopes: dict[int, Scope] = {}  # of each step, by its exchange
        self._pairs: dict[_History, _History] = {}
        self._late: set[str] = set()  # the tables whose rows were seen to land beside other steps
        self._seen: Counter[tuple[int, str, bool]] = Counter()  # changes: by step, table, and whether they differ

    def expected(self) -> list[Event]:
        """Returns the rows that the capture holds for the steps that were sent."""
        return [each for each in self._plan.rows if self._was_sent(each.exchange)]

    def judge(self, live: Sequence[Event]) -> Writes:
        """Compares what the capture holds with what a run wrote, and returns what the reports say of it."""
        self._tables = tables = Tables(self._plan.rows, live)
        self._comparer = RowComparer(self._examiner.target, tables.recorded)
        if not tables.recorded:
            return tables.writes
        ours, theirs = self._histories(tables.recorded_rows), self._histories(tables.live_rows)
        for table, column in list(tables.lost(self._was_sent)):
            operation = self._operation(table)
            self._examiner.settle(operation, self._comparer.lost(operation, table, column), table.line)
        groups: dict[Hashable, _Group] = defaultdict(dict)
        for history in sorted(theirs, key=lambda each: each.is_optional):
            groups[self._sort_of(history)][history] = None
        self._pair(sorted(ours, key=lambda each: each.is_optional), groups)
        for history in ours:
            self._compare_histories(history, self._pairs.get(history, _History()))
        for history in (each for group in groups.values() for each in group):
            if not tables.may_be_added(history.versions[0].row):
                self._compare_histories(_History(), history)
        return tables.writes

    def _was_sent(self, exchange: int) -> bool:
        number = self._numbers.get(exchange, 0)
        return not number or self._ledger.step(number).outcome not in ("skipped", "blocked")

    def _histories(self, rows: Iterable[Row]) -> list[_History]:
        histories: dict[str, _History] = {}
        for row in rows:
            history = histories.setdefault(row.row, _History(step=self._numbers.get(row.exchange, 0)))
            left = (each.row for each in reversed(history.versions) if counts(each.row) or each.row.change == "found")
            before = next(left, None)
            history.versions.append(Version(row, before, counts(row) and self._was_sent(row.exchange)))
        for history in histories.values():
            is_ignored = self._comparer.is_ignored(self._operation(history.first), history.first)
            history.is_optional = is_ignored or not any(each.counts for each in history.versions)
        return list(histories.values())

    def _sort_of(self, history: _History) -> tuple[str, str]:
        """Returns what two rows must share to be paired. A secret is no key here: its tag may differ by run."""
        first = history.versions[0].row
        if first.change in ("inserted", "many"):
            return first.table, first.change
        key = " ".join(literal(first.values.get(column)) for column in self._comparer.table_of(first).key)
        return first.table, "" if MARK in key else key

    def _pair(self, waiting: list[_History], groups: dict[Hashable, _Group]) -> None:
        """Fills `_pairs`, and takes the live rows that it pairs out of their groups."""
        for history in waiting:  # most rows come in the same order, at the same step
            group = groups[self._sort_of(history)]
            self._try(history, [next(iter(group))] if group and next(iter(group)).step == history.step else [], group)
        for _ in range(_ROUNDS):
            waiting = [each for each in waiting if each not in self._pairs and groups[self._sort_of(each)]]
            alike: dict[Hashable, list[_History]] = defaultdict(list)
            for sort in {self._sort_of(each) for each in waiting}:
                for other in groups[sort]:
                    alike[sort, self._fingerprint(other, recorded=False)].append(other)
            for history in waiting:
                sort = self._sort_of(history)
                self._try(history, alike[sort, self._fingerprint(history, recorded=True)], groups[sort])
        for tolerated in _TOLERATED:
            for history in waiting:
                sort = self._sort_of(history)
                # Two unequal rows that were there before, and have no key to tie them, are two rows.
                if history not in self._pairs and not (tolerated and (history.is_optional or not sort[1])):
                    self._try(history, groups[sort], groups[sort], tolerated)

    def _fingerprint(self, history: _History, *, recorded: bool) -> Hashable:
        return self._comparer.fingerprint(self._operation(history.first), history.first, recorded=recorded)

    def _try(self, history: _History, options: Iterable[_History], group: _Group, tolerated: float = 0) -> None:
        """Pairs a recorded row with the live one that began most like it, if no more values differ than tolerated."""
        best: tuple[_History, Comparison] | None = None
        free = (each for each in options if each in group and (not tolerated or _may_be_changed(history, each)))
        for other in nsmallest(_NEAR, free, key=lambda each: (each.is_optional, abs(each.step - history.step))):
            comparison = self._compare_beginnings(history, other)
            if best is None or len(comparison.mismatches) < len(best[1].mismatches):
                best = other, comparison
            if not comparison.mismatches:
                break
        if best is None or len(best[1].mismatches) > tolerated:
            return
        other = self._pairs[history] = best[0]
        del group[other]
        self._comparer.bind(history.versions[0].row, other.versions[0].row, best[1])
        if other.step != history.step and (history.first.exchange and other.first.exchange):
            self._late.add(history.first.table)

    def _compare_beginnings(self, ours: _History, theirs: _History) -> Comparison:
        """In one run, a worker may have got at a new row before its step ended. Its very first version still fits."""
        operation, old, new = self._operation(ours.first), ours.versions[0].row, theirs.versions[0].row
        comparison = self._comparer.identities(operation, ours.first, theirs.first)
        if not comparison.mismatches or (old is ours.first and new is theirs.first):
            return comparison
        earliest = self._comparer.identities(operation, old, new)
        return comparison if earliest.mismatches else earliest

    def _changes(self, ours: list[Version], theirs: list[Version]) -> list[tuple[_Pair, list[str]]]:
        """Returns the versions of a row to compare, each pair with its columns, in the order of their steps.

        Each column is followed by itself, since a worker and a request may write to one row in either order.
        """
        comparer = self._comparer
        together: dict[tuple[Course, Course], list[str]] = defaultdict(list)
        for column in comparer.table_of((ours or theirs)[0].row).columns:
            old_course = comparer.course(column, ours, theirs, recorded=True)
            together[old_course, comparer.course(column, theirs, ours, recorded=False)].append(column)
        changes: dict[tuple[int, ...], tuple[_Pair, list[str]]] = {}
        for (old_course, new_course), columns in together.items():
            for pair in self._aligned(_along(old_course, ours), _along(new_course, theirs), columns):
                changes.setdefault(tuple(id(each and each.row) for each in pair), (pair, []))[1].extend(columns)
        return sorted(changes.values(), key=lambda each: self._numbers.get(_known(each[0]).row.exchange, 0))

    def _compare_histories(self, ours: _History, theirs: _History) -> None:
        for (old, new), columns in self._changes(ours.versions, theirs.versions):
            known = _known((old, new))
            operation = self._operation(known.row)
            if old and new:
                comparison = self._comparer.versions(operation, old.row, new.row, columns)
                if old.row.change == "updated" and old.row.exchange != new.row.exchange:  # such as a worker's cursor
                    comparison = as_lone(comparison)
                if self._ledger.study:
                    self._ledger.study.note_answers(operation, old.row, new.row)
            else:
                comparison = self._comparer.lone(operation, known, columns, recorded=old is not None)
            comparison = self._with_key(known.row, comparison)
            self._examiner.settle(operation, comparison, known.row.line if old else operation.step.line)
            self._show(known, old, new, comparison)
            if known.row.change == "inserted" and not (ours.versions and theirs.versions):
                return  # what became of a row that only one side has is no news

    def _with_key(self, row: Row, comparison: Comparison) -> Comparison:
        """Names the row in each mismatch, as in `id=7`, so that a reader can look it up."""
        columns = self._comparer.table_of(row).key if comparison.mismatches and row.change != "many" else ()
        key = " ".join(f"{column}={literal(row.values.get(column))}" for column in columns)
        named = [each._replace(item=f"{key} {each.item}".strip()) for each in comparison.mismatches]
        return comparison._replace(mismatches=named)

    def _aligned(self, ours: list[Version], theirs: list[Version], columns: list[str]) -> Iterator[_Pair]:
        """Yields, in order, each version of a row that counts, with its counterpart if it has one."""
        ours, theirs = ours[::-1], theirs[::-1]  # the next is at the end
        surplus = sum(each.counts for each in ours) - sum(each.counts for each in theirs)
        while True:
            old, new = _next_that_counts(ours), _next_that_counts(theirs)
            if not old and not new:
                return
            options: list[_Pair] = [(old, each) for each in _passed(theirs, old, ours)]
            options += [(each, new) for each in _passed(ours, new, theirs)]
            if options or surplus or _are_parted_by_start_up(old, new):  # or else the two are one, equal or not
                options.insert(0, (old, new))
            equal = next((pair for pair in options if self._are_equal(*pair, columns)), None)
            old, new = equal or self._unequal(old, new, surplus)
            surplus += bool(new and new.counts) - bool(old and old.counts)
            yield _taken(ours, old), _taken(theirs, new)

    def _are_equal(self, old: Version | None, new: Version | None, columns: list[str]) -> bool:
        if not old or not new or (old.row.change == "deleted") != (new.row.change == "deleted"):
            return False
        return not self._comparer.versions(self._operation(old.row), old.row, new.row, columns).mismatches

    def _unequal(self, old: Version | None, new: Version | None, surplus: int) -> _Pair:
        """Takes two unequal versions for one that has changed, unless one side has more of them and this is earlier."""
        if not old or not new:
            return old, new
        lead = self._numbers.get(old.row.exchange, 0) - self._numbers.get(new.row.exchange, 0)
        if _are_parted_by_start_up(old, new):
            return (old, None) if lead < 0 else (None, new)
        if (old.row.change == "deleted") != (new.row.change == "deleted"):
            return (None, new) if old.row.change == "deleted" else (old, None)
        if surplus > 0 > lead:
            return old, None
        return (None, new) if surplus < 0 < lead else (old, new)

    def _operation(self, event: Event) -> Operation:
        """Returns the operation for a row or a table. Start-up has a heading of its own, and is reported at step 1."""
        number = self._numbers.get(event.exchange, 0)
        step, is_late = self._ledger.step(number or 1), isinstance(event, Row) and event.table in self._late
        if not number:
            return Operation(step, START_UP, self._rules.scope(Subject("", "", (START_UP,))).in_step(step.id), event)
        hints = [_LATE] if isinstance(event, Row) and (is_late or self._plan.step(number).reads) else []
        return Operation(step, step.label, self.scopes[event.exchange], event, hints, is_late=is_late)

    def _show(self, known: Version, old: Version | None, new: Version | None, comparison: Comparison) -> None:
        """Keeps a change for the reports."""
        writes, row, differs = self._tables.writes, known.row, bool(comparison.mismatches)
        step, depth = self._numbers.get(row.exchange, 0), len(row.place)
        writes.compared += 1
        self._seen[step, row.table, differs] += 1
        if self._seen[step, row.table, differs] > _SHOWN:
            writes.left_out[step, row.table] += 1
            return
        columns = tuple(str(each.place[depth]) for each in comparison.mismatches if len(each.place) > depth)
        ours, theirs = (_cells(each.row) if each else None for each in (old, new))
        was = [_cells(each.before) if each and row.change == "updated" else None for each in (old, new)]
        key = self._comparer.table_of(row).key
        change = RowChange(row.table, row.change, key, ours, theirs, was[0], was[1], columns, differs)
        writes.by_step.setdefault(step, []).append(change)


def _may_be_changed(ours: _History, theirs: _History) -> bool:
    """Says whether two unequal rows may be one. A row that a migration made is not one that a request made."""
    is_new = ours.first.change != "found"
    return not theirs.is_optional and not (is_new and _are_parted_by_start_up(ours.versions[0], theirs.versions[0]))


def _are_parted_by_start_up(old: Version | None, new: Version | None) -> bool:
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


def _known(pair: _Pair) -> Version:
    known = pair[0] or pair[1]
    assert known
    return known


def _cells(row: Row | None) -> dict[str, str] | None:
    return {column: literal(value) for column, value in row.values.items()} if row else None
