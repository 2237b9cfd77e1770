"""What a SQLite copy reports of the rows that a build writes."""

import os
import random
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from samewire.model.errors import Unverified
from samewire.state import Schema, opened
from samewire.state.sqlite import mirror, trees


def connect(path):
    connection = sqlite3.connect(path, isolation_level=None, timeout=0)
    connection.execute("pragma synchronous = off")
    return connection


def run(path, script):
    with closing(connect(path)) as connection:
        connection.executescript(script)


@contextmanager
def copy_of(folder, script):
    run(folder / "seed.db", script)
    with opened([("DB", str(folder / "seed.db"))]) as sources, sources["DB"].copy() as copy:
        yield copy


def seen(changes):
    return [(change.table.name, change.before, change.after) for change in changes]


TABLES = {
    "keyed": "(k integer primary key, u unique, v)",
    "named": "(k text primary key, u, v)",
    "keyless": "(k, u, v)",
    "clustered": "(k, u, v, primary key (u desc, k)) without rowid",
}


def statement(chance):
    table = chance.choice(list(TABLES))
    key = chance.choice([chance.randrange(-20, 200), chance.randrange(-(2**63), 2**63)])
    value = chance.choice(["null", "1.5", "'1'", "1", "zeroblob(1500)", f"printf('%1500d', {chance.randrange(9)})"])
    some = f"k % {chance.choice([3, 50, 200])} = {chance.randrange(3)}"
    many = f"with n(i) as (select {key % 200} union all select i + 1 from n limit {chance.choice([2, 150])})"
    common = [
        f"replace into {table} values ({key}, {chance.randrange(200)}, {value})",
        f"{many} replace into {table} select i, i, {value} from n",
        f"insert into keyed values ({key}, null, 0) on conflict (k) do update set v = {value}",
        f"update {table} set v = {value} where {some}",
        f"update {table} set v = printf('%1500d', {chance.randrange(9)}) where length(v) = 1500 and {some}",
        f"update or replace {table} set k = k + 1 where {some}",
        f"delete from {table} where {some}",
        f"begin; delete from {table}; rollback",
    ]
    rare = [
        f"delete from {table}",
        "vacuum",
        f"pragma page_size = {chance.choice([512, 1024])}; vacuum",
        "pragma wal_checkpoint(truncate)",
        "pragma wal_checkpoint",
        f"create table t {TABLES[table]}; insert into t select * from {table} where not {some};"
        f"drop table {table}; alter table t rename to {table}",
    ]
    return chance.choice(common * 3 + rare)


def contents(connection):
    return Counter((table, *row) for table in TABLES for row in connection.execute(f"select * from {table}"))


