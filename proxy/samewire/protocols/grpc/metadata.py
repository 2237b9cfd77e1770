"""Makes gRPC's headers and trailers readable, and writes them back.

A status goes by its name, its message loses its percent-encoding, and its details are JSON. A value under a name that
ends in `-bin` loses its base64, in which no secret or id could be found.
"""

import base64
from urllib.parse import quote, unquote

from samewire.bodies.compression import Undecodable
from samewire.events import Headers
from samewire.model.text import to_bytes, to_text
from samewire.protocols.protobuf.messages import status_to_bytes, status_to_json
from samewire.protocols.protobuf.numbered import bytes_to_string, string_to_bytes
from samewire.protocols.protobuf.schema import Schema

STATUSES = (
    "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
    "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED",
    "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
)  # fmt: skip

_NAME_OF_STATUS = {str(number): name for number, name in enumerate(STATUSES)}
_NUMBER_OF_STATUS = {name: number for number, name in _NAME_OF_STATUS.items()}
_DETAILS = "grpc-status-details-bin"
_UNESCAPED = "".join(chr(code) for code in range(0x20, 0x7F) if chr(code) != "%")


def readable(headers: Headers, schema: Schema) -> Headers:
    """Returns headers as they are stored: `grpc-status: 5` becomes `grpc-status: NOT_FOUND`."""
    result = []
    for name, value in headers:
        if name.lower().endswith("-bin"):  # a proxy may have joined several with commas
            result += [(name, _readable_binary(name.lower(), each, schema)) for each in value.split(",")]
        elif name.lower() == "grpc-status":
            result.append(("grpc-status", _NAME_OF_STATUS.get(value, value)))
        elif name.lower() != "grpc-message":
            result.append((name, value))
        elif value:  # some servers send an empty one with every success, which no client can tell from none
            result.append(("grpc-message", unquote(value, errors="surrogateescape")))
    return tuple(result)


def _readable_binary(name: str, value: str, schema: Schema) -> str:
    try:
        unpadded = value.strip().rstrip("=")
        data = base64.b64decode(unpadded + "=" * (-len(unpadded) % 4), validate=True)
    except ValueError:
        raise Undecodable("binary gRPC metadata is not base64") from None
    return status_to_json(data, schema) if name == _DETAILS else bytes_to_string(data)


def on_wire(headers: Headers, schema: Schema) -> Headers:
    """Undoes `readable`."""
    return tuple((name, _wire_value(name.lower(), value, schema)) for name, value in headers)


def _wire_value(name: str, value: str, schema: Schema) -> str:
    if name.endswith("-bin"):
        data = status_to_bytes(value, schema) if name == _DETAILS else string_to_bytes(value)
        return base64.b64encode(data).decode().rstrip("=")
    if name == "grpc-status":
        return _NUMBER_OF_STATUS.get(value, value)
    return quote(to_bytes(value), safe=_UNESCAPED) if name == "grpc-message" else value


def parse_trailer_frame(data: bytes) -> Headers:
    """Reads the last frame of gRPC-Web, which is written like the headers of HTTP/1."""
    lines = (line.partition(":") for line in to_text(data).split("\n") if line.strip())
    return tuple((name.strip().lower(), value.strip()) for name, _, value in lines)


def trailer_frame(trailers: Headers) -> bytes:
    return to_bytes("".join(f"{name}: {value}\r\n" for name, value in trailers))
