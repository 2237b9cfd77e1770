"""One thread's wait on every socket of a replay, and a socket that never blocks it.

Whatever the caller waits for, all connections are served, so an open stream or a long upload cannot stall another.
"""

import selectors
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

_READ, _WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_PIECE = 1 << 16  # more than a TLS record, so no byte waits inside OpenSSL where the selector cannot see it


class Pump:
    def __init__(self) -> None:
        self.on_wake: Callable[[], None] = lambda: None
        self.selector = selectors.DefaultSelector()
        self.stalled: list[Callable[[], None]] = []  # readers that stopped; each is tried again before a wait
        self._bell, self._button = socket.socketpair()
        self._button.setblocking(False)
        self.selector.register(self._bell, _READ, self._woken)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.selector.close()
        self._bell.close()
        self._button.close()

    def until(self, done: Callable[[], bool], seconds: float) -> bool:
        """Serve all sockets until `done()`, or for `seconds`. Even with no time at all, they are polled once."""
        deadline = time.monotonic() + seconds
        while not done():
            if self.stalled:
                stalled, self.stalled = self.stalled, []
                for resume in stalled:
                    resume()
                if done():
                    break
            for key, _ in self.selector.select(min(max(deadline - time.monotonic(), 0), 3600)):
                key.data()
            if time.monotonic() >= deadline:
                return done()
        return True

    def wake(self) -> None:
        """Have `on_wake` run in the pump's thread. Any thread may call this."""
        with suppress(OSError):  # full, so a wake is pending; or closed
            self._button.send(b".")

    def _woken(self) -> None:
        self._bell.recv(_PIECE)
        self.on_wake()


class Channel:
    """A connected socket. `receiver` is given what arrives, and `b""` once if the other side ends it."""

    def __init__(self, pump: Pump, sock: socket.socket) -> None:
        self.receiver: Callable[[bytes], None] = lambda _: None
        self.established = not isinstance(sock, ssl.SSLSocket)
        self.closed = False
        self.broken = False  # it ended by a reset, so its end does not complete a body
        self.unsent = bytearray()
        self._pump, self._socket = pump, sock
        self._reading, self._watched = True, 0
        sock.setblocking(False)

    def send(self, data: bytes) -> None:
        self.unsent += data
        self._write()

    def poll(self) -> None:
        """Do all that can be done without waiting."""
        if self.unsent and not self.closed:
            self._write()
        if self.closed or not (self.established and self._reading):
            return
        try:
            data = self._socket.recv(_PIECE)
        except _NOT_YET:
            return
        except OSError:
            data, self.broken = b"", True
        if not data:
            self.close()
        self.receiver(data)

    def stall(self, retry: Callable[[], None]) -> None:
        self._reading = False
        self._pump.stalled.append(retry)
        self._watch()

    def resume(self) -> None:
        self._reading = True
        self._watch()

    def close(self) -> None:
        self.closed = True
        self._watch()
        self._socket.close()

    def _write(self) -> None:
        try:
            if not self.established and isinstance(self._socket, ssl.SSLSocket):
                self._socket.do_handshake()
                self.established = True
            while self.unsent:
                del self.unsent[: self._socket.send(self.unsent[:_PIECE])]
        except _NOT_YET as wait:
            self._watch(writing=not isinstance(wait, ssl.SSLWantReadError))
            return
        except OSError:
            self.unsent.clear()  # a server may refuse an upload midway: its answer is still there to read
            if not self.established:
                self.close()
                self.receiver(b"")
        self._watch()

    def _watch(self, writing: bool | None = None) -> None:
        writing = bool(self.unsent) if writing is None else writing
        wanted = 0 if self.closed else _READ * self._reading | _WRITE * writing
        if wanted != self._watched:
            if self._watched:
                self._pump.selector.unregister(self._socket)
            if wanted:
                self._pump.selector.register(self._socket, wanted, self.poll)
            self._watched = wanted
