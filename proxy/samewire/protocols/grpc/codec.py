"""Turns the bytes of one side of a call into events that hold JSON, and those events back into what is sent.

    a request with all its messages    a Request, whose body is the one message or a list of them
    a request that streams             a Request with `stream`, its Messages, and an empty one when it is complete
    an answer to a unary method        a Response with the message, if there is one, and the trailers
    any other answer                   a Response with `stream`, its Messages, and an End with the trailers

Only a schema says that a method is unary. An answer's compression leaves no trace, if the client accepted it. Nor does
whether its status came among the headers.
"""

import base64
import json
import time
from collections.abc import Iterator
from typing import Any

from samewire.bodies.compression import Inflater, Undecodable
from samewire.events import End, Event, Headers, Message, Request, Response
from samewire.events.framing import EventReader, Head
from samewire.model.text import to_bytes, to_text
from samewire.protocols.grpc import Framing, frames, framing_of, holds_protobuf, metadata, method_of, type_named_by
from samewire.protocols.protobuf.messages import MessageType
from samewire.protocols.protobuf.numbered import bytes_to_string, string_to_bytes
from samewire.protocols.protobuf.schema import schema_from_text

_LAST: Headers = (("type", "end"),)  # marks the end of a request that streams, and the last message of Connect
_CODING_HEADERS = ("grpc-encoding", "connect-content-encoding")
_ACCEPT_HEADERS = ("grpc-accept-encoding", "connect-accept-encoding")
_HTTP_HEADERS = ("content-type", "content-length", "date", "server")  # these are never a call's metadata
_NO_SCHEMA = (
    "no schema names the fields of some protobuf messages, so they go by number, and a secret such as a password "
    "cannot be redacted by its name; turn on the server's gRPC reflection, or give a descriptor set with --proto"
)

_LAST_FLAGS = {
    Framing.WEB: frames.WEB_TRAILERS,
    Framing.WEB_TEXT: frames.WEB_TRAILERS,
    Framing.CONNECT: frames.CONNECT_END,
}


class Codec:
    """Translates the messages of a request, or of its answer: `head` is the one or the other.

    `newer` is the candidate's schema, which names the fields that the request's own schema lacks.
    """

    def __init__(self, request: Request, head: Head, newer: str = "") -> None:
        self.head = head
        self.framing = framing_of(head) or Framing.GRPC
        self.schema = schema_from_text(request.schema)
        self.method = self.schema.methods.get(method_of(request))
        self.coding = "".join(head.header(name).strip().lower() for name in _CODING_HEADERS)
        self.is_coding_accepted = self.coding in _codings_accepted_by(request)
        type_name = type_named_by(head)
        if self.method and not type_name:
            type_name = self.method.request_type if isinstance(head, Request) else self.method.response_type
        self._type = MessageType(self.schema, type_name, schema_from_text(newer) if newer else None)
        self._is_protobuf = holds_protobuf(head)
        self.warning = _NO_SCHEMA if self._is_protobuf and not self._type.is_known else ""

    def to_json(self, data: bytes) -> str:
        """Returns a message as text. One in another format than protobuf is a JSON string, unless it is an object."""
        if self._is_protobuf:
            return self._type.to_json(data)
        return to_text(data) if data.startswith(b"{") else json.dumps(bytes_to_string(data))

    def to_wire(self, event: Event) -> list[Event]:
        """Returns what to send for a stored event: events whose bodies hold bytes, and no longer JSON."""
        if self.framing is Framing.BODY:
            return [event.replace(body=to_text(self.to_bytes(event.body))) if event.body else event]
        if isinstance(event, Message):
            return [self._wire_message(event)]
        body = b"".join(self._frame(self.to_bytes(text)) for text in _messages_in(event.body))
        trailers = metadata.on_wire(event.trailers, self.schema)
        if trailers and self.framing in (Framing.WEB, Framing.WEB_TEXT):
            body, trailers = body + self._frame(metadata.trailer_frame(trailers), frames.WEB_TRAILERS), ()
        if isinstance(event, End):
            last = [Message(event.exchange, event.time, event.sender, body=to_text(body))] if body else []
            return [*last, event.replace(trailers=trailers)]
        return [self._wire_head(event, body, trailers)]

    def _wire_head(self, head: Event, body: bytes, trailers: Headers) -> Event:
        headers = metadata.on_wire(tuple(map(_only_known_codings, head.headers)), self.schema)
        if trailers and not body and all(name.lower() in _HTTP_HEADERS for name, _ in headers):
            headers, trailers = headers + trailers, ()  # a client retries only a call that is refused like this
        return head.replace(headers=headers, body=to_text(body), trailers=trailers)

    def _wire_message(self, message: Message) -> Message:
        if not message.body:
            return message
        if message.headers == _LAST:
            return message.replace(body=to_text(self._frame(to_bytes(message.body), frames.CONNECT_END)))
        return message.replace(body=to_text(self._frame(self.to_bytes(message.body))))

    def to_bytes(self, text: str) -> bytes:
        """Undoes `to_json`."""
        if self._is_protobuf:
            return self._type.to_bytes(text)
        return string_to_bytes(_parse(text)) if text.startswith('"') else to_bytes(text)

    def _frame(self, data: bytes, flags: int = 0) -> bytes:
        framed = frames.frame(data, flags, self.coding)
        return base64.b64encode(framed) if self.framing is Framing.WEB_TEXT else framed


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Undecodable("a message is not valid JSON") from None


