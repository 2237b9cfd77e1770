"""What every format is decoded to: a tree to compare, or fields to edit.

In a tree, a number is the bytes of its literal. So no digit is lost, and Python's `==` holds `1`, `"1"` and `true`
apart at C speed.
"""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from samewire.model.places import Place

Tree = Any
ORDER = "#order"  # in XML: the names of an element's children, in sequence
MAX_DEPTH = 100  # what is nested deeper is text


class Absent:
    """The value of a key that is not there."""


ABSENT = Absent()


class Repeated(list[Tree]):
    """The values of a name that stands more than once, where a single one would not be a list."""


class Field(NamedTuple):
    """Where one value stands in the text of its layer."""

    place: Place
    start: int
    end: int
    codec: str = ""  # see `escapes`; `bare` is a JSON number
    owner: int = -1  # the same for the fields of one object or element
    key: bool = False  # it is a name, not a value


def gather(pairs: Iterable[tuple[str, Tree]]) -> dict[str, Tree]:
    tree: dict[str, Tree] = {}
    for name, value in pairs:
        if name not in tree:
            tree[name] = value
        elif isinstance(tree[name], Repeated):
            tree[name].append(value)
        else:
            tree[name] = Repeated([tree[name], value])
    return tree


def type_of(value: Tree) -> str:
    for kind, name in ((bool, "boolean"), (bytes, "number"), (str, "string"), (dict, "object"), (list, "list")):
        if isinstance(value, kind):
            return name
    return "absent" if value is ABSENT else "null"


def literal(value: Tree, depth: int = 0) -> str:
    """The value as compact JSON with sorted keys."""
    if isinstance(value, bytes):
        return value.decode()
    if depth > MAX_DEPTH:
        return '"..."'
    if isinstance(value, dict):
        members = (f"{literal(key)}: {literal(value[key], depth + 1)}" for key in sorted(value) if key != ORDER)
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(literal(item, depth + 1) for item in value) + "]"
    return json.dumps(value, ensure_ascii=False)
