"""What every format is read into: a tree to compare, or fields to edit.

A tree is made of dicts, lists, strings, booleans and None. A number is the bytes of its literal, so no digit is lost,
and Python's `==` tells `1`, `"1"` and `true` apart at the speed of C.
"""

import json
import zlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from samewire.model.places import Place

Tree = Any
ORDER = "#order"  # the key under which an XML element lists the names of its children, in sequence
MAX_DEPTH = 100  # what is nested deeper is compared and searched as text

_TYPE_NAMES = ((bool, "boolean"), (bytes, "number"), (str, "string"), (dict, "object"), (list, "list"))


class Absent:
    """The value of a key that is not there."""


ABSENT = Absent()


class Repeated(list[Tree]):
    """The values of a name that stands more than once, where a single value would not be a list."""


class FieldSpan(NamedTuple):
    """Says where one value stands in a text."""

    place: Place
    start: int
    end: int
    codec: str = ""  # how the value is escaped: a codec of `escapes`, or `bare` for a JSON number
    owner: int = -1  # a number that the fields of one object or element share
    key: bool = False  # whether this is a name, and not a value


class Format(NamedTuple):
    """A way to read a text. Both functions raise ValueError for a text that is not in the format."""

    name: str
    tree: Callable[[str], Tree] | None  # without it, the text is compared as plain text
    fields: Callable[[str], list[FieldSpan]] | None  # without it, the text is searched as plain text


def gather(pairs: Iterable[tuple[str, Tree]]) -> dict[str, Tree]:
    """Makes a dict in which a name that stands more than once keeps all of its values."""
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
    """Returns the name by which reports and rules know a value's type."""
    for python_type, name in _TYPE_NAMES:
        if isinstance(value, python_type):
            return name
    return "absent" if value is ABSENT else "null"


def item_key(place: tuple[str | int, ...], item: Tree) -> int:
    """Returns a number by which an item of a list is known again when its body is read anew."""
    return zlib.crc32(ascii((place, literal(item))).encode())


def literal(value: Tree, depth: int = 0) -> str:
    """Writes a value as JSON on one line, with sorted keys."""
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
