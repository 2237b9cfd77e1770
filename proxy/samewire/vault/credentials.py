"""Headers that wrap a credential: `Authorization`, base64 mirrors of body values, and signatures of the body."""

import base64
import binascii
import hmac
import re
from collections.abc import Iterable, Iterator

from samewire.bodies.escapes import encode
from samewire.model.events import to_bytes, to_text
from samewire.model.shapes import is_opaque
from samewire.model.tags import MARK, Tag
from samewire.vault.patterns import Span
from samewire.vault.store import Secret

AUTHORIZATION = ("authorization", "proxy-authorization")
_BASIC = re.compile(r"(?i)(basic +)(.+)", re.S)
_MIRROR = re.compile(r"=\?base64\?([A-Za-z0-9+/=]*)\?=")
_OPEN_MIRROR = re.compile(r"=\?opened\?(.*)\?=", re.S)
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9-]{0,24} +(?=\S)")
_BEARER = re.compile(r"(?i)(?:bearer|token) +(?=\S+\Z)")
_PARAMETER = re.compile(r'(?<![\w-])([A-Za-z][\w-]*+)=(?:"([^"]*)"|([^\s,="][^\s,]*))')
_SCOPE = re.compile(
    r"(?i)(?:oauth_)?(?:signedheaders|headers|realm|algorithm|uri|qop|nc|username|version|signature_method|timestamp|ts|created|expires)"
)
_SIGNATURE_NAME = re.compile(r"(?i)sign|hmac|hash|digest")
_DIGEST = re.compile(r"[0-9a-f]{40,128}|[A-Za-z0-9+/]{27,86}={1,2}")


def opened(name: str, value: str) -> str:
    """The value with its base64 undone, so that secrets and ids in it can be seen. `closed` is the way back."""
    if name.lower() in AUTHORIZATION and (basic := _BASIC.fullmatch(value)):
        inner = _decoded(basic[2])
        return basic[1] + inner if ":" in inner else value
    if (mirror := _MIRROR.fullmatch(value)) and (inner := _decoded(mirror[1])):
        return f"=?opened?{inner}?="
    return value


def _decoded(text: str) -> str:
    try:
        inner = to_text(base64.b64decode(text, validate=True))
    except (binascii.Error, ValueError):
        return ""
    return inner if encode(inner, ["base64"]) == text else ""


def closed(name: str, stored: str, filled: str) -> str:
    basic = _BASIC.fullmatch(filled) if name.lower() in AUTHORIZATION else None
    if basic and ":" in re.sub(rf"<{MARK}[^>]*>", "", stored):
        return basic[1] + encode(basic[2], ["base64"])
    mirror = _OPEN_MIRROR.fullmatch(filled)
    return f"=?base64?{encode(mirror[1], ['base64'])}?=" if mirror else filled


def without_scheme(value: str) -> Span:
    scheme = _BEARER.match(value)
    return scheme.end() if scheme else 0, len(value)


def in_authorization(value: str, was_opened: bool) -> Iterator[tuple[Span, str]]:
    """Only the credential: a user's name and a signature's scope say who asks for what. Each span comes with a name."""
    scheme = _SCHEME.match(value)
    start = scheme.end() if scheme else 0
    if was_opened:
        colon = value.index(":", start)
        if len(value) - colon <= 2 or is_opaque(value[start:colon]):  # an API key given as the user
            yield (start, colon), "key"
        yield (colon + 1, len(value)), "password"
    elif scheme and scheme[0].strip().lower() != "bearer" and not _PARAMETER.sub("", value[start:]).strip(", "):
        for parameter in _PARAMETER.finditer(value, start):
            first, last = parameter.span(parameter.lastindex or 0)
            if parameter[1].lower() == "credential":
                last = first + len(value[first:last].partition("/")[0])
            if not _SCOPE.fullmatch(parameter[1]):
                yield (first, last), parameter[1]
    else:
        yield (start, len(value)), "token"


def signature(key: str, body: bytes, shape: str) -> str:
    _, algorithm, form = shape.split("-")
    digest = hmac.digest(to_bytes(key), body, algorithm)
    return digest.hex() if form == "hex" else base64.b64encode(digest).decode()


SIGNATURE_SHAPES = {
    len(signature("", b"", shape)): shape
    for shape in (
        f"hmac-{algorithm}-{form}" for algorithm in ("sha1", "sha256", "sha512") for form in ("hex", "base64")
    )
}


def may_sign(name: str) -> bool:
    return bool(_SIGNATURE_NAME.search(name))


def signed_by(value: str, body: bytes, keys: Iterable[Secret]) -> tuple[Span, Tag] | None:
    """Where the header holds the body's HMAC under one of the keys, and the tag that says so."""
    digest = _DIGEST.search(value)
    if digest and (shape := SIGNATURE_SHAPES.get(len(digest[0]))):
        for key in keys:
            if signature(key.value, body, shape) == digest[0]:
                return digest.span(), Tag(key.id, shape)
    return None
