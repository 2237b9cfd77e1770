"""Turns the parts of an HTTP answer into events. HTTP/1 and HTTP/2 differ only in how they find those parts."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from samewire.bodies.compression import Undecodable
from samewire.events import End, Event, Headers, Message, Request, Response
from samewire.events.framing import EventReader
from samewire.protocols.codecs import Codecs
from samewire.replayer.http1_bytes import has_body
from samewire.replayer.transports.interface import Pending


class Channel:
    """What carries a request and its answer: an HTTP/1 connection, or an HTTP/2 stream. This base does nothing."""

    def send(self, message: Message) -> None:
        """Sends a client's message, on a WebSocket or in a request that streams."""

    def set_paused(self, paused: bool) -> None:
        """Stops reading from the candidate, or reads on."""

    def close(self, end: End | None) -> None:
        """Leaves the exchange: as the client did, if its `end` is given, or else abruptly."""


class HttpAnswer(Pending):
    """The answer to one request. Its channel calls `begin`, and then adds what the `reader` makes of the body."""

    def __init__(self, request: Request, codecs: Codecs) -> None:
        super().__init__()
        self.request, self.codecs = request, codecs
        self.channel = Channel()
        self.reader: EventReader | None = None  # once the head has come
        self._undelivered: deque[Iterator[Event]] = deque()
        self._paused = False

    def begin(self, status: int, headers: Headers) -> None:
        """Takes the head."""
        head = Response(self.request.exchange, time.time(), "daemon", status=status, headers=headers)
        has_content = has_body(self.request.method, status) and head.header("content-length") != "0"
        try:
            self.reader = self.codecs.reader(self.request, head, has_body=has_content)
        except Undecodable as error:
            self.fail(str(error))
        else:
            self.add(self.reader.begin())

    def add(self, events: Iterable[Event]) -> None:
        """Delivers events while there is room. They are made one by one: a few compressed bytes can hold millions."""
        self._undelivered.append(iter(events))
        self._resume()

    def fail(self, error: str) -> None:
        """Ends the answer with an error, after the message that a stream was in the middle of."""
        self.add(self._broken_off(error))

    def send(self, message: Message) -> None:
        self.channel.send(message)

    def _broken_off(self, error: str) -> Iterator[Event]:
        if self.reader:
            with suppress(Undecodable):
                yield from self.reader.unfinished()
        yield End(self.request.exchange, time.time(), "daemon", error=error)

    def _resume(self) -> None:
        while self._undelivered and not self.closed and not self.is_full:
            try:
                event = next(self._undelivered[0], None)
            except Undecodable as error:
                event = End(self.request.exchange, time.time(), "daemon", error=str(error))
            if event is None:
                self._undelivered.popleft()
            else:
                self.deliver(event)
        if self.closed:
            self._hang_up(None)
        elif self._paused != self.is_full:
            self._paused = self.is_full
            self.channel.set_paused(self._paused)

    def _hang_up(self, end: End | None) -> None:
        channel, self.channel = self.channel, Channel()
        self._undelivered.clear()
        channel.close(end)
