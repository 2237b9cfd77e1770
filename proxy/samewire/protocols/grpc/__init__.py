"""gRPC, its relatives gRPC-Web and Connect, and protobuf bodies over plain HTTP.

Binary messages become JSON text where they are read from a socket, and bytes again where they are written to one. So
the rest of samewire sees only text. This file loads no library; `codec` loads protobuf.
"""

import enum
from functools import lru_cache
from typing import TYPE_CHECKING

from samewire.bodies import forms
from samewire.events import Event, Request
from samewire.model.lazy import regex
from samewire.protocols.base import Protocol

if TYPE_CHECKING:
    from samewire.protocols.protobuf.schema import Method


class Framing(enum.Enum):
    """The ways in which protobuf messages travel over HTTP."""

    GRPC = enum.auto()  # messages in frames, and the status in HTTP/2's trailers
    WEB = enum.auto()  # the trailers are a last frame
    WEB_TEXT = enum.auto()  # like WEB, in base64
    CONNECT = enum.auto()  # a stream of Connect, whose last frame is JSON
    BODY = enum.auto()  # the body is one message


_FRAMINGS = {
    "application/grpc": Framing.GRPC,
    "application/grpc-web": Framing.WEB,
    "application/grpc-web-text": Framing.WEB_TEXT,
    "application/connect": Framing.CONNECT,
    "application/proto": Framing.BODY,
    "application/protobuf": Framing.BODY,
    "application/x-protobuf": Framing.BODY,
    "application/x-google-protobuf": Framing.BODY,
    "application/vnd.google.protobuf": Framing.BODY,
}
_METHOD = regex(r"/([\w.]{1,200}/\w{1,200})\Z")  # a gateway may put a prefix before it
_MESSAGE_PARAMETER = regex(r"[?&]message=")
_TYPE_PARAMETER = regex(r'(?i);\s*(?:messagetype|proto|type)\s*=\s*"?\.?([\w.]+)')


@lru_cache(maxsize=256)
def _media_type(content_type: str) -> tuple[str, str]:
    """Returns the two parts of a type such as `application/grpc+proto`."""
    base, _, suffix = content_type.partition(";")[0].strip().lower().partition("+")
    return base, suffix


def framing_of(head: Event) -> Framing | None:
    """Tells by the Content-Type how a body holds its messages. Returns None for any other protocol."""
    base, suffix = _media_type(head.header("content-type"))
    framing = _FRAMINGS.get(base)
    return None if framing is Framing.BODY and suffix else framing


def holds_protobuf(head: Event) -> bool:
    """Says that the messages are protobuf. Frames can also hold JSON, or a format of their own."""
    return framing_of(head) is not None and _media_type(head.header("content-type"))[1] in ("", "proto")


def method_of(request: Request) -> str:
    """Returns `package.Service/Method`, or an empty text if the path does not end like that."""
    found = _METHOD.search(request.path[-402:])
    return found[1] if found else ""


def query_of(request: Request) -> dict[str, str]:
    """Returns the parameters of a Connect GET whose message is no plain text. For any other request, it is empty."""
    if request.method != "GET" or not _MESSAGE_PARAMETER.search(request.target) or not method_of(request):
        return {}
    query = {name: value or "" for name, value in forms.pairs(request.query)}
    is_encoded = query.get("encoding") == "proto" or (query.get("encoding") == "json" and query.get("base64") == "1")
    return query if is_encoded else {}


def type_named_by(head: Event) -> str:
    """Returns the message type that a Content-Type names, as in `application/x-protobuf; messageType=shop.Order`."""
    found = _TYPE_PARAMETER.search(head.header("content-type")) if framing_of(head) else None
    return found[1] if found else ""


class Grpc(Protocol):
    headings = ("grpc SERVICE/METHOD",)
    catalogue_name = "the methods in the gRPC schema"

    def catalogue(self, event: Event) -> list[str]:
        """Returns the methods in a call's schema, without gRPC's own services such as reflection."""
        methods = _methods_known_to(event) if isinstance(event, Request) and self.labels(event) else {}
        return [f"grpc {name}" for name in methods if not name.startswith("grpc.")]

    def labels(self, request: Request) -> list[str]:
        is_call = framing_of(request) not in (None, Framing.BODY) or request.header("connect-protocol-version")
        method = method_of(request) if is_call else ""
        return [f"grpc {method}"] if method else []

    def only_reads(self, request: Request) -> bool:
        method = _methods_known_to(request).get(method_of(request))
        return method is not None and method.only_reads

    def is_refusal(self, answer: Event) -> bool:
        return _status(answer) != "OK"


def credential_error(answer: Event) -> str:
    """Returns the words of an error that means what a 401 does, but comes with another HTTP status."""
    if _status(answer) != "UNAUTHENTICATED":
        return ""
    return f"UNAUTHENTICATED: {dict(answer.trailers).get('grpc-message', '')}"


def breaks_off(end: Event) -> bool:
    """Says that a server ended its stream with an error of its own, and not because the client's time was up."""
    return _status(end) not in ("OK", "DEADLINE_EXCEEDED", "CANCELLED")


def _status(answer: Event) -> str:
    """Returns the name of a call's status. An event without a status counts as a success."""
    return dict(answer.trailers).get("grpc-status", "OK")


def _methods_known_to(request: Request) -> dict[str, "Method"]:
    if not request.schema:
        return {}
    from samewire.protocols.protobuf.schema import schema_from_text

    return schema_from_text(request.schema).methods
