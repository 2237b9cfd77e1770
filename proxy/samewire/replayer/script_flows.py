"""Turns events into the mitmproxy objects that a script's hooks take, and an edited request back into an event."""

import sys
from urllib.parse import urlsplit

from mitmproxy import connection, http

from samewire.events import Event, Headers, Request, Response
from samewire.events.framing import read_body, wire_body
from samewire.model.text import text_headers, to_bytes, to_text
from samewire.replayer.origins import PORTS


def flow_of(request: Request) -> http.HTTPFlow:
    origin = urlsplit(request.origin)
    host, port = origin.hostname or "", origin.port or PORTS.get(origin.scheme, 0)
    content = wire_body(request)
    client = connection.Client(peername=("127.0.0.1", 0), sockname=("127.0.0.1", 0), timestamp_start=request.time)
    flow = http.HTTPFlow(client, connection.Server(address=(host, port)), live=True)
    flow.request = http.Request(
        host=host,
        port=port,
        method=to_bytes(request.method),
        scheme=to_bytes(origin.scheme),
        authority=b"",
        path=to_bytes(request.target),
        http_version=b"HTTP/1.1",
        headers=_head_of(request, content),
        content=content,
        trailers=_fields(request.trailers) if request.trailers else None,
        timestamp_start=request.time,
        timestamp_end=request.time,
    )
    return flow


def response_of(response: Response) -> http.Response:
    content = wire_body(response)
    headers, time = _head_of(response, content), response.time
    return http.Response(b"HTTP/1.1", response.status, b"", headers, content, None, time, time)


def edited(request: Request, flow: http.HTTPFlow) -> Request:
    """Returns the request as the flow now has it. Its origin stays, since replay connects only to the target."""
    data = flow.request.data
    head = request.replace(
        method=to_text(data.method),
        target=to_text(data.path),
        headers=text_headers(data.headers.fields),
        trailers=text_headers(data.trailers.fields) if data.trailers else (),
    )
    if request.stream:
        return head
    return read_body(head, data.content or b"", limit=sys.maxsize)[0].into(head)


def _head_of(event: Event, content: bytes) -> http.Headers:
    headers = _fields(event.headers)
    if "content-length" in headers:  # the recorded length is that of other secrets and ids
        headers["content-length"] = str(len(content))
    return headers


def _fields(headers: Headers) -> http.Headers:
    return http.Headers([(to_bytes(name), to_bytes(value)) for name, value in headers])
