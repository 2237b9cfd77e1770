"""HTTP/1.1 in mitmproxy: interim answers, trailers, clients that stop sending, and where a body ends."""

import re
from typing import Any

import h11
from h11._readers import ChunkedReader
from mitmproxy import http
from mitmproxy.connection import ConnectionState
from mitmproxy.net.http import validate
from mitmproxy.proxy.commands import CloseConnection, SendData
from mitmproxy.proxy.events import ConnectionClosed, ConnectionEvent, Event
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import http as http_layer
from mitmproxy.proxy.layers.http._events import (
    HttpEvent,
    RequestHeaders,
    RequestTrailers,
    ResponseEndOfMessage,
    ResponseTrailers,
)
from mitmproxy.proxy.layers.http._http1 import Http1Client, Http1Connection, Http1Server

from samewire.recorder.proxy.patches.connections import note_sent, was_sent

_INTERIM = re.compile(rb"HTTP/1\.[01] 1(?!01)\d\d[ \r\n]")  # 101 is the last answer before another protocol
_LAST_CHUNK = b"0\r\n\r\n"
_CLIENTS_HOST = "samewire_clients_host"

_read_headers, _read_body = Http1Client.read_headers, Http1Connection.read_body
_send_request, _send_response, _wait = Http1Client.send, Http1Server.send, Http1Server.wait
_parse_content_length, _validate_request = validate.parse_content_length, http_layer.validate_request


def apply() -> None:
    Http1Client.read_headers = _read_headers_after_interim_answers  # type: ignore[method-assign]
    Http1Connection.read_body = _read_body_with_trailers  # type: ignore[method-assign]
    Http1Client.send = _send_whole_request  # type: ignore[method-assign]
    Http1Server.send = _send_whole_response  # type: ignore[method-assign]
    Http1Server.wait = _wait_past_half_close  # type: ignore[method-assign,assignment]
    validate.parse_content_length = _parse_repeated_length
    http_layer.validate_headers = _validate_with_one_length  # type: ignore[attr-defined]
    http_layer.validate_request = _validate_and_keep_host


def _read_headers_after_interim_answers(self: Http1Client, event: ConnectionEvent) -> CommandGenerator[None]:
    """Passes over an interim answer, such as 103 Early Hints. mitmproxy would take it for the final one."""
    while self.request and _INTERIM.match(bytes(self.buf)):
        if self.buf.maybe_extract_lines() is None:  # the rest of it is still to come
            break
    yield from _read_headers(self, event)


def _read_body_with_trailers(self: Http1Connection, event: Event) -> CommandGenerator[None]:
    """Keeps the trailers of a chunked message. mitmproxy would never finish that message."""
    if type(self.body_reader) is ChunkedReader:
        message = self.request if isinstance(self, Http1Server) else self.response
        assert message
        self.body_reader = _TrailerReader(message)
    return _read_body(self, event)


class _TrailerReader(ChunkedReader):
    """Reads a chunked body, and gives its trailers to the message, where those of HTTP/2 go too."""

    def __init__(self, message: http.Message) -> None:
        super().__init__()
        self._message = message

    def __call__(self, buf: Any) -> h11.Data | h11.EndOfMessage | None:
        part = super().__call__(buf)
        if isinstance(part, h11.EndOfMessage) and part.headers:
            self._message.trailers = http.Headers(list(part.headers))
            return h11.EndOfMessage()
        return part


def _send_whole_request(self: Http1Client, event: HttpEvent) -> CommandGenerator[None]:
    """Sends a body in chunks if it came in HTTP/2 without a length. The server would take it for the next request."""
    note_sent(event)
    if isinstance(event, RequestHeaders) and _has_body_without_length(event):
        event = RequestHeaders(event.stream_id, event.request.copy(), end_stream=False)
        event.request.headers["transfer-encoding"] = "chunked"
    if isinstance(event, RequestTrailers):
        assert self.request
        self.request.trailers = event.trailers
    else:
        yield from _with_trailers(_send_request(self, event), self.request)


def _has_body_without_length(event: RequestHeaders) -> bool:
    return event.request.is_http2 and not event.end_stream and "content-length" not in event.request.headers


def _send_whole_response(self: Http1Server, event: HttpEvent) -> CommandGenerator[None]:
    if not isinstance(event, ResponseTrailers):  # they are the response's already
        yield from _with_trailers(_send_response(self, event), self.response)
    if isinstance(event, ResponseEndOfMessage) and _is_half_closed(self) and self.state != self.wait:
        yield CloseConnection(self.conn)  # no further request waits, and none can come


def _wait_past_half_close(self: Http1Server, event: Event) -> CommandGenerator[None]:
    """Serves a client that stops sending right after its request, as `nc` does. mitmproxy would drop the request.

    One that does so once the server has the whole request has given up, and the server sees it leave.
    """
    assert self.request
    is_on_its_way = not self.response and (self.request.stream or not was_sent(self.request))
    if not (isinstance(event, ConnectionClosed) and _is_half_closed(self) and is_on_its_way):
        yield from _wait(self, event)


def _is_half_closed(client: Http1Server) -> bool:
    return client.conn.state is ConnectionState.CAN_WRITE


def _with_trailers(commands: CommandGenerator[None], message: http.Message | None) -> CommandGenerator[None]:
    """Adds a message's trailers to its last chunk. One that is not chunked has no place for them."""
    if not message or not message.trailers or "transfer-encoding" not in message.headers:
        yield from commands
        return
    for command in commands:
        if isinstance(command, SendData) and command.data == _LAST_CHUNK:
            command.data = b"0\r\n%s\r\n" % bytes(message.trailers)
        yield command


def _parse_repeated_length(value: str | bytes) -> int:
    """Reads `5, 5` as 5, as RFC 9110 allows. Lengths that differ are still refused."""
    if isinstance(value, str) and len(lengths := {each.strip() for each in value.split(",")}) == 1:
        value = lengths.pop()
    return _parse_content_length(value)


def _validate_with_one_length(message: http.Message) -> None:
    """Leaves a message only the header that decides where its body ends, by RFC 9112, section 6.3.

    mitmproxy would refuse these messages, which clients and servers take. A request that states its length in two
    ways is still refused, since that is how one is smuggled.
    """
    headers = message.headers
    if isinstance(message, http.Response) and "transfer-encoding" in headers:
        needless = "transfer-encoding" if message.status_code in (204, 304) else "content-length"
        headers.pop(needless, None)
    if "," in (length := headers.get("content-length", "")):
        headers["content-length"] = str(_parse_repeated_length(length))
    validate.validate_headers(message)


def _validate_and_keep_host(mode: http_layer.HTTPMode, request: http.Request, validate_inbound_headers: bool) -> Any:
    """Notes the client's own Host, which a reverse proxy replaces before any hook runs."""
    setattr(request, _CLIENTS_HOST, request.host_header or "")
    return _validate_request(mode, request, validate_inbound_headers)


def clients_host(request: http.Request) -> str:
    """Returns the Host that the client sent, such as `127.0.0.1:8080`."""
    return getattr(request, _CLIENTS_HOST, "")
