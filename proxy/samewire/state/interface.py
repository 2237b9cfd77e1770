"""What each kind of store provides: a copy for one run, and the changes that the build has made to it.

A store only reports. `looks.py` nets the changes, and turns them into events.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeAlias

# A row, by column. A value is None, a bool, an int, a float, a Decimal, text, bytes, or a list or dictionary of those.
Values: TypeAlias = dict[str, Any]


class Schema(NamedTuple):
    """One table, as far as comparing its rows needs to know it."""

    name: str  # such as `orders`; outside the default schema, `billing.orders`
    columns: tuple[str, ...]
    key: tuple[str, ...] = ()  # the columns of its primary key, or else of a unique index that allows no null
    counts_keys: bool = False  # the key is one integer, which the database can give out itself
    references: Mapping[str, str] = {}  # for each column that is a foreign key by itself, the table that it points to
    indexes: tuple[str, ...] = ()  # their names
    file: str = ""  # in a folder: the path of its SQLite file, from there


class Change(NamedTuple):
    """One committed write to one row. An insert has nothing before it, and a deletion nothing after it."""

    table: Schema
    before: Values | None
    after: Values | None


class Copy(ABC):
    """One run's copy of a source. One thread at a time calls it. Any failure is `Unverified`, with its cause."""

    address: str  # what the build is given, spelled as the source was

    @abstractmethod
    def watch(self) -> Iterator[Change]:
        """Begins to watch, once the build is ready. Yields how the rows differ from the source's by then.

        Those rows have only the columns that the source and the copy share, unless they are new.
        """

    @abstractmethod
    def changes(self) -> Iterator[Change]:
        """Yields what was committed since the last call, or since `watch`, in the order in which it was written."""

    @abstractmethod
    def tables(self) -> list[Schema]:
        """Returns the tables that it has now, without any of ours or of the database's own."""

    @abstractmethod
    def was_opened(self) -> bool:
        """Says whether the build has opened it. Ask at the end of the run, while the build still runs."""

    def statements(self) -> int:
        """Returns how many statements the build has sent it so far. Only a server can tell."""
        return 0


class Source(ABC):
    """The data that each run starts from. It is only read."""

    @abstractmethod
    def copy(self) -> AbstractContextManager[Copy]:
        """Makes a copy, which is removed on any way out of the block."""

    @abstractmethod
    def digest(self) -> str:
        """Returns a text that is another whenever what a copy starts with is, be it a row, a table or a file."""

    def secrets(self) -> list[str]:
        """Returns the secrets in its address, which must reach no file or message."""
        return []
