"""Lets HTTP/2 pass where mitmproxy would not: in cleartext, and from a gRPC client's TLS on to a cleartext server.

mitmproxy chooses the protocol of each connection by its `alpn`, so these hooks fill that in where no TLS did.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from mitmproxy import connection, tls, version
from mitmproxy.proxy.layer import NextLayer
from mitmproxy.proxy.layers.http import _http2
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from samewire.recorder.proxy.options import HTTP2_IS_SAFE

_PREFACE = b"PRI * HTTP/2"
_VISIBLE_ASCII = re.compile(rb"[!-~]+")  # an authority may become a line of HTTP/1, so it must hold no line end
_NEEDS_12 = (
    f"gRPC and HTTP/2 over TLS cannot be recorded with mitmproxy {version.VERSION}: install samewire on Python 3.12 or "
    "later, which brings mitmproxy 12, or use cleartext on both sides of the recorder"
)


class Http2Hooks:
    """An addon. `escape` is told what cannot be recorded."""

    name = "samewire-http2"

    def __init__(self, escape: Callable[[str], None]) -> None:
        self._escape = escape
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
            self._escape(_NEEDS_12)

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        offers = data.client_hello.alpn_protocols
        if not HTTP2_IS_SAFE and b"h2" in offers and b"http/1.1" not in offers:
            self._escape(_NEEDS_12)

    def client_disconnected(self, client: connection.Client) -> None:
        self._clients.discard(client.id)


@cache
def accept_any_authority() -> None:
    """Lets a request pass whose authority is no host and port, as gRPC servers do. Installs itself once in a process.

    Some gRPC clients send what they were told to dial, such as `http://db:2379`. mitmproxy would close the connection
    before any hook runs, so its parser is wrapped.
    """
    parse = _http2.parse_h2_request_headers

    def lenient_parse(h2_headers: Sequence[tuple[bytes, bytes]]) -> Any:
        try:
            return parse(h2_headers)
        except ValueError:
            authorities = [value for name, value in h2_headers if name == b":authority"]
            if len(authorities) != 1 or not _VISIBLE_ASCII.fullmatch(authorities[0]):
                raise
            others = [(name, value) for name, value in h2_headers if name != b":authority"]
            host, port, method, scheme, _, path, headers = parse(others)  # any other fault is raised again
            return host, port, method, scheme, authorities[0], path, headers

    _http2.parse_h2_request_headers = lenient_parse
