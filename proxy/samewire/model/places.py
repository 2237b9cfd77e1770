"""Places: where in an event a value stands.

A place is a tuple. Its first item is the part of the event, and the rest are keys and list indexes:
`("body", "items", 0, "sku")`, `("header", "etag")`, `("cookie", "sid", "max-age")`, `("status",)`.
"""

import json
import re
from functools import lru_cache

Place = tuple[str | int, ...]

BODY: Place = ("body",)
STATUS: Place = ("status",)
STREAM: Place = ("stream",)
CLOSE: Place = ("close",)
WHOLE = {BODY: "whole body", STATUS: "http status", STREAM: "whole stream", CLOSE: "close code"}
PAGE = "#page"  # what follows is a chain of HTML elements, of which reports print only the last

_SHORTHAND = re.compile(r"[^\W\d]\w*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")


class Nth(int):
    """The index of a repeated XML element or form field. A selector may leave it out, as it does for a single one."""


def name_of(place: Place) -> str:
    """The last key."""
    for key in reversed(place):
        if isinstance(key, str):
            return key
    return ""


def general(place: Place) -> Place:
    """The same place in any item of its lists."""
    return tuple([key if isinstance(key, str) else -1 for key in place if not isinstance(key, Nth)])


@lru_cache(maxsize=8192)
def words_of(name: str) -> str:
    """One spelling for `X-Api-Key`, `xApiKey` and `x_api_key2`: `x_api_key`."""
    return "_".join(_WORD.findall(name[-200:])).lower()


def selector_for(place: Place) -> str:
    """The place as a report prints it, which is also how a rule file selects it."""
    if place in WHOLE:
        return WHOLE[place]
    if place[0] != "body":
        return " ".join(map(str, place[: 3 if place[0] == "cookie" else 2]))
    if PAGE in place:
        last = max(index for index, key in enumerate(place) if key == PAGE)
        head = selector_for(place[:last]) if last > 1 else "$"
        first, *rest = [_segment(key) for key in place[last + 1 :][-2:]]
        return f"{head}..{first.lstrip('.')}{''.join(rest)}"
    return "$" + "".join(map(_segment, general(place)[1:]))


def _segment(key: str | int) -> str:
    if isinstance(key, int) or key == "*":
        return "[*]"
    if _SHORTHAND.fullmatch(key):
        return f".{key}"
    quoted = json.dumps(key, ensure_ascii=not key.isprintable())[1:-1].replace('\\"', '"').replace("'", "\\'")
    # YAML would end a plain key at ": " or " #".
    return "['" + quoted.replace(": ", ":\\u0020").replace(" #", "\\u0020#") + "']"
