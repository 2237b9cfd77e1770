"""Serves HTTP/2 on one connection from the candidate. A call is announced once its request is complete."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from samewire.bodies.compression import Undecodable
from samewire.events import End, Event, Headers, Message, Request, Response
from samewire.events.framing import EventReader, wire_body, wire_message
from samewire.http2 import Receiver, Session, Stream, response_block, split_block
from samewire.protocols.codecs import Codecs
from samewire.replayer.http1_bytes import has_body
from samewire.replayer.listeners.call import Call
from samewire.replayer.listeners.connection import Connection

AsRecorded = Callable[[str, str, Headers], Request]  # makes the head of a request from its method, target and headers


class Http2Caller:
    def __init__(
        self, connection: Connection, as_recorded: AsRecorded, codecs: Codecs, announce: Callable[[Call], object]
    ) -> None:
        self.as_recorded, self.codecs = as_recorded, codecs
        self._connection, self._announce = connection, announce
        self._outgoing: asyncio.Queue[bytes] = asyncio.Queue()
        self._answering: dict[asyncio.Task[None], Call] = {}

    async def serve(self) -> None:
        """Returns when the candidate closes the connection, or when reading is stopped."""
        writing = asyncio.create_task(self._write())
        session = Session(self._outgoing.put_nowait, lambda stream: _IncomingRequest(self, stream))
        try:
            while data := await self._connection.read():
                if not session.receive(data):
                    raise ConnectionError("the candidate sent something that is not HTTP/2")
            session.fail()
            for call in self._answering.values():
                call.drop()  # this comes after an answer that was given, which still goes out
            await asyncio.gather(*self._answering)
            self._outgoing.put_nowait(b"")
            await writing
        finally:
            for task in (writing, *self._answering):
                task.cancel()

    def take(self, request: Request, stream: Stream) -> None:
        """Announces a call, and sends its answer when that is given."""
        call = Call(request)
        task = asyncio.create_task(self._answer(call, stream))
        self._answering[task] = call
        task.add_done_callback(self._answering.pop)
        self._announce(call)

    async def _write(self) -> None:
        with suppress(OSError):  # the candidate did not wait for the answer
            while data := await self._outgoing.get():
                await self._connection.write(data)

    async def _answer(self, call: Call, stream: Stream) -> None:
        """Cancels the stream if the answer is not whole."""
        head = event = await call.next_event()
        with suppress(Undecodable):
            while isinstance(head, Response) and not (isinstance(event, End) and event.error):
                for each in self.codecs.to_wire(call.request, head, event):
                    _send(each, head, call.request.method, stream)
                if event.is_last:
                    return
                event = await call.next_event()
        stream.close()


def _send(event: Event, head: Response, method: str, stream: Stream) -> None:
    if isinstance(event, Message):
        stream.send(wire_message(event, head.stream))
    elif not isinstance(event, Response):
        stream.end(trailers=event.trailers)
    elif event.stream:
        stream.send_headers(response_block(event))
    else:
        body = wire_body(event) if has_body(method, event.status) else b""
        stream.send_whole(response_block(event), body, event.trailers)


class _IncomingRequest(Receiver):
    """Reads one request. One that is unreadable, or never completed, still becomes a call, so that it is judged."""

    _head: Request

    def __init__(self, caller: Http2Caller, stream: Stream) -> None:
        self._caller, self._stream = caller, stream
        self._reader: EventReader | None = None

    def on_headers(self, headers: Headers) -> None:
        pseudo, headers = split_block(headers)
        if ":authority" in pseudo and all(name != "host" for name, _ in headers):
            headers = (("Host", pseudo[":authority"]), *headers)
        head = self._caller.as_recorded(pseudo.get(":method", ""), pseudo.get(":path", ""), headers)
        self._head = head.replace(protocol="HTTP/2.0")
        with suppress(Undecodable):
            self._reader = self._caller.codecs.reader(self._head, self._head)

    def on_data(self, data: bytes) -> None:
        if self._reader:
            self._read(self._reader.feed(data))

    def on_end(self, trailers: Headers) -> None:
        events = self._read(self._reader.finish(trailers)) if self._reader else []
        request = events[-1] if events else self._head
        assert isinstance(request, Request)
        self._caller.take(request, self._stream)

    def on_failure(self, reason: str) -> None:
        self._caller.take(self._head, self._stream)

    def _read(self, events: Iterable[Event]) -> list[Event]:
        try:
            return list(events)
        except Undecodable:
            self._reader = None
            return []
