"""Gets the schema of a gRPC call from the server that the call is for. These questions are never recorded."""

import asyncio
import ssl
from functools import partial
from typing import NamedTuple

from mitmproxy import ctx, http

from samewire.events import Headers
from samewire.http2 import RESET, ClientConnection, Receiver
from samewire.protocols.grpc.reflection import MAX_ANSWER, ask_schema
from samewire.protocols.protobuf.schema import Schema

PATIENCE = 5.0  # seconds for which the first calls to a service are held back
RETRY_AFTER = 60.0  # seconds after which a server that was too slow is asked again, at the price of another wait

_UNAVAILABLE = {("grpc-status", "14"), (":status", "502"), (":status", "503"), (":status", "504")}


class NoAnswer(Exception):
    """The server has not said whether it has a schema. The text goes on from the server's name."""


class Server(NamedTuple):
    scheme: str
    host: str
    port: int
    name: str  # that its certificate must have


class Reflection:
    def __init__(self) -> None:
        self._schemas: dict[Server, list[Schema]] = {}
        self._asked: dict[tuple[Server, str], asyncio.Task[str]] = {}  # by service

    async def schema_for(self, flow: http.HTTPFlow, method: str) -> str:
        """Returns the schema that has a method, or an empty text if the server has none. Raises NoAnswer.

        A server is asked about each service until it has answered once.
        """
        request = flow.request
        server = Server(request.scheme, request.host, request.port, flow.server_conn.sni or request.pretty_host)
        key = (server, method.partition("/")[0])
        if known := self._known(server, method):
            return known
        if key not in self._asked:
            self._asked[key] = asyncio.create_task(self._try_asking(*key, request.authority))
        if failure := await asyncio.shield(self._asked[key]):
            raise NoAnswer(failure)
        return self._known(server, method)

    def _known(self, server: Server, method: str) -> str:
        return next((schema.text for schema in self._schemas.get(server, ()) if method in schema.methods), "")

    async def _try_asking(self, server: Server, service: str, authority: str) -> str:
        """Returns why there was no answer, if there was none. A later call then asks again."""
        try:
            async with asyncio.timeout(PATIENCE):
                schema = await _ask(server, service, authority)
        except TimeoutError:
            asyncio.get_running_loop().call_later(RETRY_AFTER, self._asked.pop, (server, service))
            return f"did not answer gRPC reflection within {PATIENCE:g} s; --proto does without it"
        except (OSError, NoAnswer) as error:
            del self._asked[server, service]
            return str(error) if isinstance(error, NoAnswer) else "could not be reached, to ask for its gRPC schema"
        if schema:
            self._schemas.setdefault(server, []).append(schema)
        return ""


async def _ask(server: Server, service: str, authority: str) -> Schema | None:
    tls = _tls_context() if server.scheme == "https" else None
    _, connection = await asyncio.get_running_loop().create_connection(
        ClientConnection, server.host, server.port, ssl=tls, server_hostname=server.name if tls else None
    )
    try:
        if not await connection.greeting(2 * PATIENCE):
            raise NoAnswer("got a gRPC call, but did not answer in HTTP/2")
        start = ((":method", "POST"), (":scheme", server.scheme), (":authority", authority or server.name))
        return await ask_schema(partial(_post, connection, start), service)
    finally:
        connection.close()


class _Answer(Receiver):
    def __init__(self) -> None:
        self.body = bytearray()
        self.is_unavailable = False
        self.is_over = asyncio.Event()

    def on_headers(self, headers: Headers) -> None:
        self.is_unavailable |= not _UNAVAILABLE.isdisjoint(headers)

    def on_data(self, data: bytes) -> None:
        self.body += data
        if len(self.body) > MAX_ANSWER:
            self.is_over.set()

    def on_end(self, trailers: Headers) -> None:
        self.on_headers(trailers)
        self.is_over.set()

    def on_failure(self, reason: str) -> None:
        self.is_unavailable = reason != RESET  # some servers reset a call that they have no handler for
        self.is_over.set()


async def _post(connection: ClientConnection, start: Headers, path: str, body: bytes) -> bytes:
    """Makes one call, and returns its messages in their frames."""
    answer = _Answer()
    if connection.session.has_room:
        stream = connection.session.open(answer)
        stream.send_whole((*start, (":path", path), ("content-type", "application/grpc"), ("te", "trailers")), body)
        await answer.is_over.wait()
        stream.close()
    if answer.is_unavailable or not answer.is_over.is_set():
        raise NoAnswer("was unavailable when it was asked for its gRPC schema")
    return bytes(answer.body)


def _tls_context() -> ssl.SSLContext:
    """Trusts what mitmproxy trusts when it passes the call on."""
    options = ctx.options
    context = ssl.create_default_context(
        cafile=options.ssl_verify_upstream_trusted_ca, capath=options.ssl_verify_upstream_trusted_confdir
    )
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2"])
    if options.ssl_insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
