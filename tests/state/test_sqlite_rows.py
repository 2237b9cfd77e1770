"""What a SQLite copy reports of the rows that a build writes."""

import random
import sqlite3
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from samewire.state import opened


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
def test_the_changes_lead_from_the_rows_of_the_source_to_those_of_the_copy(tmp_path, seed):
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
