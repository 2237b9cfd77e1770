"""Content codings, which are opened a little at a time so that a small body cannot fill the memory."""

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

_PIECE_SIZE = 1 << 20
_MAX_OPENED_SIZE = 1 << 30  # past this, even a digest takes too long
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "x-gzip": lambda data: gzip.compress(data, mtime=0),
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=4),
    "zstd": zstd.compress,
}
_NOT_COMPRESSED = ("", "identity", "none", "utf-8", "utf8", "aws-chunked")  # all seen in Content-Encoding
_ZLIB_WITHOUT_HEADER, _ZLIB_OR_GZIP = -15, 47  # values of zlib's `wbits`


class Undecodable(Exception):
    """A body whose content cannot be seen, and so can be neither redacted nor compared."""


def codings(header: str) -> list[str]:
    """Returns the compressions that a Content-Encoding names, in the order in which they were applied."""
    names = (word.strip() for word in header.lower().split(","))
    return [name for name in names if name not in _NOT_COMPRESSED]


def compress(data: bytes, header: str) -> bytes:
    for coding in codings(header):
        data = _COMPRESSORS[coding](data)
    return data


class Inflater:
    """Undoes the codings that a header such as `gzip, br` names, for data that arrives in pieces."""

    def __init__(self, header: str) -> None:
        self._layers = [_Layer(coding) for coding in reversed(codings(header))]
        self._opened_size = 0

    def feed(self, data: bytes, depth: int = 0) -> Iterator[bytes]:
        """Yields the plain bytes. `depth` says how many of the codings have been undone already."""
        if depth == len(self._layers):
            yield data
        elif data:
            for piece in self._layers[depth].feed(data):
                self._opened_size += len(piece)
                if self._opened_size > _MAX_OPENED_SIZE:
                    raise Undecodable("a body opens to more than 1 GB")
                yield from self.feed(piece, depth + 1)

    def finish(self) -> None:
        """Raises Undecodable if the data stopped before its end."""
        if any(layer.is_cut_short() for layer in self._layers):
            raise Undecodable("a compressed body was cut short")


class _Layer:
    """Undoes one coding."""

    def __init__(self, coding: str) -> None:
        self._coding = coding
        self._decompressor: Any = None

    def feed(self, data: bytes) -> Iterator[bytes]:
        if self._coding not in _COMPRESSORS:
            raise Undecodable("a body has an unknown Content-Encoding")
        try:
            yield from self._feed_brotli(data) if self._coding == "br" else self._feed_frames(data)
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise Undecodable("a body could not be decompressed") from None

    def is_cut_short(self) -> bool:
        if self._decompressor is None:
            return False
        return not (self._decompressor.is_finished() if self._coding == "br" else self._decompressor.eof)

    def _feed_brotli(self, data: bytes) -> Iterator[bytes]:
        if self._decompressor is None:
            self._decompressor = brotli.Decompressor()
        decompressor = self._decompressor
        if not hasattr(decompressor, "can_accept_more_data"):
            # Brotli 1.1, which mitmproxy 11 pins, has no output limit, and 13 bytes can open to 16 MB.
            for start in range(0, len(data), 16):
                yield decompressor.process(data[start : start + 16])
            return
        piece = decompressor.process(data, output_buffer_limit=_PIECE_SIZE)
        while piece or not decompressor.can_accept_more_data():
            yield piece
            piece = decompressor.process(b"", output_buffer_limit=_PIECE_SIZE)

    def _feed_frames(self, data: bytes) -> Iterator[bytes]:
        """Reads zlib, gzip or zstd, in which several compressed frames may follow each other."""
        while data:
            if self._decompressor is None or self._decompressor.eof:
                self._decompressor = self._new_decompressor(data)
            while piece := self._decompressor.decompress(data, _PIECE_SIZE):
                yield piece
                if self._decompressor.eof:
                    break
                data = getattr(self._decompressor, "unconsumed_tail", b"")  # zstd keeps the rest itself
            data = self._decompressor.unused_data

    def _new_decompressor(self, data: bytes) -> Any:
        if self._coding == "zstd":
            return zstd.ZstdDecompressor()
        lacks_header = self._coding == "deflate" and data[0] & 0x0F != zlib.DEFLATED  # some servers leave it out
        return zlib.decompressobj(_ZLIB_WITHOUT_HEADER if lacks_header else _ZLIB_OR_GZIP)
