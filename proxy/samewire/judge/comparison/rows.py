"""Compares versions of rows. Their values are compared like those of an answer; what is particular to rows is here.

A key that the database counts up may be another in each run, as long as the columns that refer to it follow.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from samewire.bodies.values import ABSENT, Tree, literal
from samewire.events import Event
from samewire.events.rows import COUNT, Row, Table, place_of, within_table
from samewire.judge.carrying.clock import SLACK
from samewire.judge.carrying.target import TargetState
from samewire.judge.comparison.context import Context, Mismatch
from samewire.judge.comparison.events import Comparison, compare_events
from samewire.judge.comparison.trees import Comparer
from samewire.judge.operation import Operation
from samewire.judge.values import read_name
from samewire.model.times import DAY, Moment, parse_epoch, parse_time
from samewire.rules.literals import text_of


class Version(NamedTuple):
    row: Row
    before: Row | None  # as it was found, or as an earlier step left it; None for a new row
    counts: bool  # a step left it so, and the other side has to show it too


Course = tuple[tuple[int, bool], ...]  # of one column: the indexes of some versions of its row, and whether each counts


class RowComparer:
    def __init__(self, target: TargetState, tables: Mapping[str, Table]) -> None:
        """`tables` are the recorded ones. Columns that only one side has are not compared."""
        self._target, self._tables = target, tables
        # The live key, by a table and a recorded key. There are several if the database gave that key out again.
        self._keys: dict[tuple[str, str], set[str]] = {}
        self._any_keys: set[tuple[str, str]] = set()  # the same pairs of keys, whatever their table

    def table_of(self, row: Row) -> Table:
        return self._tables.get(row.table) or Table(0, 0, "daemon", name=row.table)

    def identities(self, operation: Operation, old: Row, new: Row) -> Comparison:
        """Compares the first versions of two rows that may be one."""
        return self._compare(operation, old, new, [each for each in old.values if each not in self._fresh_key(old)])

    def bind(self, old: Row, new: Row, comparison: Comparison) -> None:
        """Notes that two rows are one, so that what refers to the one must refer to the other."""
        comparison.proposal.uses.own.clear()  # what a rule has forgiven here is met again
        self._target.adopt(comparison.proposal)
        for column in self._fresh_key(old):
            ours, theirs = _text(old.values.get(column)), _text(new.values.get(column))
            self._keys.setdefault((old.table, ours), set()).add(theirs)
            self._any_keys.add((ours, theirs))

    def _fresh_key(self, row: Row) -> tuple[str, ...]:
        table = self.table_of(row)
        is_counted = table.counts_keys and row.change == "inserted" and table.key[0] not in table.references
        return table.key if is_counted else ()

    def fingerprint(self, operation: Operation, row: Row, *, recorded: bool) -> tuple[Hashable, ...]:
        """Returns one for each column. A reference to a new row goes by that row's live key."""
        table, prints = self.table_of(row), self._comparer(operation, row, row).fingerprints

        def of(column: str) -> Hashable:
            place, value = (*row.place, column), row.values.get(column)
            live = self._keys.get((table.references.get(column, ""), _text(value))) if recorded else None
            return prints.of(place, min(live), recorded=False) if live else prints.of(place, value, recorded=recorded)

        return tuple(of(column) for column in table.columns if column not in self._fresh_key(row))

    def is_ignored(self, operation: Operation, row: Row) -> bool:
        """Says whether a rule lets such rows come in any number, so that none of them stands for another row."""
        rule = operation.scope.at(row.place)
        verbs = [verb for verb in rule.verbs if verb.name == "ignore rows"] if rule else []
        return any(verb.test and verb.test({row.change: row.values}, ABSENT) for verb in verbs)

    def course(self, column: str, own: list[Version], others: list[Version], *, recorded: bool) -> Course:
        """Returns the versions of a row that bear on one column, which leaves out the updates of other columns."""
        course: list[tuple[int, bool]] = []
        for index, version in enumerate(own):
            if version.row.change != "updated":
                course.append((index, version.counts))
            elif version.counts and _differs(column, version.before, version.row):
                course.append((index, not self._is_renewed(column, version, others, recorded)))
            elif index and _differs(column, own[index - 1].row, version.row):
                course.append((index, False))
        return tuple(course)

    def _is_renewed(self, column: str, version: Version, others: list[Version], recorded: bool) -> bool:
        """Says whether an update renewed a time in whole seconds, and the other side had the time of that step too.

        Such a time changes only if the clock has ticked since the last write, so at other steps in each run.
        """
        then, now = _whole_seconds(version.before, column), _whole_seconds(version.row, column)
        if not then or not now or now.seconds <= then.seconds or now.format != then.format:
            return False
        if now.seconds - then.seconds <= SLACK:
            return True
        offset = self._target.clock.offset_of_last_trip(version.row.time, recorded=recorded)
        times = (_whole_seconds(other.row, column) for other in others)
        leads = (time.seconds - now.seconds for time in times if time and time.format == now.format)
        return offset is not None and any(offset.allows(lead if recorded else -lead, SLACK + 1) for lead in leads)

    def versions(self, operation: Operation, old: Row, new: Row, columns: list[str]) -> Comparison:
        """Compares some columns of two versions. What a deleted row held was compared before, or is the source's."""
        return self._compare(operation, old, new, [] if old.change == "deleted" else columns)

    def _compare(self, operation: Operation, old: Row, new: Row, columns: list[str]) -> Comparison:
        if old.change == "many":
            columns = [each for each in old.values | new.values if each in (COUNT, *self.table_of(old).columns)]
        else:
            columns = [each for each in columns if each in old.values and each in new.values]
        references = {each: live for each in columns if (live := self._live_keys(old, new, each))}
        others = [each for each in columns if each not in references]
        context = self._context(operation, _only(old, others), _only(new, others))
        found, proposal, _ = compare_events(context)
        for column, live in references.items():
            if _text(new.values[column]) not in live:
                place = (*old.place, column)
                found += Comparer(context, proposal).forgivable(place, old.values[column], new.values[column])
        return Comparison(found, proposal)

    def _live_keys(self, old: Row, new: Row, column: str) -> set[str]:
        """Returns what a column must hold if it holds the key of a new row. Without a foreign key, its name decides."""
        table, ours, theirs = self.table_of(old), _text(old.values.get(column)), _text(new.values.get(column))
        if column in table.references or (column,) == table.key:
            return self._keys.get((table.references.get(column, table.name), ours), set())
        return {theirs} if ours != theirs and read_name(column).id and (ours, theirs) in self._any_keys else set()

    def lone(self, operation: Operation, version: Version, columns: list[str], *, recorded: bool) -> Comparison:
        """Reports a change that only one side made. Of an update it names each column, and what the other kept."""
        row, before, side = version.row, version.before, 1 if recorded else -1
        comparer, found = self._comparer(operation, row, row), []
        if row.change == "updated" and before:
            comparer.exact = True  # both values are of one run, so neither the clock nor a binding explains anything
            for column in columns:
                old, new = (row.values[column], before.values[column])[::side]
                is_tree = type(old) is type(new) and (not isinstance(old, str) or old.startswith(("{", "[")))
                found += (comparer.values if is_tree else comparer.forgivable)((*row.place, column), old, new)
        elif row.change == "many" and row.values.get(COUNT) == b"0":
            for column in filter(row.values.__contains__, columns):
                old, new = (row.values[column], "unchanged")[::side]
                found += comparer.forgivable((*row.place, column), old, new)
        else:
            # The rule that accepts it must hold in the next run, in which the database may give it another key.
            cells = {column: value for column, value in row.values.items() if column not in self._fresh_key(row)}
            found = comparer.part(row.place, *({row.change: cells}, ABSENT)[::side])
            return Comparison([each._replace(lone=True) for each in found], comparer.bindings)
        return as_lone(Comparison(found, comparer.bindings))

    def lost(self, operation: Operation, table: Table, column: str) -> Comparison:
        """Reports a column that the candidate no longer has, or without one a whole table."""
        comparer, place = self._comparer(operation, table, table), place_of(table.name)
        if column:
            found: list[Mismatch] = comparer.forgivable((*place, column), "the column", ABSENT, "removed")
        else:
            found = comparer.forgivable(place, "the table", ABSENT, "removed")
        return Comparison(found, comparer.bindings)

    def _context(self, operation: Operation, old: Event, new: Event) -> Context:
        return Context(operation, self._target, old, new, self._target.clock.offset_at(old, new))

    def _comparer(self, operation: Operation, old: Event, new: Event) -> Comparer:
        return Comparer(self._context(operation, old, new), self._target.bindings.propose())


def as_lone(comparison: Comparison) -> Comparison:
    """Marks the values that an update changed at a step at which the other side made none."""
    found = comparison.mismatches
    marked = [each._replace(lone=each.change in ("changed", "type") and not each.part) for each in found]
    return comparison._replace(mismatches=marked)


def _only(row: Row, columns: list[str]) -> Row:
    if len(columns) == len(row.values):
        return row
    values = {column: row.values[column] for column in columns if column in row.values}
    return Row(
        row.exchange,
        row.time,
        "daemon",
        body=literal(within_table(row.table, values)),
        claims=row.claims,
        table=row.table,
    )


def _differs(column: str, before: Row | None, after: Row) -> bool:
    value = after.values.get(column)
    return before is None or (column in after.values and value != before.values.get(column, value))


def _whole_seconds(row: Row | None, column: str) -> Moment | None:
    """Reads a column as a time. A number is one under a name like `created_at`, or if it is near the row's own."""
    if row is None:
        return None
    text = _text(row.values.get(column))
    time = parse_epoch(text)
    if not time or not (read_name(column).time or abs(time.seconds - row.time) < DAY):
        time = parse_time(text)
    return time if time and time.precision == 1 else None


def _text(value: Tree) -> str:
    return text_of(value) or ""
