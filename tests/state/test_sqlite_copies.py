"""Copies of a SQLite file and of a folder: their addresses, what they hold, and their removal."""

import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from samewire.model.errors import Unverified
from samewire.state import opened
from samewire.state.sources import anchored


def run(path, script="select * from notes"):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("pragma synchronous = off")
        return [connection.execute(statement).fetchall() for statement in script.split(";")][-1]


@contextmanager
def copy_of(address):
    with opened([("DB", str(address))]) as sources, sources["DB"].copy() as copy:
        yield copy


def digest(address):
    with opened([("DB", str(address))]) as sources:
        return sources["DB"].digest()


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def data(tmp_path, monkeypatch):
    (folder := tmp_path / "data").mkdir()
    run(folder / "app.db", "create table notes (text); insert into notes values ('one')")
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.mark.parametrize(
    ("source", "spelling"),
    [
        ("data/app.db", "{}"),
        ("{}?_journal=WAL", "{}?_journal=WAL"),
        ("sqlite:///data/app.db", "sqlite:///{}"),
        ("sqlite+aiosqlite:///{}", "sqlite+aiosqlite:///{}"),
        ("sqlite://{}", "sqlite://{}"),
        ("sqlite://data/app.db", "sqlite://{}"),
        ("sqlite3:data/app.db", "sqlite3:{}"),
        ("file:./d%61ta/app.db?mode=rwc&x=/y", "file:{}?mode=rwc&x=/y"),
        ("file://{}", "file://{}"),
        ("jdbc:sqlite:data/app.db", "jdbc:sqlite:{}"),
        ("sqlite:///file:data/app.db?uri=true", "sqlite:///file:{}?uri=true"),
    ],
)
def test_an_address_keeps_its_spelling(data, temporary, source, spelling):
    source = source.format(data / "app.db")
    assert anchored(source, data.parent) == spelling.format(data / "app.db")
    with copy_of(source) as copy:
        (path,) = temporary.glob("*/copy/app.db")
        assert copy.address == spelling.format(path)
        assert run(path) == [("one",)]


def test_a_folder_with_odd_signs_can_anchor_an_address(data):
    folder = data.rename(data.with_name("what? 100%41 #1"))
    assert digest(anchored("app.db", folder)) == digest(anchored("sqlite:///app.db", folder))
    assert anchored("postgresql://me@host/seed", folder) == "postgresql://me@host/seed"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("none.db", "none.db does not exist"),
        ("sqlite:///none.db?key=hidden", "none.db does not exist"),
        ("text", "text is not a SQLite database"),
        ("pipe", "pipe is not a SQLite database"),
        ("cut.db", "cut.db: database disk image is malformed"),
        ("mysql://me:hidden@host/seed", "it is no PostgreSQL URL, SQLite file or folder"),
        ("host=localhost password=hidden dbname=seed", "it is no PostgreSQL URL, SQLite file or folder"),
        ("me:hidden@tcp(localhost)/seed", "it is no PostgreSQL URL, SQLite file or folder"),
        ("", "it is no PostgreSQL URL, SQLite file or folder"),
        (".", "holds it or its copy"),
    ],
)
def test_a_bad_source_is_refused_with_the_cause(data, temporary, source, cause):
    Path("text").write_text("some words")
    Path("cut.db").write_bytes((data / "app.db").read_bytes()[:4096])
    os.mkfifo("pipe")
    before = files(data.parent)
    with pytest.raises(Unverified, match=cause) as refusal:
        digest(source)
    assert "hidden" not in str(refusal.value)
    assert (files(data.parent), os.listdir(temporary)) == (before, [])


@pytest.mark.parametrize("name", ["app.db", ""])
def test_rows_in_the_wal_are_copied_and_the_source_stays_as_it_was(data, name):
    with closing(sqlite3.connect(data / "app.db", isolation_level=None)) as user:
        user.executescript("pragma journal_mode = wal; insert into notes values ('two'); begin; delete from notes")
        (data / "app.db").chmod(0o444)
        before = files(data)
        with copy_of(data / name) as copy:
            path = Path(copy.address, "" if name else "app.db")
            assert os.listdir(path.parent) == ["app.db"]
            assert stat.S_IMODE(path.stat().st_mode) == 0o644
            assert run(path, "insert into notes values (3); select * from notes") == [("one",), ("two",), (3,)]
            assert run(path, "pragma journal_mode") == [("wal",)]
        assert files(data) == before


def test_every_run_starts_from_what_the_source_held_at_first(data):
    with opened([("DB", "data/app.db")]) as sources:
        for _ in range(2):
            with sources["DB"].copy() as copy:
                assert run(copy.address) == [("one",)]
                run(copy.address, "delete from notes")
            run(data / "app.db", "delete from notes")


