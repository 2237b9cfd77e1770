"""Finds the secrets in headers with a syntax of their own: `Authorization`, cookies, base64 and a body's HMAC."""

import base64
import hmac
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from samewire.bodies.escapes import encode
from samewire.bodies.layers import Field
from samewire.bodies.values import FieldSpan
from samewire.model.lazy import regex
from samewire.model.shapes import is_opaque, looks_random
from samewire.model.tags import TAG, Tag
from samewire.model.text import to_bytes, to_text
from samewire.rules.redaction import Ruling
from samewire.vault.find.memory import Memory
from samewire.vault.looks import Span
from samewire.vault.store.secrets import Secret

AUTHORIZATION = ("authorization", "proxy-authorization")
WITHOUT_CREDENTIALS = regex(
    r"accept.*|access-control-.*|content-(?!location).*|if-.*|sec-(?!websocket-protocol).*|.*digest|etag|date|host"
    r"|origin|server|user-agent|cache-control|vary|via|allow|alt-svc|traceparent|strict-transport-security"
)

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

_PLAIN = regex(r"[\w.,:/ -]{0,19}")
_FOLDED = regex(r", ?([^\s,;=]++)=([^;,]*+)")  # some gateways join all Set-Cookie headers into one

_DIGEST = regex(r"[0-9a-f]{40,128}|[A-Za-z0-9+/]{27,86}={1,2}")
_LONGEST_LABEL = 15  # room for `sha256=`, but not for a timestamp, which would be signed too

SHAPES = [f"hmac-{algorithm}-{form}" for algorithm in ("sha1", "sha256", "sha512") for form in ("hex", "base64")]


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
    """Returns the span of a value without the `Bearer` before it, or the marks of opened base64 round it."""
    if unwrapped := _UNWRAPPED.fullmatch(value):
        return unwrapped.span(1)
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


def secret_cookies(header: Field, children: list[Field], memory: Memory) -> list[Field]:
    """Returns the secret cookies in a `Cookie` or `Set-Cookie` header, and remembers which are HttpOnly."""
    cookies = [child for child in children if not child.key]
    if header.name.lower() == "set-cookie" and cookies:
        cookie, *attributes = cookies
        if any(attribute.value.lower() == "httponly" for attribute in attributes):
            memory.note_http_only(cookie.name)
        folded = _FOLDED.finditer(header.value, cookie.start + len(cookie.raw))
        cookies = [cookie, *(header.inner(FieldSpan((found[1],), *found.span(2))) for found in folded)]
    return [cookie for cookie in cookies if _is_secret(cookie, memory)]


def _is_secret(cookie: Field, memory: Memory) -> bool:
    ruling = memory.redaction.ruling(cookie.place, cookie.name)
    if ruling is Ruling.KEEP:
        return False
    if ruling is Ruling.SECRET or cookie.name in memory.http_only:
        return True
    return not _PLAIN.fullmatch(unquote(cookie.value)) or looks_random(cookie.value)


def signature(key: str, body: bytes, shape: str) -> str:
    """Returns the HMAC of a body in one of the `SHAPES`."""
    _, algorithm, form = shape.split("-")
    digest = hmac.digest(to_bytes(key), body, algorithm)
    return digest.hex() if form == "hex" else base64.b64encode(digest).decode()


_SHAPE_BY_LENGTH = {len(signature("", b"", shape)): shape for shape in SHAPES}


def signed_by(value: str, body: bytes, keys: Iterable[Secret]) -> tuple[Span, Tag] | None:
    """Returns where a header's value holds the body's HMAC under one of the keys, and the tag that says so."""
    digest = _DIGEST.search(value)
    if not digest or len(value) - len(digest[0]) > _LONGEST_LABEL or len(digest[0]) not in _SHAPE_BY_LENGTH:
        return None
    shape = _SHAPE_BY_LENGTH[len(digest[0])]
    for key in keys:
        if signature(key.value, body, shape) == digest[0]:
            return digest.span(), Tag(key.id, shape)
    return None
