"""What a build writes to its copy of a PostgreSQL database, at start-up and later."""

import random
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal

import psycopg
import pytest

from samewire.model.errors import Unverified
from samewire.state import Schema, opened
from samewire.state.postgres import log
from support.postgres import run_sql

ODD = '"Odd ""%s"" schema"."a.b; %(x)s"'
SEED = f"""
    create table users (id serial primary key, name text);
    create table orders (id int generated always as identity primary key,
        "user" int references users on delete cascade);
    create table notes (t text, n int);
    create table events (id int primary key, n int) partition by range (id);
    create table early partition of events for values from (minvalue) to (10);
    create table late partition of events for values from (10) to (maxvalue);
    create schema "Odd ""%s"" schema";
    create table {ODD} ("Key %s" int primary key, "it's ""so"" {{}}" int);
    create type mood as enum ('sad', 'glad');
    create table moods (id int primary key, mood mood);
    insert into users (name) values ('ann'), ('bob');
    insert into orders ("user") values (1), (2);
    insert into notes values ('a', 1), ('a', 1), ('b', 2);
    insert into events values (1, 1), (11, 1);
    insert into {ODD} values (1, 1);
    insert into moods values (1, 'sad');
"""
ODD_NAME = 'Odd "%s" schema."a.b; %(x)s"'


@pytest.fixture(scope="module")
def source(postgres):
    with postgres.database() as url:
        run_sql(url, SEED)
        with opened([("DB", url)]) as sources:
            yield sources["DB"]


@contextmanager
def built(source):
    with source.copy() as copy, psycopg.connect(copy.address, autocommit=True) as build:
        yield copy, build


@pytest.fixture
def watched(source):
    with built(source) as (copy, build):
        assert list(copy.watch()) == []
        yield copy, build


def plain(changes):
    return [(table.name, *(row and tuple(row.values()) for row in rows)) for table, *rows in changes]


def test_tables_are_described_without_ours_or_partitions(watched):
    tables = {table.name: table for table in watched[0].tables()}
    assert set(tables) == {"users", "orders", "notes", "events", "moods", ODD_NAME}
    assert tables["orders"] == Schema("orders", ("id", "user"), ("id",), True, {"user": "users"}, ("orders_pkey",))
    assert tables["notes"] == Schema("notes", ("t", "n"))
    assert tables["users"].counts_keys and not tables["events"].counts_keys


def test_each_kind_of_write_is_seen_once(watched):
    copy, build = watched
    for statements, expected in [
        ("insert into users (name) values ('cy')", [("users", None, (3, "cy"))]),
        ("delete from users where id = 1", [("users", (1, "ann"), None), ("orders", (1, 1), None)]),
        ("update notes set n = 3 where t = 'b'", [("notes", ("b", 2), ("b", 3))]),
        ("update events set id = 12 where id = 1", [("events", (1, 1), None), ("events", None, (12, 1))]),
        ("truncate events", [("events", (11, 1), None), ("events", (12, 1), None)]),
        (f'update {ODD} set "Key %s" = 2', [(ODD_NAME, (1, 1), (2, 1))]),
        (f"truncate {ODD}", [(ODD_NAME, (2, 1), None)]),
        ("begin; delete from notes; rollback", []),
        ("begin; savepoint a; delete from notes; rollback to a; commit", []),
        ("begin; savepoint a; delete from moods; commit", [("moods", (1, "sad"), None)]),
        ("create temporary table mine as select 1", []),
        ("vacuum full notes", []),
    ]:
        build.execute(statements)
        assert plain(copy.changes()) == expected, statements
        assert plain(copy.changes()) == []
    assert build.execute("select lastval()").fetchone() == (3,)


def test_a_row_that_a_trigger_changes_before_ours_has_fired_keeps_the_order_of_its_versions(watched):
    copy, build = watched
    build.execute("""
        create function rename_all() returns trigger language plpgsql as
            $$ begin update users set name = name || '!' where id = 4; return null; end $$;
        create trigger renaming after insert on users for each row execute function rename_all();
        insert into users (name) values ('cy'), ('di')""")
    assert [after[1] for _, _, after in plain(copy.changes())] == ["cy", "di", "di!", "di!!"]


