"""A connection that a listener has accepted.

TLS can begin at any point, after its first bytes were read to see what they are. The TLS of asyncio cannot be given
bytes that were read already, so this runs OpenSSL on buffers.
"""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

_READ_SIZE = 1 << 16


class Connection:
    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._loop = asyncio.get_running_loop()
        self._unread = b""
        self._tls: ssl.SSLObject | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    async def read(self) -> bytes:
        """Returns the next bytes, or none at the end. A reset counts as the end."""
        if self._unread:
            data, self._unread = self._unread, b""
            return data
        try:
            if tls := self._tls:
                return await self._drive_tls(lambda: tls.read(_READ_SIZE))
            return await self._loop.sock_recv(self._socket, _READ_SIZE)
        except OSError:
            return b""

    async def peek(self) -> bytes:
        """Returns the next bytes, and leaves them for `read`."""
        self._unread = await self.read()
        return self._unread

    def unread(self, data: bytes) -> None:
        self._unread = data + self._unread

    async def write(self, data: bytes) -> None:
        if self._tls:
            self._tls.write(data)
            data = self._outgoing.read()
        await self._loop.sock_sendall(self._socket, data)

    async def start_tls(self, context: ssl.SSLContext) -> None:
        if self._tls:
            raise ConnectionError("TLS inside TLS is not served")
        self._incoming.write(self._unread)
        self._unread = b""
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        await self._drive_tls(self._tls.do_handshake)

    def stop_reading(self) -> None:
        """Makes a waiting `read` return, as at the end."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RD)

    def close(self) -> None:
        self._socket.close()

    async def _drive_tls(self, operation: Callable[[], T]) -> T:
        """Repeats an operation of OpenSSL, feeding it from the socket, until it succeeds or fails."""
        while True:
            try:
                return operation()
            except ssl.SSLWantReadError:
                pass
            finally:
                if self._outgoing.pending:
                    await self._loop.sock_sendall(self._socket, self._outgoing.read())
            data = await self._loop.sock_recv(self._socket, _READ_SIZE)
            if data:
                self._incoming.write(data)
            else:
                self._incoming.write_eof()
