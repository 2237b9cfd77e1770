"""Events -> HTTP/1.1 bytes.

h11 only parses: it would refuse, or tidy, requests that real clients send. Here the target and the headers go out as
recorded, in order and letter case. Only what belongs to one connection is written anew.
"""

import re
from http.client import responses
from urllib.parse import urlsplit

import h11

from samewire.bodies.framing import wire_body
from samewire.model.errors import Unverified
from samewire.model.events import Event, Headers, to_bytes, to_text

HEAD_LIMIT = 1 << 20
PORTS = {"http": 80, "https": 443}

_PER_CONNECTION = frozenset({
    "connection", "expect", "http2-settings", "keep-alive", "proxy-authorization", "proxy-connection",
    "sec-websocket-extensions", "te", "trailer", "transfer-encoding", "upgrade",
})  # fmt: skip
_BREAKS = re.compile(r"[\r\n\0]")
_NOT_IN_A_TARGET = re.compile(r"[\0- ]")


def split_origin(url: str) -> tuple[str, str, int]:
    """Scheme, host and port. Raises ValueError."""
    parts = urlsplit(url)
    if parts.scheme not in PORTS or not parts.hostname:
        raise ValueError("not an HTTP URL")
    return parts.scheme, parts.hostname.encode("idna").decode(), parts.port or PORTS[parts.scheme]


def join_origin(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://{f'[{host}]' if ':' in host else host}{f':{port}' * (port != PORTS[scheme])}"


def headers_of(message: h11.Request | h11.Response | h11.InformationalResponse) -> Headers:
    return [(name.decode(), to_text(value)) for name, value in message.headers.raw_items()]


def has_body(method: str, status: int) -> bool:
    return method != "HEAD" and status >= 200 and status not in (204, 304)


def request_bytes(request: Event, host: str, websocket_key: str = "") -> bytes:
    body = _body(request)
    own = {"Host": host}
    names = {name.lower() for name, _ in request.headers}
    # HTTP/2 needs no length for an empty POST, and many HTTP/1.1 servers do.
    implied = request.method in ("POST", "PUT", "PATCH") and request.protocol != "HTTP/1.1"
    if body or implied or "content-length" in names or "transfer-encoding" in names:
        own["Content-Length"] = str(len(body))
    if "cookie" in names:
        own["Cookie"] = "; ".join(value for name, value in request.headers if name.lower() == "cookie")
    if websocket_key:
        own |= {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": websocket_key}
    target = _NOT_IN_A_TARGET.sub(lambda found: f"%{ord(found[0]):02X}", request.target)
    headers = request.headers if "host" in names else [("Host", ""), *request.headers]
    return _head(f"{request.method} {target} HTTP/1.1", headers, own) + body


def response_bytes(response: Event, method: str, *, chunked: bool, last: bool) -> bytes:
    """A whole response, or the head of a stream."""
    own = {"Connection": "close"} if last else {}
    body, left_out = b"", ["content-length"]
    if not has_body(method, response.status):
        left_out = [] if response.header("content-length").isdigit() else left_out
    elif response.stream:
        left_out.append("content-encoding")
        own |= {"Transfer-Encoding": "chunked"} if chunked else {}
    else:
        body, left_out = _body(response), []
        own["Content-Length"] = str(len(body))
    headers = [(name, value) for name, value in response.headers if name.lower() not in left_out]
    return _head(f"HTTP/1.1 {response.status} {responses.get(response.status, '')}", headers, own) + body


def _body(event: Event) -> bytes:
    try:
        return wire_body(event)
    except LookupError:
        raise Unverified(f"line {event.line} of the capture has an unknown charset or Content-Encoding") from None


def _head(start: str, headers: Headers, own: dict[str, str]) -> bytes:
    """Each of our `own` headers takes the place of the first recorded one with its name, or else goes last."""
    pending = {name.lower(): (name, value) for name, value in own.items()}
    replaced = set(pending)
    lines = [start]
    for name, value in headers:
        key = name.lower()
        if key in pending:
            lines.append(f"{name}: {pending.pop(key)[1]}")
        elif key not in replaced and key not in _PER_CONNECTION and not key.startswith(":"):
            lines.append(f"{name}: {value}")
    lines += [f"{name}: {value}" for name, value in pending.values()]
    if _BREAKS.search("".join(lines)):  # a carried value comes from the candidate, and must not add a header
        lines = [_BREAKS.sub(" ", line) for line in lines]
    return to_bytes("\r\n".join([*lines, "", ""]))
