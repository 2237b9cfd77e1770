"""Records a call of gRPC or Connect over HTTP/2, where the request can stream while the answer does.

The schema comes from `--proto`, or else from the server itself, by reflection. Those calls of ours are never recorded.
"""

import asyncio
import ssl
from functools import partial
from typing import NamedTuple, cast

from mitmproxy import ctx, http

from samewire.events import End, Event, Headers, Message, Request
from samewire.http2 import RESET, ClientConnection, Receiver
from samewire.protocols.grpc import Framing, framing_of, holds_protobuf, method_of
from samewire.protocols.grpc.codec import FramedReader
from samewire.protocols.grpc.deadlines import Deadline
from samewire.protocols.grpc.reflection import MAX_ANSWER, ask_schema
from samewire.protocols.protobuf.schema import Schema, schema_from_text
from samewire.recorder.exchange_writer import our_fault
from samewire.recorder.proxy.flow import FlowRecorder, guarded

UNARY_WITHIN = 0.1  # seconds; without a schema, a request that is still open after this long is one that streams
BOTH_WAYS = "the daemon made a gRPC call that was answered while it still sent, which replay cannot play back"
PATIENCE = 5.0  # seconds for which the first calls to a service are held back
RETRY_AFTER = 60.0  # seconds after which a server that was too slow is asked again, at the price of another wait

_UNAVAILABLE = {("grpc-status", "14"), (":status", "502"), (":status", "503"), (":status", "504")}


class GrpcRecorder(FlowRecorder):
    """A step's request is written as a stream unless it comes all at once. A call's is always written whole."""

    _deadline: Deadline
    _client_streams = True  # unless a schema says otherwise

    async def prepare(self, reflection: "Reflection") -> None:
        """Finds the schema, before mitmproxy passes the request on."""
        request = self._request_head()
        self._deadline = Deadline(request)
        method = method_of(request)
        if method and not request.schema and framing_of(request) is Framing.GRPC and holds_protobuf(request):
            try:
                self._schema = await reflection.schema_for(self._flow, method)
            except NoAnswer as error:  # by number, the request would keep the secrets that the schema names
                self.lose(f"{self._listener.server_name} {error}")
            except Exception as error:
                self.lose(our_fault(error))
        self._begin_request()

    @guarded
    def _begin_request(self) -> None:
        request = cast(Request, self._reader_of_request().head)
        method = schema_from_text(request.schema).methods.get(method_of(request))
        if not method:
            asyncio.get_running_loop().call_later(UNARY_WITHIN, self._start_streaming)
        elif method.client_streams:
            self._start_streaming()
        else:
            self._client_streams = False

    @guarded
    def _start_streaming(self) -> None:
        reader = self._request_reader
        if reader and self.awaits_request and self._listener.client == "peer" and not self._is_filtered_out():
            self._write_all(cast(FramedReader, reader).start_streaming())

    @guarded
    def ended(self) -> None:
        if self._flow.server_conn.timestamp_tcp_setup is not None:  # the server has seen what came so far
            self._start_streaming()
        super().ended()

    def _write(self, plain: Event) -> None:
        is_answer = plain.sender == self._listener.server
        if is_answer and self.awaits_request:
            self._start_streaming()
        if is_answer and self.awaits_request and (plain.is_last or isinstance(plain, Message)):
            self._answered_early(plain)
        if is_answer and self._deadline.caused(plain.trailers):
            plain = End(0, plain.time, self._listener.client)  # as it is stored when the client is the first to leave
        super()._write(plain)

    def _answered_early(self, answer: Event) -> None:
        """Settles a call of the daemon's whose answer did not wait for the end of the request."""
        if isinstance(answer, End) and answer.error:
            return
        if self._client_streams:
            self.lose(BOTH_WAYS)
        else:
            self.request_done()


class NoAnswer(Exception):
    """The server has not said whether it has a schema. Its message is a predicate, such as `was unavailable`."""


class Server(NamedTuple):
    scheme: str
    host: str
    port: int
    name: str  # that its certificate must have


class Reflection:
    """Asks servers for their schemas, and remembers them."""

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
        """Asks a server for a service's schema. If it does not answer, returns why, and a later call asks again."""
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
