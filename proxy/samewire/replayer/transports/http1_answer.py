"""Turns the bytes of one HTTP/1 answer into events, without I/O. Interim answers, such as 103, are passed over."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING

import h11

from samewire.bodies.compression import Undecodable
from samewire.events import End, Event, Headers, Request, Response
from samewire.events.framing import EventReader
from samewire.protocols.codecs import NO_SCHEMAS, Codecs
from samewire.replayer.http1_bytes import HEAD_LIMIT, has_body, headers_of
from samewire.replayer.transports.http1_quick import QuickAnswer
from samewire.replayer.transports.interface import CUT_SHORT, NO_ANSWER

if TYPE_CHECKING:
    from samewire.replayer.transports.websocket import WebSocket

NOT_HTTP = "the answer is not valid HTTP"
WRONG_ACCEPT = "the WebSocket handshake has a wrong Sec-WebSocket-Accept"


class AnswerReader:
    def __init__(self, request: Request, offered: WebSocket | None, codecs: Codecs = NO_SCHEMAS) -> None:
        self.websocket: WebSocket | None = None  # the one that was offered, once the candidate has accepted it
        self.keeps_alive = False  # once the answer is whole: whether the connection can carry another request
        self._request, self._offered, self._codecs = request, offered, codecs
        self._status = 0
        self._reader: EventReader | None = None  # once the head has come
        self._quick: QuickAnswer | None = None
        self._may_be_quick = request.method != "HEAD" and not offered  # until the first bytes have come

    def feed(self, data: bytes) -> Iterator[Event]:
        """Yields the events that `data` completes."""
        if self.websocket:
            yield from self.websocket.feed(data)
        elif quick := self._fed_quickly(data):
            yield from self._events_of_quick(quick)
        else:
            yield from self._parse(data)

    def end(self, was_reset: bool) -> Iterator[Event]:
        """Yields the events that the end of the connection completes."""
        if self.websocket:
            yield from self.websocket.feed(b"")
        elif was_reset or self._quick:
            yield from self._fail(CUT_SHORT if self._reader else NO_ANSWER)
        else:
            yield from self._parse(b"")

    def _fed_quickly(self, data: bytes) -> QuickAnswer | None:
        """Gives `data` to the quick parser and returns it, if this answer is one that it takes."""
        if self._quick:
            self._quick.feed(data)
        elif self._may_be_quick:
            self._may_be_quick, quick = False, QuickAnswer()
            self._quick = quick if quick.begin(data) else None
        return self._quick

    def _events_of_quick(self, quick: QuickAnswer) -> Iterator[Event]:
        try:
            if not self._reader:
                yield from self._begin(quick.status, tuple(quick.headers))
            pieces, quick.pieces = quick.pieces, []
            for piece in pieces:
                yield from self._read_body(piece)
            if quick.is_complete:
                yield from self._finish((), quick.stays_open)
        except Undecodable as error:
            yield self._end(str(error))

    @cached_property
    def _parser(self) -> h11.Connection:
        parser = h11.Connection(h11.CLIENT, HEAD_LIMIT)
        parser.send(_outline(self._request.method == "HEAD", self._offered is not None))
        return parser

    def _parse(self, data: bytes) -> Iterator[Event]:
        try:
            self._parser.receive_data(data)
            while not self.websocket and (part := self._parser.next_event()) is not h11.NEED_DATA:
                yield from self._events_of(part)
        except Undecodable as error:
            yield self._end(str(error))
        except h11.ProtocolError:  # its message quotes the traffic
            lost = CUT_SHORT if self._reader else NO_ANSWER
            yield from self._fail(NOT_HTTP if data else lost)

    def _events_of(self, part: object) -> Iterator[Event]:
        if type(part) is h11.Response:
            yield from self._begin(part.status_code, headers_of(part))
        elif type(part) is h11.Data:
            yield from self._read_body(bytes(part.data))
        elif type(part) is h11.EndOfMessage:
            stays_open = self._parser.their_state is h11.DONE and not any(self._parser.trailing_data)
            yield from self._finish(headers_of(part), stays_open)
        elif type(part) is not h11.InformationalResponse:
            raise h11.RemoteProtocolError("closed")
        elif part.status_code == 101 and self._offered:
            yield from self._upgrade(headers_of(part), self._offered)

    def _begin(self, status: int, headers: Headers) -> Iterator[Event]:
        head = Response(self._request.exchange, time.time(), "daemon", status=status, headers=headers)
        has_content = has_body(self._request.method, status) and head.header("content-length") != "0"
        self._status, self._reader = status, self._codecs.reader(self._request, head, has_body=has_content)
        yield from self._reader.begin()

    def _read_body(self, data: bytes) -> Iterator[Event]:
        assert self._reader
        return self._reader.feed(data)

    def _finish(self, trailers: Headers, stays_open: bool) -> Iterator[Event]:
        assert self._reader
        events = list(self._reader.finish(trailers))
        self.keeps_alive = stays_open and self._status < 500  # servers often close after a 5xx without saying so
        yield from events

    def _upgrade(self, headers: Headers, websocket: WebSocket) -> Iterator[Event]:
        head = Response(self._request.exchange, time.time(), "daemon", status=101, headers=headers, stream="websocket")
        if not websocket.accepted_by(head):
            yield self._end(WRONG_ACCEPT)
            return
        self.websocket = websocket
        yield head
        if early := self._parser.trailing_data[0]:
            yield from websocket.feed(early)

    def _fail(self, error: str) -> Iterator[Event]:
        """Ends the answer with an error, after the message that a stream was in the middle of."""
        if self._reader:
            with suppress(Undecodable):
                yield from self._reader.unfinished()
        yield self._end(error)

    def _end(self, error: str = "") -> End:
        return End(self._request.exchange, time.time(), "daemon", error=error)


@cache
def _outline(is_head: bool, upgrades: bool) -> h11.Request:
    """Returns all that h11 must know of a request to read its answer."""
    headers = [("Host", "-"), ("Upgrade", "websocket")] if upgrades else [("Host", "-")]
    return h11.Request(method="HEAD" if is_head else "GET", target="/", headers=headers)
