"""The rows that changed in one database file, from two private mirrors of it: as it was, and as it is."""

import re
import shutil
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby, zip_longest
from os import pread
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from samewire.model.errors import Unverified
from samewire.state.interface import Change, Schema, Values
from samewire.state.sqlite.mirror import Mirror, Stamp, write
from samewire.state.sqlite.trees import Pages, Trees

# The tables in which a module keeps its index, such as NAME_idx. A full-text table's own rows are in NAME_content.
_INDEX_TABLES = {
    "fts5": ("data", "idx", "docsize", "config"),
    "fts[34]": ("segments", "segdir", "docsize", "stat"),
    "rtree|geopoly": ("node", "parent", "rowid"),
}
_COMMITS_APART = 64  # so many of a look's newest commits are reported one by one, and the older ones together


class Table(NamedTuple):
    schema: Schema
    root: int  # its first page
    layout: list[Any]  # each column's name, type and default: these decide what its stored bytes mean
    rowid: str  # the name under which its rowid can be selected, if any


@contextmanager
def explained(name: object) -> Iterator[None]:
    """Turns the failures of files and of SQLite into `Unverified`."""
    try:
        yield
    except (OSError, sqlite3.Error, ValueError, IndexError, struct.error) as error:
        raise Unverified(f"{name}: {error}") from None


