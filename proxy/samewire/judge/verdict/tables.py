"""Sets the tables of two runs side by side: what is new and only listed, what is lost, and which rows are compared."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from samewire.events import Event
from samewire.events.rows import AT_START_UP, Row, Table
from samewire.model.lazy import regex
from samewire.model.phrases import plural
from samewire.model.results import Writes

# The table in which a tool notes the migrations that it has run: `django_migrations`, `alembic_version`.
_LOG_OF_MIGRATIONS = regex(r"(?i)migration|changelog|schema_?(?:history|info|deltas)|(?:^|[_.])version(?:_?info)?\Z")


class Tables:
    def __init__(self, recorded: Sequence[Event], live: Sequence[Event]) -> None:
        self.recorded, self._live = _tables_in(recorded), _tables_in(live)
        self.writes = Writes(
            sorted(self._live), bool(self.recorded), added=list(self._additions()) if self.recorded else []
        )
        self._has_migrated = bool(self.writes.added)
        self._listed: Counter[str] = Counter()
        # The tables that the recorded requests wrote hold the users' data, whatever their names are.
        self._of_users = {each.table for each in recorded if isinstance(each, Row) and each.exchange != AT_START_UP}
        logs, shared = self._logs_that_went_on(live) - self._of_users, self.recorded.keys() & self._live.keys()

        def compared(events: Sequence[Event]) -> list[Row]:
            rows = (each for each in events if isinstance(each, Row) and each.table in shared)
            return [row for row in rows if row.exchange != AT_START_UP or row.table not in logs]

        self.recorded_rows, self.live_rows = compared(recorded), compared(live)
        rows = [each for each in (*recorded, *live) if isinstance(each, Row) and not each.passing]
        written = {row.table for row in rows if row.exchange != AT_START_UP}
        self.writes.unwritten = [name for name in self.writes.tables if name not in written]
        self.writes.summed = sorted({row.table for row in rows if row.change == "many"})

    def _additions(self) -> Iterator[str]:
        for name, table in self._live.items():
            if name not in self.recorded:
                yield f"the table {name}"
                continue
            yield from (
                f"the column {name}.{each}" for each in table.columns if each not in self.recorded[name].columns
            )
            yield from (f"the index {each}" for each in table.indexes if each not in self.recorded[name].indexes)

    def _logs_that_went_on(self, live: Sequence[Event]) -> set[str]:
        """Returns the logs of migrations to which start-up at most added, or in which it replaced the one version."""
        changes = Counter(
            (row.table, row.change) for row in live if isinstance(row, Row) and row.exchange == AT_START_UP
        )
        return {
            name
            for name in filter(_LOG_OF_MIGRATIONS.search, self._live)
            if changes[name, "deleted"] <= changes[name, "inserted"]
            if changes[name, "updated"] + changes[name, "deleted"] <= 1 and not changes[name, "many"]
        }

    def lost(self, was_sent: Callable[[int], bool]) -> Iterator[tuple[Table, str]]:
        """Yields each recorded table that the candidate lacks, with an empty text, and each column that it lacks."""
        for name, table in self.recorded.items():
            if not was_sent(table.exchange):
                continue
            if name not in self._live:
                yield table, ""
            else:
                yield from ((table, each) for each in table.columns if each not in self._live[name].columns)

    def may_be_added(self, row: Row) -> bool:
        """Says whether a row came with new tables or columns, as the permissions for a new model do, and lists it.

        One in a table that requests write, such as an order, is the users' data, which no migration adds unseen.
        """
        if row.table in self._of_users:
            return False
        if not (self._has_migrated and row.exchange == AT_START_UP and row.change == "inserted"):
            return False
        if self._listed[row.table]:
            self.writes.added.remove(self._rows_in(row.table))
        self._listed[row.table] += 1
        self.writes.added.append(self._rows_in(row.table))
        return True

    def _rows_in(self, table: str) -> str:
        return f"{plural(self._listed[table], 'row')} in {table}"


def _tables_in(events: Iterable[Event]) -> dict[str, Table]:
    """Returns the tables by name. Those of one name, in several databases or at several times, count as one."""
    tables: dict[str, Table] = {}
    for table in events:
        if isinstance(table, Table):
            known = tables.get(table.name, table)
            tables[table.name] = table.replace(columns=tuple(dict.fromkeys(known.columns + table.columns)))
    return tables
