"""The listening sockets of `--dependency`, and the life of the connections that they accept."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from samewire.model.errors import Unverified
from samewire.protocols.codecs import Codecs
from samewire.replayer.listeners.call import Call
from samewire.replayer.listeners.connection import Connection
from samewire.replayer.listeners.http1 import Caller
from samewire.settings import Dependency

if TYPE_CHECKING:
    from samewire.replayer.listeners.certificates import Certificates

_LAST_ANSWERS = 1.0  # seconds that the candidate gets, at the end, to take the answers that were given


class Listeners:
    """Hands each call that the candidate makes to `answer`."""

    def __init__(
        self, dependencies: Sequence[Dependency], confdir: Path | None, codecs: Codecs, answer: Callable[[Call], None]
    ) -> None:
        self._dependencies, self._confdir, self._codecs = dependencies, confdir, codecs
        # It runs outside the connection's task, so that an error in it ends the replay and not just the connection.
        self._announce = lambda call: asyncio.get_running_loop().call_soon(answer, call)
        self._callers: dict[asyncio.Task[None], Caller] = {}

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        if any(not dependency.url for dependency in self._dependencies):
            _ = self._certificates  # now, so that a candidate started next finds the CA's file
        with ExitStack() as sockets:
            for dependency in self._dependencies:
                server = sockets.enter_context(_listen(dependency))
                loop.add_reader(server, self._accept, server, dependency)
                sockets.callback(loop.remove_reader, server)
            yield
        for caller in self._callers.values():
            caller.dismiss()
        if self._callers:  # those that take longer are cancelled with the loop
            await asyncio.wait(list(self._callers), timeout=_LAST_ANSWERS)

    @cached_property
    def _certificates(self) -> "Certificates":
        from samewire.replayer.listeners.certificates import Certificates  # only TLS pays for importing mitmproxy

        return Certificates(self._confdir)

    def _tls_context(self, host: str) -> ssl.SSLContext:
        return self._certificates.context(host)

    def _accept(self, server: socket.socket, dependency: Dependency) -> None:
        try:
            sock, address = server.accept()
            sock.setblocking(False)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:  # the candidate has left already
            return
        caller = Caller(Connection(sock), address[0], dependency, self._tls_context, self._codecs, self._announce)
        task = asyncio.create_task(caller.serve())
        self._callers[task] = caller
        task.add_done_callback(self._callers.pop)


def _listen(dependency: Dependency) -> socket.socket:
    family = socket.AF_INET6 if ":" in dependency.host else socket.AF_INET
    try:
        server = socket.create_server((dependency.host, dependency.port), family=family, backlog=512)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise Unverified(f"--dependency cannot listen on {dependency.host}:{dependency.port}: {why}") from None
    server.setblocking(False)
    return server
