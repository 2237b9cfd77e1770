"""The transport for HTTP/1.1, and for the WebSockets that begin as such a request."""

import time
from collections import deque
from collections.abc import Iterator

from samewire.bodies.compression import Undecodable
from samewire.events import UNREACHED, End, Event, Message, Request
from samewire.protocols.codecs import NO_SCHEMAS, Codecs
from samewire.replayer.http1_bytes import request_bytes
from samewire.replayer.transports.endpoint import Endpoint
from samewire.replayer.transports.http1_answer import AnswerReader
from samewire.replayer.transports.interface import Pending, Transport
from samewire.replayer.transports.pool import Connection, Pool


class Http1Transport(Transport):
    def __init__(self, endpoint: Endpoint, codecs: Codecs = NO_SCHEMAS) -> None:
        self.origin = endpoint.origin
        self._endpoint, self._codecs = endpoint, codecs
        self._pool = Pool(endpoint)

    async def is_ready(self) -> bool:
        return await self._endpoint.is_listening()

    async def send(self, request: Request) -> Pending:
        try:
            wire = self._codecs.wire_request(request)
        except Undecodable as error:
            return Pending.failed(End(request.exchange, time.time(), "daemon", error=str(error)))
        connection = await self._pool.acquire()
        if connection is None:
            return Pending.failed(End(request.exchange, time.time(), "daemon", error=UNREACHED))
        websocket = None
        if request.header("upgrade").lower() == "websocket":
            from samewire.replayer.transports.websocket import WebSocket  # only these pay for importing wsproto

            websocket = WebSocket(request.exchange, connection.write)
        pending = _Http1Pending(AnswerReader(request, websocket, self._codecs), connection, self._pool)
        connection.write(request_bytes(wire, self._endpoint.authority, websocket.key if websocket else ""))
        return pending

    async def close(self) -> None:
        self._pool.close()


class _Http1Pending(Pending):
    def __init__(self, reader: AnswerReader, connection: Connection, pool: Pool) -> None:
        super().__init__()
        self._reader, self._connection, self._pool = reader, connection, pool
        # Events are made one at a time, because a few compressed bytes can hold millions.
        self._unparsed: deque[Iterator[Event]] = deque()
        self._paused = False
        if connection.has_ended:  # the server closed it as soon as it was made
            self._receive(b"")
        else:
            connection.receiver = self._receive

    def send(self, message: Message) -> None:
        if self._reader.websocket:
            self._reader.websocket.send(message)

    def _hang_up(self, end: End | None) -> None:
        websocket = self._reader.websocket
        if end and websocket and websocket.close(end):
            # Closing now, with anything unread, would reset the connection and could lose the frame.
            self._connection.receiver = lambda _: self._connection.close()
            self._set_paused(False)
        else:
            self._connection.drop()

    def _receive(self, data: bytes) -> None:
        self._unparsed.append(self._reader.feed(data) if data else self._reader.end(self._connection.was_reset))
        self._resume()

    def _resume(self) -> None:
        while self._unparsed and not self.closed and not self.is_full:
            event = next(self._unparsed[0], None)
            if event is None:
                self._unparsed.popleft()
            else:
                self.deliver(event)
        self._set_paused(self.is_full and not self.closed)
        if not self.closed:
            return
        if self._reader.keeps_alive and not self._connection.has_unsent():
            self._pool.release(self._connection)
        else:
            self._connection.drop()

    def _set_paused(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            self._connection.set_paused(paused)
