"""The values that `added`, `removed` and `becomes` name: a JSON literal, or bare text.

In a string, `{id}`, `{secret}` and `{time}` stand for what differs on every run, so that an accepted change holds on
the next one.
"""

import hashlib
import json
import re
from decimal import Decimal
from functools import lru_cache

from samewire.bodies import jsons
from samewire.bodies.values import ABSENT, ORDER, Tree, literal
from samewire.model import shapes, tags, times
from samewire.model.lazy import regex
from samewire.model.text import to_bytes

_PLACEHOLDERS = {"{id}": shapes.ID_PATTERN, "{secret}": tags.PATTERN, "{time}": times.TIME_PATTERN}
_PLACEHOLDER = regex(r"(\{(?:id|secret|time)\})")
_NUMBER = regex(r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,6})?")


def text_of(value: Tree) -> str | None:
    """Returns the text of a string or a number, and None for any other value."""
    if isinstance(value, bytes):
        return value.decode()
    return value if isinstance(value, str) else None


def number_of(value: Tree) -> Decimal | None:
    """Returns the number that a value holds. A string may hold one, since headers, forms and XML have no other type."""
    text = text_of(value)
    return Decimal(text) if text and _NUMBER.fullmatch(text) else None


def digest_of(value: Tree) -> str:
    """Returns a short name for a value, by which a baseline says that this one varied."""
    return hashlib.blake2s(to_bytes("" if value is ABSENT else literal(value)), digest_size=6).hexdigest()


class Literal:
    """A value as a rule names it."""

    def __init__(self, text: str) -> None:
        if text[0] in "“”‘’„":  # noqa: RUF001
            raise ValueError('a value starts with a curly quote; use straight ones (")')
        self._text = text
        try:
            self._tree = jsons.tree(text)
        except ValueError:
            if text[0] == '"':
                raise ValueError("a value that starts with a quote must be one JSON string") from None
            self._tree = text

    def fits(self, value: Tree, *, among_strings: bool) -> bool:
        """Says that this is the value. `among_strings` lets a bare `1` or `true` stand for that text too."""
        return _fits(self._tree, value) or (among_strings and self._text[0] != '"' and self._text == value)

    def is_in(self, value: Tree) -> bool:
        """Says that the value holds this one: an object may have more keys."""
        return _is_in(self._tree, value)

    def names(self, message: Tree) -> bool:
        """Says that a message holds this value. A text may be one of its members or items, or some of its words.

        A list of objects is a batch of messages, and each of them must hold it.
        """
        if message and isinstance(message, list) and all(isinstance(each, dict) for each in message):
            return self.is_in(message) or all(map(self.names, message))
        if self._tree and isinstance(self._tree, str) and isinstance(message, str) and '"' not in message:
            return bool(re.search(rf"(?<!\w){_template(self._tree).pattern}(?!\w)", message))
        if self._tree and isinstance(self._tree, str) and isinstance(message, dict | list):
            return self._tree in (message.values() if isinstance(message, dict) else message)
        return self.is_in(message) or message in (self._text, literal(self._tree))


def _is_in(wanted: Tree, value: Tree) -> bool:
    if isinstance(wanted, dict) and isinstance(value, dict):
        return all(key in value and _is_in(member, value[key]) for key, member in wanted.items())
    return _fits(wanted, value)


def split_change(text: str) -> tuple[Literal, Literal]:
    """Reads `NEW from OLD`. A quoted NEW may itself hold the word `from`."""
    try:
        start = json.JSONDecoder(parse_int=str).raw_decode(text)[1]
    except (ValueError, RecursionError):
        start = 0
    word = re.compile(r"(?i)\sfrom\s").search(text, start)
    if not (word and text[: word.start()].strip() and text[word.end() :].strip()):
        raise ValueError("name both values: 'becomes NEW from OLD'")
    return Literal(text[: word.start()].strip()), Literal(text[word.end() :].strip())


@lru_cache(maxsize=4096)
def _template(text: str) -> re.Pattern[str]:
    """Compiles a string in which each placeholder matches itself or what it stands for."""
    pieces = _PLACEHOLDER.split(text)
    return re.compile(
        "".join(f"(?:{re.escape(p)}|{_PLACEHOLDERS[p]})" if p in _PLACEHOLDERS else re.escape(p) for p in pieces)
    )


def _fits(wanted: Tree, value: Tree) -> bool:
    """Says that a value is the one that a literal names."""
    if isinstance(value, dict):
        return isinstance(wanted, dict) and _object_fits(wanted, value)
    if isinstance(value, list):
        return isinstance(wanted, list) and len(wanted) == len(value) and all(map(_fits, wanted, value))
    if isinstance(value, str):
        return isinstance(wanted, str) and _string_fits(wanted, value)
    if isinstance(value, bytes):
        return _number_fits(wanted, value)
    return wanted is value


def _object_fits(wanted: dict[str, Tree], value: dict[str, Tree]) -> bool:
    """Pairs each wanted member with one of the value's. A key may hold placeholders too."""
    unpaired = {key: member for key, member in value.items() if key != ORDER}
    for key, member in wanted.items():
        names = [key] if key in unpaired else [name for name in unpaired if _fits(key, name)]
        name = next((name for name in names if _fits(member, unpaired[name])), None)
        if name is None:
            return False
        del unpaired[name]
    return not unpaired


def _string_fits(wanted: str, value: str) -> bool:
    return wanted == value or ("{" in wanted and bool(_template(wanted).fullmatch(value)))


def _number_fits(wanted: Tree, value: bytes) -> bool:
    if isinstance(wanted, bytes):
        return wanted == value or (number_of(wanted) is not None and number_of(wanted) == number_of(value))
    return wanted == "{time}" and times.parse_epoch(value.decode()) is not None
