"""`name=value` lists: forms, URLs and cookies."""

import re

from samewire.bodies.escapes import decode
from samewire.bodies.values import Field, Tree, gather
from samewire.model import tags

_PAIR = re.compile(r"(?=[^&])([^&=]*+)(?:=([^&]*+))?")
_COOKIE = re.compile(r'\s*+(?:([^;=]*+)=)?[ \t]*+(?:"([^";]*+)"(?=\s*+(?![^;]))|([^;]*[^;\s]|))[^;]*+;?')
_USER = rf"(?:{tags.PATTERN}|[^/?#:@])*+"
_URL = re.compile(rf"(?:[A-Za-z][\w+.-]*+://(?:({_USER})(?::([^/?#]*))?@)?([^/?#]*+))?([^?#]*+)\??([^#]*+)#?(.*)", re.S)


def fields(text: str, start: int = 0, end: int | None = None) -> list[Field]:
    found = []
    for pair in _PAIR.finditer(text, start, len(text) if end is None else end):
        found.append(Field((), *pair.span(1), "form", key=True))
        if pair[2] is not None:
            found.append(Field((decode(pair[1], "form"),), *pair.span(2), "form", owner=0))
    return found


def pairs(text: str) -> list[tuple[str, str | None]]:
    return [(decode(pair[1], "form"), pair[2] and decode(pair[2], "form")) for pair in _PAIR.finditer(text)]


def tree(text: str) -> Tree:
    return gather(pairs(text))


def url_fields(text: str) -> list[Field]:
    """A path's segment is placed under the segment before it, which often says what it is."""
    url = _URL.fullmatch(text)
    assert url, "every part of the pattern is optional"
    parts = ((1, "#user"), (2, "password"), (3, "#host"))
    found = [Field((name,), *url.span(group), "url") for group, name in parts if url[group]]
    before = ""
    for segment in re.compile(r"[^/;]+").finditer(text, *url.span(4)):
        found.append(Field((before, "#segment"), *segment.span(), "url"))
        before = segment[0]
    return found + fields(text, *url.span(5)) + fields(text, *url.span(6))


def cookie_fields(text: str) -> list[Field]:
    """Of `Cookie`, or of `Set-Cookie`, where all but the first are attributes. Quotes are no part of a value."""
    found = []
    for cookie in _COOKIE.finditer(text):
        if cookie[1] is not None:
            found.append(Field((), *cookie.span(1), key=True))
        if cookie[0].strip("; \t"):
            found.append(Field(((cookie[1] or "").strip(),), *cookie.span(3 if cookie[2] is None else 2)))
    return found


def cookie_pairs(text: str) -> list[tuple[str, str]]:
    return [(str(field.place[0]), text[field.start : field.end]) for field in cookie_fields(text) if not field.key]
