"""Lays out the rows that one step wrote: a table on the page for each table of the database.

A changed row takes a line for each side, and an updated one also a line for what it was before.
"""

from typing import NamedTuple

from samewire.events.rows import COUNT, place_of
from samewire.model.phrases import cut_alike, visible
from samewire.model.places import selector_for
from samewire.model.results import RowChange, Writes

_MAX_CELL = 200  # characters
_CELL_COST = 18  # characters of JSON round the text of a cell

Values = dict[str, str] | None  # of a row, by column


class Cell(NamedTuple):
    text: str
    is_written: bool  # an update changed it
    differs: bool  # it is a difference between the two sides


class ShownRow(NamedTuple):
    change: str
    differs: bool
    lines: dict[str, list[Cell]]  # `before`, `recorded` and `candidate`. A side that did not write has no cells


class RowTable(NamedTuple):
    place: str  # as in `table orders`
    columns: list[str]
    rows: list[ShownRow]
    left_out: int  # how many more rows the step changed
    size: int


def tables_of(writes: Writes, step: int, budget: int) -> list[RowTable]:
    """Returns the tables of a step, in about `budget` characters. Each keeps at least its first row."""
    by_table: dict[str, list[RowChange]] = {}
    for change in sorted(writes.by_step.get(step, []), key=lambda each: (not each.differs, each.table)):
        by_table.setdefault(change.table, []).append(change)
    tables = []
    for name, changes in by_table.items():
        columns, size = _columns(changes), 0
        rows: list[ShownRow] = []
        while len(rows) < len(changes) and size <= budget // len(by_table):
            rows.append(_row(changes[len(rows)], columns))
            size += sum(_CELL_COST + len(cell.text) for cells in rows[-1].lines.values() for cell in cells)
        left_out = writes.left_out[step, name] + len(changes) - len(rows)
        tables.append(
            RowTable(visible(selector_for(place_of(name))), list(map(visible, columns)), rows, left_out, size)
        )
    return tables


def _columns(changes: list[RowChange]) -> list[str]:
    """Puts first what a reader looks for, since a table may be wider than the page: keys, differences and updates."""
    keys, differing = {COUNT, *changes[0].key}, {column for each in changes for column in each.columns}
    sides = [(each.recorded, each.recorded_before) for each in changes]
    sides += [(each.candidate, each.candidate_before) for each in changes]
    names = {column for row, _ in sides for column in row or ()}
    written = {column for row, before in sides for column in _written(row, before)}
    return sorted(names, key=lambda name: (name not in keys, name not in differing, name not in written, name))


def _written(row: Values, before: Values) -> set[str]:
    return {column for column, value in row.items() if before.get(column, value) != value} if row and before else set()


def _row(change: RowChange, columns: list[str]) -> ShownRow:
    ours, theirs, was = change.recorded, change.candidate, change.recorded_before or change.candidate_before
    lines = {"before": _cells(columns, was, ours or theirs, set(), ())} if was else {}
    lines["recorded"] = _cells(columns, ours, theirs, _written(ours, change.recorded_before), change.columns)
    lines["candidate"] = _cells(columns, theirs, ours, _written(theirs, change.candidate_before), change.columns)
    return ShownRow("written" if change.change == "many" else change.change, change.differs, lines)


def _cells(columns: list[str], row: Values, other: Values, written: set[str], differing: tuple[str, ...]) -> list[Cell]:
    """Returns one line. A long value is cut near the point at which it departs from that of the `other` line."""
    if row is None:
        return []
    cells = []
    for column in columns:
        text, rival = row.get(column, ""), (other or {}).get(column, "")
        shown, _ = cut_alike(text, "" if rival == text else rival, _MAX_CELL)
        cells.append(Cell(visible(shown), column in written, column in differing))
    return cells
