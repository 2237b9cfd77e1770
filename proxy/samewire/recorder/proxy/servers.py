"""The recorder's own connections to a server that it stands in front of. Nothing on them is recorded."""

import asyncio
import os
import ssl
from typing import NamedTuple, Self

from mitmproxy import ctx, http

from samewire.http2 import ClientConnection

_GREETING = 3.0  # seconds in which a server that speaks HTTP/2 says so


class Server(NamedTuple):
    scheme: str
    host: str
    port: int
    name: str  # that its certificate must have

    @classmethod
    def of(cls, flow: http.HTTPFlow) -> Self:
        request = flow.request
        return cls(request.scheme, request.host, request.port, flow.server_conn.sni or request.pretty_host)

    async def connect(self) -> ClientConnection:
        """Opens a connection for HTTP/2. Raises OSError."""
        tls = _tls_context() if self.scheme == "https" else None
        _, connection = await asyncio.get_running_loop().create_connection(
            ClientConnection, self.host, self.port, ssl=tls, server_hostname=self.name if tls else None
        )
        return connection


class Versions:
    """Finds out which servers speak HTTP/2, and remembers it."""

    def __init__(self) -> None:
        self._speaks_http2: dict[Server, bool] = {}

    async def speaks_http2(self, server: Server) -> bool:
        """Greets a server in HTTP/2, until it has been reached once."""
        if server not in self._speaks_http2:
            try:
                connection = await asyncio.wait_for(server.connect(), _GREETING)
            except OSError:
                return False
            self._speaks_http2[server] = await connection.greeting(_GREETING)
            connection.close()
        return self._speaks_http2[server]


def _tls_context() -> ssl.SSLContext:
    """Trusts what mitmproxy trusts when it passes a request on, and shows the same certificate."""
    options = ctx.options
    context = ssl.create_default_context(
        cafile=options.ssl_verify_upstream_trusted_ca, capath=options.ssl_verify_upstream_trusted_confdir
    )
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2"])
    if options.ssl_insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if options.client_certs and os.path.isfile(options.client_certs):
        context.load_cert_chain(options.client_certs)
    return context