class Seed:
    """A database as each run starts with it, in a private file. An empty file is an empty database."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.trees = path, Trees()
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection, path.open("rb") as file:
            self.tables = _tables(connection, name)
            for root in (1, *(table.root for table in self.tables.values())):
                for _ in self.trees.learn(Pages(file), root, set()):
                    pass


class Watcher:
    """Follows the database at `path`, which began as `seed` with the stamp `known`. `name` is its path in a folder."""

    def __init__(self, path: Path, name: str, seed: Seed, known: Stamp | None, scratch: Path) -> None:
        self._name, self._label, self.tables = name, name or path.name, seed.tables
        self._trees = Trees(seed.trees.parents)
        self._folder = Path(mkdtemp(dir=scratch))
        with ExitStack() as stack:
            self._old, self._new = (
                stack.enter_context(open(shutil.copyfile(seed.path, self._folder / side), "r+b"))
                for side in ("old", "new")
            )
            self._mirror = stack.enter_context(closing(Mirror(path, self._new, known)))
            self._open = stack.pop_all()
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        self._has_looked, self._comparisons = False, 0
        self._is_stale = True  # the connection may hold an older list of tables than a mirror has

    def close(self) -> None:
        self._connection.close()
        self._open.close()

    def changes(self) -> Iterator[Change]:
        """Yields what was written since the last call. The first call, for start-up, does not tell commits apart."""
        is_first, self._has_looked = not self._has_looked, True
        with explained(f"cannot watch {self._label}"):
            for leave in [0] if is_first else reversed(range(_COMMITS_APART + 1)):
                if changed := self._mirror.update(leave):
                    if self._mirror.is_behind and 1 in self._trees.above(changed):
                        changed |= self._mirror.update()  # halfway through a migration, a table may have another name
                    yield from self._advance(changed)
                if not self._mirror.is_behind:
                    break
            if is_first:
                self._mirror.lost_wal = False  # a tool for migrations says nothing of how the service connects
            self._mirror.keep_wal()

    def _advance(self, changed: set[int]) -> Iterator[Change]:
        """Yields how the two mirrors differ, table by table, and then makes them equal."""
        old, new = Pages(self._old), Pages(self._new)
        if old.size != new.size:
            changed = set(range(1, max(old.count, new.count) + 1))
        yield from self._compare(old, new, self._trees.above(changed))
        for number in changed:
            offset = (number - 1) * new.size
            write(self._old, pread(self._new.fileno(), new.size, offset), offset)
        write(self._old, pread(self._new.fileno(), 100, 0), 0)
        self._old.truncate(new.count * new.size)

    def _compare(self, old: Pages, new: Pages, dirty: set[int]) -> Iterator[Change]:
        self._comparisons += 1
        for file, pages in ((self._old, old), (self._new, new)):
            if pages.count:  # the header tells our connection how to read the mirror:
                write(file, b"\1\1", 18)  # without a WAL,
                write(file, self._comparisons.to_bytes(4), 24)  # without the pages that it has cached,
                write(file, bytes(4), 92)  # and up to the end of the file
        before = self.tables
        if 1 in dirty:  # the list of tables is itself a table, which begins on page 1
            self._trees.follow(old, 1, new, 1, dirty)
        if 1 in dirty or self._is_stale:
            self._connect()
        self._is_stale = 1 in dirty
        for name, table in self.tables.items():
            was = before.get(name)
            if was == table and table.root not in dirty:
                continue
            spans = self._trees.follow(old, was.root if was else 0, new, table.root, dirty)
            with explained(f"cannot watch table {name} of {self._label}"):
                is_alike = was and was.rowid and table.rowid and was.layout == table.layout[: len(was.layout)]
                if is_alike and spans is not None:
                    self._connection.execute("delete from temp.spans")
                    self._connection.executemany("insert into temp.spans values (?, ?)", spans)
                    yield from _differences(self._connection, was, table, in_spans=True)
                else:
                    yield from _differences(self._connection, was, table, in_spans=False)

    def _connect(self) -> None:
        self._connection.close()
        old, new = (f"{(self._folder / side).as_uri()}?mode=ro&nolock=1" for side in ("old", "new"))
        self._connection = sqlite3.connect(new, uri=True, isolation_level=None, check_same_thread=False)
        self._connection.text_factory = _text
        self._connection.execute("attach ? as old", (old,))
        self._connection.execute("create temp table spans (first, last)")
        self.tables = _tables(self._connection, self._name)
        for (sql,) in self._connection.execute("select sql from sqlite_master union select sql from old.sqlite_master"):
            # SQLite reads no table whose key has a collation that it lacks. No result here depends on the order.
            for collation in re.findall(r"(?i)\bcollate\W+(?!(?:binary|nocase|rtrim)\b)(\w[\w.-]*)", str(sql)):
                self._connection.create_collation(collation, lambda one, other: (one > other) - (one < other))


def _text(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _tables(connection: sqlite3.Connection, file: str) -> dict[str, Table]:
    def pragma(name: str, subject: str) -> list[Any]:
        return connection.execute(f"pragma main.{name}({_quoted(subject)})").fetchall()

    connection.text_factory = _text
    roots = dict(connection.execute("select name, rootpage from main.sqlite_master where type = 'table' order by 1"))
    indexes = set()
    for name, sql in connection.execute("select name, sql from main.sqlite_master where rootpage = 0"):
        for module, suffixes in _INDEX_TABLES.items():
            if re.match(rf"(?is)create virtual table .*\busing\W+({module})", str(sql)):
                indexes |= {f"{name}_{suffix}" for suffix in suffixes}
    spelled = {name.lower(): name for name in roots}
    tables = {}
    for name, root in roots.items():
        if not root or name in indexes or name.startswith("sqlite_"):
            continue
        info = pragma("table_xinfo", name)
        stored = [column for column in info if column[6] != 2]  # a VIRTUAL column is computed each time it is read
        key = sorted((column for column in stored if column[5]), key=lambda column: column[5])
        links = pragma("foreign_key_list", name)
        widths = Counter(link[0] for link in links)
        listed = pragma("index_list", name)
        key_indexes = [index[1] for index in listed if index[3] == "pk"]
        has_rowid = all(pragma("index_xinfo", index)[-1][1] == -1 for index in key_indexes)
        required = {column[1] for column in stored if column[3]}
        whole = (index[1] for index in listed if index[2] and not index[4])  # unique, and not partial
        unique = sorted(tuple(column[2] or "" for column in pragma("index_info", index)) for index in whole)
        free = {"rowid", "_rowid_", "oid"} - {column[1].lower() for column in info}
        schema = Schema(
            name,
            columns=tuple(column[1] for column in stored),
            key=tuple(column[1] for column in key) or min(filter(required.issuperset, unique), key=len, default=()),
            counts_keys=len(key) == 1 and not key_indexes,  # only the rowid needs no index
            references={link[3]: spelled.get(link[2].lower(), link[2]) for link in links if widths[link[0]] == 1},
            indexes=tuple(sorted(index[1] for index in listed if index[3] == "c")),
            file=file,
        )
        layout = [(column[1], column[2], column[4], column[5]) for column in stored]
        tables[name] = Table(schema, root, layout, max(free, default="") if has_rowid else "")
    return tables


def _differences(connection: sqlite3.Connection, was: Table | None, now: Table, in_spans: bool) -> Iterator[Change]:
    """Sorts the rows that only one side has by their key, so that the two forms of a changed row meet."""
    table, columns = now.schema, now.schema.columns
    shared = [column for column in columns if was and column in was.schema.columns]
    if not was or not shared:
        for row in connection.execute(f"select {', '.join(map(_quoted, columns))} from main.{_quoted(table.name)}"):
            yield Change(table, None, dict(zip(columns, row, strict=True)))
        return
    key = next(key for key in (table.key, was.schema.key, shared) if key and set(key) <= set(shared))
    columns = (*shared, *(column for column in columns if column not in shared))
    order = [columns.index(column) for column in key]
    query = (
        f"select * from ({_unmatched('old', 'main', was, now, shared, columns, in_spans)} union all "
        f"{_unmatched('main', 'old', now, was, shared, columns, in_spans)} limit -1) "
        f"order by {', '.join(f'{index + 1} collate binary' for index in order)}"
    )
    for _, group in groupby(connection.execute(query), lambda row: [row[index] for index in order]):
        counts: Counter[tuple[Any, ...]] = Counter()
        whole: dict[tuple[Any, ...], Values] = {}
        for *row, sign in group:
            counts[values := tuple(row[: len(shared)])] += sign
            if sign > 0:
                whole[values] = dict(zip(columns, row, strict=True))
        for before, after in zip_longest((-counts).elements(), counts.elements()):
            old, new = (dict(zip(shared, each, strict=True)) if each else None for each in (before, after))
            yield Change(table, old, new if old else dict(whole[after]))


def _unmatched(
    side: str, other_side: str, table: Table, other: Table, shared: list[str], columns: tuple[str, ...], in_spans: bool
) -> str:
    """Returns a query for the rows of one side, less those that the other has unchanged under the same rowid or key."""
    name = _quoted(table.schema.name)
    # A unary plus keeps SQLite from converting a value to the type of the column that it is compared with.
    selected = [f"+a.{_quoted(column)}" if column in table.schema.columns else "null" for column in columns]
    query = f"select {', '.join(selected)}, {1 if side == 'main' else -1} from "
    if in_spans:
        query += f"temp.spans s cross join {side}.{name} a on a.{table.rowid} between s.first and s.last"
    else:
        query += f"{side}.{name} a"
    if table.rowid and other.rowid:
        twin = f"b.{other.rowid} = a.{table.rowid}"
    elif table.schema.key and table.layout == other.layout:
        twin = " and ".join(f"b.{column} = a.{column}" for column in map(_quoted, table.schema.key))
    else:
        return query
    ours, theirs = (", ".join(f"+{each}.{_quoted(column)} collate binary" for column in shared) for each in "ab")
    is_same = f"(({ours}) is ({theirs})) = 1"
    return f"{query} where not exists (select 1 from {other_side}.{name} b where {twin} and {is_same})"
