"""The transport for HTTP/2: by prior knowledge in cleartext, and by ALPN over TLS."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from samewire.bodies.compression import Undecodable
from samewire.events import UNREACHED, End, Event, Headers, Message, Request, Response
from samewire.events.framing import EventReader, wire_body
from samewire.http2 import heads, session
from samewire.http2.client import ClientConnection
from samewire.model.text import to_bytes
from samewire.protocols.codecs import Codecs
from samewire.protocols.grpc import deadlines
from samewire.replayer.http1_bytes import has_body
from samewire.replayer.transports.endpoint import Endpoint
from samewire.replayer.transports.interface import NO_ANSWER, Pending, Transport

NOT_HTTP2 = "the candidate does not speak HTTP/2"

_GREETING = 10.0  # seconds in which a server that speaks HTTP/2 says so
_TRIES = 3  # for a request that the server says it has not seen


class Http2Transport(Transport):
    def __init__(self, endpoint: Endpoint, codecs: Codecs) -> None:
        self.origin = endpoint.origin
        self._endpoint, self._codecs = endpoint, codecs
        self._connections: list[ClientConnection] = []
        self._resending: set[asyncio.Task[None]] = set()

    async def is_ready(self) -> bool:
        return await self._endpoint.is_listening()

    async def is_spoken(self, seconds: float) -> bool:
        """Whether the candidate speaks HTTP/2."""
        return isinstance(await self._session(seconds), session.Http2Session)

    async def send(self, request: Request) -> Pending:
        try:
            pending = _Http2Pending(request, self._codecs, self.origin, self._resend)
        except Undecodable as error:
            return Pending.failed(End(request.exchange, time.time(), "daemon", error=str(error)))
        await self._start(pending)
        return pending

    async def close(self) -> None:
        for task in self._resending:
            task.cancel()
        for connection in self._connections:
            connection.close()

    async def _start(self, pending: "_Http2Pending") -> None:
        opened = await self._session(_GREETING)
        if isinstance(opened, str):
            pending.fail(opened)
        elif not pending.closed:
            pending.start(opened)

    def _resend(self, pending: "_Http2Pending") -> None:
        task = asyncio.create_task(self._start(pending))
        self._resending.add(task)
        task.add_done_callback(self._resending.discard)

    async def _session(self, seconds: float) -> session.Http2Session | str:
        """Returns a session with room for a stream, or else why there is none."""
        for connection in list(self._connections):
            if connection.session.has_room:
                return connection.session
            if connection.session.is_ending and not connection.session.streams:
                connection.close()
                self._connections.remove(connection)
        connection = ClientConnection()
        if not await self._endpoint.connect(connection):
            return UNREACHED
        self._connections.append(connection)
        if not await connection.greeting(seconds):
            return NOT_HTTP2
        return connection.session if connection.session.has_room else NO_ANSWER


class _Http2Pending(Pending, session.Receiver):
    """One exchange. Raises Undecodable if the request cannot be written."""

    def __init__(
        self, request: Request, codecs: Codecs, origin: str, resend: Callable[["_Http2Pending"], None]
    ) -> None:
        super().__init__()
        self._request, self._codecs, self._resend = request, codecs, resend
        wire = codecs.wire_request(request)
        body = wire_body(wire)
        self._head_block = heads.request_block(wire, origin, len(body))
        self._trailers = heads.clean(wire.trailers)
        # What has been sent is kept until the answer begins, in case the server has not seen it.
        self._sent, self._sent_all = bytearray(body), not request.stream
        self._tries = 0
        self._stream: session.Stream | None = None
        self._deadline = deadlines.Deadline(request)
        self._reader: EventReader | None = None
        self._unparsed: deque[Iterator[Event]] = deque()

    def start(self, opened: session.Http2Session) -> None:
        self._tries += 1
        self._stream = stream = opened.open(self)
        is_bare = self._sent_all and not self._sent and not self._trailers
        stream.send_headers(self._head_block, end=is_bare)
        if not self._sent_all:
            stream.send(bytes(self._sent))
        elif not is_bare:
            stream.end(bytes(self._sent), self._trailers)

    def send(self, message: Message) -> None:
        """Sends a message of a request that streams. An empty one ends that request."""
        try:
            data = b"".join(to_bytes(each.body) for each in self._codecs.to_wire(self._request, self._request, message))
        except Undecodable as error:
            self.fail(str(error))
            return
        self._sent_all = not data
        if not self._reader:
            self._sent += data
        if self._stream and data:
            self._stream.send(data)
        elif self._stream:
            self._stream.end()

    def fail(self, error: str) -> None:
        self._add(self._broken_off(error))

    def on_headers(self, headers: Headers) -> None:
        pseudo, headers = heads.split(headers)
        status = pseudo.get(":status", "")
        if not (status.isascii() and status.isdigit() and len(status) == 3):
            self.fail(session.INVALID)
            return
        head = Response(self._request.exchange, time.time(), "daemon", status=int(status), headers=headers)
        has_content = has_body(self._request.method, head.status) and head.header("content-length") != "0"
        try:
            self._reader = self._codecs.reader(self._request, head, has_body=has_content)
        except Undecodable as error:
            self.fail(str(error))
            return
        self._sent.clear()
        self._add(iter(self._reader.begin()))

    def on_data(self, data: bytes) -> None:
        if self._reader:
            self._add(self._reader.feed(data))

    def on_end(self, trailers: Headers) -> None:
        if self._reader:
            self._add(map(self._deadline.in_plain_terms, self._reader.finish(trailers)))

    def on_failure(self, reason: str) -> None:
        self._stream = None
        if reason == session.UNSEEN and not self._reader and self._tries < _TRIES:
            self._resend(self)
        elif reason == session.RESET and self._deadline.has_passed:
            if not self._reader:
                self.on_headers(deadlines.HEAD)
            self.on_end(deadlines.EXCEEDED)
        else:
            self.fail(NO_ANSWER if reason == session.LOST and not self._reader else reason)

    def _broken_off(self, error: str) -> Iterator[Event]:
        if self._reader:
            with suppress(Undecodable):
                yield from self._reader.unfinished()
        yield self._end(error)

    def _add(self, events: Iterator[Event]) -> None:
        self._unparsed.append(events)
        self._resume()

    def _resume(self) -> None:
        while self._unparsed and not self.closed and not self.is_full:
            try:
                event = next(self._unparsed[0], None)
            except Undecodable as error:
                event = self._end(str(error))
            if event is None:
                self._unparsed.popleft()
            else:
                self.deliver(event)
        if self.closed:
            self._hang_up(None)
        elif self._stream:
            self._stream.set_paused(self.is_full)

    def _hang_up(self, end: End | None) -> None:
        if self._stream:
            self._stream.close()
            self._stream = None

    def _end(self, error: str) -> End:
        return End(self._request.exchange, time.time(), "daemon", error=error)
