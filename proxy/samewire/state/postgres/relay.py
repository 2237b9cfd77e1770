"""Stands between a build and a server on this machine, and counts the statements that pass.

It speaks to the server without TLS. If the server offers TLS, so does the relay, since some drivers insist on it.
"""

import asyncio
import functools
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

_TLS, _GSSAPI = 80877103, 80877104  # how a client asks for each, in place of the protocol's version


class Relay:
    def __init__(self, host: str, port: int, offers_tls: bool) -> None:
        self.statements = 0
        self._host, self._port = host, port
        self._on_socket = host.startswith("/")
        self._tls = _self_signed() if offers_tls else None

    @contextmanager
    def listening(self) -> Iterator[tuple[str, int]]:
        """Yields its host and port. A socket stays a socket, in a private folder: a server may trust whoever calls."""
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="samewire-")) if self._on_socket else ""
            loop = asyncio.new_event_loop()
            stack.callback(loop.call_soon_threadsafe, loop.stop)  # first, since a signal may come as the thread starts
            threading.Thread(target=_run, args=[loop], name="samewire relay", daemon=True).start()
            if folder:
                starting = asyncio.start_unix_server(self._serve, f"{folder}/.s.PGSQL.{self._port}")
            else:
                starting = asyncio.start_server(self._serve, "127.0.0.1", 0)
            server = asyncio.run_coroutine_threadsafe(starting, loop).result()
            stack.callback(lambda: asyncio.run_coroutine_threadsafe(_stop(server), loop).result())
            yield (folder, self._port) if folder else server.sockets[0].getsockname()

    async def _serve(self, from_build: asyncio.StreamReader, to_build: asyncio.StreamWriter) -> None:
        with ExitStack() as stack, suppress(OSError, EOFError, ValueError, asyncio.CancelledError):
            stack.callback(to_build.close)
            head = await from_build.readexactly(8)
            while (wish := int.from_bytes(head[4:])) in (_TLS, _GSSAPI):
                if wish == _TLS and self._tls:
                    to_build.write(b"S")
                    await to_build.start_tls(self._tls)
                else:
                    to_build.write(b"N")
                head = await from_build.readexactly(8)
            if self._on_socket:
                from_server, to_server = await asyncio.open_unix_connection(f"{self._host}/.s.PGSQL.{self._port}")
            else:
                from_server, to_server = await asyncio.open_connection(self._host, self._port)
            stack.callback(to_server.close)
            to_server.write(head)
            asking = asyncio.create_task(self._count(from_build, to_server, int.from_bytes(head[:4]) - 8))
            stack.callback(asking.cancel)
            while data := await from_server.read(65536):
                to_build.write(data)
                await to_build.drain()

    async def _count(self, from_build: asyncio.StreamReader, to_server: asyncio.StreamWriter, start: int) -> None:
        """After the first, a message is a letter and its length. `start` is where in `unread` the next one begins."""
        unread = b""
        with suppress(OSError):
            while data := await from_build.read(65536):
                unread += data
                while start + 5 <= len(unread):
                    if unread[start] in b"QE":  # Query and Execute
                        self.statements += 1
                    start += 1 + int.from_bytes(unread[start + 1 : start + 5])
                unread, start = unread[start:], max(0, start - len(unread))
                to_server.write(data)
                await to_server.drain()
        to_server.close()


@functools.cache
def _self_signed() -> ssl.SSLContext:
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
    from mitmproxy.certs import create_ca

    key, certificate = create_ca("samewire", "samewire", 2048)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        file.write(certificate.public_bytes(Encoding.PEM))
        context.load_cert_chain(file.name)
    return context


def _run(loop: asyncio.AbstractEventLoop) -> None:
    with closing(loop):
        loop.run_forever()


async def _stop(server: asyncio.Server) -> None:
    server.close()
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
