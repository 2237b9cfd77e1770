"""Cuts a body into frames, and writes them. A frame is a byte of flags, four bytes of length, and one message."""

import base64
import binascii
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from samewire.bodies.compression import Inflater, Undecodable, compress

COMPRESSED = 0x01
CONNECT_END = 0x02
WEB_TRAILERS = 0x80
CODINGS = ("gzip", "deflate", "zstd", "br")

_PREFIX = struct.Struct(">BI")
_OVER_LIMIT = "a gRPC message is over the body limit"
_CUT_SHORT = "a gRPC frame was cut short"


class Frame(NamedTuple):
    flags: int  # without COMPRESSED
    data: bytes  # decompressed


class FrameSplitter:
    """Takes bytes in pieces of any size. Raises Undecodable, and never holds much more than `limit`."""

    def __init__(self, coding: str, last_flag: int, limit: int) -> None:
        self._coding, self._limit = coding, limit
        self._known_flags = COMPRESSED | last_flag
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Frame]:
        self._buffer += data
        while len(self._buffer) >= _PREFIX.size:
            flags, length = _PREFIX.unpack_from(self._buffer)
            if flags & ~self._known_flags:
                raise Undecodable("a gRPC frame is damaged")
            if length > self._limit:
                raise Undecodable(_OVER_LIMIT)
            end = _PREFIX.size + length
            if len(self._buffer) < end:
                return
            message = bytes(self._buffer[_PREFIX.size : end])
            del self._buffer[:end]
            if flags & COMPRESSED:
                message = inflate(message, self._coding, self._limit)
            yield Frame(flags & ~COMPRESSED, message)

    def finish(self) -> None:
        if self._buffer:
            raise Undecodable(_CUT_SHORT)


def inflate(data: bytes, coding: str, limit: int) -> bytes:
    """Decompresses one message. Raises Undecodable."""
    if coding not in CODINGS:
        named = "with snappy" if coding == "snappy" else "in an unknown way"
        raise Undecodable(f"a gRPC message is compressed {named}; samewire reads {', '.join(CODINGS)}")
    inflater, message = Inflater(coding), bytearray()
    for piece in inflater.feed(data):
        message += piece
        if len(message) > limit:
            raise Undecodable(_OVER_LIMIT)
    inflater.finish()
    return bytes(message)


def frame(data: bytes, flags: int = 0, coding: str = "") -> bytes:
    if coding in CODINGS:
        data, flags = compress(data, coding), flags | COMPRESSED
    return _PREFIX.pack(flags, len(data)) + data


class Base64Reader:
    """Decodes the text form of gRPC-Web, in which padding may stand after every frame."""

    def __init__(self) -> None:
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        text = self._held + b"".join(data.split())
        whole = len(text) - len(text) % 4
        self._held = text[whole:]
        try:
            return b"".join(base64.b64decode(run, validate=True) for run in re.findall(rb"[^=]+=*|=+", text[:whole]))
        except binascii.Error:
            raise Undecodable("a gRPC-Web body is not base64") from None

    def finish(self) -> None:
        if self._held:
            raise Undecodable(_CUT_SHORT)
