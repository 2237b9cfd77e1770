"""What a build wrote to its data under `--state`: the tables that were watched, and the versions of their rows.

These events belong to a step by its exchange, or to the build's start-up by the exchange 0. Where they stand in a file
means nothing, since a late write may land beside another step in each run.
"""

from functools import cached_property
from typing import Any, Literal

import msgspec

from samewire.bodies.values import Tree
from samewire.events import Event
from samewire.model.places import TABLE, Place

AT_START_UP = 0  # in place of an exchange
MAX_ROWS = 1000  # of one table in one step; more are compared by their count and a digest of each column
COUNT = "(rows)"  # beside those digests: by how many rows the table grew

# A row is `found` as it stood before it was first written. `many` stands for more than `MAX_ROWS`.
Write = Literal["found", "inserted", "updated", "deleted", "many"]


class Table(Event, frozen=True):
    """A table as the build had it, at start-up or from some step on."""

    kind = "table"

    name: str = ""
    columns: tuple[str, ...] = ()
    key: tuple[str, ...] = ()  # the columns of its primary key, or else of a unique index that allows no null
    counts_keys: bool = False  # the key is one integer, which the database can give out itself
    references: dict[str, str] = msgspec.field(default_factory=dict)  # by foreign key: the table that it points to
    indexes: tuple[str, ...] = ()


class Row(Event, frozen=True):
    """One version of one row. Its body is JSON, such as `{"#table": {"orders": {"id": 7, "tax": 24}}}`.

    So redaction and rules find a column as they find any key, and the selector `table orders.tax` is a short JSONPath.
    """

    kind = "row"

    table: str = ""
    row: str = ""  # all versions of one row have the same
    change: Write = "inserted"
    passing: bool = False  # its step did not leave it so

    @property
    def place(self) -> Place:
        return place_of(self.table)

    @cached_property
    def values(self) -> dict[str, Tree]:
        """The columns. A file that was edited by hand may hold anything, and then there are none."""
        tree = self.document.tree
        for key in self.place[1:]:
            tree = tree.get(key) if isinstance(tree, dict) else None
        return tree if isinstance(tree, dict) else {}


def counts(event: Event) -> bool:
    """Says whether an event is a row as a step left it."""
    return isinstance(event, Row) and not event.passing


def place_of(table: str) -> Place:
    return *TABLE, *table.split(".")


def within_table(table: str, values: dict[str, Any]) -> dict[str, Any]:
    """Returns the tree of a row's body."""
    for key in reversed(place_of(table)[1:]):
        values = {str(key): values}
    return values
