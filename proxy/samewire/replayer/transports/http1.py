"""Sends requests in HTTP/1.1, also those that open a WebSocket. h11 parses the answers."""

import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import h11

from samewire.events import UNREACHED, End, Headers, Message, Request, Response
from samewire.replayer.http1_bytes import HEAD_LIMIT, headers_of, request_bytes
from samewire.replayer.transports.answer import Channel, HttpAnswer
from samewire.replayer.transports.endpoint import Endpoint
from samewire.replayer.transports.interface import CUT_SHORT, NO_ANSWER
from samewire.replayer.transports.pool import Connection, Pool

if TYPE_CHECKING:
    from samewire.replayer.transports.websocket import WebSocket

NOT_HTTP = "the answer is not valid HTTP"
WRONG_ACCEPT = "the WebSocket handshake has a wrong Sec-WebSocket-Accept"


class Http1Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self.pool = endpoint, Pool(endpoint)
        self.has_answered = False  # the candidate has shown that it speaks HTTP/1

    async def send(self, wire: Request, answer: HttpAnswer, fail: Callable[[str], None]) -> None:
        """Sends a request. If no complete answer comes, `fail` is told why."""
        connection = await self.pool.acquire()
        if connection is None:
            fail(UNREACHED)
        else:
            _Exchange(self, connection, answer, fail).start(wire)


class _Exchange(Channel):
    """One request and its answer, for as long as they use a connection."""

    def __init__(
        self, client: Http1Client, connection: Connection, answer: HttpAnswer, fail: Callable[[str], None]
    ) -> None:
        self._client, self._connection, self._answer, self._fail = client, connection, answer, fail
        self._parser = h11.Connection(h11.CLIENT, HEAD_LIMIT)
        self._websocket: WebSocket | None = None
        self._is_upgraded = False  # the candidate has accepted the WebSocket
        self._status = 0

    def start(self, wire: Request) -> None:
        if wire.header("upgrade").lower() == "websocket":
            from samewire.replayer.transports.websocket import WebSocket  # only these pay for importing wsproto

            self._websocket = WebSocket(wire.exchange, self._connection.write)
        key = self._websocket.key if self._websocket else ""
        self._connection.write(request_bytes(wire, self._client.endpoint.authority, key))
        self._parser.send(_outline(wire.method == "HEAD", bool(key)))
        self._answer.channel, self._connection.receiver = self, self._receive
        if self._connection.has_ended:  # the server closed it as soon as it was made
            self._receive(b"")

    def send(self, message: Message) -> None:
        if self._websocket and self._is_upgraded:
            self._websocket.send(message)

    def set_paused(self, paused: bool) -> None:
        self._connection.set_paused(paused)

    def close(self, end: End | None) -> None:
        if end and self._websocket and self._is_upgraded and self._websocket.close(end):
            # Closing now, with anything unread, would reset the connection and could lose the frame.
            self._connection.receiver = lambda _: self._connection.close()
            self._connection.set_paused(False)
        else:
            self._connection.drop()

    def _receive(self, data: bytes) -> None:
        """Takes the next bytes of the connection, or none at its end."""
        if self._websocket and self._is_upgraded:
            self._answer.add(self._websocket.feed(data))
        elif self._connection.was_reset:
            self._break_off()
        else:
            try:
                self._parse(data)
            except h11.ProtocolError:  # its message quotes the traffic
                self._break_off(NOT_HTTP if data else "")

    def _parse(self, data: bytes) -> None:
        """Hands on each part that the data completes. Interim answers, such as 103, are passed over."""
        answer, parser = self._answer, self._parser
        parser.receive_data(data)
        while answer.channel is self and not self._is_upgraded and (part := parser.next_event()) is not h11.NEED_DATA:
            if type(part) is h11.Response:
                self._client.has_answered, self._status = True, part.status_code
                answer.begin(part.status_code, headers_of(part))
            elif type(part) is h11.Data and answer.reader:
                answer.add(answer.reader.feed(bytes(part.data)))
            elif type(part) is h11.EndOfMessage and answer.reader:
                self._release_connection()
                answer.add(answer.reader.finish(headers_of(part)))
            elif type(part) is not h11.InformationalResponse:
                self._break_off()
            elif part.status_code == 101 and self._websocket:
                self._upgrade(headers_of(part), self._websocket)

    def _release_connection(self) -> None:
        """Gives the connection back to the pool, if it can carry another request."""
        self._answer.channel = Channel()
        stays_open = self._parser.their_state is h11.DONE and not any(self._parser.trailing_data)
        # Servers often close after a 5xx without saying so.
        if stays_open and self._status < 500 and not self._connection.has_unsent():
            self._connection.set_paused(False)
            self._client.pool.release(self._connection)
        else:
            self._connection.drop()

    def _upgrade(self, headers: Headers, websocket: "WebSocket") -> None:
        self._client.has_answered = True
        exchange = self._answer.request.exchange
        head = Response(exchange, time.time(), "daemon", status=101, headers=headers, stream="websocket")
        if not websocket.accepted_by(head):
            self._break_off(WRONG_ACCEPT)
            return
        self._is_upgraded = True
        self._answer.add([head])
        if first_frames := self._parser.trailing_data[0]:
            self._receive(first_frames)

    def _break_off(self, error: str = "") -> None:
        """Ends the exchange with an error. By default, that says that the connection closed too soon."""
        self._answer.channel = Channel()
        self._connection.drop()
        self._fail(error or (CUT_SHORT if self._answer.reader else NO_ANSWER))


@cache
def _outline(is_head: bool, upgrades: bool) -> h11.Request:
    """Returns all that h11 must know of a request to read its answer."""
    headers = [("Host", "-"), ("Upgrade", "websocket")] if upgrades else [("Host", "-")]
    return h11.Request(method="HEAD" if is_head else "GET", target="/", headers=headers)
