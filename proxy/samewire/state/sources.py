"""Picks the kind of store for each `--state NAME=SOURCE`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from samewire.model.errors import Unverified
from samewire.state.interface import Source
from samewire.state.sqlite.addresses import parsed


@contextmanager
def opened(state: Iterable[tuple[str, str]]) -> Iterator[dict[str, Source]]:
    """Yields the sources by the names of their variables, for as many runs as are wanted."""
    with ExitStack() as stack:
        sources: dict[str, Source] = {}
        for name, address in state:
            if name in sources:
                raise Unverified(f"--state names {name} twice")
            try:
                sources[name] = stack.enter_context(_source(address))
            except Unverified as error:
                raise Unverified(f"--state {name}: {error}") from None
        yield sources


def anchored(address: str, folder: Path) -> str:
    """Makes a relative path absolute, as if it began in `folder`, and keeps its spelling. A server's URL stays."""
    file = parsed(address, folder)
    return file.at(file.path) if file else address


def _source(address: str) -> AbstractContextManager[Source]:
    if re.match(r"(jdbc:)?(postgres|postgresql|postgis|pgsql|psql)(\+\w+)?://", address, re.IGNORECASE):
        try:
            from samewire.state.postgres.source import postgres_source
        except ImportError:
            raise Unverified("PostgreSQL needs psycopg: install samewire with its extra, samewire[postgres]") from None
        return postgres_source(address)
    if file := parsed(address, Path.cwd()):
        from samewire.state.sqlite.store import file_source  # only `--state` pays for importing sqlite3

        return file_source(file)
    raise Unverified("it is no PostgreSQL URL, SQLite file or folder")
