"""The client's side of a WebSocket, without I/O.

Fragments and pings are framing: they are joined and answered here, and never become events.
"""

import base64
import os
import time
from collections.abc import Callable, Iterator

from wsproto import events
from wsproto.connection import CLIENT, Connection, ConnectionState
from wsproto.utilities import generate_accept_token

from samewire.bodies.framing import BODY_LIMIT, Collector
from samewire.model.events import Event, to_bytes

DROPPED = 1006  # the close code for a connection that ended without a close frame


class WebSocket:
    def __init__(self, exchange: int, write: Callable[[bytes], None]) -> None:
        self.key = base64.b64encode(os.urandom(16)).decode()
        self._exchange, self._write = exchange, write
        self._frames = Connection(CLIENT)
        self._message = Collector(BODY_LIMIT)

    def accepted_by(self, response: Event) -> bool:
        return response.header("sec-websocket-accept") == generate_accept_token(self.key.encode()).decode()

    def feed(self, data: bytes) -> Iterator[Event]:
        """The events that `data` completes. No data is the end of the connection."""
        if not data:
            yield Event("end", self._exchange, time.time(), "daemon", status=DROPPED)
            return
        self._frames.receive_data(data)
        for frame in self._frames.events():
            if isinstance(frame, events.Ping):
                self._send(frame.response())
            elif isinstance(frame, events.Message):
                binary = not isinstance(frame.data, str)
                self._message.add(frame.data if binary else frame.data.encode())
                if frame.message_finished:
                    content, self._message = self._message.content(), Collector(BODY_LIMIT)
                    yield content.into(Event("message", self._exchange, time.time(), "daemon", binary=binary))
            elif isinstance(frame, events.CloseConnection):
                end = Event("end", self._exchange, time.time(), "daemon", status=int(frame.code))
                if self._frames.state is ConnectionState.OPEN:  # wsproto reports a bad frame as a close
                    end.error = "a WebSocket frame was not valid"
                else:
                    end.body = frame.reason or ""
                self._send(events.CloseConnection(frame.code))
                yield end
                return

    def send(self, message: Event) -> None:
        data = to_bytes(message.body)
        self._send(events.BytesMessage(data) if message.binary else events.TextMessage(data.decode(errors="replace")))

    def close(self, end: Event) -> bool:
        """Send the close frame that `end` stands for, if it stands for one."""
        if end.status == DROPPED or not 1000 <= end.status < 5000:
            return False
        self._send(events.CloseConnection(end.status, to_bytes(end.body).decode(errors="replace") or None))
        return True

    def _send(self, frame: events.Event) -> None:
        closing = isinstance(frame, events.CloseConnection) and self._frames.state is ConnectionState.REMOTE_CLOSING
        if closing or self._frames.state is ConnectionState.OPEN:
            self._write(self._frames.send(frame))
