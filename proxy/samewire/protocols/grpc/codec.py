"""Translates the messages of one side of an exchange to JSON text, and its events back to what is sent."""

import base64
import json
from typing import Any

from samewire.bodies.compression import Undecodable
from samewire.events import End, Event, Headers, Message, Request
from samewire.events.framing import Head
from samewire.model.text import to_bytes, to_text
from samewire.protocols.grpc import frames, metadata
from samewire.protocols.grpc.forms import Form, form_of, holds_protobuf, method_of, type_named_by
from samewire.protocols.protobuf import binary
from samewire.protocols.protobuf.messages import MessageType
from samewire.protocols.protobuf.schema import schema_from_text

LAST: Headers = (("type", "end"),)  # marks the end of a request that streams, and the last message of Connect
CODING_HEADERS = ("grpc-encoding", "connect-content-encoding")
ACCEPT_HEADERS = ("grpc-accept-encoding", "connect-accept-encoding")
HTTP_HEADERS = ("content-type", "content-length", "date", "server")  # these are never a call's metadata
_NO_SCHEMA = (
    "no schema names the fields of some protobuf messages, so they go by number, and a secret such as a password "
    "cannot be redacted by its name; turn on the server's gRPC reflection, or give a descriptor set with --proto"
)


class Codec:
    """Belongs to the side that `head` begins. `newer` is a schema that names the fields which the request's lacks."""

    def __init__(self, request: Request, head: Head, newer: str = "") -> None:
        self.head = head
        self.form = form_of(head) or Form.GRPC
        self.schema = schema_from_text(request.schema)
        self.method = self.schema.methods.get(method_of(request))
        self.coding = "".join(head.header(name).strip().lower() for name in CODING_HEADERS)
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
        return to_text(data) if data.startswith(b"{") else json.dumps(binary.to_string(data))

    def to_wire(self, event: Event) -> list[Event]:
        """Returns the events to send in place of one of this side's. Their bodies hold bytes."""
        if self.form is Form.BODY:
            return [event.replace(body=to_text(self._to_bytes(event.body))) if event.body else event]
        if isinstance(event, Message):
            return [self._wire_message(event)]
        body = b"".join(self._frame(self._to_bytes(text)) for text in _messages_in(event.body))
        trailers = metadata.on_wire(event.trailers, self.schema)
        if trailers and self.form in (Form.WEB, Form.WEB_TEXT):
            body, trailers = body + self._frame(metadata.trailer_frame(trailers), frames.WEB_TRAILERS), ()
        if isinstance(event, End):
            last = [Message(event.exchange, event.time, event.sender, body=to_text(body))] if body else []
            return [*last, event.replace(trailers=trailers)]
        return [self._wire_head(event, body, trailers)]

    def _wire_head(self, head: Event, body: bytes, trailers: Headers) -> Event:
        headers = metadata.on_wire(tuple(map(_only_known_codings, head.headers)), self.schema)
        if trailers and not body and all(name.lower() in HTTP_HEADERS for name, _ in headers):
            headers, trailers = headers + trailers, ()  # a client retries only a call that is refused like this
        return head.replace(headers=headers, body=to_text(body), trailers=trailers)

    def _wire_message(self, message: Message) -> Message:
        if not message.body:
            return message
        if message.headers == LAST:
            return message.replace(body=to_text(self._frame(to_bytes(message.body), frames.CONNECT_END)))
        return message.replace(body=to_text(self._frame(self._to_bytes(message.body))))

    def _to_bytes(self, text: str) -> bytes:
        if self._is_protobuf:
            return self._type.to_bytes(text)
        return binary.from_string(_parse(text)) if text.startswith('"') else to_bytes(text)

    def _frame(self, data: bytes, flags: int = 0) -> bytes:
        framed = frames.frame(data, flags, self.coding)
        return base64.b64encode(framed) if self.form is Form.WEB_TEXT else framed


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Undecodable("a message is not valid JSON") from None


def _messages_in(body: str) -> list[str]:
    if body.startswith("["):
        return [json.dumps(message, ensure_ascii=False) for message in _parse(body)]
    return [body] if body else []


def _only_known_codings(header: tuple[str, str]) -> tuple[str, str]:
    """Keeps a server from choosing a compression that could not be read."""
    name, value = header
    if name.lower() not in ACCEPT_HEADERS:
        return header
    known = [word for word in value.split(",") if word.strip().lower() in ("identity", *frames.CODINGS)]
    return name, ",".join(known).strip() or "identity"
