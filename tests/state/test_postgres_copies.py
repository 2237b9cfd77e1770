"""Copies of a PostgreSQL database: how they are made, reached and removed, and that the source comes to no harm."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from urllib.parse import quote

import psycopg
import pytest

from samewire.exits import Interrupted
from samewire.model.errors import Unverified
from samewire.state import opened
from samewire.state.postgres.address import Address
from samewire.state.postgres.relay import Relay
from samewire.state.postgres.server import Server
from support import free_port, wait_for
from support.postgres import PASSWORD, run_sql
from support.tls import private_pki


@contextmanager
def copied(url):
    with opened([("DB", url)]) as sources, sources["DB"].copy() as copy:
        yield copy


def name_of(url):
    return url.rpartition("/")[2]


@pytest.mark.parametrize(
    ("url", "relay", "expected"),
    [
        ("postgres://u:p%40@h:1/db", "127.0.0.1", "postgres://u:p%40@127.0.0.1:9/copy"),
        ("postgresql+psycopg://[::1],b:2/db?pool=5", "127.0.0.1", "postgresql+psycopg://127.0.0.1:9/copy?pool=5"),
        ("postgresql://?dbname=db&port=1&user=a@b", "127.0.0.1", "postgresql://127.0.0.1:9/copy?user=a@b"),
        ("jdbc:postgresql://h/db?password=p", "127.0.0.1", "jdbc:postgresql://127.0.0.1:9/copy?password=p"),
        ("postgresql://u@/db?host=/run", "/ours", "postgresql://u@/copy?host=/ours&port=9"),
        ("postgresql://%2Frun/db", "/ours", "postgresql://%2Fours:9/copy"),
    ],
)
def test_the_address_of_a_copy_is_spelled_as_the_source_was(url, relay, expected):
    address = Address.parse(url)
    assert address.keywords()["dbname"] == "db"
    assert address.of_database("copy").at(relay, 9).url() == expected


@pytest.mark.parametrize("password", ["Hazel/nut", "Hazel?nut", "123/Hazel", "12?Hazel", "a@Hazel/b", "Hazel%00"])
def test_a_password_that_could_pass_for_another_part_of_the_url_is_not_shown(password):
    with pytest.raises(Unverified, match="write / as %2F") as caught:
        Address.parse(f"postgresql://u:{password}@localhost/db")
    assert "Hazel" not in str(caught.value)


def test_secrets_are_known_as_spelled_and_as_meant():
    assert sorted(Address.parse("postgres://u:a%2Fb@h/db?sslpassword=c&user=d").secrets()) == ["a%2Fb", "a/b", "c"]


def test_a_source_that_cannot_be_used_is_refused_with_the_cause(postgres, postgres_url):
    postgres.as_superuser(f"create role plain login password '{PASSWORD}'")
    postgres.as_superuser(f"create role stranger login createdb password '{PASSWORD}'")
    run_sql(postgres_url, "create table private (n int)")
    for url, cause in [
        (postgres_url + "ling", 'ling" does not exist'),
        (postgres_url.replace(f":{postgres.port}/", f":{free_port()}/"), "refused"),
        (postgres_url.replace(PASSWORD, PASSWORD + "x"), "password authentication failed"),
        (postgres_url.replace("owner:", "plain:"), "CREATEDB"),
        (postgres_url.replace("owner:", "stranger:"), "permission denied for table private"),
        (postgres_url + "?sslmode=sure", "sslmode"),
    ]:
        with pytest.raises(Unverified, match=f"--state DB: .*{cause}") as caught, copied(url):
            pass
        assert PASSWORD not in str(caught.value)
    run_sql(postgres_url, "alter table private enable row level security, force row level security")
    with copied(postgres_url) as copy, pytest.raises(Unverified, match=r"table private: .*row-level security"):
        list(copy.watch())
    assert postgres.copies() == []


def test_without_psycopg_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "samewire.state.postgres.source", None)
    with pytest.raises(Unverified, match=r"samewire\[postgres\]"), copied("postgres:///db"):
        pass


@pytest.mark.parametrize("in_use", [False, True])
def test_a_copy_behaves_like_the_source_which_is_left_alone(postgres, in_use, monkeypatch):
    commands = []
    popen = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda command, **how: commands.append(command) or popen(command, **how))
    facts = """
        select *, current_setting('server_encoding'), current_setting('timezone'), current_setting('search_path'),
            current_setting('work_mem'), has_database_privilege('public', current_database(), 'connect') from words
    """
    with postgres.database("template template0 encoding latin1") as url:
        name = name_of(url)
        run_sql(
            url,
            f"""create schema "My app"; create table "My app".words as select 'né' as word;
            alter database {name} set search_path = "My app", public; alter database {name} set timezone = 'Asia/Tokyo';
            alter role owner in database {name} set work_mem = '7MB'; revoke connect on database {name} from public""",
        )
        expected = [("né", "LATIN1", "Asia/Tokyo", '"My app", public', "7MB", False)]
        with psycopg.connect(url, autocommit=True) as user:
            if not in_use:
                user.close()
                wait_for(lambda: not postgres.as_superuser(f"select from pg_stat_activity where datname = '{name}'"))
            with opened([("DB", url)]) as sources:
                for _ in range(2):
                    with sources["DB"].copy() as copy:
                        assert run_sql(copy.address, facts) == expected
                        run_sql(copy.address, "delete from words")
                        assert [change.before for change in copy.watch()] == [{"word": "né"}]
                    assert len(postgres.copies()) == 1
            assert not in_use or user.execute(facts).fetchall() == expected
        assert run_sql(url, facts) == expected
    assert postgres.copies() == []
    assert bool(commands) == in_use and PASSWORD not in str(commands)


def test_cloning_the_source_gives_way_to_a_user_who_comes(postgres, postgres_url, monkeypatch):
    run_sql(postgres_url, "create table t as select 1")
    has_users, users = Server.has_users, []

    def come_just_after_the_first_look(*arguments):
        if users:
            return has_users(*arguments)
        users.append(psycopg.connect(postgres_url))
        return False

    monkeypatch.setattr(Server, "has_users", come_just_after_the_first_look)
    with copied(postgres_url) as copy, users[0] as user:
        assert run_sql(copy.address, "table t") == user.execute("table t").fetchall() == [(1,)]
    assert "canceling statement due to user request" in (postgres.folder / "log").read_text()


def test_a_role_that_only_reads_the_source_and_may_enter_no_other_database_gets_a_copy(postgres, postgres_url):
    postgres.as_superuser(
        "create table theirs as select 1 as n; grant select on theirs to owner", name_of(postgres_url)
    )
    postgres.as_superuser("revoke connect on database postgres from public")
    try:
        with copied(postgres_url) as copy:
            assert list(copy.watch()) == []
            run_sql(copy.address, "delete from theirs")
            assert [change.before for change in copy.changes()] == [{"n": 1}]
    finally:
        postgres.as_superuser("grant connect on database postgres to public")
    assert postgres.copies() == []


def test_only_copies_whose_maker_is_gone_are_swept(postgres, postgres_url):
    left, similar = "samewire_0123456789abcdef_1", "samewire_test_1"
    with copied(postgres_url) as running:
        for name in (left, similar):
            run_sql(postgres_url, f"create database {name}")
        before = set(postgres.copies())
        with psycopg.connect(postgres.url(left)) as orphan, opened([("DB", postgres_url)]):
            orphan.close()
        assert set(postgres.copies()) == before - {left}
        assert run_sql(running.address, "select 1") == [(1,)]
    run_sql(postgres_url, f"drop database {similar}")


def test_no_copy_outlives_a_signal_whenever_it_comes(postgres, postgres_url):
    def interrupt(*_):
        raise Interrupted

    run_sql(postgres_url, "create table t as select 1")
    handler = signal.signal(signal.SIGUSR1, interrupt)
    try:
        for delay in (0.03, 0.06, 0.1, 0.15, 0.25):
            with pytest.raises(Interrupted):
                threading.Timer(delay, os.kill, [os.getpid(), signal.SIGUSR1]).start()
                with copied(postgres_url) as copy:
                    list(copy.watch())
                time.sleep(5)
            assert postgres.copies() == []
    finally:
        signal.signal(signal.SIGUSR1, handler)


def test_a_signal_that_comes_as_the_relay_starts_ends_its_thread(monkeypatch):
    start, threads = threading.Thread.start, []

    def start_and_be_interrupted(thread):
        start(thread)
        threads.append(thread)
        time.sleep(0.05)  # so that its loop runs
        raise Interrupted

    monkeypatch.setattr(threading.Thread, "start", start_and_be_interrupted)
    with pytest.raises(Interrupted), Relay("127.0.0.1", 5432, offers_tls=False).listening():
        pass
    threads[0].join(30)
    assert not threads[0].is_alive()


def test_the_digest_follows_rows_definitions_sequences_and_settings(postgres_url):
    def digest():
        with opened([("DB", postgres_url)]) as sources:
            return sources["DB"].digest()

    table = "create table t (id serial primary key, n int); insert into t (n) values (1), (2)"
    edits = [table, "update t set n = 3 where n = 2", "select nextval('t_id_seq')", "alter table t add check (n > 0)"]
    digests = []
    for edit in [*edits, f"drop table t; {table}", f"alter database {name_of(postgres_url)} set timezone = 'CET'"]:
        run_sql(postgres_url, edit)
        digests.append(digest())
    assert digests[4] == digests[0] and len(set(digests)) == 5


@pytest.mark.parametrize("socket", [False, True])
def test_the_statements_of_the_build_are_counted_and_can_be_cancelled(postgres, postgres_url, socket):
    by_socket = f"postgresql://owner@/{name_of(postgres_url)}?host={quote(str(postgres.folder))}&port={postgres.port}"
    with copied(by_socket if socket else postgres_url) as copy:
        assert (list(copy.watch()), copy.statements(), copy.was_opened()) == ([], 0, False)
        with psycopg.connect(copy.address, autocommit=True) as build:
            assert copy.was_opened()
            build.execute("select 1")
            assert build.execute("select %s", ["Q" * 300_000]).fetchone() == ("Q" * 300_000,)
            assert (list(copy.changes()), copy.statements()) == ([], 2)
            sleeping = "select from pg_stat_activity where wait_event = 'PgSleep'"
            threading.Thread(
                target=lambda: wait_for(lambda: postgres.as_superuser(sleeping)) or build.cancel_safe()
            ).start()
            with pytest.raises(psycopg.errors.QueryCanceled):
                build.execute("select pg_sleep(10)")
        assert copy.was_opened()


@contextmanager
def offering_tls(postgres, folder):
    pki = private_pki(folder)
    file = shutil.copy(pki.pem, postgres.folder / "server.pem")
    shutil.chown(file, postgres.folder.stat().st_uid)
    file.chmod(0o600)

    def configure(**settings):
        for name, value in settings.items():
            postgres.as_superuser(f"alter system set {name} = '{value}'")
        postgres.as_superuser("select pg_reload_conf()")
        wait_for(lambda: postgres.as_superuser("show ssl") == [(settings["ssl"],)])

    configure(ssl_cert_file=file, ssl_key_file=file, ssl="on")
    try:
        yield
    finally:
        configure(ssl="off")


def test_tls_keeps_working_and_is_counted_unless_the_source_asks_for_it(postgres, postgres_url, tmp_path):
    encrypted = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"
    with offering_tls(postgres, tmp_path):
        with copied(postgres_url) as copy:
            for sslmode in ("prefer", "require", "disable"):
                run_sql(f"{copy.address}?sslmode={sslmode}", "select 1")
            assert copy.statements() == 3
        for wish in ("sslmode=require", "channel_binding=require"):
            with copied(f"{postgres_url}?{wish}") as copy:
                assert not copy.was_opened()
                assert run_sql(copy.address, encrypted) == [(True,)]
                assert copy.was_opened() and copy.statements() == 0


def test_a_source_in_use_keeps_its_extensions_but_for_those_that_watch_the_server(postgres, postgres_url):
    postgres.as_superuser("create extension pg_stat_statements", name_of(postgres_url))
    run_sql(postgres_url, 'create extension citext; create extension "uuid-ossp"')
    run_sql(postgres_url, "create table t as select 'Ann'::citext as name")
    with psycopg.connect(postgres_url), copied(postgres_url) as copy:
        assert run_sql(copy.address, "select uuid_generate_v4() is not null from t where name = 'ANN'") == [(True,)]
