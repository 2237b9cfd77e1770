"""Chooses how the bytes of a request or an answer become events, and back: as text, or through a binary protocol."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from samewire.events import Event, Request, Response
from samewire.events.framing import BODY_LIMIT, EventReader, Head
from samewire.protocols.grpc import Framing, framing_of, method_of, query_of, type_named_by

if TYPE_CHECKING:
    from samewire.protocols.grpc.codec import Codec
    from samewire.protocols.protobuf.packed import Packed

LIVE_MESSAGE_LIMIT = 100 << 20  # a recorder may have been given a higher limit than the default


def schemas_in(paths: Collection[Path]) -> tuple[str, ...]:
    """Returns the one schema that the files of `--proto` make up, or none if there is no file."""
    if not paths:
        return ()
    from samewire.protocols.protobuf.schema import load_schema

    return (load_schema(paths).text,)


def is_binary(head: Event) -> bool:
    return framing_of(head) is not None or (isinstance(head, Request) and bool(query_of(head)))


def keeps_trailers_apart(answer: Event) -> bool:
    """Says that the clients of an answer's protocol keep its trailers apart from its headers.

    An answer in gRPC-Web that has no message may send both in one block.
    """
    framing = framing_of(answer)
    return framing is Framing.GRPC or (framing in (Framing.WEB, Framing.WEB_TEXT) and bool(answer.body))


def unnamed_parts(request: Request, event: Event) -> list["Packed"]:
    """Returns each `Any` in an event's message or trailers whose type the request's schema lacks."""
    texts = [text for text in (event.body, *(value for _, value in event.trailers)) if '"@type"' in text]
    if not texts:
        return []
    from samewire.protocols.protobuf.packed import unknown_in
    from samewire.protocols.protobuf.schema import schema_from_text

    return [packed for text in texts for packed in unknown_in(text, schema_from_text(request.schema))]


def is_framed(head: Event) -> bool:
    return framing_of(head) not in (None, Framing.BODY)


def streams_both_ways(request: Request) -> bool:
    """Says that a request is in a protocol whose requests can go on while they are answered, if HTTP/2 carries them."""
    return framing_of(request) in (Framing.GRPC, Framing.CONNECT)


def needs_http2(request: Request) -> bool:
    return bool(request.stream) or (framing_of(request) is Framing.GRPC and not request.protocol.startswith("HTTP/1"))


@dataclass(frozen=True)
class Codecs:
    """Holds what a whole recording or replay knows of binary protocols."""

    schemas: Collection[str] = ()  # those that a request without one may be given
    newer: str = ""  # the candidate's own schema
    raw_calls: bool = False  # the recorded calls are `raw`, so the live ones must be read that way too

    def with_schema(self, request: Request) -> Request:
        """Attaches the first schema that has the request's method.

        A request that names its message type, or accepts protobuf, needs no method: it falls back to the first schema.
        """
        if self.raw_calls:
            return request.replace(raw=True)
        if not self.schemas or request.schema:
            return request
        may_name_type = type_named_by(request) or "proto" in request.header("accept").lower()
        if not may_name_type and not is_binary(request):
            return request
        from samewire.protocols.protobuf.schema import schema_from_text

        fitting = [text for text in self.schemas if method_of(request) in schema_from_text(text).methods]
        if not fitting and may_name_type:
            fitting = list(self.schemas)
        return request.replace(schema=fitting[0]) if fitting else request

    def reader(self, request: Request, head: Head, limit: int = 0, *, has_body: bool = True) -> EventReader:
        """Returns the reader for the side that `head` begins. Raises Undecodable."""
        if isinstance(head, Request) and not request.raw and query_of(head):
            from samewire.protocols.grpc.queries import QueryReader

            return QueryReader(head.replace(schema=request.schema), limit or BODY_LIMIT)
        codec = self._codec(request, head)
        # A message without fields is a body without bytes.
        is_message = has_body or (isinstance(head, Response) and head.status == 200 and request.method != "HEAD")
        if not codec or (codec.framing is Framing.BODY and not is_message):
            return EventReader(head, limit or BODY_LIMIT, has_body=has_body)
        from samewire.protocols.grpc.codec import FramedReader, OneMessageReader

        if codec.framing is Framing.BODY:
            return OneMessageReader(codec, limit or BODY_LIMIT)
        return FramedReader(codec, limit or LIVE_MESSAGE_LIMIT)

    def to_wire(self, request: Request, head: Head, event: Event) -> list[Event]:
        """Returns what to send for an event of the side that `head` begins. Raises Undecodable."""
        codec = self._codec(request, head)
        return codec.to_wire(event) if codec else [event]

    def wire_request(self, request: Request) -> Request:
        if request.body and query_of(request):
            from samewire.protocols.grpc.queries import with_message_in_query

            return with_message_in_query(request)
        (result,) = self.to_wire(request, request, request)
        assert isinstance(result, Request)
        return result

    def _codec(self, request: Request, head: Head) -> "Codec | None":
        """Returns the translator for a request or an answer in a binary protocol, and None for any other."""
        # A proxy that refuses a call may give its status and no Content-Type.
        has_only_status = head.header("grpc-status") and framing_of(request) is Framing.GRPC
        if not (framing_of(head) or has_only_status) or request.raw:
            return None
        from samewire.protocols.grpc.codec import Codec

        return Codec(request, head, self.newer)


NO_SCHEMAS = Codecs()
