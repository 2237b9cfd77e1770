"""The values that follow from a body: its digests, and the `aws-chunked` framing of an upload to S3.

That framing is part of the body, and not of the transport. A capture stores the content without it, so that redaction
and carrying see what was uploaded. Replay frames it anew.
"""

import base64
import hashlib
import html
import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from samewire.bodies.compression import codings
from samewire.computed import digests
from samewire.events import Event, Headers, Request
from samewire.events.framing import DIGEST_ALGORITHMS, DIGEST_HEADERS, wire_body
from samewire.model.lazy import regex
from samewire.model.literals import holds
from samewire.model.text import to_bytes, to_text

# Signs a chunk, or the trailers. Each signature depends on the one before, so it must be called in order.
SignChunk = Callable[[Literal["PAYLOAD", "TRAILER"], bytes], str]

# Keys of `Request.computed`.
_CHUNK_SIZE = "chunk size"
_TRAILER = "chunk trailer "  # followed by its name

_CHUNK_HEAD = re.compile(rb"([0-9a-fA-F]{1,16})(?:;chunk-signature=[0-9a-f]{64})?\r\n")
_TRAILER_LINE = re.compile(rb"(?i)(x-amz-checksum-\w+|x-amz-trailer-signature): ?([\w+/=]*)")  # these hold no secret
_TRAILER_SIGNATURE = "x-amz-trailer-signature"
_USUAL_CHUNK_SIZE = 1 << 16
_WITH_INTEGRITY = regex(  # a tag or an object: its link without a host, and its digests
    r"""[<{](?=[^<>{}]*?(?<![\w-])(?:src|href|file)"?\s*[=:]\s*["']?(?:[a-z:]*//[^/]*)?[./]*([^\s"'#>]+))"""
    r"""[^<>{}]*?(?<![\w-])integrity"?\s*[=:]\s*["']?(sha[^"'>]+)"""
)


class _Upload(NamedTuple):
    content: bytes
    chunk_size: int
    trailers: Headers  # without their signature


def noted(request: Request) -> Request:
    """Returns a client's request as it is stored: with a placeholder for each digest that is right, and unframed."""
    has_whole_body = not request.digest and "body" not in request.lacks
    if not has_whole_body or not any(digests.may_hold_digest(name) for name, _ in request.headers):
        return request
    body = to_bytes(request.body, request.charset)
    if request.header("x-amz-content-sha256").startswith("STREAMING-") and (upload := _unframe(body)):
        body = upload.content
        notes = {_TRAILER + name: value for name, value in digests.with_placeholders(upload.trailers, body)}
        notes[_CHUNK_SIZE] = str(upload.chunk_size)
        request = request.replace(body=to_text(body), charset="", computed=request.computed | notes)
        request = request.with_header("content-length", "")
    was_compressed = bool(body and codings(request.header("content-encoding")))
    return request.replace(headers=digests.with_placeholders(request.headers, None if was_compressed else body))


def checked(event: Event, recorded: Event | None) -> Event:
    """Returns what the daemon sent with a placeholder for each right digest, such as that in `Content-Digest`.

    So two answers that differ in a fresh id have equal headers, unless a digest is wrong. Where the `recorded` event
    holds a digest itself, as those of older captures do, the live one stays too.
    """
    fields = event.headers + event.trailers
    if not any(name.lower() in DIGEST_HEADERS for name, _ in fields):
        return event
    recorded_fields = recorded.headers + recorded.trailers if recorded else ()
    kept = {name.lower() for name, value in recorded_fields if digests.MARK not in value}
    placeholders = _placeholders_by_digest(event)

    def with_placeholders(name: str, value: str) -> tuple[str, str]:
        if name.lower() in DIGEST_HEADERS and name.lower() not in kept:
            for digest, placeholder in placeholders.items():
                value = value.replace(digest, placeholder)
        return name, value

    headers = tuple(with_placeholders(*field) for field in event.headers)
    trailers = tuple(with_placeholders(*field) for field in event.trailers)
    return event.replace(headers=headers, trailers=trailers, computed={})  # a guess could be tested against those