@pytest.mark.parametrize("seed", range(8))
def test_the_changes_lead_from_the_rows_of_the_source_to_those_of_the_copy(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(trees, "_MAX_SPANS", 100)
    chance, mode = random.Random(seed), ["wal", "delete", "wal", "persist"][seed % 4]
    script = f"pragma page_size = 512; pragma auto_vacuum = {seed % 3};"
    script += "".join(f"create table {name} {columns};" for name, columns in TABLES.items())
    with copy_of(tmp_path, script + ";".join(statement(chance) for _ in range(20))) as copy:
        with closing(connect(copy.address)) as build:
            rows, look = contents(build), copy.watch
            build.executescript(
                f"pragma journal_mode = {mode}; pragma secure_delete = {seed % 5}; pragma cache_size = 5"
            )
            for _ in range(25):
                build.executescript(";".join(statement(chance) for _ in range(chance.randrange(4))))
                for table, before, after in seen(look()):
                    assert before != after
                    if before:
                        assert rows[table, *before.values()] > 0
                        rows[table, *before.values()] -= 1
                    if after:
                        rows[table, *after.values()] += 1
                assert +rows == contents(build)
                look = copy.changes


NOTES = "create table notes (id integer primary key, text); insert into notes values (1, 'one'), (2, 'two');"
ONE, TWO = {"id": 1, "text": "one"}, {"id": 2, "text": "two"}
WIDE = [f"c{number}" for number in range(1999)]
ODD = 'a "b"; drop table x --'


@pytest.mark.parametrize(
    ("source", "script", "expected"),
    [
        (NOTES, "update notes set text = text; vacuum; analyze; create index by_text on notes (text)", []),
        (NOTES, "update notes set text = 'ONE' where id = 1", [("notes", ONE, ONE | {"text": "ONE"})]),
        (NOTES, "delete from notes", [("notes", ONE, None), ("notes", TWO, None)]),
        (NOTES, "begin; delete from notes; rollback", []),
        (NOTES, "alter table notes add extra default 5", []),
        (NOTES, "alter table notes drop text", []),
        (NOTES, "drop table notes", []),
        (
            NOTES,
            "alter table notes add n; insert into notes values (3, 'x', 7); update notes set text = '' where id = 2",
            [("notes", TWO, TWO | {"text": ""}), ("notes", None, {"id": 3, "text": "x", "n": 7})],
        ),
        (
            NOTES,
            "create table t (n, text, id integer primary key); insert into t select 0, nullif(text, 'two'), id"
            " from notes; drop table notes; alter table t rename to notes",
            [("notes", TWO, TWO | {"text": None})],
        ),
        (
            "create table t (a, b); insert into t values (1, 2)",
            "alter table t rename a to c; alter table t rename b to a; alter table t rename c to b",
            [("t", None, {"a": 2, "b": 1}), ("t", {"a": 1, "b": 2}, None)],
        ),
        ("", "create table t (a); insert into t values (x'00ff')", [("t", None, {"a": b"\0\xff"})]),
        ("create table t (a)", "insert into t values (cast(x'e9' as text))", [("t", None, {"a": b"\xe9"})]),
        (
            "pragma encoding = 'utf-16'; create table t (a)",
            "insert into t values ('é')",
            [("t", None, {"a": "é"})],
        ),
        ("", "pragma encoding = 'utf-16'; create table t (a); insert into t values ('é')", [("t", None, {"a": "é"})]),
        (
            "create table t (a); insert into t values (1), (1), (1)",
            "delete from t where rowid = 1; vacuum",
            [("t", {"a": 1}, None)],
        ),
        (
            "create table t (k primary key, a collate nocase) without rowid; insert into t values (1, 'a')",
            "update t set a = 'A'",
            [("t", {"k": 1, "a": "a"}, {"k": 1, "a": "A"})],
        ),
        (
            "create table t (k integer primary key, u unique); insert into t values (1, 'u')",
            "replace into t values (2, 'u')",
            [("t", {"k": 1, "u": "u"}, None), ("t", None, {"k": 2, "u": "u"})],
        ),
        (
            "create table t (a, kept as (a + 1) stored, computed as (a + 2))",
            "insert into t values (1)",
            [("t", None, {"a": 1, "kept": 2})],
        ),
        (
            "create table t (rowid, oid, _rowid_)",
            "insert into t values (7, 8, 9)",
            [("t", None, {"rowid": 7, "oid": 8, "_rowid_": 9})],
        ),
        (f"create table [{ODD}] ([{ODD}])", f"insert into [{ODD}] values (1)", [(ODD, None, {ODD: 1})]),
        (
            f"create table t ({', '.join(WIDE)})",
            "insert into t (c0) values (1)",
            [("t", None, dict.fromkeys(WIDE) | {"c0": 1})],
        ),
        (
            "create virtual table t using fts5 (a); create table t_stat (a)",
            "insert into t values ('word'); insert into t (t) values ('optimize'); insert into t_stat values (1)",
            [("t_content", None, {"id": 1, "c0": "word"}), ("t_stat", None, {"a": 1})],
        ),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
@pytest.mark.parametrize("at_start_up", [True, False])
def test_a_write_shows_as_the_rows_that_it_changed(tmp_path, source, script, expected, at_start_up):
    with copy_of(tmp_path, source) as copy:
        assert at_start_up or seen(copy.watch()) == []
        run(copy.address, script)
        assert seen(copy.watch() if at_start_up else copy.changes()) == expected
        assert seen(copy.changes()) == []


def test_tables_are_described(tmp_path):
    script = """create table Users (id integer primary key autoincrement); create view everyone as select * from users;
        create table lines (user references users, n int, primary key (n, user));
        create index by_user on lines (user)"""
    with copy_of(tmp_path, script) as copy:
        assert seen(copy.watch()) == []
        assert copy.tables() == [
            Schema("Users", ("id",), ("id",), counts_keys=True),
            Schema("lines", ("user", "n"), ("n", "user"), references={"user": "Users"}, indexes=("by_user",)),
        ]


def test_a_table_may_use_collations_and_functions_that_only_the_build_has(tmp_path):
    with copy_of(tmp_path, "") as copy, closing(connect(copy.address)) as build:
        build.create_collation("backwards", lambda one, other: (one < other) - (one > other))
        build.create_function("twice", 1, lambda text: text * 2, deterministic=True)
        build.executescript("""create table t (k collate backwards primary key, v, w as (twice(v))) without rowid;
            create index doubled on t (twice(v)); insert into t values ('a', 1), ('b', 2), ('c', 3)""")
        assert len(seen(copy.watch())) == 3
        build.execute("update t set v = 0 where k = 'a'")
        assert seen(copy.changes()) == [("t", {"k": "a", "v": 1}, {"k": "a", "v": 0})]


@pytest.mark.parametrize("locking", ["normal", "exclusive"])
@pytest.mark.parametrize("mode", ["delete", "truncate", "wal"])
def test_a_transaction_shows_only_once_it_is_committed(tmp_path, mode, locking):
    with copy_of(tmp_path, NOTES) as copy, closing(connect(copy.address)) as build:
        build.executescript(f"pragma locking_mode = {locking}; pragma journal_mode = {mode}; pragma cache_size = 2")
        build.executescript("delete from notes where id = 2; begin; update notes set text = zeroblob(300000)")
        assert seen(copy.watch()) == [("notes", TWO, None)]
        build.commit()
        assert seen(copy.changes()) == [("notes", ONE, ONE | {"text": bytes(300000)})]


_WORKER = """
import sqlite3, sys, time
path, mode, reconnects = sys.argv[1:]
for number in range(150):
    if reconnects or not number:
        build = sqlite3.connect(path, isolation_level=None, timeout=0)
        build.executescript(f"pragma synchronous = off; pragma journal_mode = {mode}; pragma wal_autocheckpoint = 20")
    build.executescript("begin; update one set n = n + 1; update other set n = n + 1; commit")
    assert reconnects or build.total_changes == 2 * (number + 1)
    if reconnects:
        build.close()
    time.sleep(number % 3 / 1000)
"""


@pytest.mark.parametrize("reconnects", ["", "yes"])
@pytest.mark.parametrize("mode", ["delete", "memory", "wal"])
def test_a_worker_without_a_timeout_is_never_locked_out_nor_seen_halfway(tmp_path, mode, reconnects):
    script = "create table one as select 0 n; create table between_ as select zeroblob(300000);"
    with copy_of(tmp_path, script + "create table other as select 0 n") as copy:
        with subprocess.Popen([sys.executable, "-Sc", _WORKER, copy.address, mode, reconnects]) as worker:
            counts, has_ended = {"one": 0, "other": 0}, False
            while not has_ended:
                has_ended = worker.poll() is not None
                for table, before, after in seen(copy.changes()):
                    counts[table] += (after or {"n": 0})["n"] - (before or {"n": 0})["n"]
                assert counts["one"] == counts["other"]
        assert (worker.returncode, counts["one"]) == (0, 150)


def run_elsewhere(path, script):
    """Locks bind only other processes."""
    program = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], 0); db.executescript(sys.argv[2]); db.close()"
    subprocess.run([sys.executable, "-Sc", program, path, script], check=True)


@pytest.mark.parametrize("migration", ["select * from notes", "create table others (a)"])
@pytest.mark.parametrize("pragma", ["journal_mode = truncate", "locking_mode = exclusive"])
def test_a_build_that_connects_only_after_its_migrations_may_take_the_file_for_itself(tmp_path, pragma, migration):
    with copy_of(tmp_path, NOTES) as copy:
        run_elsewhere(copy.address, migration)
        assert seen(copy.watch()) == seen(copy.changes()) == []
        run_elsewhere(copy.address, f"pragma {pragma}; delete from notes where id = 2")
        assert seen(copy.changes()) == [("notes", TWO, None)]


def test_a_row_that_lived_between_two_looks_shows_though_the_build_closes_its_connections(tmp_path):
    with copy_of(tmp_path, NOTES) as copy:
        assert seen(copy.watch()) == []
        run_elsewhere(copy.address, "delete from notes where id = 2")
        assert seen(copy.changes()) == [("notes", TWO, None)]
        for _ in range(2):
            run_elsewhere(copy.address, "insert into notes values (2, 'two')")
            run_elsewhere(copy.address, "delete from notes where id = 2")
            assert seen(copy.changes()) == [("notes", None, TWO), ("notes", TWO, None)]


def test_of_many_commits_the_last_are_told_apart(tmp_path):
    with copy_of(tmp_path, NOTES) as copy, closing(connect(copy.address)) as build:
        assert seen(copy.watch()) == []
        for number in range(70):
            build.execute("update notes set text = ? where id = 1", [number])
        assert [change.after["text"] for change in copy.changes()] == list(range(5, 70))


def test_a_commit_that_only_had_its_journal_left_to_delete_is_not_missed(tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "RECENT_NS", 0)
    with copy_of(tmp_path, NOTES) as copy, closing(connect(copy.address)) as build:
        build.executescript("pragma journal_mode = delete; begin; delete from notes where id = 2")
        journal = Path(copy.address + "-journal")
        saved = journal.read_bytes()
        build.commit()
        journal.write_bytes(saved)
        assert seen(copy.watch()) == []
        journal.unlink()
        assert seen(copy.changes()) == [("notes", TWO, None)]


def test_a_database_that_the_build_replaces_is_followed(tmp_path):
    with copy_of(tmp_path, NOTES) as copy:
        run(copy.address, "delete from notes where id = 2")
        assert seen(copy.watch()) == [("notes", TWO, None)]
        os.remove(copy.address)
        run(copy.address, "create table others (a); " + NOTES)
        assert seen(copy.changes()) == [("notes", None, TWO)]
        os.remove(copy.address)
        assert (seen(copy.changes()), copy.tables()) == ([], [])


def test_a_database_that_cannot_be_read_any_more_is_an_error(tmp_path):
    with copy_of(tmp_path, NOTES) as copy:
        Path(copy.address).write_bytes(b"encrypted" * 1000)
        with pytest.raises(Unverified, match=r"cannot watch seed\.db"):
            seen(copy.watch())
