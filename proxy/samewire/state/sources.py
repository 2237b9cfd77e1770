"""Picks the kind of store for each `--state NAME=SOURCE`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from samewire.model.errors import Unverified
from samewire.state.interface import Source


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


def _source(address: str) -> AbstractContextManager[Source]:
    if re.match(r"(jdbc:)?(postgres|postgresql|postgis|pgsql|psql)(\+\w+)?://", address, re.IGNORECASE):
        try:
            from samewire.state.postgres.source import postgres_source
        except ImportError:
            raise Unverified("PostgreSQL needs psycopg: pip install 'samewire[postgres]'") from None
        return postgres_source(address)
    raise Unverified("it is no PostgreSQL URL, SQLite file or folder")
