"""Copies bytes between the client and the server.

Each direction has a thread with blocking calls. The client may have given us a pipe, a socket, a terminal or a file.
asyncio would refuse the last, and make the others non-blocking for everybody who shares them.
"""

import asyncio
import os
import select
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

Observer = Callable[[bytes], Coroutine[Any, Any, None]]

_CHUNK = 1 << 16


class Copier:
    """Copies from one descriptor to another, and closes both at the end, so that each side sees the other leave.

    `observe` runs on the event loop for each piece, and with no bytes at the end. It is queued there before the piece
    is passed on, so a request is always seen before its answer. With `hold`, the piece also waits until it has run.
    """

    def __init__(self, source: int, sink: int, observe: Observer, *, hold: bool) -> None:
        self.done = asyncio.Event()
        self._source, self._sink, self._observe, self._hold = source, sink, observe, hold
        self._loop = asyncio.get_running_loop()
        self._stop_asked, self._ask_stop = os.pipe()
        threading.Thread(target=self._run, name="samewire stdio", daemon=True).start()

    def stop_when_empty(self) -> None:
        """Takes an empty source for its end. A child of the server may hold the pipe open long after the server."""
        os.close(self._ask_stop)

    def _run(self) -> None:
        with suppress(CancelledError, RuntimeError):  # the loop has ended, and the process is about to
            try:
                self._copy()
            finally:
                _close(self._source)
                _close(self._sink)
                self._loop.call_soon_threadsafe(self.done.set)

    def _copy(self) -> None:
        while True:
            data = self._read()
            observed = asyncio.run_coroutine_threadsafe(self._observe(data), self._loop)
            if self._hold:
                observed.result()
            passed_on = self._write(data)
            observed.result()  # so that no more than one piece ever waits for the loop
            if not data or not passed_on:
                return

    def _read(self) -> bytes:
        with suppress(OSError):
            while self._source in select.select([self._source, self._stop_asked], [], [])[0]:
                with suppress(BlockingIOError):
                    return os.read(self._source, _CHUNK)
        return b""

    def _write(self, data: bytes) -> bool:
        """Returns False if the reader has left."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._sink, rest) :]
            except BlockingIOError:  # the client made the descriptor non-blocking
                select.select([], [self._sink], [])
            except OSError:
                return False
        return True


def _close(descriptor: int) -> None:
    """Closes what a descriptor leads to, but keeps its number taken, so that no later file becomes our stdout."""
    with open(os.devnull, "r+b") as null:
        os.dup2(null.fileno(), descriptor, inheritable=False)
