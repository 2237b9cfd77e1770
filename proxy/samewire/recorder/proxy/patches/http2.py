"""HTTP/2 in mitmproxy: cleartext, GOAWAY, many streams, and the heads that real peers send."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from h2.errors import ErrorCodes
from h2.events import StreamReset
from h2.exceptions import StreamClosedError
from mitmproxy import connection, http, tls, version
from mitmproxy.proxy.commands import SendData
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.events import Event
from mitmproxy.proxy.layer import CommandGenerator, NextLayer
from mitmproxy.proxy.layers import http as http_layer
from mitmproxy.proxy.layers.http import _http2
from mitmproxy.proxy.layers.http._base import HttpEvent, ReceiveHttp
from mitmproxy.proxy.layers.http._events import ResponseProtocolError
from mitmproxy.proxy.layers.http._http_h2 import BufferedH2Connection
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from samewire.http2 import UNSEEN, Connection, GoingAway
from samewire.recorder.proxy.patches.connections import note_sent

# Before 12, an HTTP/2 client can smuggle a request to an HTTP/1 server (GHSA-847f-9342-265h).
HTTP2_IS_SAFE = int(version.VERSION.partition(".")[0]) >= 12

_PREFACE = b"PRI * HTTP/2"
_VISIBLE_ASCII = re.compile(rb"[!-~]+")  # an authority may become a line of HTTP/1, so it must hold no line end
_NEEDS_12 = (
    f"gRPC and HTTP/2 over TLS cannot be recorded with mitmproxy {version.VERSION}: install samewire on Python 3.12 or "
    "later, which brings mitmproxy 12, or use cleartext on both sides of the recorder"
)

_parse_h2_request_headers = _http2.parse_h2_request_headers
_spec_matches = http_layer.GetHttpConnection.connection_spec_matches
_without_room: WeakSet[connection.Connection] = WeakSet()  # connections to servers that take no new stream now


def apply() -> None:
    _http2.parse_h2_request_headers = _parse_with_any_authority
    _http2.BufferedH2Connection = _Connection  # type: ignore[attr-defined]
    http_layer.Http2Client = _ToServer  # type: ignore[attr-defined]
    http_layer.Http2Server = _ToClient  # type: ignore[attr-defined]
    http_layer.GetHttpConnection.connection_spec_matches = _matches_and_has_room  # type: ignore[method-assign]


def _parse_with_any_authority(h2_headers: Sequence[tuple[bytes, bytes]]) -> Any:
    """Takes an authority that is no host and port. Some gRPC clients send what they dialled, as `http://db:2379`."""
    try:
        return _parse_h2_request_headers(h2_headers)
    except ValueError:
        authorities = [value for name, value in h2_headers if name == b":authority"]
        if len(authorities) != 1 or not _VISIBLE_ASCII.fullmatch(authorities[0]):
            raise
        others = [(name, value) for name, value in h2_headers if name != b":authority"]
        # Any other fault is raised again.
        host, port, method, scheme, _, path, headers = _parse_h2_request_headers(others)
        return host, port, method, scheme, authorities[0], path, headers


class _Connection(BufferedH2Connection, Connection):
    """Adds to mitmproxy's connection what ours takes and h2's own refuses."""


class _ToServer(_http2.Http2Client):
    """A connection to a server, which finishes its calls after a GOAWAY. mitmproxy would break them all off.

    A request that the server has not seen fails with UNSEEN, and later ones get a new connection.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._is_ending = False
        # Streams that wait for room. mitmproxy's own queue recurses for each, and forgets them if the connection ends.
        self._waiting: dict[int, list[HttpEvent]] = {}

    def _handle_event(self, event: Event) -> CommandGenerator[None]:
        if isinstance(event, HttpEvent) and event.stream_id not in self.our_stream_id:
            self._waiting.setdefault(event.stream_id, []).append(event)
        else:
            yield from super()._handle_event(event)
        while self._waiting and (self._is_ending or self._has_room()):
            yield from self._start_or_refuse(next(iter(self._waiting)))
        if self._has_room() or (self.provisional_max_concurrency and not self._is_ending):
            _without_room.discard(self.conn)
        else:
            _without_room.add(self.conn)
        if self._is_ending and not self.h2_conn.open_outbound_streams and self._handle_event != self.done:
            self.streams.clear()  # all have ended, so none is to be told of an error
            yield from self.close_connection("")

    def _has_room(self) -> bool:
        limit = self.provisional_max_concurrency or self.h2_conn.remote_settings.max_concurrent_streams
        return not self._is_ending and self.h2_conn.open_outbound_streams < limit

    def _start_or_refuse(self, stream_id: int) -> CommandGenerator[None]:
        events = self._waiting.pop(stream_id)
        if self._is_ending:
            yield ReceiveHttp(_unseen(stream_id))
            return
        for event in events:
            note_sent(event)
            yield from super()._handle_event(event)

    def handle_h2_event(self, event: Any) -> CommandGenerator[bool]:
        if isinstance(event, GoingAway):
            self._is_ending = True
            _without_room.add(self.conn)
            for stream_id in [each for each in self.streams if each > event.last_stream_id]:
                yield from self._refuse(stream_id)
        elif isinstance(event, StreamReset) and event.error_code == ErrorCodes.REFUSED_STREAM:
            yield from self._refuse(event.stream_id)
        else:
            return (yield from super().handle_h2_event(event))
        return False

    def _refuse(self, stream_id: int) -> CommandGenerator[None]:
        with suppress(StreamClosedError):
            self.h2_conn.reset_stream(stream_id, ErrorCodes.CANCEL)
        if self.streams.pop(stream_id, None):
            yield ReceiveHttp(_unseen(stream_id))

    def close_connection(self, msg: str) -> CommandGenerator[None]:
        self._is_ending = True
        yield from super().close_connection(msg)


