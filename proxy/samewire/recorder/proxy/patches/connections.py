"""How mitmproxy opens and ends connections, and how it tells who ended one."""

import asyncio
import time
from collections import defaultdict

from mitmproxy import connection, http
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.events import ConnectionClosed
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http import HttpStream
from mitmproxy.proxy.layers.http._events import HttpEvent, RequestHeaders
from mitmproxy.proxy.layers.tls import TLSLayer
from mitmproxy.proxy.server import ConnectionHandler, TimeoutWatchdog
from OpenSSL import SSL

MAX_CONNECTIONS = 256  # to one server, for one connection of a client
_SENT = "samewire_sent"

_init_handler, _receive_tls, _finish_flow = ConnectionHandler.__init__, TLSLayer.receive_data, HttpStream.flow_done


def apply() -> None:
    ConnectionHandler.__init__ = _init_with_more_connections  # type: ignore[method-assign]
    TLSLayer.receive_data = _receive_until_alert  # type: ignore[method-assign]
    HttpStream.flow_done = _finish_and_free_flow  # type: ignore[method-assign]


def _init_with_more_connections(self: ConnectionHandler, context: Context) -> None:
    """Raises mitmproxy's limit of five. Each HTTP/2 stream needs a connection of its own to an HTTP/1.1 server."""
    _init_handler(self, context)
    self.max_conns = defaultdict(lambda: asyncio.Semaphore(MAX_CONNECTIONS))
    self.timeout_watchdog = _Watchdog(self)


class _Watchdog(TimeoutWatchdog):
    """Ends an idle client's connection only if no server keeps one open for it. A stream may be silent for hours."""

    def __init__(self, handler: ConnectionHandler) -> None:
        super().__init__(handler.timeout_watchdog.timeout, handler.on_timeout)
        self._client, self._transports = handler.client, handler.transports

    async def watch(self) -> None:
        while time.time() - self.last_activity < self.timeout or self.blocker or self._is_in_use():
            await asyncio.sleep(self.timeout)
        await self.callback()

    def _is_in_use(self) -> bool:
        servers = [each for each in self._transports if isinstance(each, connection.Server)]
        return self._client.connected and any(server.connected for server in servers)


def _receive_until_alert(self: TLSLayer, data: bytes) -> CommandGenerator[None]:
    """Ends a connection at a fatal alert, as when a server refuses our certificate. mitmproxy would wait for ever."""
    yield from _receive_tls(self, data)
    if self.tls.get_shutdown() & SSL.RECEIVED_SHUTDOWN and self.conn.state & connection.ConnectionState.CAN_READ:
        self.conn.state &= ~connection.ConnectionState.CAN_READ
        yield from self.event_to_child(ConnectionClosed(self.conn))


def _finish_and_free_flow(self: HttpStream) -> CommandGenerator[None]:
    """Frees a finished flow. Its stream refers to itself, and would keep the bodies until a garbage collection."""
    yield from _finish_flow(self)
    is_upgraded = self.flow.response and self.flow.response.status_code == 101
    if not is_upgraded and not self._paused_event_queue:  # so no further event can reach the stream
        del self.flow


def note_sent(event: HttpEvent) -> None:
    """Takes each event that goes out to a server."""
    if isinstance(event, RequestHeaders):
        setattr(event.request, _SENT, True)


def was_sent(request: http.Request) -> bool:
    """Whether at least the head of a request has gone out. mitmproxy drops one whose client is gone."""
    return getattr(request, _SENT, False)


def forget_connect_error(server: connection.Server) -> None:
    """Lets mitmproxy try again. It would repeat the failure for as long as an HTTP/2 client stays."""
    server.error = None


def client_left(flow: http.HTTPFlow) -> bool:
    """Whether it was the client that ended a failed flow. Only the text of mitmproxy's error tells."""
    message = flow.error.msg if flow.error else ""
    # mitmproxy words the reset of an HTTP/2 stream in the same way for both sides.
    reset = message.startswith("stream reset") and ("CANCEL" in message or flow.server_conn.alpn != b"h2")
    return reset or not flow.client_conn.connected