def test_a_transaction_that_commits_late_is_not_lost(watched):
    copy, build = watched
    with psycopg.connect(copy.address) as slow:
        slow.execute("insert into notes values ('slow', 1)")
        build.execute("insert into notes values ('quick', 2)")
        assert plain(copy.changes()) == [("notes", None, ("quick", 2))]
        build.execute("update users set name = 'al' where id = 1")
        slow.execute("update users set name = 'abe' where id = 1")
    assert plain(copy.changes()) == [
        ("notes", None, ("slow", 1)),
        ("users", (1, "ann"), (1, "al")),
        ("users", (1, "al"), (1, "abe")),
    ]


def test_tables_that_are_made_or_altered_later_are_watched(watched):
    copy, build = watched
    for statements, expected in [
        ("create table new as select 1 as n", [("new", None, (1,))]),
        ("update new set n = 2", [("new", (1,), (2,))]),
        ("alter table new alter n type bigint using 0", [("new", None, (0,))]),
        ("alter table new disable trigger user; update new set n = 3", [("new", None, (3,))]),
        ("alter table new add b bytea; update new set b = 'x'", [("new", (3, None), (3, b"x"))]),
        ("alter table new rename to newer; delete from newer", [("newer", (3, b"x"), None)]),
        ("drop table late", [("events", None, (1, 1))]),
        ("insert into newer values (4); drop table newer", [("newer", None, (4, None))]),
    ]:
        build.execute(statements)
        assert plain(copy.changes()) == expected, statements
    build.execute("alter table moods rename id to number; delete from moods")
    (change,) = copy.changes()
    assert (change.table.key, change.before) == (("number",), {"number": 1, "mood": "sad"})


@pytest.mark.parametrize(
    ("migration", "expected"),
    [
        ("alter table users add age int default 3; alter table notes drop n; drop table orders", []),
        ("update users set name = name; cluster users using users_pkey; alter type mood add value 'mad'", []),
        ("create table n as table notes; drop table notes; alter table n rename to notes", []),
        ("alter table notes add id serial primary key", []),
        (
            "alter table users add age int; update users set name = '' where id = 1; insert into users values (5)",
            [("users", (1, "ann"), (1, "")), ("users", None, (5, None, None))],
        ),
        (
            f'alter table {ODD} alter "it\'s ""so"" {{}}" type int using 0; '
            "drop table late; delete from notes where n = 1",
            [(ODD_NAME, (1, 1), (1, 0)), ("events", (11, 1), None), *[("notes", ("a", 1), None)] * 2],
        ),
        (
            "alter type mood rename value 'sad' to 'ok'; alter table notes drop n; alter table notes add n int; "
            "delete from notes where t = 'a'",
            [
                ("moods", (1, "sad"), (1, "ok")),
                *[("notes", ("a", 1), None)] * 2,
                ("notes", ("b", 2), None),
                ("notes", None, ("b", None)),
            ],
        ),
    ],
)
def test_start_up_is_compared_with_the_source(source, migration, expected):
    with built(source) as (copy, build):
        build.execute(migration)
        assert plain(copy.watch()) == expected
        assert plain(copy.changes()) == []


def test_start_up_is_seen_in_any_part_of_a_long_table(postgres_url):
    table = "create table t (id int primary key, pad char(900) default '') with (fillfactor = 10)"  # a page a row
    run_sql(postgres_url, f"{table}; insert into t select generate_series(1, 1100)")
    with opened([("DB", postgres_url)]) as sources, built(sources["DB"]) as (copy, build):
        build.execute("delete from t where id = 300 or id > 1024; update t set pad = 'x' where id = 600")
        build.execute("vacuum freeze t")
        seen = {change.before["id"]: bool(change.after) for change in copy.watch()}
    assert seen == {300: False, 600: True} | dict.fromkeys(range(1025, 1101), False)


