"""JSON, and JSON Lines as a list.

The tree comes from the standard library. Fields are scanned by hand, because no JSON library tells where a value
stands, and redaction needs that.
"""

import json
import re

import msgspec

from samewire.bodies.escapes import decode
from samewire.bodies.values import MAX_DEPTH, FieldSpan, Format, Tree, gather
from samewire.model.lazy import regex

_FIRST_CHARACTER = regex(r"[\ufeff\s\x1e]*+(.?)", re.S)
_TOKEN = regex(r'"(?P<string>(?:[^"\\]++|\\.)*+)"(?P<colon>\s*+:)?|(?P<number>-?[0-9][0-9.eE+-]*+)|[\[\]{},]')
_CODECS = {"string": "json", "number": "bare"}
_LINE = regex(r"[^\s\x1e][^\n]*")


def recognises(text: str, media_type: str) -> bool:
    found = _FIRST_CHARACTER.match(text)
    first = found[1] if found else ""
    return first in ("{", "[") or ("json" in media_type and first != "<")


def _make_object(pairs: list[tuple[str, Tree]]) -> dict[str, Tree]:
    """Makes a dict that keeps both values of a repeated key, since clients differ in which one they take."""
    members = dict(pairs)
    return members if len(members) == len(pairs) else gather(pairs)


_DECODER = json.JSONDecoder(
    parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode, object_pairs_hook=_make_object
)
_VALIDATOR = msgspec.json.Decoder(msgspec.Raw)


def tree(text: str) -> Tree:
    try:
        return _DECODER.decode(text.removeprefix("\ufeff"))
    except RecursionError:
        raise ValueError("nested too deep") from None


def tree_at(text: str, start: int) -> tuple[Tree, int]:
    """Returns the value that begins at a position of a longer text, and where it ends."""
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError:
        raise ValueError("nested too deep") from None


def fields(text: str) -> list[FieldSpan]:
    """Returns where every key, string and number stands."""
    _validate(text)
    found = []
    place: list[str | int] = []
    owners = [-1]  # where each open container began
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "colon":
            found.append(FieldSpan(tuple(place[:-1]), *token.span("string"), "json", key=True))
            place[-1] = decode(token["string"], "json")
        elif kind:
            found.append(FieldSpan(tuple(place), *token.span(kind), _CODECS[kind], owners[-1]))
        elif token[0] == ",":
            if isinstance(place[-1], int):
                place[-1] += 1
        elif token[0] in "]}":
            place.pop()
            owners.pop()
        elif len(place) >= MAX_DEPTH:
            raise ValueError("nested too deep")
        else:
            place.append(0 if token[0] == "[" else "")
            owners.append(token.start())
    return found


def _validate(text: str) -> None:
    """Raises ValueError if a text is not JSON."""
    try:
        _VALIDATOR.decode(text)
    except (ValueError, msgspec.DecodeError, RecursionError):
        tree(text)  # this is ten times slower, but it also takes NaN, a byte order mark and bytes that are no UTF-8


def _lines(text: str) -> list[re.Match[str]]:
    lines = list(_LINE.finditer(text))
    if len(lines) < 2 or any(line[0][0] not in "[{" for line in lines):
        raise ValueError("not JSON Lines")
    return lines


def _lines_tree(text: str) -> Tree:
    return [tree(line[0]) for line in _lines(text)]


def _lines_fields(text: str) -> list[FieldSpan]:
    return [FieldSpan((index,), *line.span()) for index, line in enumerate(_lines(text))]


JSON = Format("JSON", tree, fields)
JSON_LINES = Format("JSON Lines", _lines_tree, _lines_fields)