def test_the_digest_follows_rows_and_files_but_not_times(data):
    first = digest(data)
    os.utime(data / "app.db", (5, 5))
    assert digest(data) == first
    run(data / "app.db", "update notes set text = 'two'")
    second = digest(data)
    (data / "upload").touch()
    assert len({first, second, digest(data)}) == 3


def test_copies_are_private_and_removed_on_any_way_out(data, temporary):
    with pytest.raises(KeyboardInterrupt), copy_of(data) as copy:
        assert {stat.S_IMODE(folder.stat().st_mode) for folder in temporary.iterdir()} == {0o700}
        Path(copy.address, "link").symlink_to(data)
        Path(copy.address).chmod(0o500)
        raise KeyboardInterrupt
    assert (os.listdir(temporary), os.listdir(data)) == ([], ["app.db"])


def test_the_next_run_removes_what_a_kill_left_and_nothing_else(data, temporary):
    script = """from samewire.state import opened
with opened([("DB", "data")]) as sources, sources["DB"].copy(): print(flush=True); input()"""
    (temporary / "samewire-state-of-the-user").mkdir()
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        digest(data)
        assert len(os.listdir(temporary)) == 3
        other.kill()
        other.wait()
    digest(data)
    assert os.listdir(temporary) == ["samewire-state-of-the-user"]


def test_a_folder_keeps_its_bytes_modes_and_times(data):
    (data / "bin").mkdir(0o750)
    (data / "bin" / "hook").touch(0o711)
    for name in ("bin/hook", "bin", "app.db"):
        os.utime(data / name, (5, 5))
    with copy_of(f"{data}/") as copy:
        assert copy.address.endswith("/data/")
        assert Path(copy.address, "app.db").read_bytes() == (data / "app.db").read_bytes()  # it may be an upload
        for name in ("bin/hook", "bin", "app.db"):
            copied = os.stat(copy.address + name)
            assert (copied.st_mode, copied.st_mtime) == ((data / name).stat().st_mode, 5)


def test_no_link_leads_out_of_the_copy_of_a_folder(data, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_text("old")
    (outside / "again").symlink_to(outside)
    (outside / "back").symlink_to(data / "app.db")
    (data / "alias").symlink_to(data / "app.db")
    (data / "shared").symlink_to("../outside")
    (data / "dangling").symlink_to(tmp_path / "missing")
    (data / "circle").symlink_to("circle")
    before = files(data) | files(outside)
    with copy_of(data) as copy:
        for name in ("alias", "shared/back"):
            run(Path(copy.address, name), "insert into notes values (2)")
        assert [change.table.file for change in copy.watch()] == ["app.db", "app.db"]
        assert Path(copy.address, "shared/file").read_text() == "old"
        for name in ("shared/again/file", "dangling"):
            Path(copy.address, name).write_text("new")
    assert files(data) | files(outside) == before
    assert not (tmp_path / "missing").exists()


def test_databases_that_the_build_makes_in_a_folder_are_watched(data):
    (data / "empty").touch()
    with copy_of(data) as copy:
        Path(copy.address, "upload.db").write_text("no database")
        assert list(copy.watch()) == []
        Path(copy.address, "tenants/7").mkdir(parents=True)
        for name in ("empty", "tenants/7/store"):
            run(Path(copy.address, name), "pragma journal_mode = wal; create table t (a); insert into t values (1)")
        assert [(each.table.file, each.after) for each in copy.changes()] == [
            ("empty", {"a": 1}),
            ("tenants/7/store", {"a": 1}),
        ]
        shutil.rmtree(Path(copy.address, "tenants"))
        assert list(copy.changes()) == []
        assert [table.file for table in copy.tables()] == ["app.db", "empty"]


@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize("name", ["app.db", ""])
def test_a_copy_knows_whether_it_was_opened_if_only_to_be_read(data, name, mode):
    run(data / "app.db", f"pragma journal_mode = {mode}")
    with copy_of(data / name) as copy:
        if not copy._keeps_access_times():
            pytest.skip("this file system does not note reads")
        assert [*copy.watch(), *copy.changes()] == []
        assert not copy.was_opened()
        run(Path(copy.address, "" if name else "app.db"))
        assert copy.was_opened()


def test_a_folder_without_a_database_counts_as_opened(data):
    (data / "app.db").unlink()
    with copy_of(data) as copy:
        assert copy.was_opened()


def test_a_build_whose_wal_is_out_of_sight_is_an_error(data, tmp_path):
    """So it is in a container that was given the file alone."""
    run(data / "app.db", "pragma journal_mode = wal")
    with copy_of(data / "app.db") as copy:
        os.link(copy.address, tmp_path / "mounted.db")
        run(tmp_path / "mounted.db", "delete from notes")
        with pytest.raises(Unverified, match="Give a container the folder"):
            copy.was_opened()
