"""Lists of `name=value`: forms, URLs and cookies.

They are scanned by hand, because redaction must know where each value stands, and `urllib` does not say.
"""

import re

from samewire.bodies.escapes import decode
from samewire.bodies.values import FieldSpan, Format, Tree, gather
from samewire.model import tags
from samewire.model.lazy import regex

_PAIR = regex(r"(?=[^&])(?P<name>[^&=]*+)(?:=(?P<value>[^&]*+))?")
_TWO_OR_MORE_PAIRS = regex(r"(?:[\w.%\[\]-]++=[^\s&]*+&)++[\w.%\[\]-]++=[^\s&]*+")
_COOKIE = regex(
    r"\s*+(?:(?P<name>[^;=]*+)=)?[ \t]*+"
    r'(?:"(?P<quoted>[^";]*+)"(?=\s*+(?![^;]))|(?P<bare>[^;]*[^;\s]|))'
    r"[^;]*+;?"
)
_URL = regex(
    r"(?:[A-Za-z][\w+.-]*+://"
    rf"(?:(?P<user>(?:{tags.PATTERN}|[^/?#:@])*+)(?::(?P<password>[^/?#]*))?@)?(?P<host>[^/?#]*+))?"
    r"(?P<path>[^?#]*+)\??(?P<query>[^#]*+)#?(?P<fragment>.*)",
    re.S,
)
_SEGMENT = regex(r"[^/;]+")
_NOT_BASE64 = r"(?![A-Za-z0-9+/]{200}|[^\s+]*+\+\S*=\Z)"  # which can begin with a slash too, as that of every JPEG does
_LINK = regex(rf"(?:[A-Za-z][\w+.-]{{0,20}}://|/{_NOT_BASE64}[\w.~-]*+(?:[/?#]|\Z)|\?\w)\S*+")


def is_form(text: str, media_type: str = "") -> bool:
    return "x-www-form" in media_type or ("&" in text and bool(_TWO_OR_MORE_PAIRS.fullmatch(text)))


def is_url(text: str, media_type: str = "") -> bool:
    """Says that the whole text is a URL, an absolute path or a query."""
    return bool(_LINK.fullmatch(text))


def pairs(text: str) -> list[tuple[str, str | None]]:
    """Returns the decoded names and values of a form or a query. A name without `=` has the value None."""
    found = (pair.groups() for pair in _PAIR.finditer(text))
    return [(decode(name, "form"), value and decode(value, "form")) for name, value in found]


def tree(text: str) -> Tree:
    return gather(pairs(text))


def fields(text: str) -> list[FieldSpan]:
    return _pair_fields(text, 0, len(text))


def _pair_fields(text: str, start: int, end: int) -> list[FieldSpan]:
    found = []
    for pair in _PAIR.finditer(text, start, end):
        found.append(FieldSpan((), *pair.span("name"), "form", key=True))
        if pair["value"] is not None:
            found.append(FieldSpan((decode(pair["name"], "form"),), *pair.span("value"), "form", owner=0))
    return found


def url_fields(text: str) -> list[FieldSpan]:
    """Returns the parts of a URL. A segment of the path is placed under the one before it, which often names it."""
    url = _URL.fullmatch(text)
    assert url, "every part of the pattern is optional"
    keys = {"user": "#user", "password": "password", "host": "#host"}
    found = [FieldSpan((key,), *url.span(group), "url") for group, key in keys.items() if url[group]]
    previous = ""
    for segment in _SEGMENT.finditer(text, *url.span("path")):
        found.append(FieldSpan((previous, "#segment"), *segment.span(), "url"))
        previous = segment[0]
    return found + _pair_fields(text, *url.span("query")) + _pair_fields(text, *url.span("fragment"))


def cookie_fields(text: str) -> list[FieldSpan]:
    """Returns the names and values in `Cookie`, or in `Set-Cookie`, where all but the first are attributes.

    Quotes are no part of a value.
    """
    found = []
    for cookie in _COOKIE.finditer(text):
        if cookie["name"] is not None:
            found.append(FieldSpan((), *cookie.span("name"), key=True))
        if cookie[0].strip("; \t"):
            name = (cookie["name"] or "").strip()
            found.append(FieldSpan((name,), *cookie.span("bare" if cookie["quoted"] is None else "quoted")))
    return found


def cookie_pairs(text: str) -> list[tuple[str, str]]:
    """Returns the names and values in a cookie header. An attribute such as `Secure` is a value with an empty name."""
    return [(str(field.place[0]), text[field.start : field.end]) for field in cookie_fields(text) if not field.key]


FORM = Format("form", tree, fields)
URL = Format("URL", None, url_fields)