def with_integrity_checked(answer: Event, target: str, promised: dict[str, str]) -> Event:
    """Adds a header to a file that a browser would refuse for its `integrity`. `promised` collects those, by link."""
    may_promise = "script" not in answer.header("content-type") and holds(answer.body, "integrity")
    for found in _WITH_INTEGRITY.findall(answer.body) if may_promise else ():
        link, integrity = (html.unescape(each).replace("\\/", "/") for each in found)
        promised[f"/{link}"] = integrity
    integrity = next((each for link, each in promised.items() if target.endswith(link)), "")
    if integrity and answer.body and (strongest := max(re.findall("sha(?:256|384|512)(?=-)", integrity), default="")):
        right = base64.b64encode(hashlib.new(strongest, to_bytes(answer.body, answer.charset)).digest())
        if right.decode().rstrip("=") not in integrity:
            return answer.replace(headers=(*answer.headers, ("integrity", "wrong, so a browser refuses this file")))
    return answer


def _placeholders_by_digest(event: Event) -> dict[str, str]:
    """Maps each digest of a body, in each spelling, to its placeholder. `computed` has those of what was sent."""
    content = to_bytes(event.body, event.charset)
    note = "-before-compression" if codings(event.header("content-encoding")) else ""
    placeholders: dict[str, str] = {}
    for name in DIGEST_ALGORITHMS:
        if content:
            placeholders |= digests.spellings_of(name, hashlib.new(name, content, usedforsecurity=False).digest(), note)
        if name in event.computed:
            placeholders |= digests.spellings_of(name, bytes.fromhex(event.computed[name]))
    return placeholders


def with_digests(request: Request) -> Request:
    """Returns the request with the digests of its present body in place of their placeholders."""
    if not any(digests.MARK in value for _, value in request.headers):
        return request
    return request.replace(headers=digests.computed(request.headers, wire_body(request)))


def with_digests_renewed(before: Request, after: Request) -> Request:
    """Returns a request whose body was changed, with new digests in place of those that fitted the body before."""
    if after.body == before.body:
        return after
    return with_digests(after.replace(headers=digests.with_placeholders(after.headers, wire_body(before))))


def framed(request: Request, sign: SignChunk = lambda kind, data: "0" * 64) -> Request:
    """Returns the request with its body in chunks, if it was recorded so. Without `sign`, signatures are zeros."""
    size = request.computed.get(_CHUNK_SIZE, "")
    if not size.isdecimal():
        return request
    content = to_bytes(request.body, request.charset)
    trailers = tuple(
        (key[len(_TRAILER) :], value) for key, value in request.computed.items() if key.startswith(_TRAILER)
    )
    upload = _Upload(content, max(int(size[:18]), 1), digests.computed(trailers, content))
    is_signed = request.header("x-amz-content-sha256").startswith("STREAMING-AWS4-")
    body = _frame(upload, sign if is_signed else None)
    return request.replace(body=to_text(body), charset="").with_header("content-length", str(len(body)))


def _unframe(body: bytes) -> _Upload | None:
    """Returns what a body in chunks holds, or None if its framing is broken."""
    chunks: list[bytes] = []
    position = 0
    while (head := _CHUNK_HEAD.match(body, position)) and (size := int(head[1], 16)):
        end = head.end() + size
        if body[end : end + 2] != b"\r\n":
            return None
        chunks.append(body[head.end() : end])
        position = end + 2
    if not head:
        return None
    trailers = []
    for line in filter(None, body[head.end() :].splitlines()):
        trailer = _TRAILER_LINE.fullmatch(line)
        if not trailer:
            return None
        if to_text(trailer[1]).lower() != _TRAILER_SIGNATURE:
            trailers.append((to_text(trailer[1]), to_text(trailer[2])))
    # The size of a lone chunk would give away the length of a secret in it.
    chunk_size = len(chunks[0]) if len(chunks) > 1 else _USUAL_CHUNK_SIZE
    return _Upload(b"".join(chunks), chunk_size, tuple(trailers))


def _frame(upload: _Upload, sign: SignChunk | None) -> bytes:
    """Returns the body for an upload: its chunks, an empty one, and the trailers."""
    content, size = upload.content, upload.chunk_size
    pieces = []
    for start in [*range(0, len(content), size), len(content)]:
        chunk = content[start : start + size]
        signature = f";chunk-signature={sign('PAYLOAD', chunk)}" if sign else ""
        pieces.append(f"{len(chunk):x}{signature}\r\n".encode())
        if chunk:
            pieces += [chunk, b"\r\n"]
    lines = [to_bytes(f"{name}:{value}") for name, value in upload.trailers]
    if sign and lines:
        signature = sign("TRAILER", b"".join(line + b"\n" for line in lines))
        lines.append(f"{_TRAILER_SIGNATURE}:{signature}".encode())
    return b"".join([*pieces, *(line + b"\r\n" for line in lines), b"\r\n"])
