"""Finds the credential in an `Authorization` header, and opens the headers that wrap a value in base64."""

import base64
import re
from collections.abc import Iterator

from samewire.bodies.escapes import encode
from samewire.model.lazy import regex
from samewire.model.shapes import is_opaque
from samewire.model.tags import TAG
from samewire.model.text import to_text
from samewire.vault.looks import Span

AUTHORIZATION = ("authorization", "proxy-authorization")

_BASIC = regex(r"(?i)(basic +)(.+)", re.S)
_WRAPPED = regex(r"=\?base64\?([A-Za-z0-9+/=]*)\?=")  # how some clients copy a value of the body into a header
_UNWRAPPED = regex(r"=\?opened\?(.*)\?=", re.S)
_SCHEME = regex(r"[A-Za-z][A-Za-z0-9-]{0,24} +(?=\S)")
_BEARER = regex(r"(?i)(?:bearer|token) +(?=\S+\Z)")
_PARAMETER = regex(r'(?<![\w-])([A-Za-z][\w-]*+)=(?:"([^"]*)"|([^\s,="][^\s,]*))')
_HARMLESS_PARAMETER = regex(
    r"(?i)(?:oauth_)?(?:signedheaders|headers|realm|algorithm|uri|qop|nc|username|version|signature_method"
    r"|timestamp|ts|created|expires)"
)
_SCOPED_KEY = regex(r"[^/]++(?=/\d{8}/)")  # `KEY/20270115/eu-west-1/s3/aws4_request`


def opened(name: str, value: str) -> str:
    """Returns a header's value with its base64 undone, so that secrets and ids in it can be seen."""
    if name.lower() in AUTHORIZATION and (basic := _BASIC.fullmatch(value)):
        inner = _decoded(basic[2])
        return basic[1] + inner if ":" in inner else value
    if (wrapped := _WRAPPED.fullmatch(value)) and (inner := _decoded(wrapped[1])):
        return f"=?opened?{inner}?="
    return value


def _decoded(text: str) -> str:
    """Returns an empty text unless encoding the result again gives the same base64."""
    try:
        inner = to_text(base64.b64decode(text, validate=True))
    except ValueError:
        return ""
    return inner if encode(inner, ["base64"]) == text else ""


def closed(name: str, stored: str, filled: str) -> str:
    """Undoes `opened`. `stored` is the value with its tags, and `filled` is the value with its secrets."""
    basic = _BASIC.fullmatch(filled) if name.lower() in AUTHORIZATION else None
    if basic and ":" in TAG.sub("", stored):
        return basic[1] + encode(basic[2], ["base64"])
    unwrapped = _UNWRAPPED.fullmatch(filled)
    return f"=?base64?{encode(unwrapped[1], ['base64'])}?=" if unwrapped else filled


def without_scheme(value: str) -> Span:
    """Returns the span of a value without the `Bearer` before it, if it has one."""
    scheme = _BEARER.match(value)
    return scheme.end() if scheme else 0, len(value)


def without_scope(value: str) -> Span | None:
    """Returns the span of the key in the credential of a signed link, whose other parts say what it is for."""
    key = _SCOPED_KEY.match(value)
    return key.span() if key else None


def in_authorization(value: str) -> Iterator[tuple[Span, str]]:
    """Yields the credentials in an opened `Authorization` header, each with the name that it goes by.

    A user's name and a signature's scope stay, because they say who asks for what.
    """
    scheme = _SCHEME.match(value)
    start, scheme_name = (scheme.end(), scheme[0].strip().lower()) if scheme else (0, "")
    if scheme_name == "basic" and ":" in TAG.sub("", value):
        yield from _in_basic(value, start)
    elif scheme_name not in ("", "bearer") and not _PARAMETER.sub("", value[start:]).strip(", "):
        yield from _in_parameters(value, start)
    else:
        yield (start, len(value)), "token"


def _in_basic(value: str, start: int) -> Iterator[tuple[Span, str]]:
    user_tag = TAG.match(value, start)  # if the event was redacted before
    colon = value.find(":", user_tag.end() if user_tag else start)
    has_no_password = len(value) - colon <= 2
    if has_no_password or is_opaque(value[start:colon]):  # an API key is given as the user
        yield (start, colon), "key"
    yield (colon + 1, len(value)), "password"


def _in_parameters(value: str, start: int) -> Iterator[tuple[Span, str]]:
    for parameter in _PARAMETER.finditer(value, start):
        name = parameter[1]
        first, last = parameter.span(parameter.lastindex or 0)
        if name.lower() == "credential":
            last = first + len(value[first:last].partition("/")[0])
        if not _HARMLESS_PARAMETER.fullmatch(name):
            yield (first, last), name
