"""The `aws-chunked` framing of an upload to S3, which is part of the body and not of the transport.

A capture stores the content without it, so that redaction and carrying see what was uploaded. Replay frames it anew.
"""

import re
from typing import NamedTuple, Protocol

from samewire.events import Headers, Request
from samewire.model.text import to_bytes, to_text

_CHUNK_HEAD = re.compile(rb"([0-9a-fA-F]{1,16})(?:;chunk-signature=[0-9a-f]{64})?\r\n")
_TRAILER = re.compile(rb"(?i)(x-amz-checksum-\w+|x-amz-trailer-signature): ?([\w+/=]*)")  # these hold no secret
_TRAILER_SIGNATURE = "x-amz-trailer-signature"
_USUAL_CHUNK_SIZE = 1 << 16


class Upload(NamedTuple):
    content: bytes
    chunk_size: int
    trailers: Headers  # without their signature


class ChunkSigner(Protocol):
    """Each signature depends on the one before, so these must be called in order."""

    def sign_chunk(self, chunk: bytes) -> str: ...

    def sign_trailers(self, lines: bytes) -> str: ...


def is_chunked(request: Request) -> bool:
    return request.header("x-amz-content-sha256").startswith("STREAMING-")


def has_signed_chunks(request: Request) -> bool:
    return request.header("x-amz-content-sha256").startswith("STREAMING-AWS4-")


def unframe(body: bytes) -> Upload | None:
    """Returns what a body holds, or None if its framing is broken."""
    chunks: list[bytes] = []
    position = 0
    while head := _CHUNK_HEAD.match(body, position):
        size = int(head[1], 16)
        if size == 0:
            return _upload(chunks, body[head.end() :])
        end = head.end() + size
        if body[end : end + 2] != b"\r\n":
            break
        chunks.append(body[head.end() : end])
        position = end + 2
    return None


def _upload(chunks: list[bytes], rest: bytes) -> Upload | None:
    trailers = []
    for line in filter(None, rest.splitlines()):
        trailer = _TRAILER.fullmatch(line)
        if not trailer:
            return None
        if to_text(trailer[1]).lower() != _TRAILER_SIGNATURE:
            trailers.append((to_text(trailer[1]), to_text(trailer[2])))
    # The size of a lone chunk would give away the length of a secret in it.
    chunk_size = len(chunks[0]) if len(chunks) > 1 else _USUAL_CHUNK_SIZE
    return Upload(b"".join(chunks), chunk_size, tuple(trailers))


def frame(upload: Upload, signer: ChunkSigner | None) -> bytes:
    """Returns the body for an upload. Its length does not depend on what the signer returns."""
    content, size = upload.content, upload.chunk_size
    pieces = []
    for start in [*range(0, len(content), size), len(content)]:
        chunk = content[start : start + size]
        signature = f";chunk-signature={signer.sign_chunk(chunk)}" if signer else ""
        pieces.append(f"{len(chunk):x}{signature}\r\n".encode())
        if chunk:
            pieces += [chunk, b"\r\n"]
    lines = [to_bytes(f"{name}:{value}") for name, value in upload.trailers]
    if signer and lines:
        signature = signer.sign_trailers(b"".join(line + b"\n" for line in lines))
        lines.append(f"{_TRAILER_SIGNATURE}:{signature}".encode())
    return b"".join([*pieces, *(line + b"\r\n" for line in lines), b"\r\n"])


class NoKey:
    """Gives chunks signatures of the right length, where there is no key to sign them with."""

    def sign_chunk(self, chunk: bytes) -> str:
        return "0" * 64

    def sign_trailers(self, lines: bytes) -> str:
        return "0" * 64
