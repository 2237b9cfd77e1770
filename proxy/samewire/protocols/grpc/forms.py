"""Tells by its headers which of the protobuf protocols a request or an answer is in."""

import enum

from samewire.events import Event, Request
from samewire.model.lazy import regex


class Form(enum.Enum):
    GRPC = enum.auto()  # messages in frames, and the status in HTTP/2's trailers
    WEB = enum.auto()  # the trailers are a last frame
    WEB_TEXT = enum.auto()  # like WEB, in base64
    CONNECT = enum.auto()  # a stream of Connect, whose last frame is JSON
    BODY = enum.auto()  # the body is one message


_FORMS = {
    "application/grpc": Form.GRPC,
    "application/grpc-web": Form.WEB,
    "application/grpc-web-text": Form.WEB_TEXT,
    "application/connect": Form.CONNECT,
    "application/proto": Form.BODY,
    "application/protobuf": Form.BODY,
    "application/x-protobuf": Form.BODY,
    "application/x-google-protobuf": Form.BODY,
    "application/vnd.google.protobuf": Form.BODY,
}
_METHOD = regex(r"/([\w.]{1,200}/\w{1,200})\Z")  # a gateway may put a prefix before it
_TYPE_PARAMETER = regex(r'(?i);\s*(?:messagetype|proto|type)\s*=\s*"?\.?([\w.]+)')


def _media_type(head: Event) -> tuple[str, str]:
    """Returns the two parts of a type such as `application/grpc+proto`."""
    base, _, suffix = head.header("content-type").partition(";")[0].strip().lower().partition("+")
    return base, suffix


def form_of(head: Event) -> Form | None:
    if "application/" not in (content_type := head.header("content-type").lower()) or content_type.endswith("/json"):
        return None  # this is asked several times about each event
    base, suffix = _media_type(head)
    form = _FORMS.get(base)
    return None if form is Form.BODY and suffix else form


def holds_protobuf(head: Event) -> bool:
    """Says that the messages are protobuf. Frames can also hold JSON, or a format of their own."""
    return form_of(head) is not None and _media_type(head)[1] in ("", "proto")


def method_of(request: Request) -> str:
    """Returns `package.Service/Method`, or an empty text if the path does not end like that."""
    found = _METHOD.search(request.path[-402:])
    return found[1] if found else ""


def type_named_by(head: Event) -> str:
    """Returns the message type that a Content-Type names, as in `application/x-protobuf; messageType=shop.Order`."""
    found = _TYPE_PARAMETER.search(head.header("content-type")) if form_of(head) else None
    return found[1] if found else ""
