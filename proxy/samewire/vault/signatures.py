"""Recognises a header that holds the HMAC of the body, as webhooks have, and computes it again."""

import base64
import hmac
from collections.abc import Iterable
from functools import lru_cache

from samewire.model.lazy import regex
from samewire.model.tags import Tag
from samewire.model.text import to_bytes
from samewire.vault.looks import Span
from samewire.vault.store import Secret

_NAME = regex(r"(?i)sign|hmac|hash|digest")
_DIGEST = regex(r"[0-9a-f]{40,128}|[A-Za-z0-9+/]{27,86}={1,2}")
_LONGEST_LABEL = 15  # room for `sha256=`, but not for a timestamp, which would be signed too

SHAPES = [f"hmac-{algorithm}-{form}" for algorithm in ("sha1", "sha256", "sha512") for form in ("hex", "base64")]


def signature(key: str, body: bytes, shape: str) -> str:
    """Returns the HMAC of a body in one of the `SHAPES`."""
    _, algorithm, form = shape.split("-")
    digest = hmac.digest(to_bytes(key), body, algorithm)
    return digest.hex() if form == "hex" else base64.b64encode(digest).decode()


_SHAPE_BY_LENGTH = {len(signature("", b"", shape)): shape for shape in SHAPES}


@lru_cache(maxsize=1024)
def may_sign(header_name: str) -> bool:
    return bool(_NAME.search(header_name))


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
