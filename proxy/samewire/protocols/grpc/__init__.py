"""gRPC, its relatives gRPC-Web and Connect, and protobuf bodies over plain HTTP.

Binary messages become JSON text where they are read from a socket, and bytes again where they are written to one. So
the rest of samewire sees only text. This file loads no library; `codec` loads protobuf.
"""

from typing import TYPE_CHECKING

from samewire.events import Event, Request
from samewire.protocols.base import Protocol
from samewire.protocols.grpc.forms import Form, form_of, method_of

if TYPE_CHECKING:
    from samewire.protocols.protobuf.schema import Method


class Grpc(Protocol):
    headings = ("grpc SERVICE/METHOD",)
    catalogue_name = "the methods in the gRPC schema"

    def catalogue(self, event: Event) -> list[str]:
        """Leaves out gRPC's own services, such as reflection and health checks."""
        methods = _methods_known_to(event) if isinstance(event, Request) and self.labels(event) else {}
        return [f"grpc {name}" for name in methods if not name.startswith("grpc.")]

    def labels(self, request: Request) -> list[str]:
        is_call = form_of(request) not in (None, Form.BODY) or request.header("connect-protocol-version")
        method = method_of(request) if is_call else ""
        return [f"grpc {method}"] if method else []

    def only_reads(self, request: Request) -> bool:
        method = _methods_known_to(request).get(method_of(request))
        return method is not None and method.only_reads

    def is_refusal(self, answer: Event) -> bool:
        return _status(answer) != "OK"

    def credential_error(self, answer: Event) -> str:
        if _status(answer) != "UNAUTHENTICATED":
            return ""
        return f"UNAUTHENTICATED: {dict(answer.trailers).get('grpc-message', '')}"

    def breaks_off(self, end: Event) -> bool:
        return _status(end) not in ("OK", "DEADLINE_EXCEEDED", "CANCELLED")


def _status(answer: Event) -> str:
    """An event without a status counts as a success."""
    return dict(answer.trailers).get("grpc-status", "OK")


def _methods_known_to(request: Request) -> dict[str, "Method"]:
    if not request.schema:
        return {}
    from samewire.protocols.protobuf.schema import schema_from_text

    return schema_from_text(request.schema).methods
