"""The values that follow from a request's body: how a capture notes them, and how they come back."""

from samewire.bodies.compression import codings
from samewire.computed import chunks, digests
from samewire.events import Headers, Request
from samewire.events.framing import wire_body
from samewire.model.text import to_bytes, to_text

# Keys of `Request.computed`.
_CHUNK_SIZE = "chunk size"
_TRAILER = "chunk trailer "  # followed by its name


def noted(request: Request) -> Request:
    """Returns a client's request with placeholders for its right digests, and without the framing of chunks."""
    if (
        request.digest
        or "body" in request.lacks
        or not any(digests.may_hold_digest(name) for name, _ in request.headers)
    ):
        return request
    body = to_bytes(request.body, request.charset)
    if chunks.is_chunked(request) and (upload := chunks.unframe(body)):
        body = upload.content
        notes = {_TRAILER + name: value for name, value in digests.with_placeholders(upload.trailers, body)}
        notes[_CHUNK_SIZE] = str(upload.chunk_size)
        headers = with_length(request.headers, "")
        request = request.replace(body=to_text(body), charset="", headers=headers, computed=request.computed | notes)
    was_compressed = bool(body and codings(request.header("content-encoding")))
    return request.replace(headers=digests.with_placeholders(request.headers, None if was_compressed else body))


def with_digests(request: Request) -> Request:
    """Returns the request with the digests of its present body."""
    if not digests.has_placeholder(request.headers):
        return request
    return request.replace(headers=digests.computed(request.headers, wire_body(request)))


def with_digests_renewed(before: Request, after: Request) -> Request:
    """Returns a request whose body was changed, with new digests in place of those that fitted the body before."""
    if after.body == before.body:
        return after
    return with_digests(after.replace(headers=digests.with_placeholders(after.headers, wire_body(before))))


def framed(request: Request, signer: chunks.ChunkSigner) -> Request:
    """Returns the request with its body in chunks, if it was recorded so."""
    size = request.computed.get(_CHUNK_SIZE, "")
    if not size.isdecimal():
        return request
    content = to_bytes(request.body, request.charset)
    trailers = tuple(
        (key[len(_TRAILER) :], value) for key, value in request.computed.items() if key.startswith(_TRAILER)
    )
    upload = chunks.Upload(content, max(int(size[:18]), 1), digests.computed(trailers, content))
    body = chunks.frame(upload, signer if chunks.has_signed_chunks(request) else None)
    return request.replace(body=to_text(body), charset="", headers=with_length(request.headers, str(len(body))))


def with_length(headers: Headers, length: str) -> Headers:
    return tuple((name, length if name.lower() == "content-length" else value) for name, value in headers)
