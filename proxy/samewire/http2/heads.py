"""Turns events into the header blocks of HTTP/2, and back."""

import re

from samewire.events import Headers, Request, Response

# HTTP/2 forbids the headers of an HTTP/1 connection. The others are written anew, or were meant for the recorder.
_NOT_SENT = frozenset({
    "connection", "content-length", "expect", "host", "http2-settings", "keep-alive", "proxy-authorization",
    "proxy-connection", "te", "transfer-encoding", "upgrade",
})  # fmt: skip
_BREAKS = re.compile(r"[\r\n\0]")


def request_block(request: Request, origin: str, length: int) -> Headers:
    scheme, _, authority = origin.partition("://")
    start = (
        (":method", request.method),
        (":scheme", scheme),
        (":authority", request.header("host") or authority),
        (":path", request.target),
    )
    own = (("te", "trailers"),) if "trailers" in request.header("te").lower() else ()
    if not request.stream and any(name.lower() == "content-length" for name, _ in request.headers):
        return clean(start + _passed_on(request.headers) + own + (("content-length", str(length)),))
    return clean(start + _passed_on(request.headers) + own)


def response_block(response: Response) -> Headers:
    headers = _passed_on(response.headers)
    if response.stream:  # its messages are sent as they are
        headers = tuple((name, value) for name, value in headers if name.lower() != "content-encoding")
    return clean(((":status", str(response.status)), *headers))


def clean(headers: Headers) -> Headers:
    """Takes out line breaks. A carried value comes from the candidate, and may hold any."""
    return tuple((name.lower(), _BREAKS.sub(" ", value)) for name, value in headers)


def split(block: Headers) -> tuple[dict[str, str], Headers]:
    """Returns the pseudo-headers of a block that was received, and its other headers."""
    pseudo = {name: value for name, value in block if name.startswith(":")}
    return pseudo, tuple((name, value) for name, value in block if not name.startswith(":"))


def _passed_on(headers: Headers) -> Headers:
    return tuple((name, value) for name, value in headers if name.lower() not in _NOT_SENT and name[:1] != ":")
