"""One request on its way, and the events that come back.

A buffered answer is one `response`, once it is complete. A stream is a `response`, `message`s and an `end`. Any failure
is an `end` whose error is a fixed text, so it can quote no secret. Unread events are bounded: past the limit, the
candidate waits.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

import h11

from samewire.bodies.compression import Undecodable
from samewire.bodies.framing import BodyReader, Content, stream_of
from samewire.model.events import UNREACHED, Event
from samewire.replayer.http1 import HEAD_LIMIT, has_body, headers_of, request_bytes
from samewire.replayer.pump import Channel
from samewire.replayer.websocket import WebSocket

UNREAD_LIMIT = 32 << 20
NO_ANSWER = "the connection closed without an answer"
CUT_SHORT = "the connection closed before the answer was complete"
NOT_HTTP = "the answer is not valid HTTP"
_EVENT_SIZE = 400  # what an empty event costs, in bytes


@lru_cache(maxsize=64)
def _outline(head: bool, upgrade: bool) -> h11.Request:
    """All that h11 must know of a request to read its answer."""
    headers = [("Host", "-"), *[("Upgrade", "websocket")] * upgrade]
    return h11.Request(method="HEAD" if head else "GET", target="/", headers=headers)


class Line:
    def __init__(self, request: Event, host: str, channel: Channel | None, release: Callable[[Channel], None]) -> None:
        """Send `request`. If the channel can carry another one afterwards, it is given to `release`."""
        self.events: deque[Event] = deque()
        self.head: Event | None = None  # the response, as soon as its headers are in
        self.answered = self.closed = False
        self._request, self._release = request, release
        self._sizes: deque[int] = deque()  # of the last events, of which those still in `events` are unread
        self._unread = 0
        self._reusable = False
        self._websocket: WebSocket | None = None
        if channel is None:
            self.events.append(self._end(UNREACHED))
            self.answered = self.closed = True
            return
        self._channel = channel
        if request.header("upgrade").lower() == "websocket":
            self._websocket = WebSocket(request.exchange, channel.send)
        self._parser = h11.Connection(h11.CLIENT, HEAD_LIMIT)
        self._parser.send(_outline(request.method == "HEAD", bool(self._websocket)))
        self._reader: BodyReader | None = None
        channel.receiver = self._receive
        channel.send(request_bytes(request, host, self._websocket.key if self._websocket else ""))

    def send(self, message: Event) -> None:
        """Send a WebSocket message, if the candidate is there to take it."""
        if (websocket := self._upgraded()) and not self.closed:
            websocket.send(message)

    def close(self, end: Event | None = None) -> None:
        """Leave as the client did: with the close frame of `end`, or by dropping the connection."""
        if self.closed:
            return
        self.closed = True
        if end and (websocket := self._upgraded()) and websocket.close(end):
            # Closing now, with anything unread, would reset the connection and could lose the frame.
            self._channel.receiver = lambda _: None if self._channel.unsent else self._channel.close()
            self._channel.resume()
        else:
            self._channel.close()

    def _upgraded(self) -> WebSocket | None:
        return self._websocket if self.head and self.head.stream == "websocket" else None

    def _receive(self, data: bytes) -> None:
        websocket = self._upgraded()
        self._deliver(websocket.feed(data) if websocket else self._read(data))

    def _deliver(self, events: Iterator[Event]) -> None:
        """Events are made one at a time, because a few compressed bytes can hold millions."""
        while not self.closed:
            while len(self._sizes) > len(self.events):
                self._unread -= self._sizes.popleft()
            if self._unread > UNREAD_LIMIT:
                self._channel.stall(lambda: self._deliver(events))
                return
            if (event := next(events, None)) is None:
                self._channel.resume()
                return
            self.events.append(event)
            self._sizes.append(len(event.body) + _EVENT_SIZE)
            self._unread += self._sizes[-1]
            self.answered = True
            if event.kind == "end" or (event.kind == "response" and not event.stream):
                self.closed = True
                if self._reusable:
                    self._release(self._channel)
                else:
                    self._channel.close()

    def _read(self, data: bytes) -> Iterator[Event]:
        try:
            if self._channel.broken:
                raise h11.RemoteProtocolError("reset")
            self._parser.receive_data(data)
            yield from self._parse()
        except Undecodable as error:
            yield self._end(str(error))
        except h11.ProtocolError:  # its message quotes the traffic
            if self._reader and self.head and self.head.stream:
                with suppress(Undecodable):
                    yield from map(self._message, self._reader.finish())
            lost = CUT_SHORT if self.head else NO_ANSWER if self._channel.established else UNREACHED
            yield self._end(NOT_HTTP if data else lost)

    def _parse(self) -> Iterator[Event]:
        while (part := self._parser.next_event()) is not h11.NEED_DATA:
            if type(part) is h11.Response:
                head = self._begin(part)
                if has_body(self._request.method, head.status) and head.header("content-length") != "0":
                    head.stream = stream_of(head)
                self._reader = BodyReader(head)
                if head.stream:
                    yield head
            elif type(part) is h11.Data and self._reader:
                yield from map(self._message, self._reader.feed(bytes(part.data)))
            elif type(part) is h11.EndOfMessage and self._reader and self.head:
                yield from self._finish(self.head, self._reader.finish())
            elif type(part) is not h11.InformationalResponse:
                raise h11.RemoteProtocolError("closed")
            elif part.status_code == 101 and self._websocket:
                yield from self._upgrade(self._begin(part), self._websocket)
                return

    def _begin(self, part: h11.Response | h11.InformationalResponse) -> Event:
        self.head = Event("response", self._request.exchange, time.time(), "daemon", status=part.status_code)
        self.head.headers = headers_of(part)
        return self.head

    def _upgrade(self, head: Event, websocket: WebSocket) -> Iterator[Event]:
        if not websocket.accepted_by(head):
            yield self._end("the WebSocket handshake has a wrong Sec-WebSocket-Accept")
            return
        head.stream = "websocket"
        yield head
        if early := self._parser.trailing_data[0]:
            yield from websocket.feed(early)

    def _finish(self, head: Event, rest: list[Content]) -> Iterator[Event]:
        # Servers often close after a 5xx without saying so.
        kept_open = self._parser.their_state is h11.DONE and head.status < 500
        self._reusable = kept_open and not (self._channel.unsent or any(self._parser.trailing_data))
        if head.stream:
            yield from map(self._message, rest)
            yield self._end()
        else:
            head.time = time.time()
            yield rest[0].into(head)

    def _message(self, content: Content) -> Event:
        return content.into(Event("message", self._request.exchange, time.time(), "daemon"))

    def _end(self, error: str = "") -> Event:
        return Event("end", self._request.exchange, time.time(), "daemon", error=error)
