"""Digests of a request's body in its headers, such as `Content-Digest` and `x-amz-checksum-crc32`.

A digest that is right is stored as a placeholder, such as `<computed:md5-base64>`. So replay knows that it may compute
it again, and nobody can test guesses of a redacted password against it.
"""

import base64
import hashlib
import re
import zlib
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from samewire.events import Headers
from samewire.model.errors import Unverified
from samewire.model.lazy import regex

MARK = "<computed:"

_PLACEHOLDER = regex(rf"{MARK}(?:length|(?P<algorithm>\w+)-(?P<form>hex|base64))>")
_HEADER_NAME = regex(r"(?i)(?!.*-meta-).*(?:digest|md5|sha-?\d|checksum|hash)")  # metadata is only stored
_DECODED_LENGTH = "x-amz-decoded-content-length"
_MAY_BE_DIGEST = regex(r"[A-Za-z0-9+/]{6,128}+(?:={1,2}(?![\w=+/]))?")
_MOST_DIGESTS = 12  # in one header, since each may cost a pass over the body


class _Algorithm(NamedTuple):
    size: int  # of a digest, in bytes
    compute: Callable[[bytes], bytes]
    needs_extra: bool = False


def _hash(name: str, data: bytes) -> bytes:
    return hashlib.new(name, data, usedforsecurity=False).digest()


def _aws_checksum(name: str, size: int, data: bytes) -> bytes:
    from awscrt import checksums

    return int(getattr(checksums, name)(data)).to_bytes(size)


_ALGORITHMS = {
    "crc32c": _Algorithm(4, partial(_aws_checksum, "crc32c", 4), needs_extra=True),
    "crc32": _Algorithm(4, lambda data: zlib.crc32(data).to_bytes(4)),
    "crc64nvme": _Algorithm(8, partial(_aws_checksum, "crc64nvme", 8), needs_extra=True),
    "md5": _Algorithm(16, partial(_hash, "md5")),
    "sha1": _Algorithm(20, partial(_hash, "sha1")),
    "sha256": _Algorithm(32, partial(_hash, "sha256")),
    "sha384": _Algorithm(48, partial(_hash, "sha384")),
    "sha512": _Algorithm(64, partial(_hash, "sha512")),
}
_FORMS: dict[str, Callable[[bytes], str]] = {"hex": bytes.hex, "base64": lambda raw: base64.b64encode(raw).decode()}


def may_hold_digest(header: str) -> bool:
    return bool(_HEADER_NAME.match(header)) or header.lower() == _DECODED_LENGTH


def with_placeholders(headers: Headers, body: bytes | None) -> Headers:
    """Replaces each digest that fits the body.

    The body is None if its bytes are gone, as those of a compressed one are. Each digest is then taken to be right.
    """
    return tuple(
        (name, _with_placeholders(name, value, body) if may_hold_digest(name) else value) for name, value in headers
    )


def _with_placeholders(name: str, value: str, body: bytes | None) -> str:
    if name.lower() == _DECODED_LENGTH:
        return f"{MARK}length>" if body is not None and value.strip() == str(len(body)) else value
    named = f"{name} {value}".lower().replace("-", "")  # for a body that is gone, only a name tells the algorithm

    def placeholder(found: re.Match[str]) -> str:
        for algorithm_name, algorithm in _ALGORITHMS.items():
            for form, write in _FORMS.items():
                if len(found[0]) != len(write(bytes(algorithm.size))) or not _is_available(algorithm):
                    continue
                is_right = algorithm_name in named if body is None else write(algorithm.compute(body)) == found[0]
                if is_right:
                    return f"{MARK}{algorithm_name}-{form}>"
        return found[0]

    return _MAY_BE_DIGEST.sub(placeholder, value, count=_MOST_DIGESTS)


def spellings_of(algorithm: str, digest: bytes, note: str = "") -> dict[str, str]:
    """Returns a digest in hex and in base64, each with its placeholder."""
    return {write(digest): f"{MARK}{algorithm}-{form}{note}>" for form, write in _FORMS.items()}


def _is_available(algorithm: _Algorithm) -> bool:
    return not algorithm.needs_extra or find_spec("awscrt") is not None


def computed(headers: Headers, body: bytes) -> Headers:
    """Replaces each placeholder with the digest of this body."""

    def digest(placeholder: re.Match[str]) -> str:
        if not placeholder["algorithm"]:
            return str(len(body))
        algorithm = _ALGORITHMS.get(placeholder["algorithm"])
        if algorithm is None:
            return placeholder[0]
        if not _is_available(algorithm):
            raise Unverified(f"a request has a {placeholder['algorithm']} checksum; pip install 'botocore[crt]'")
        return _FORMS[placeholder["form"]](algorithm.compute(body))

    return tuple((name, _PLACEHOLDER.sub(digest, value)) for name, value in headers)
