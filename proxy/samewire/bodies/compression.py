"""Content codings, opened a little at a time so that a small body cannot fill the memory."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd  # `zstandard` returns part of a cut file silently

_PIECE = 1 << 20
_COMPRESS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "x-gzip": lambda data: gzip.compress(data, mtime=0),
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=4),
    "zstd": zstd.compress,
}
_NOT_COMPRESSED = ("", "identity", "none", "utf-8", "utf8", "aws-chunked")  # all seen in Content-Encoding


class Undecodable(Exception):
    """A body whose content cannot be seen, and so can be neither redacted nor compared."""


def codings(header: str) -> list[str]:
    return [coding for word in header.lower().split(",") if (coding := word.strip()) not in _NOT_COMPRESSED]


def compress(data: bytes, header: str) -> bytes:
    for coding in codings(header):
        data = _COMPRESS[coding](data)
    return data


class Inflater:
    """Undoes one coding."""

    def __init__(self, coding: str) -> None:
        self._coding = coding
        self._state: Any = None

    def feed(self, data: bytes) -> Iterator[bytes]:
        if self._coding not in _COMPRESS:
            raise Undecodable("a body has an unknown Content-Encoding")
        try:
            yield from self._brotli(data) if self._coding == "br" else self._frames(data)
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise Undecodable("a body could not be decompressed") from None

    def finish(self) -> None:
        if self._state and not (self._state.is_finished() if self._coding == "br" else self._state.eof):
            raise Undecodable("a compressed body was cut short")

    def _brotli(self, data: bytes) -> Iterator[bytes]:
        state = self._state = self._state or brotli.Decompressor()
        if hasattr(state, "can_accept_more_data"):
            while (piece := state.process(data, output_buffer_limit=_PIECE)) or not state.can_accept_more_data():
                data = b""
                yield piece
        else:  # brotli 1.1, which mitmproxy 11 pins, has no output limit, and 13 bytes can open to 16 MB
            for start in range(0, len(data), 16):
                yield state.process(data[start : start + 16])

    def _frames(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._state is None or self._state.eof:
                self._state = self._begin(data)
            while piece := self._state.decompress(data, _PIECE):
                yield piece
                if self._state.eof:
                    break
                data = getattr(self._state, "unconsumed_tail", b"")
            data = self._state.unused_data

    def _begin(self, data: bytes) -> Any:
        if self._coding == "zstd":
            return zstd.ZstdDecompressor()
        bare = self._coding == "deflate" and data[0] & 0x0F != 8  # some servers leave zlib's header out
        return zlib.decompressobj(-15 if bare else 47)
