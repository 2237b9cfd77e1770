"""A client's HTTP/2 session on an asyncio socket."""

import asyncio
from typing import cast

from samewire.http2.session import Http2Session


class ClientConnection(asyncio.Protocol):
    """Speaks HTTP/2 from its first byte. Connect it, await `greeting`, and then open streams on its `session`."""

    session: Http2Session

    def __init__(self) -> None:
        self._settled = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self.session = Http2Session(self._write)

    def data_received(self, data: bytes) -> None:
        # A server's first frame is SETTINGS. h2 would take `HTTP/1.1 400` for the start of a long frame, and wait.
        is_http1 = not self.session.greeted and data.startswith(b"HTTP/")
        if is_http1 or not self.session.receive(data):
            self.close()
        elif self.session.greeted:
            self._settled.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.session.fail()
        self._settled.set()

    async def greeting(self, seconds: float) -> bool:
        """Returns whether the server answers in HTTP/2. If it does not, the connection is closed."""
        try:
            await asyncio.wait_for(self._settled.wait(), seconds)
        except TimeoutError:
            self.close()
        return self.session.greeted

    def close(self) -> None:
        self.session.is_ending = True
        self._socket.abort()

    def _write(self, data: bytes) -> None:
        if not self._socket.is_closing():
            self._socket.write(data)
