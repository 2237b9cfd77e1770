"""Connections that carry one request at a time, and their reuse.

A request is never repeated, so one sent on a connection that the server is just closing would be a false alarm. A
connection is therefore reused only while that is safe.
"""

import asyncio
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

from samewire.replayer.transports.endpoint import Endpoint

_IDLE_LIMIT = 1.0  # seconds, which is below the keep-alive time of common servers (gunicorn: 2 s)
_PROBATION = 0.03  # seconds before the first reuse: some servers close after each answer without saying so
_READ_SIZE = 1 << 18


class Connection(asyncio.BufferedProtocol):
    """One socket. Its `receiver` is given what arrives, and `b""` once if the other side ends it."""

    def __init__(self, buffer: memoryview, all_open: set["Connection"]) -> None:
        self.receiver: Callable[[bytes], None] = lambda _: self.drop()  # nothing is due before a request
        self.was_reset = False  # if so, its end does not complete a body
        self.has_ended = False
        self._buffer, self._all_open = buffer, all_open

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._descriptor = transport.get_extra_info("socket").fileno()
        self._is_plain = transport.get_extra_info("ssl_object") is None
        self._all_open.add(self)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self.receiver(bytes(self._buffer[:nbytes]))

    def eof_received(self) -> None:
        self._end()

    def connection_lost(self, exc: Exception | None) -> None:
        self._all_open.discard(self)
        if exc and self._is_plain:
            with suppress(OSError):  # a server may refuse an upload midway, and its answer is still there to read
                while data := os.read(self._descriptor, _READ_SIZE):
                    self.receiver(data)
        self.was_reset = exc is not None
        self._end()

    def write(self, data: bytes) -> None:
        if not self._socket.is_closing():
            self._socket.write(data)

    def has_unsent(self) -> bool:
        return not self._socket.is_closing() and self._socket.get_write_buffer_size() > 0

    def is_usable(self) -> bool:
        """Whether it is open and silent. The socket itself is asked, since the loop may not have looked for a while."""
        if self.has_ended or self._socket.is_closing():
            return False
        poller = select.poll()
        poller.register(self._descriptor, select.POLLIN)
        return not poller.poll(0)

    def set_paused(self, paused: bool) -> None:
        if self._socket.is_closing():
            return
        if paused:
            self._socket.pause_reading()
        else:
            self._socket.resume_reading()

    def close(self) -> None:
        """Closes once all that was written has gone out."""
        if not self._socket.is_closing():
            self._socket.close()

    def drop(self) -> None:
        """Closes at once, and tells the receiver nothing more."""
        self.has_ended = True
        self.receiver = lambda _: None
        if self in self._all_open:
            self._socket.abort()

    def _end(self) -> None:
        if not self.has_ended:
            self.has_ended = True
            self.receiver(b"")


class Pool:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._buffer = memoryview(bytearray(_READ_SIZE))  # shared, since what is read is copied out at once
        self._open: set[Connection] = set()
        self._idle: dict[Connection, float] = {}  # since when
        self._keeps_alive: bool | None = None  # whether the server leaves a connection open, once that is known

    async def acquire(self) -> Connection | None:
        """Returns an idle connection or a new one, or None if the candidate cannot be reached."""
        while self._idle:
            connection, since = self._idle.popitem()
            if self._keeps_alive is None:
                await asyncio.sleep(since + _PROBATION - time.monotonic())
            if not connection.is_usable():
                self._discard(connection, since)
            elif self._keeps_alive is False or time.monotonic() - since >= _IDLE_LIMIT:
                connection.drop()
            else:
                self._keeps_alive = True
                return connection
        connection = Connection(self._buffer, self._open)
        return connection if await self._endpoint.connect(connection) else None

    def release(self, connection: Connection) -> None:
        """Takes back a connection that can carry another request."""
        if self._keeps_alive is False:
            connection.drop()
        else:
            self._idle[connection] = time.monotonic()
            connection.receiver = partial(self._discard, connection, self._idle[connection])

    def close(self) -> None:
        for connection in list(self._open):
            connection.drop()

    def _discard(self, connection: Connection, since: float, _: bytes = b"") -> None:
        """Gives up an idle connection that was closed, or was sent bytes that answer nothing."""
        connection.drop()
        self._idle.pop(connection, None)
        if time.monotonic() - since < _IDLE_LIMIT:  # too soon for a server that keeps connections alive
            self._keeps_alive = False
