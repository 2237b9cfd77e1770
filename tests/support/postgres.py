"""A real PostgreSQL server for the tests, on loopback. Its role `owner` may create databases, and is no superuser."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from support.processes import wait_for
from support.server import HOST, free_port

PASSWORD = "owner-Quince-7315"
MISSING = "PostgreSQL is not installed: `apt-get install postgresql`, or put the folder of its initdb on the PATH"


def programs() -> Path | None:
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return debian[-1].parent if debian else None


def run_sql(url: str, statements: str) -> list[tuple]:
    """Runs statements on a connection of their own, and returns the rows of the first."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statements)
        return [] if cursor.description is None else cursor.fetchall()


class Postgres:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.port = folder, port  # the folder holds its socket, on which it trusts everyone
        self._numbers = itertools.count()

    def url(self, database: str) -> str:
        return f"postgresql://owner:{PASSWORD}@{HOST}:{self.port}/{database}"

    def as_superuser(self, statements: str, database: str = "postgres") -> list[tuple]:
        return run_sql(f"host={self.folder} port={self.port} user=postgres dbname={database}", statements)

    def copies(self) -> list[str]:
        return [name for (name,) in self.as_superuser("select datname from pg_database where datname ~ '^samewire'")]

    @contextmanager
    def database(self, options: str = "") -> Iterator[str]:
        name = f"seed{next(self._numbers)}"
        self.as_superuser(f"create database {name} owner owner {options}")
        try:
            yield self.url(name)
        finally:
            self.as_superuser(f"drop database {name} with (force)")


@contextmanager
def postgres_server(programs: Path) -> Iterator[Postgres]:
    # Not under pytest's folder: only its owner may enter that, and a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="postgres-") as name:
        folder, port = Path(name), free_port()
        how = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            how["user"] = "nobody"
        initdb = ["-Ddata", "-Upostgres", "-EUTF8", "--no-locale", "--auth-local=trust", "--auth-host=scram-sha-256"]
        subprocess.run([programs / "initdb", *initdb, "--no-sync"], check=True, **how)
        command = [programs / "postgres", "-Ddata", "-F", f"-h{HOST}", f"-p{port}", f"-k{folder}"]
        with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log, **how) as process:
            try:
                wait_for(lambda: "ready to accept" in (folder / "log").read_text(), "PostgreSQL to start")
                server = Postgres(folder, port)
                server.as_superuser(f"create role owner login createdb password '{PASSWORD}'")
                yield server
            finally:
                process.send_signal(signal.SIGQUIT)
