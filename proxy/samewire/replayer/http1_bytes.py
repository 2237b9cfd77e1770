"""Writes events as HTTP/1.1: requests for the transport, and responses for the listeners.

h11 only parses: it would refuse, or tidy, requests that real clients send. Here the target and the headers go out as
recorded, in order and letter case. Only what belongs to one connection is written anew.
"""

from collections.abc import Iterable
from http import HTTPStatus

import h11

from samewire.events import Event, Headers, Request, Response
from samewire.events.framing import wire_body
from samewire.model.errors import Unverified
from samewire.model.lazy import regex
from samewire.model.text import to_bytes, to_text

HEAD_LIMIT = 1 << 20

_REASONS = {status.value: status.phrase for status in HTTPStatus}
_PER_CONNECTION = frozenset({
    "connection", "expect", "http2-settings", "keep-alive", "proxy-authorization", "proxy-connection",
    "sec-websocket-extensions", "te", "trailer", "transfer-encoding", "upgrade",
})  # fmt: skip
_BREAKS = regex(r"[\r\n\0]")
_NOT_IN_A_TARGET = regex(r"[\0- ]")


def headers_of(part: h11.Request | h11.Response | h11.InformationalResponse | h11.EndOfMessage) -> Headers:
    return tuple([(name.decode(), to_text(value)) for name, value in part.headers.raw_items()])


def has_body(method: str, status: int) -> bool:
    return method != "HEAD" and status >= 200 and status not in (204, 304)


def request_bytes(request: Request, host: str, websocket_key: str = "") -> bytes:
    """Returns a whole request. `host` is for one that has no Host header."""
    body = body_bytes(request)
    names = {name.lower() for name, _ in request.headers}
    headers = request.headers if "host" in names else (("Host", host), *request.headers)
    own = {"Host": request.header("host") or host}
    if request.trailers:
        own |= _announce(request.trailers)
        headers, body = _without(headers, "content-length"), chunk(body) + last_chunk(request.trailers)
    elif body or _states_length(request, names):
        own["Content-Length"] = str(len(body))
    if "cookie" in names:
        own["Cookie"] = "; ".join(request.header_values("cookie"))
    own |= _connection_headers(request, websocket_key)
    target = _NOT_IN_A_TARGET.sub(lambda found: f"%{ord(found[0]):02X}", request.target)
    return _head(f"{request.method} {target} HTTP/1.1", headers, own) + body


def response_bytes(response: Response, method: str, *, chunked: bool, last: bool) -> bytes:
    """Returns a whole response, or the head of a stream. `chunked` says whether the client understands chunks."""
    own = {"Connection": "close"} if last else {}
    headers, body = response.headers, b""
    if not has_body(method, response.status):
        if not response.header("content-length").isdigit():
            headers = _without(headers, "content-length")
    elif response.stream:
        headers = _without(headers, "content-length", "content-encoding")
        if chunked:
            own["Transfer-Encoding"] = "chunked"
    elif response.trailers and chunked:
        own |= _announce(response.trailers)
        headers, body = _without(headers, "content-length"), chunk(body_bytes(response)) + last_chunk(response.trailers)
    else:
        body = body_bytes(response)
        own["Content-Length"] = str(len(body))
    return _head(f"HTTP/1.1 {response.status} {_REASONS.get(response.status, '')}", headers, own) + body


def chunk(data: bytes) -> bytes:
    """Frames data as a chunk. No data gives nothing, since an empty chunk would end the body."""
    return b"%x\r\n%s\r\n" % (len(data), data) if data else b""


def last_chunk(trailers: Headers) -> bytes:
    return _lines(["0", *(f"{name}: {value}" for name, value in trailers)])


def _connection_headers(request: Request, websocket_key: str) -> dict[str, str]:
    if websocket_key:
        return {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": websocket_key}
    if "trailers" in request.header("te").lower():  # some servers send trailers only if asked
        return {"TE": "trailers", "Connection": "TE"}
    return {}


def _states_length(request: Request, names: set[str]) -> bool:
    """Whether a request with no body still says so. HTTP/2 needs no length for an empty POST, but many servers do."""
    if request.method in ("POST", "PUT", "PATCH") and request.protocol != "HTTP/1.1":
        return True
    return "content-length" in names or "transfer-encoding" in names


def _announce(trailers: Headers) -> dict[str, str]:
    return {"Transfer-Encoding": "chunked", "Trailer": ", ".join(name for name, _ in trailers)}


def _without(headers: Headers, *names: str) -> Headers:
    return tuple((name, value) for name, value in headers if name.lower() not in names)


def body_bytes(event: Event) -> bytes:
    """Returns a body in its charset, and compressed as its headers say."""
    try:
        return wire_body(event)
    except LookupError:
        raise Unverified(f"line {event.line} of the capture has an unknown charset or Content-Encoding") from None


def _head(start: str, headers: Iterable[tuple[str, str]], own: dict[str, str]) -> bytes:
    """Writes a head. Each of our `own` headers replaces the first recorded one with its name, or else goes last."""
    unwritten = {name.lower(): (name, value) for name, value in own.items()}
    replaced = set(unwritten)
    lines = [start]
    for name, value in headers:
        key = name.lower()
        if key in unwritten:
            lines.append(f"{name}: {unwritten.pop(key)[1]}")
        elif key not in replaced and key not in _PER_CONNECTION and not key.startswith(":"):
            lines.append(f"{name}: {value}")
    lines += [f"{name}: {value}" for name, value in unwritten.values()]
    return _lines(lines)


def _lines(lines: list[str]) -> bytes:
    if _BREAKS.search("".join(lines)):  # a carried value comes from the candidate, and must not add a header
        lines = [_BREAKS.sub(" ", line) for line in lines]
    return to_bytes("\r\n".join([*lines, "", ""]))
