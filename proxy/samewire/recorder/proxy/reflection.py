"""Asks the servers behind the recorder for their gRPC schemas. These calls of ours are never recorded."""

import asyncio
from functools import partial

from mitmproxy import http

from samewire.events import Headers
from samewire.http2 import RESET, ClientConnection, Receiver
from samewire.model.text import to_text
from samewire.protocols.grpc.reflection import MAX_ANSWER, Inquiry, NoSchema, Refused, Unreadable
from samewire.protocols.protobuf.schema import Schema
from samewire.recorder.proxy.servers import Server

PATIENCE = 5.0  # seconds for which the first calls to a service are held back
RETRY_AFTER = 60.0  # seconds after which a server that was too slow is asked again, at the price of another wait

_NO_METADATA = ("content-type", "content-length", "content-encoding", "host", "te", "proxy-authorization")
_UNREACHED = "could not be reached, to ask for its gRPC schema"


class Reflection:
    """Asks servers for their schemas, and remembers them."""

    def __init__(self) -> None:
        self._schemas: dict[Server, list[Schema]] = {}  # of services
        self._asked: dict[tuple[Server, str], asyncio.Task[Schema | NoSchema | None]] = {}  # by service or type

    async def schema_for(self, flow: http.HTTPFlow, method: str) -> str:
        """Returns the schema that has a method, or an empty text if the server has none. Raises NoSchema."""
        schemas = self._schemas.setdefault(Server.of(flow), [])
        if not any(method in schema.methods for schema in schemas):
            found = await self.schema_with(flow, method.partition("/")[0], is_service=True)
            if found and found not in schemas:
                schemas.append(found)
        return next((schema.text for schema in schemas if method in schema.methods), "")

    async def schema_with(self, flow: http.HTTPFlow, symbol: str, *, is_service: bool = False) -> Schema | None:
        """Asks about a service or a type, unless the server has answered that before. Raises NoSchema."""
        key = (Server.of(flow), symbol)
        while True:
            is_our_question = key not in self._asked
            if is_our_question:
                self._asked[key] = asyncio.create_task(self._try_asking(flow, symbol, is_service))
            answer = await asyncio.shield(self._asked[key])
            if not isinstance(answer, NoSchema):
                return answer
            if is_our_question or not isinstance(answer, Refused):  # else this call may have a better credential
                raise type(answer)(*answer.args)

    def answer_about(self, flow: http.HTTPFlow, symbol: str) -> Schema | None:
        """Returns the schema with a symbol, if the server has given it already."""
        task = self._asked.get((Server.of(flow), symbol))
        answer = task.result() if task and task.done() and not task.cancelled() else None
        return answer if isinstance(answer, Schema) else None

    async def _try_asking(self, flow: http.HTTPFlow, symbol: str, is_service: bool) -> Schema | NoSchema | None:
        """Returns the server's schema, or why it gave none. If that may change, a later call asks again."""
        key = (Server.of(flow), symbol)
        try:
            async with asyncio.timeout(PATIENCE):
                return await _ask(flow, symbol, is_service)
        except TimeoutError:
            asyncio.get_running_loop().call_later(RETRY_AFTER, self._asked.pop, key)
            return NoSchema(f"did not answer gRPC reflection within {PATIENCE:g} s; --proto does without it")
        except Unreadable as error:
            return error
        except (OSError, NoSchema) as error:
            del self._asked[key]
            return error if isinstance(error, NoSchema) else NoSchema(_UNREACHED)
        except Exception as error:
            return NoSchema(f"gave a gRPC schema on which samewire failed ({type(error).__name__})")


async def _ask(flow: http.HTTPFlow, symbol: str, is_service: bool) -> Schema | None:
    """Asks the server to which a call goes, on a connection of our own."""
    server = Server.of(flow)
    fields = [(to_text(name).lower(), to_text(value)) for name, value in flow.request.headers.fields]
    metadata = tuple(each for each in fields if each[0] not in _NO_METADATA and not each[0].startswith("grpc-"))
    connection = await server.connect()
    try:
        if not await connection.greeting(2 * PATIENCE):
            raise NoSchema("got a gRPC call, but did not answer in HTTP/2")
        authority = flow.request.authority or server.name
        start = ((":method", "POST"), (":scheme", server.scheme), (":authority", authority))
        return await Inquiry(partial(_post, connection, start), metadata).schema_with(symbol, is_service=is_service)
    finally:
        connection.close()


class _Answer(Receiver):
    def __init__(self) -> None:
        self.headers: Headers = ()  # with the trailers
        self.body = bytearray()
        self.is_lost = False
        self.is_over = asyncio.Event()

    def on_headers(self, headers: Headers) -> None:
        self.headers += headers

    def on_data(self, data: bytes) -> None:
        self.body += data
        if len(self.body) > MAX_ANSWER:
            self.is_over.set()

    def on_end(self, trailers: Headers) -> None:
        self.on_headers(trailers)
        self.is_over.set()

    def on_failure(self, reason: str) -> None:
        self.is_lost = reason != RESET  # some servers reset a call that they have no handler for
        self.is_over.set()


async def _post(
    connection: ClientConnection, start: Headers, path: str, metadata: Headers, body: bytes
) -> tuple[Headers, bytes]:
    """Makes one call. Returns the headers and trailers of its answer, and the messages in their frames."""
    answer = _Answer()
    if connection.session.has_room:
        stream = connection.session.open(answer)
        head = (*start, (":path", path), ("content-type", "application/grpc"), ("te", "trailers"), *metadata)
        stream.send_whole(head, body)
        await answer.is_over.wait()
        stream.close()
    if answer.is_lost or not answer.is_over.is_set():
        raise NoSchema("was unavailable when it was asked for its gRPC schema")
    if len(answer.body) > MAX_ANSWER:
        raise Unreadable(f"gave a gRPC schema of more than {MAX_ANSWER >> 20} MB; --proto does without it")
    return answer.headers, bytes(answer.body)