class _ToClient(_http2.Http2Server):
    """A client's connection. It outlives the client's GOAWAY, and tells the client which requests it may repeat."""

    def _handle_event(self, event: Event) -> CommandGenerator[None]:
        if isinstance(event, ResponseProtocolError) and event.message == UNSEEN and not self.is_closed(event.stream_id):
            self.h2_conn.reset_stream(event.stream_id, ErrorCodes.REFUSED_STREAM)
            yield SendData(self.conn, self.h2_conn.data_to_send())
        else:
            yield from super()._handle_event(event)

    def handle_h2_event(self, event: Any) -> CommandGenerator[bool]:
        if isinstance(event, GoingAway):  # the client closes the connection itself, once it has its answers
            return False
        return (yield from super().handle_h2_event(event))


def _matches_and_has_room(self: http_layer.GetHttpConnection, connection: connection.Connection) -> bool:
    return _spec_matches(self, connection) and connection not in _without_room


def _unseen(stream_id: int) -> ResponseProtocolError:
    return ResponseProtocolError(stream_id, UNSEEN, ResponseProtocolError.code)


def was_unseen(flow: http.HTTPFlow) -> bool:
    """Whether a flow failed because the server refused its stream, and so has not acted on the request."""
    return bool(flow.error and flow.error.msg == UNSEEN)


class Http2Hooks:
    """An addon that lets HTTP/2 pass in cleartext, and from a gRPC client's TLS on to a cleartext server.

    mitmproxy chooses the protocol of each connection by its `alpn`, so these hooks fill that in where no TLS did.
    `note_gap` is told what cannot be recorded.
    """

    name = "samewire-http2"

    def __init__(self, note_gap: Callable[[str], None]) -> None:
        self._note_gap = note_gap
        self._clients: set[str] = set()  # the ids of those whose server must be spoken to in HTTP/2

    def insist(self, client: connection.Client) -> None:
        """Notes that HTTP/1 would not do for this client's requests."""
        self._clients.add(client.id)

    def next_layer(self, next_layer: NextLayer) -> None:
        client = next_layer.context.client
        if next_layer.data_client().startswith(_PREFACE):
            client.alpn = b"h2"
            self.insist(client)

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """Never lets these requests fall back to HTTP/1, which is how one is smuggled past mitmproxy 11."""
        if data.client.id not in self._clients:
            return
        if not data.server.tls:
            data.server.alpn = b"h2"
        elif HTTP2_IS_SAFE:
            data.server.alpn_offers = (b"h2", b"http/1.1")
        else:
            data.server.error = _NEEDS_12
            self._note_gap(_NEEDS_12)

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        offers = data.client_hello.alpn_protocols
        if not HTTP2_IS_SAFE and b"h2" in offers and b"http/1.1" not in offers:
            self._note_gap(_NEEDS_12)

    def client_disconnected(self, client: connection.Client) -> None:
        self._clients.discard(client.id)
