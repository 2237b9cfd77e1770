"""How mitmproxy opens connections to a server, and how it tells who ended one."""

import asyncio
from collections import defaultdict

from mitmproxy import connection, http
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.server import ConnectionHandler

MAX_CONNECTIONS = 256  # to one server, for one connection of a client

_init_handler = ConnectionHandler.__init__


def apply() -> None:
    ConnectionHandler.__init__ = _init_with_more_connections  # type: ignore[method-assign]


def _init_with_more_connections(self: ConnectionHandler, context: Context) -> None:
    """Raises mitmproxy's limit of five. Each HTTP/2 stream needs a connection of its own to an HTTP/1.1 server."""
    _init_handler(self, context)
    self.max_conns = defaultdict(lambda: asyncio.Semaphore(MAX_CONNECTIONS))


def forget_connect_error(server: connection.Server) -> None:
    """Lets mitmproxy try again. It would repeat the failure for as long as an HTTP/2 client stays."""
    server.error = None


def client_left(flow: http.HTTPFlow) -> bool:
    """Whether it was the client that ended a failed flow. Only the text of mitmproxy's error tells."""
    message = flow.error.msg if flow.error else ""
    # mitmproxy words the reset of an HTTP/2 stream in the same way for both sides.
    reset = message.startswith("stream reset") and ("CANCEL" in message or flow.server_conn.alpn != b"h2")
    return reset or not flow.client_conn.connected
