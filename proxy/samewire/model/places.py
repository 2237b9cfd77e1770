"""Places, which say where in an event a value stands.

A place is a tuple. Its first item is the part of the event, and the rest are keys and list indexes:
`("body", "items", 0, "sku")`, `("header", "etag")`, `("cookie", "sid", "max-age")`, `("status",)`.
"""

import json
from functools import lru_cache

from samewire.model.lazy import regex

Place = tuple[str | int, ...]

BODY: Place = ("body",)
TABLE: Place = ("body", "#table")  # the keys after these are those of a table, and of a column of one of its rows
STATUS: Place = ("status",)
STREAM: Place = ("stream",)
CLOSE: Place = ("close",)
ASSET: Place = ("asset",)  # the content of a script, style sheet, font or image, as one value
WHOLE = {BODY: "whole body", STATUS: "http status", STREAM: "whole stream", CLOSE: "close code", ASSET: "asset content"}
NAMED_HEADERS: dict[Place, str] = {("header", "grpc-status"): "grpc status"}  # known by the name of what they hold
PAGE = "#page"  # the keys after this one are a chain of HTML elements
AS = "#as "  # begins a key that names a type which JSON lacks, as in `{"#as bytes": "abc"}`

_ANY_INDEX = -1
_NEEDS_NO_QUOTES = regex(r"[^\W\d]\w*")
_WORD = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")


class Nth(int):
    """The index of a repeated XML element or form field. A selector may leave it out, as it does for a single one."""


def name_of(place: Place) -> str:
    """Returns the last key of a place that is neither an index nor a type."""
    for key in reversed(place):
        if isinstance(key, str) and not key.startswith(AS):
            return key
    return ""


def general(place: Place) -> Place:
    """Returns the form that a place shares with the same place in the other items of its lists."""
    return tuple([key if isinstance(key, str) else _ANY_INDEX for key in place if not isinstance(key, Nth)])


@lru_cache(maxsize=8192)
def words_of(name: str) -> str:
    """Gives `X-Api-Key`, `xApiKey` and `x_api_key2` one spelling, which is `x_api_key`."""
    return "_".join(_WORD.findall(name[-200:])).lower()


def selector_for(place: Place) -> str:
    """Writes a place as a report prints it, which is also how a rule file selects it."""
    if place in WHOLE:
        return WHOLE[place]
    if place in NAMED_HEADERS:
        return NAMED_HEADERS[place]
    if place[0] == "cookie":
        return " ".join(map(str, place[:3]))
    if place[0] != "body":
        return " ".join(map(str, place[:2]))
    if PAGE in place:
        return _selector_in_page(place)
    if is_in_table(place):
        return "table " + "".join(map(_path_segment, general(place)[2:])).removeprefix(".")
    return "$" + "".join(map(_path_segment, general(place)[1:]))


def is_in_table(place: Place) -> bool:
    return place[:2] == TABLE


def _selector_in_page(place: Place) -> str:
    """Names only the last element, so that the selector holds wherever a template puts it."""
    page_index = max(index for index, key in enumerate(place) if key == PAGE)
    page = selector_for(place[:page_index]) if page_index > 1 else "$"
    last_keys = place[page_index + 1 :][-2:]
    return f"{page}.." + "".join(map(_path_segment, last_keys)).removeprefix(".")


def _path_segment(key: str | int) -> str:
    """Writes one key in JSONPath."""
    if isinstance(key, int) or key == "*":
        return "[*]"
    if _NEEDS_NO_QUOTES.fullmatch(key):
        return f".{key}"
    escaped = json.dumps(key, ensure_ascii=not key.isprintable())[1:-1]
    escaped = escaped.replace('\\"', '"').replace("'", "\\'")
    # YAML would end a plain key at ": " or " #".
    escaped = escaped.replace(": ", ":\\u0020").replace(" #", "\\u0020#")
    return f"['{escaped}']"
