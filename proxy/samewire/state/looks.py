"""Turns the changes that a store reports into events: for each step, the rows as it left them.

Which statements wrote a row is no difference, so only its last version counts. The versions before it are kept as
`passing`, because in another run a worker may have been slower, and a step may have ended between two of its writes.
"""

import hashlib
import itertools
import secrets
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import msgspec

from samewire.events import Event
from samewire.events.rows import COUNT, MAX_ROWS, Row, Table, Write, within_table
from samewire.state.interface import Change, Schema, Values

_MAX_PASSING = 8  # versions of one row in one step
_LONGEST_VALUE = 1 << 20  # characters or bytes; of a longer one, a digest is kept
_LONGEST_BINARY_KEY = 32  # bytes
_json = msgspec.json.Encoder(decimal_format="number", order="sorted")


@dataclass
class _Written:
    """The writes to one row since the last look. None stands for no row."""

    table: str
    before: Values | None
    is_known: bool  # an earlier look has shown it
    versions: list[Values | None] = field(default_factory=list)


class _Sums:
    """Stands for any number of changes to one table. What a later change undoes cancels out."""

    def __init__(self) -> None:
        self._growth = 0
        self._columns: Counter[str] = Counter()

    def add(self, table: Schema, before: Values | None, after: Values | None) -> None:
        self._growth += (after is not None) - (before is not None)
        # An inserted row may have a fresh key. An updated one has not, so its values are tied to it.
        key = [before.get(column) for column in table.key] if before and after else []
        for sign, values, other in ((-1, before, after), (1, after, before)):
            for column, value in (values or {}).items():
                if not other or other.get(column) != value:
                    self._columns[column] += sign * int.from_bytes(_digest([key, value])[:6])

    def values(self) -> Values:
        digests = {column: f"digest {total % (1 << 48):012x}" for column, total in self._columns.items() if total}
        return {COUNT: self._growth, **digests}


class Looks:
    """Collects the events of one run. They hold secrets in plain until the vault has seen them."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._tables: dict[tuple[str, str], Schema] = {}  # by file and name
        self._names: dict[bytes, list[str]] = {}  # of the rows so far, by `_identity`
        run = secrets.token_hex(2)  # so that the rows of merged baselines stay apart
        self._new_names = (f"{run}-{number}" for number in itertools.count(1))

    def note_table(self, table: Schema, exchange: int, time: float) -> None:
        if self._tables.get((table.file, table.name)) != table:
            self._tables[table.file, table.name] = table
            fields: dict[str, Any] = table._asdict() | {"references": dict(table.references)}
            del fields["file"]
            self.events.append(Table(exchange, time, "daemon", **fields))

    def look(self, changes: Iterable[Change], exchange: int, time: float) -> bool:
        """Takes all that was committed since the last look, and says whether that was anything."""
        written: dict[str, _Written] = {}  # by the name of the row
        counts: Counter[str] = Counter()  # of the rows in `written`, by table
        sums: dict[str, _Sums] = {}
        freed: set[bytes] = set()  # a database may give the key of a deleted row to quite another one
        for table, before, after in changes:
            self.note_table(table, exchange, time)
            if table.name in sums:
                sums[table.name].add(table, before, after)
                continue
            name, is_known = self._follow(table, before, after)
            if table.counts_keys and after is not None:
                freed.discard(_identity(table, after))
            elif table.counts_keys and before is not None:
                freed.add(_identity(table, before))
            if name not in written:
                written[name] = _Written(table.name, before, is_known)
                counts[table.name] += 1
            written[name].versions.append(after)
            del written[name].versions[1:-_MAX_PASSING]
            if counts[table.name] > MAX_ROWS:
                sums[table.name] = _Sums()
                for row in written.values():
                    if row.table == table.name:
                        sums[table.name].add(table, row.before, row.versions[-1])
        for identity in freed:
            del self._names[identity]

        def add(table: str, name: str, change: Write, values: Values, passing: bool) -> None:
            body = _json.encode(within_table(table, _plain(values))).decode()
            fields: dict[str, Any] = {"table": table, "row": name, "change": change, "passing": passing}
            self.events.append(Row(exchange, time, "daemon", body=body, **fields))

        for name, row in written.items():
            for version in _versions(row) if row.table not in sums else ():
                add(row.table, name, *version)
        for table_name, total in sums.items():
            add(table_name, next(self._new_names), "many", total.values(), False)
        return bool(written)

    def _follow(self, table: Schema, before: Values | None, after: Values | None) -> tuple[str, bool]:
        """Returns the name of the row that was written, and whether it had one. A key that returns keeps it."""
        names = self._names.get(_identity(table, before or after or {}), [])
        is_known = bool(names) and (before is not None or bool(table.key))
        name = names.pop() if is_known else next(self._new_names)
        if after is not None or table.key:
            self._names.setdefault(_identity(table, after or before or {}), []).append(name)
        return name, is_known


def _identity(table: Schema, values: Values) -> bytes:
    """A row is known by its key. Without one, it is known by all its values, and equal rows are alike."""
    return _digest([table.file, table.name, [values.get(column) for column in table.key] or values])


def _versions(row: _Written) -> Iterator[tuple[Write, Values, bool]]:
    """Yields what was done to a row, its values, and whether that was only in passing."""
    if all(version == row.before for version in row.versions):
        return
    if row.before is not None and not row.is_known:
        yield "found", row.before, True
    latest = row.before
    for index, version in enumerate(row.versions, 1):
        passing = index < len(row.versions) or version == row.before
        if version is None:
            yield "deleted", latest or {}, passing
        else:
            yield "inserted" if row.before is None else "updated", version, passing
        latest = version


def _digest(value: Any) -> bytes:
    return hashlib.sha256(_json.encode(_plain(value))).digest()


def _plain(value: Any) -> Any:
    """Returns a value as JSON can hold it. Bytes that are text become text, so that the vault can search them."""
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        return str(value)
    if isinstance(value, str) and len(value) > _LONGEST_VALUE:
        return _summary(value.encode())
    return _readable(value) if isinstance(value, bytes) else value


def _readable(data: bytes) -> str:
    text = data[: _LONGEST_VALUE + 1].decode(errors="replace")
    if len(data) <= _LONGEST_VALUE and "\N{REPLACEMENT CHARACTER}" not in text and "\0" not in text:
        return text
    if len(data) == 16:
        return str(uuid.UUID(bytes=data))
    return data.hex() if len(data) <= _LONGEST_BINARY_KEY else _summary(data)


def _summary(data: bytes) -> str:
    return f"{len(data)} bytes, digest {hashlib.sha256(data).hexdigest()[:12]}"