def test_a_row_looks_the_same_at_start_up_and_later_whatever_the_session_has_set(source):
    with built(source) as (copy, build):
        build.execute(r"""
            set timezone = 'Asia/Tokyo'; set bytea_output = 'escape'; set extra_float_digits = -9;
            create domain blob as bytea;
            create table kinds as select 1.50 as price, 0.1234567890123::float8 as float, 'NaN'::numeric as nan,
                '\x00ff'::blob as blob, array['a'::bytea] as blobs, '\x00' as text, true as flag,
                '{"a": ["\u0000", 1.0]}'::json as json, '[{}]'::jsonb as jsonb, 10::numeric ^ 5000 > 0 as huge,
                '2024-01-01 09:00'::timestamptz as time, '1 day'::interval as span, repeat('9', 5000)::numeric as long
        """)
        (first,) = copy.watch()
        build.execute("delete from kinds")
        (second,) = copy.changes()
    expected = {
        "price": Decimal("1.50"),
        "float": Decimal("0.1234567890123"),
        "nan": "NaN",
        "blob": b"\0\xff",
        "blobs": [b"a"],
        "text": r"\x00",
        "flag": True,
        "json": {"a": ["\0", Decimal("1.0")]},
        "jsonb": [{}],
        "huge": True,
        "time": "2024-01-01T00:00:00+00:00",
        "span": "P1D",
        "long": Decimal("9" * 5000),
    }
    assert repr(first.after) == repr(second.before) == repr(expected)


def test_a_write_by_another_role_is_seen(postgres, watched):
    copy, build = watched
    postgres.as_superuser("create role clerk")
    build.execute("grant insert on notes to public")
    statements = "set session_replication_role = replica; set role clerk; insert into notes values ('c', 3)"
    postgres.as_superuser(statements, build.info.dbname)
    assert plain(copy.changes()) == [("notes", None, ("c", 3))]


def test_a_table_that_cannot_be_watched_is_an_error(postgres, watched, monkeypatch):
    copy, build = watched
    monkeypatch.setattr(log, "LOCK_SECONDS", 0.1)
    build.execute("create table held (n int)")
    with build.transaction():
        build.execute("insert into held values (1)")
        with pytest.raises(Unverified, match=r"table held: .* not ended that transaction"):
            list(copy.changes())
    assert plain(copy.changes()) == [("held", None, (1,))]
    postgres.as_superuser("create table theirs (n int)", build.info.dbname)
    with pytest.raises(Unverified, match="table theirs: permission denied"):
        list(copy.changes())


def test_a_copy_is_removed_although_its_changes_were_read_only_in_part(postgres, source):
    with built(source) as (copy, build):
        name = build.info.dbname
        build.execute("delete from notes")
        changes = copy.watch()
        next(changes)
    del changes
    assert name not in postgres.copies()


def random_statement(chance):
    table = chance.choice(["events", "notes"])
    first = "id" if table == "events" else "t"
    a, b = chance.randrange(20), chance.randrange(4)
    return chance.choice(
        [
            *[f"insert into {table} values ('{a}', {b}), ('{a + 1}', null) on conflict do nothing"] * 4,
            f"insert into events values ({a}, {b}) on conflict (id) do update set n = events.n + 1",
            f"update {table} set n = {b} where {first} < '{a}'",
            f"update {table} set {first} = '{a}' where n = {b}",
            f"delete from {table} where n = {b}",
            chance.choice([f"truncate {table}", "truncate late", f"insert into {table} values ('{a}', 1 / 0)"]),
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_changes_lead_from_the_rows_of_the_source_to_those_of_the_copy(source, seed):
    chance = random.Random(seed)
    with built(source) as (copy, build):

        def rows():
            return Counter((name, row) for name in ("events", "notes") for row in build.execute(f"table {name}"))

        expected = rows()
        for look in [copy.watch, *[copy.changes] * 40]:
            for _ in range(chance.randrange(8)):
                try:
                    build.execute(";".join(random_statement(chance) for _ in range(chance.randint(1, 3))))
                except (psycopg.IntegrityError, psycopg.DataError):
                    continue
            for name, before, after in plain(look()):
                if before:
                    assert expected[name, before] > 0
                    expected[name, before] -= 1
                if after:
                    expected[name, after] += 1
            assert +expected == rows()