def _messages_in(body: str) -> list[str]:
    """Splits a stored body, which is empty, one message, or a list of messages."""
    if body.startswith("["):
        return [json.dumps(message, ensure_ascii=False) for message in _parse(body)]
    return [body] if body else []


def _codings_accepted_by(request: Request) -> set[str]:
    """Returns the compressions that a client has said it can read, and the one that it used itself."""
    listed = ",".join(request.header_values(*_ACCEPT_HEADERS, *_CODING_HEADERS))
    return {"", "identity", *(word.strip() for word in listed.lower().split(","))}


def _only_known_codings(header: tuple[str, str]) -> tuple[str, str]:
    """Takes compressions that samewire cannot read out of a header such as `grpc-accept-encoding`."""
    name, value = header
    if name.lower() not in _ACCEPT_HEADERS:
        return header
    known = [word for word in value.split(",") if word.strip().lower() in ("identity", *frames.CODINGS)]
    return name, ",".join(known).strip() or "identity"


class OneMessageReader(EventReader):
    """Reads a body that is one message."""

    def __init__(self, codec: Codec, limit: int) -> None:
        super().__init__(codec.head, limit)
        self._codec, self.warning = codec, codec.warning

    def finish(self, trailers: Headers) -> Iterator[Event]:
        for event in super().finish(trailers):
            if event.digest:
                yield event
            else:
                yield event.replace(body=self._codec.to_json(to_bytes(event.body, event.charset)), charset="")


class FramedReader(EventReader):
    """Reads messages in frames."""

    def __init__(self, codec: Codec, limit: int) -> None:
        head = codec.head
        self._codec, self._limit, self.warning = codec, limit, codec.warning
        self._inflater = Inflater(head.header("content-encoding"))
        self._base64 = frames.Base64Reader() if codec.framing is Framing.WEB_TEXT else None
        self._splitter = frames.FrameSplitter(codec.coding, _LAST_FLAGS.get(codec.framing, 0), limit)
        self._held: list[str] = []  # the messages so far, while the head is no stream
        self._held_size = 0
        self._trailers: Headers = ()  # those that came before the end
        if isinstance(head, Response):
            head = self._answer_head(head)
        self.head = head.replace(headers=metadata.readable(head.headers, codec.schema))

    def _answer_head(self, head: Response) -> Response:
        """Returns an answer's head as it is stored: without trailers, and without a compression that was accepted."""
        is_over = bool(head.header("grpc-status"))  # a call that fails at once has all its metadata in one block
        dropped = _ACCEPT_HEADERS + (_CODING_HEADERS if self._codec.is_coding_accepted or is_over else ())
        headers = head.without_headers(*dropped).headers
        if is_over:
            self._trailers = tuple(each for each in headers if self._is_trailer(each[0].lower()))
            headers = tuple(each for each in headers if each not in self._trailers)
        method = self._codec.method
        is_unary = method and not method.server_streams and self._codec.framing is not Framing.CONNECT
        return head.replace(headers=headers, stream="" if is_unary else "frames")

    def _is_trailer(self, name: str) -> bool:
        return name not in _HTTP_HEADERS if self._codec.framing is Framing.GRPC else name.startswith("grpc-")

    def start_streaming(self) -> list[Event]:
        """Makes a request one that streams, and returns its events so far."""
        self.head = self.head.replace(stream="frames", time=time.time())
        held, self._held = self._held, []
        return [self.head, *map(self._message, held)]

    def feed(self, data: bytes) -> Iterator[Event]:
        for piece in self._inflater.feed(data):
            for frame in self._splitter.feed(self._base64.feed(piece) if self._base64 else piece):
                yield from self._take(frame)

    def _take(self, frame: frames.Frame) -> Iterator[Event]:
        """Yields a frame's message if the head is a stream. Otherwise keeps it, or its trailers, for `finish`."""
        if frame.flags == frames.CONNECT_END:
            yield self._message(to_text(frame.data) or "{}", _LAST)
        elif frame.flags == frames.WEB_TRAILERS:
            self._count_held(frame)
            self._trailers += metadata.parse_trailer_frame(frame.data)
        elif self._trailers and self._codec.framing is Framing.GRPC:
            raise Undecodable("a gRPC message came after the status of its call")
        elif self.head.stream:
            yield self._message(self._codec.to_json(frame.data))
        else:
            self._count_held(frame)
            self._held.append(self._codec.to_json(frame.data))

    def _count_held(self, frame: frames.Frame) -> None:
        self._held_size += max(len(frame.data), 16)  # an empty message takes memory too
        if self._held_size > self._limit:
            raise Undecodable("the messages of a gRPC call are over the body limit")

    def finish(self, trailers: Headers) -> Iterator[Event]:
        self._inflater.finish()
        if self._base64:
            self._base64.finish()
        self._splitter.finish()
        trailers = metadata.readable(self._trailers + trailers, self._codec.schema)
        if not self.head.stream:
            body = "".join(self._held) if len(self._held) < 2 else f"[{', '.join(self._held)}]"
            yield self.head.replace(time=time.time(), body=body, trailers=trailers)
        elif isinstance(self.head, Request):
            yield self._message("", _LAST)
        else:
            yield End(self.head.exchange, time.time(), self.head.sender, trailers=trailers)

    def unfinished(self) -> Iterator[Event]:
        return iter(())  # no client would show half a message

    def _message(self, body: str, fields: Headers = ()) -> Message:
        return Message(self.head.exchange, time.time(), self.head.sender, body=body, headers=fields)
