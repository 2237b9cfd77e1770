"""What `--state` costs on SQLite and on PostgreSQL: for each step, for each copy, and in memory."""

import random
import shlex
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.captures import Script, write_capture
from benchmarks.rig import Rig, Row, Skipped
from samewire.capture import Reader
from samewire.events.rows import counts
from samewire.state import opened

_SERVICE = shlex.join([sys.executable, str(Path(__file__).with_name("orders.py"))])
_MIGRATION = "update orders set total = total + 1 where id % 100 = 0"
_SEED = """
    create table orders (id {key} primary key, customer integer, note text, total integer);
    create table audit (id {key} primary key, action text, order_id integer);
    with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < {rows})
    insert into orders (customer, note, total) select n / 200, n || '{words}', n % 1000 from numbers;
    create index by_customer on orders (customer);
"""
_WORDS = " boxes, to be left at the gate by the old harbour before noon, please ring"


class _Database(NamedTuple):
    address: str
    own_copies: list[Callable[[], AbstractContextManager[str]]]  # the database's own ways; each yields an address


_Kind = Callable[[int], AbstractContextManager[_Database]]


@contextmanager
def _sqlite(bench: Rig, rows: int) -> Iterator[_Database]:
    (folder := bench.folder / "sqlite").mkdir()

    @contextmanager
    def backup() -> Iterator[str]:
        path = folder / "plain.db"
        with closing(sqlite3.connect(folder / "seed.db")) as source, closing(sqlite3.connect(path)) as target:
            target.execute("pragma synchronous = off")
            source.backup(target)
        yield str(path)
        for file in folder.glob("plain.db*"):
            file.unlink()

    with closing(sqlite3.connect(folder / "seed.db")) as connection:
        seed = _SEED.format(key="integer", rows=rows, words=_WORDS)
        connection.executescript(f"pragma synchronous = off; {seed} pragma journal_mode = wal")
    yield _Database(str(folder / "seed.db"), [backup])
    shutil.rmtree(folder)


@contextmanager
def _postgres(rows: int) -> Iterator[_Database]:
    from support.postgres import postgres_server, programs, run_sql

    with postgres_server(programs()) as server, server.database() as url:

        @contextmanager
        def clone(strategy: str) -> Iterator[str]:
            with server.database(f"template {url.rpartition('/')[2]} strategy {strategy}") as plain:
                yield plain

        run_sql(url, _SEED.format(key="serial", rows=rows, words=_WORDS))
        run_sql(url, "vacuum analyze")
        yield _Database(url, [partial(clone, "file_copy"), partial(clone, "wal_log")])


def _capture(bench: Rig, method: str, steps: int, rows: int) -> Path:
    script, chance = Script(bench), random.Random(0)
    targets = (f"/orders/{chance.randint(1, rows)}" for _ in range(steps))
    exchanges = (script.exchange(target, [("Content-Length", "4")], "done") for target in targets)
    path = bench.folder / f"{method}-{steps}.jsonl"
    return write_capture(path, ((request.replace(method=method), response) for request, response in exchanges))


def _replays(bench: Rig, database: _Database, method: str, steps: int, rows: int) -> list[Callable[[], float]]:
    """Returns two timed replays: of a baseline with its rows under `--state`, and of the same steps without."""
    capture, baseline = _capture(bench, method, steps, rows), bench.folder / f"baseline-{method}-{steps}.jsonl"

    def replay(*words: object) -> float:
        return bench.run("samewire", "replay", *words, "--settle", "0", "--trace", "trace.jsonl").seconds

    def watched(path: Path) -> float:
        return replay(path, "--start", _SERVICE, "--state", f"DB={database.address}")

    def unwatched() -> float:
        with database.own_copies[0]() as address:
            return replay(capture, "--start", f"DB={shlex.quote(address)} {_SERVICE}")

    watched(capture)
    baseline.unlink(missing_ok=True)
    bench.run("samewire", "promote", capture, "trace.jsonl", "--out", baseline)
    reader = Reader(baseline)
    if len(list(reader)) != 2 * steps or sum(map(counts, reader.rows)) != (3 * steps if method == "POST" else 0):
        sys.exit("the baseline does not hold the rows that were written")
    return [partial(watched, baseline), unwatched]


def _watching(bench: Rig, name: str, database: _Database, rows: int) -> Iterator[Row]:
    """A replay of one step shows what does not depend on the steps, and that is taken off."""
    writes, reads = bench.sized(1000), bench.sized(3000)
    sides = [_replays(bench, database, *each, rows) for each in (("GET", 1), ("POST", writes), ("GET", reads))]
    seconds = bench.alternate(*(side for pair in sides for side in pair))
    for pair, steps, what, bound in ((seconds[2:4], writes, "3 rows", 5), (seconds[4:], reads, "none", 1)):
        ours, plain = (1000 * (whole - fixed) / steps for whole, fixed in zip(pair, seconds[:2], strict=True))
        title, detail = f"{name}: added to a step that writes {what}", f"{ours:.2f} ms against {plain:.2f} ms"
        yield Row(title, max(0, ours - plain), detail, most=bound, unit=" ms")


def _copying(bench: Rig, name: str, database: _Database) -> Iterator[Row]:
    def seconds(copying: Callable[[], AbstractContextManager[object]]) -> float:
        began = time.perf_counter()
        with copying():
            return time.perf_counter() - began

    def beginning() -> float:
        with sources["DB"].copy() as copy:
            began = time.perf_counter()
            assert not list(copy.watch())
            return time.perf_counter() - began

    began = time.perf_counter()
    with opened([("DB", database.address)]) as sources:
        once = time.perf_counter() - began
        sides = [partial(seconds, way) for way in (sources["DB"].copy, *database.own_copies)]
        watch, ours, *own = bench.alternate(beginning, *sides)
    detail = f"{ours:.2f} s against {min(own):.2f} s; {watch:.2f} s to begin watching; {once:.2f} s to read the source"
    yield Row(f"{name}: a copy, against its own quickest", ours / min(own), detail, most=1.5)


def _measure(bench: Rig, name: str, kind: _Kind) -> Iterator[Row]:
    with kind(rows := bench.sized(1_000_000)) as database:
        yield from _watching(bench, name, database, rows)
        yield from _copying(bench, name, database)
    with kind(10 * rows) as database:
        flags = ["--start", f"{_SERVICE} {shlex.quote(_MIGRATION)}", "--state", f"DB={database.address}"]
        run = bench.run("samewire", "replay", _capture(bench, "POST", bench.sized(100), rows), *flags)
        detail = f"start-up changes one row in 100; {run.seconds:.0f} s in all"
        yield Row(f"{name}: memory at {10 * rows:,} rows", run.megabytes, detail, most=200, unit=" MB")


def sqlite(bench: Rig) -> Iterator[Row]:
    yield from _measure(bench, "SQLite", partial(_sqlite, bench))


def postgres(bench: Rig) -> Iterator[Row | Skipped]:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.postgres import MISSING, programs

    if programs():
        yield from _measure(bench, "PostgreSQL", _postgres)
    else:
        yield Skipped("--state on PostgreSQL", MISSING)
