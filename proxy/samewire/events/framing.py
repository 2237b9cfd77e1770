"""Turns a head and the bytes that follow it into events, and back. Every version of HTTP is read through this.

The limit bounds the memory that this takes: a longer body, or a longer message, is kept as its length and digest.
"""

import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from samewire.bodies.compression import Inflater, Undecodable, codings, compress
from samewire.bodies.headers import parameter_of
from samewire.events import End, Event, Headers, Message, Request, Response, Stream, splitting
from samewire.events.contents import Collector, Content
from samewire.model.text import to_bytes

BODY_LIMIT = 16 << 20

_STREAMS: dict[str, Stream] = {
    "text/event-stream": "events",
    "application/x-ndjson": "lines",
    "application/ndjson": "lines",
    "application/jsonl": "lines",
    "application/stream+json": "lines",
    "application/json-seq": "lines",
}

DIGEST_HEADERS = ("content-digest", "repr-digest", "digest", "content-md5")
DIGEST_ALGORITHMS = ("md5", "sha1", "sha256", "sha512")

Head = Request | Response


def stream_of(head: Event) -> Stream:
    """Returns the kind of stream that follows these headers, or an empty text if one body does."""
    if _is_compressed_range(head):
        return ""
    media_type = head.header("content-type").partition(";")[0].strip().lower()
    if media_type in ("multipart/mixed", "multipart/x-mixed-replace"):
        # An answer of a stated length is a document, such as the answer to a batch. Any other may never end.
        is_answer = isinstance(head, Response) and head.sender == "daemon"
        return "parts" if is_answer and _boundary(head) and not head.header("content-length") else ""
    return _STREAMS.get(media_type, "")


def _is_compressed_range(head: Event) -> bool:
    return isinstance(head, Response) and head.status == 206 and bool(codings(head.header("content-encoding")))


def _boundary(head: Event) -> str:
    return parameter_of(head.header("content-type"), "boundary")


def _splitter_for(head: Event, limit: int) -> splitting.Splitter | None:
    stream = head.stream if isinstance(head, Request | Response) else ""
    if stream == "events":
        return splitting.ServerSentEvents(limit)
    if stream == "lines":
        return splitting.Lines(limit)
    if stream == "parts":
        return splitting.Parts(limit, _boundary(head))
    return None


class BodyReader:
    """Reads the body that follows the headers of `head`. Its methods raise Undecodable."""

    def __init__(self, head: Event, limit: int = BODY_LIMIT) -> None:
        self._media_type = head.header("content-type")
        self._inflater = Inflater(head.header("content-encoding"))
        self._transfer_codings = [each for each in codings(head.header("transfer-encoding")) if each != "chunked"]
        self._splitter = _splitter_for(head, limit)
        self._whole = Collector(limit)  # used where there is no stream

    def feed(self, data: bytes) -> Iterator[Content]:
        """Yields the messages that the data completes."""
        if self._transfer_codings:  # replay's HTTP parser would refuse such a body
            raise Undecodable("a body has a Transfer-Encoding other than chunked")
        for piece in self._inflater.feed(data):
            if self._splitter:
                yield from self._splitter.feed(piece)
            else:
                self._whole.add(piece)

    def finish(self) -> list[Content]:
        """Returns the body, or what a stream left unfinished."""
        self._inflater.finish()
        return self._splitter.finish() if self._splitter else [self._whole.content(self._media_type)]


class _RangeReader(BodyReader):
    """Reads a 206 of a compressed body. A part of gzip cannot be opened, and so cannot be searched for secrets.

    It is then kept as its length and digest.
    """

    def __init__(self, head: Event, limit: int) -> None:
        super().__init__(head, limit)
        self._as_sent = Collector(limit=0)
        self._opens = True

    def feed(self, data: bytes) -> Iterator[Content]:
        self._as_sent.add(data)
        try:
            yield from super().feed(data) if self._opens else ()
        except Undecodable:
            self._opens = False

    def finish(self) -> list[Content]:
        with suppress(Undecodable):
            if self._opens:
                return super().finish()
        return [self._as_sent.content()]


def _body_reader(head: Event, limit: int) -> BodyReader:
    return _RangeReader(head, limit) if _is_compressed_range(head) else BodyReader(head, limit)


def read_body(head: Event, data: bytes, limit: int = BODY_LIMIT) -> list[Content]:
    """Reads a whole body at once. Returns its one content, or its messages."""
    reader = _body_reader(head, limit)
    return [*reader.feed(data), *reader.finish()]


class EventReader:
    """Reads one request or one answer. Its methods raise Undecodable. A protocol with binary messages has a subclass.

    A head with `stream` set comes at the beginning, and its messages as they are complete. Any other comes at the end.
    """

    warning = ""  # what whoever records should be told about this kind of body

    def __init__(self, head: Head, limit: int = BODY_LIMIT, *, has_body: bool = True) -> None:
        if has_body and isinstance(head, Response) and (stream := stream_of(head)):
            head = head.replace(stream=stream)
        self.head = head
        self._body = _body_reader(head, limit)
        # A digest in a header is of the bytes as they were sent, which the event may not keep.
        has_digest = head.sender == "daemon" and any(map(head.header, DIGEST_HEADERS))
        self._hashes = [hashlib.new(name, usedforsecurity=False) for name in DIGEST_ALGORITHMS] if has_digest else []

    def begin(self) -> list[Event]:
        """Returns the events that the head alone completes."""
        return [self.head] if self.head.stream else []

    def feed(self, data: bytes) -> Iterator[Event]:
        """Yields the events that the data completes, one at a time: a few compressed bytes can hold millions."""
        for each in self._hashes:
            each.update(data)
        return self._messages(self._body.feed(data))

    def finish(self, trailers: Headers) -> Iterator[Event]:
        """Yields the last events, after a clean end."""
        rest = self._body.finish()
        if self.head.stream:
            yield from self._messages(rest)
            yield End(self.head.exchange, time.time(), self.head.sender, trailers=trailers)
        else:
            digests = {each.name: each.hexdigest() for each in self._hashes}
            yield rest[0].into(self.head.replace(time=time.time(), trailers=trailers, computed=digests))

    def unfinished(self) -> Iterator[Event]:
        """Yields the message that a stream was in the middle of when it broke off."""
        if self.head.stream:
            yield from self._messages(self._body.finish())

    def _messages(self, contents: Iterable[Content]) -> Iterator[Event]:
        for content in contents:
            yield content.into(Message(self.head.exchange, time.time(), self.head.sender))


def wire_body(event: Event) -> bytes:
    """Returns the bytes to send as an event's body. A compressed body is compressed anew."""
    data = to_bytes(event.body, event.charset)
    return compress(data, event.header("content-encoding")) if data else b""


def wire_message(message: Event, stream: Stream) -> bytes:
    """Returns the bytes to send for one message of a stream."""
    if stream == "events":
        return to_bytes(splitting.server_sent_event(message.body, dict(message.headers)))
    if stream == "frames":  # its protocol has framed it
        return to_bytes(message.body)
    return to_bytes(message.body + "\n")
