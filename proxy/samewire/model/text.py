"""Bytes to text and back, without losing a byte.

All text in samewire is `str`. A byte that is not valid in its charset is kept as a lone surrogate.
"""

from collections.abc import Iterable
from contextlib import suppress

# These count as charsets, whose text is JSON: see `model/packed.py`.
PACKINGS = ("msgpack", "msgpack+float32", "cbor", "msgpack+sized", "msgpack+sized+float32")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def text_headers(pairs: Iterable[tuple[bytes, bytes]]) -> tuple[tuple[str, str], ...]:
    return tuple([(to_text(name), to_text(value)) for name, value in pairs])


def to_bytes(text: str, charset: str = "") -> bytes:
    if charset and charset in PACKINGS:
        from samewire.model.packed import pack

        with suppress(ValueError):  # what a tag or an edit has spoiled stays JSON
            return pack(text, charset)
        charset = ""
    try:
        return text.encode(charset or "utf-8", "surrogateescape")
    except UnicodeEncodeError:  # half a surrogate pair from a JSON escape, or a value that the charset lacks
        return text.encode(charset or "utf-8", "backslashreplace")
