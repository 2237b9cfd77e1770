"""The client's side of a WebSocket, without I/O.

Fragments and pings are framing: they are joined and answered here, and never become events.
"""

import base64
import os
import time
from collections.abc import Callable, Iterator

from wsproto import events as frames
from wsproto.connection import CLIENT, Connection, ConnectionState
from wsproto.utilities import generate_accept_token

from samewire.events import End, Event, Message, Response
from samewire.events.contents import Collector
from samewire.events.framing import BODY_LIMIT
from samewire.model.text import to_bytes

DROPPED = 1006  # the close code for a connection that ended without a close frame


class WebSocket:
    def __init__(self, exchange: int, write: Callable[[bytes], None]) -> None:
        self.key = base64.b64encode(os.urandom(16)).decode()
        self._exchange, self._write = exchange, write
        self._codec = Connection(CLIENT)
        self._fragments = Collector(BODY_LIMIT)

    def accepted_by(self, response: Response) -> bool:
        return response.header("sec-websocket-accept") == generate_accept_token(self.key.encode()).decode()

    def feed(self, data: bytes) -> Iterator[Event]:
        """Yields the events that `data` completes. No data is the end of the connection."""
        if not data:
            yield End(self._exchange, time.time(), "daemon", status=DROPPED)
            return
        self._codec.receive_data(data)
        for frame in self._codec.events():
            if isinstance(frame, frames.Ping):
                self._send(frame.response())
            elif isinstance(frame, frames.TextMessage | frames.BytesMessage):
                yield from self._join(frame)
            elif isinstance(frame, frames.CloseConnection):
                yield self._closed_by(frame)
                return

    def send(self, message: Message) -> None:
        data = to_bytes(message.body, message.charset)
        self._send(frames.BytesMessage(data) if message.binary else frames.TextMessage(data.decode(errors="replace")))

    def close(self, end: End) -> bool:
        """Sends the close frame that `end` stands for. Returns False if the client had sent none."""
        if end.status == DROPPED or not 1000 <= end.status < 5000:
            return False
        self._send(frames.CloseConnection(end.status, to_bytes(end.body).decode(errors="replace") or None))
        return True

    def _join(self, frame: frames.TextMessage | frames.BytesMessage) -> Iterator[Message]:
        """Adds a fragment, and yields the message if that was its last."""
        self._fragments.add(frame.data.encode() if isinstance(frame.data, str) else bytes(frame.data))
        if frame.message_finished:
            content, self._fragments = self._fragments.content(), Collector(BODY_LIMIT)
            binary = isinstance(frame, frames.BytesMessage)
            yield content.into(Message(self._exchange, time.time(), "daemon", binary=binary))

    def _closed_by(self, frame: frames.CloseConnection) -> End:
        is_invalid = self._codec.state is ConnectionState.OPEN  # wsproto reports a bad frame as a close
        self._send(frames.CloseConnection(frame.code))
        end = End(self._exchange, time.time(), "daemon", status=int(frame.code))
        if is_invalid:
            return end.replace(error="a WebSocket frame was not valid")
        return end.replace(body=frame.reason or "")

    def _send(self, frame: frames.Event) -> None:
        state = self._codec.state
        answers_a_close = isinstance(frame, frames.CloseConnection) and state is ConnectionState.REMOTE_CLOSING
        if answers_a_close or state is ConnectionState.OPEN:
            self._write(self._codec.send(frame))
