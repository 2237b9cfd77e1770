"""Judges the rows that a run wrote against those of the capture.

That is done at the end of a run. By then each late write has landed, and the answers have bound their ids.
`histories.py` pairs the rows, and `versions.py` the writes to each.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from samewire.bodies.values import literal
from samewire.events import Event
from samewire.events.rows import AT_START_UP, Row, counts
from samewire.judge.comparison import Comparison
from samewire.judge.comparison.rows import RowComparer, Version, as_lone
from samewire.judge.operation import Operation
from samewire.judge.pairing import versions
from samewire.judge.pairing.examiner import Examiner
from samewire.judge.pairing.histories import History, Pairing
from samewire.judge.pairing.versions import Alignment
from samewire.judge.plan import Plan
from samewire.judge.verdict.tables import Tables
from samewire.model.results import RowChange, Writes
from samewire.rules import Rules, Scope
from samewire.rules.headings import START_UP, Subject

_SHOWN = 25  # a report shows so many equal rows of one table in one step, and as many that differ
_LATE = "an earlier step may have caused it: a write that comes after its answer lands beside a later step"


class Rows:
    def __init__(self, examiner: Examiner, plan: Plan, rules: Rules) -> None:
        self._examiner, self._ledger, self._plan, self._rules = examiner, examiner.ledger, plan, rules
        self._numbers = plan.step_numbers() | {AT_START_UP: 0} if plan.rows else {}
        self.scopes: dict[int, Scope] = {}  # of each step, by its exchange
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
        pairing = Pairing(self._comparer, self._operation)
        pairing.pair(ours, theirs)
        self._late, self._alignment = pairing.late, Alignment(self._comparer, self._operation, self._numbers)
        for history in ours:
            self._compare_histories(history, history.partner or History())
        for history in theirs:
            if not history.partner and not tables.may_be_added(history.versions[0].row):
                self._compare_histories(History(), history)
        return tables.writes

    def _was_sent(self, exchange: int) -> bool:
        number = self._numbers.get(exchange, 0)
        return not number or self._ledger.step(number).outcome not in ("skipped", "blocked")

    def _histories(self, rows: Iterable[Row]) -> list[History]:
        histories: dict[str, History] = {}
        for row in rows:
            history = histories.setdefault(row.row, History(step=self._numbers.get(row.exchange, 0)))
            left = (each.row for each in reversed(history.versions) if counts(each.row) or each.row.change == "found")
            before = next(left, None)
            history.versions.append(Version(row, before, counts(row) and self._was_sent(row.exchange)))
        for history in histories.values():
            is_ignored = self._comparer.is_ignored(self._operation(history.first), history.first)
            history.is_optional = is_ignored or not any(each.counts for each in history.versions)
        return list(histories.values())

    def _compare_histories(self, ours: History, theirs: History) -> None:
        for (old, new), columns in self._alignment.changes(ours.versions, theirs.versions):
            known = versions.known((old, new))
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
            left = self._examiner.settle(operation, comparison, known.row.line if old else operation.step.line)
            self._show(known, old, new, comparison._replace(mismatches=left))
            if known.row.change == "inserted" and not (ours.versions and theirs.versions):
                return  # what became of a row that only one side has is no news

    def _with_key(self, row: Row, comparison: Comparison) -> Comparison:
        """Names the row in each mismatch, as in `id=7`, so that a reader can look it up."""
        columns = self._comparer.table_of(row).key if comparison.mismatches and row.change != "many" else ()
        key = " ".join(f"{column}={literal(row.values.get(column))}" for column in columns)
        named = [each._replace(item=f"{key} {each.item}".strip()) for each in comparison.mismatches]
        return comparison._replace(mismatches=named)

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


def _cells(row: Row | None) -> dict[str, str] | None:
    return {column: literal(value) for column, value in row.values.items()} if row else None
