"""Chooses how the bytes of a request or an answer become events, and back: as text, or through a binary protocol."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from samewire.events import Event, Request, Response
from samewire.events.framing import BODY_LIMIT, EventReader, Head
from samewire.protocols.grpc import Framing, framing_of, method_of, type_named_by

if TYPE_CHECKING:
    from samewire.protocols.grpc.codec import Codec

LIVE_MESSAGE_LIMIT = 100 << 20  # a recorder may have been given a higher limit than the default


def schemas_in(paths: Collection[Path]) -> tuple[str, ...]:
    """Returns the one schema that the files of `--proto` make up, or none if there is no file."""
    if not paths:
        return ()
    from samewire.protocols.protobuf.schema import load_schema

    return (load_schema(paths).text,)


def is_binary(head: Event) -> bool:
    return framing_of(head) is not None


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
        if not may_name_type and not framing_of(request):
            return request
        from samewire.protocols.protobuf.schema import schema_from_text

        fitting = [text for text in self.schemas if method_of(request) in schema_from_text(text).methods]
        if not fitting and may_name_type:
            fitting = list(self.schemas)
        return request.replace(schema=fitting[0]) if fitting else request

    def reader(self, request: Request, head: Head, limit: int = 0, *, has_body: bool = True) -> EventReader:
        """Returns the reader for the side that `head` begins. Raises Undecodable."""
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
        (result,) = self.to_wire(request, request, request)
        assert isinstance(result, Request)
        return result

    def _codec(self, request: Request, head: Head) -> "Codec | None":
        """Returns the translator for a request or an answer in a binary protocol, and None for any other."""
        # A proxy that refuses a call may give its status and no Content-Type.
        has_only_status = head.header("grpc-status") and framing_of(request) is Framing.GRPC
        if not (is_binary(head) or has_only_status) or request.raw:
            return None
        from samewire.protocols.grpc.codec import Codec

        return Codec(request, head, self.newer)


NO_SCHEMAS = Codecs()
