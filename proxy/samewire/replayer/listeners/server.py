"""The listening sockets of `--dependency`, and the life of the connections that they accept."""

import asyncio
import os
import socket
import ssl
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from samewire.model.errors import Unverified
from samewire.protocols.codecs import NO_SCHEMAS, Codecs
from samewire.replayer.listeners.call import Call
from samewire.replayer.listeners.connection import Connection
from samewire.replayer.listeners.http1 import Caller
from samewire.settings import Dependency

if TYPE_CHECKING:
    from samewire.replayer.listeners.certificates import Certificates

_LAST_ANSWERS = 1.0  # seconds that the candidate gets, at the end, to take the answers that were given


class Listeners:
    def __init__(self, dependencies: Sequence[Dependency], confdir: Path | None, codecs: Codecs = NO_SCHEMAS) -> None:
        self._dependencies, self._confdir, self._codecs = dependencies, confdir, codecs
        self._waiting: deque[Call] = deque()  # calls that came while there was nobody to answer them
        self._answer: Callable[[Call], None] | None = None
        self._callers: dict[asyncio.Task[None], Caller] = {}
        self._sockets = ExitStack()

    async def __aenter__(self) -> Self:
        loop = asyncio.get_running_loop()
        if any(not dependency.url for dependency in self._dependencies):
            _ = self._certificates  # now, so that a candidate started next finds the CA's file
        with ExitStack() as sockets:
            for dependency in self._dependencies:
                server = sockets.enter_context(_listen(dependency))
                loop.add_reader(server, self._accept, server, dependency)
                sockets.callback(loop.remove_reader, server)
            self._sockets = sockets.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sockets.close()
        if not self._callers:
            return
        for caller in self._callers.values():
            caller.dismiss()
        _done, stuck = await asyncio.wait(list(self._callers), timeout=_LAST_ANSWERS)
        for task in stuck:
            task.cancel()

    @contextmanager
    def passing_calls_to(self, answer: Callable[[Call], None]) -> Iterator[None]:
        """Has `answer` called with each call, beginning with those that have waited."""
        self._answer = answer
        try:
            self._pass_on()
            yield
        finally:
            self._answer = None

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

    def _announce(self, call: Call) -> None:
        self._waiting.append(call)
        # Outside the connection's task, so that an error in answering ends the replay and not just the connection.
        asyncio.get_running_loop().call_soon(self._pass_on)

    def _pass_on(self) -> None:
        while self._answer and self._waiting:
            self._answer(self._waiting.popleft())


def _listen(dependency: Dependency) -> socket.socket:
    family = socket.AF_INET6 if ":" in dependency.host else socket.AF_INET
    try:
        server = socket.create_server((dependency.host, dependency.port), family=family, backlog=512)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise Unverified(f"--dependency cannot listen on {dependency.host}:{dependency.port}: {why}") from None
    server.setblocking(False)
    return server
