"""Sends requests in HTTP/2: by prior knowledge in cleartext, and by ALPN over TLS."""

from collections.abc import Callable, Coroutine
from typing import Any

from samewire import http2
from samewire.bodies.compression import Undecodable
from samewire.events import UNREACHED, End, Headers, Message, Request
from samewire.model.text import to_bytes
from samewire.protocols.grpc import deadlines
from samewire.replayer.http1_bytes import body_bytes
from samewire.replayer.transports.answer import Channel, HttpAnswer
from samewire.replayer.transports.endpoint import Endpoint
from samewire.replayer.transports.interface import NO_ANSWER

NOT_HTTP2 = "the candidate does not speak HTTP/2"

_GREETING = 10.0  # seconds in which a server that speaks HTTP/2 says so
_TRIES = 3  # for a request that the server says it has not seen


class Http2Client:
    def __init__(self, endpoint: Endpoint, in_background: Callable[[Coroutine[Any, Any, None]], None]) -> None:
        self.endpoint, self.in_background = endpoint, in_background
        self._connections: list[http2.ClientConnection] = []

    async def send(self, wire: Request, answer: HttpAnswer) -> None:
        answer.channel = exchange = _Exchange(self, wire, answer)
        await exchange.start()

    async def session(self, seconds: float) -> http2.Session | str:
        """Returns a session with room for a stream, or else why there is none. A new one gets `seconds` to begin."""
        for connection in list(self._connections):
            if connection.session.has_room:
                return connection.session
            if connection.session.is_ending and not connection.session.streams:
                connection.close()
                self._connections.remove(connection)
        connection = http2.ClientConnection()
        if not await self.endpoint.connect(connection):
            return UNREACHED
        self._connections.append(connection)
        if not await connection.greeting(seconds):
            return NOT_HTTP2
        return connection.session if connection.session.has_room else NO_ANSWER

    def close(self) -> None:
        for connection in self._connections:
            connection.close()


class _Exchange(Channel, http2.Receiver):
    """One request and its answer. If the server says that it has not seen the request, that goes on another stream."""

    def __init__(self, client: Http2Client, wire: Request, answer: HttpAnswer) -> None:
        self._client, self._answer = client, answer
        body = body_bytes(wire)
        self._head, self._trailers = http2.request_block(wire, client.endpoint.origin, len(body)), wire.trailers
        # What has been sent is kept until the answer begins, in case the server has not seen it.
        self._sent, self._sent_all = bytearray(body), not answer.request.stream
        self._tries = 0
        self._stream: http2.Stream | None = None
        self._deadline = deadlines.Deadline(answer.request)

    async def start(self) -> None:
        """Opens a stream, and sends as much of the request as there is so far."""
        session = await self._client.session(_GREETING)
        if isinstance(session, str):
            self._answer.fail(session)
        elif not self._answer.closed:
            self._tries += 1
            self._stream = session.open(self)
            if self._sent_all:
                self._stream.send_whole(self._head, bytes(self._sent), self._trailers)
            else:
                self._stream.send_headers(self._head)
                self._stream.send(bytes(self._sent))

    def send(self, message: Message) -> None:
        """Sends a message of a request that streams. An empty one ends that request."""
        request = self._answer.request
        try:
            data = b"".join(to_bytes(each.body) for each in self._answer.codecs.to_wire(request, request, message))
        except Undecodable as error:
            self._answer.fail(str(error))
            return
        self._sent_all = not data
        if not self._answer.reader:
            self._sent += data
        if self._stream and data:
            self._stream.send(data)
        elif self._stream:
            self._stream.end()

    def set_paused(self, paused: bool) -> None:
        if self._stream:
            self._stream.set_paused(paused)

    def close(self, end: End | None) -> None:
        if self._stream:
            self._stream.close()

    def on_headers(self, headers: Headers) -> None:
        pseudo, headers = http2.split_block(headers)
        status = pseudo.get(":status", "")
        self._sent.clear()
        if status.isascii() and status.isdigit() and len(status) == 3:
            self._answer.begin(int(status), headers)
        else:
            self._answer.fail(http2.INVALID)

    def on_data(self, data: bytes) -> None:
        if reader := self._answer.reader:
            self._answer.add(reader.feed(data))

    def on_end(self, trailers: Headers) -> None:
        if reader := self._answer.reader:
            self._answer.add(map(self._deadline.in_plain_terms, reader.finish(trailers)))

    def on_failure(self, reason: str) -> None:
        self._stream, has_begun = None, bool(self._answer.reader)
        if reason == http2.UNSEEN and not has_begun and self._tries < _TRIES:
            self._client.in_background(self.start())
        elif reason == http2.RESET and self._deadline.has_passed:
            if not has_begun:
                self.on_headers(deadlines.HEAD)
            self.on_end(deadlines.EXCEEDED)
        else:
            self._answer.fail(NO_ANSWER if reason == http2.LOST and not has_begun else reason)
