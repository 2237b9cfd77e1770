"""Turns a body, as it arrives in pieces, into one content or into the messages of a stream. And back.

The limit bounds the memory that this takes: a longer body, or a longer message, is kept as its length and digest.
"""

from collections.abc import Iterator

from samewire.bodies.compression import Inflater, Undecodable, codings, compress
from samewire.bodies.headers import parameter_of
from samewire.events import splitting
from samewire.events.contents import Collector, Content, charset_named, digest_of
from samewire.events.kinds import Event, Request, Response, Stream
from samewire.model.text import to_bytes

__all__ = [
    "BODY_LIMIT",
    "BodyReader",
    "Collector",
    "Content",
    "charset_named",
    "digest_of",
    "read_body",
    "stream_of",
    "wire_body",
    "wire_message",
]

BODY_LIMIT = 16 << 20
MAX_INFLATED = 1 << 30  # past this, even a digest takes too long

_STREAMS: dict[str, Stream] = {
    "text/event-stream": "events",
    "application/x-ndjson": "lines",
    "application/ndjson": "lines",
    "application/jsonl": "lines",
    "application/stream+json": "lines",
    "application/json-seq": "lines",
}


def stream_of(head: Event) -> Stream:
    """Returns the kind of stream that follows these headers, or an empty text if one body does."""
    media_type = head.header("content-type").partition(";")[0].strip().lower()
    if media_type in ("multipart/mixed", "multipart/x-mixed-replace"):
        # An answer of a stated length is a document, such as the answer to a batch. Any other may never end.
        is_answer = isinstance(head, Response) and head.sender == "daemon"
        return "parts" if is_answer and _boundary(head) and not head.header("content-length") else ""
    return _STREAMS.get(media_type, "")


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
        self._inflaters = [Inflater(coding) for coding in reversed(codings(head.header("content-encoding")))]
        self._transfer_codings = [each for each in codings(head.header("transfer-encoding")) if each != "chunked"]
        self._inflated_size = 0
        self._splitter = _splitter_for(head, limit)
        self._whole = Collector(limit)  # used where there is no stream

    def feed(self, data: bytes) -> Iterator[Content]:
        """Yields the messages that the data completes."""
        if self._transfer_codings:  # replay's HTTP parser would refuse such a body
            raise Undecodable("a body has a Transfer-Encoding other than chunked")
        for piece in self._inflate(data, self._inflaters):
            if self._splitter:
                yield from self._splitter.feed(piece)
            else:
                self._whole.add(piece)

    def finish(self) -> list[Content]:
        """Returns the body, or what a stream left unfinished."""
        for inflater in self._inflaters:
            inflater.finish()
        return self._splitter.finish() if self._splitter else [self._whole.content(self._media_type)]

    def _inflate(self, data: bytes, inflaters: list[Inflater]) -> Iterator[bytes]:
        if not inflaters:
            yield data
        elif data:
            for piece in inflaters[0].feed(data):
                self._inflated_size += len(piece)
                if self._inflated_size > MAX_INFLATED:
                    raise Undecodable("a body opens to more than 1 GB")
                yield from self._inflate(piece, inflaters[1:])


def read_body(head: Event, data: bytes, limit: int = BODY_LIMIT) -> list[Content]:
    """Reads a whole body at once. Returns its one content, or its messages."""
    reader = BodyReader(head, limit)
    return [*reader.feed(data), *reader.finish()]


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
