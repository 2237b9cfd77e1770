"""Chooses between the versions of HTTP.

A request goes out in HTTP/1.1, however it was recorded, unless it needs HTTP/2 or the candidate speaks nothing else.
The first answer shows which kind of candidate it is, so one that speaks HTTP/1.1 is never sent a probe.
"""

import asyncio
import enum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from samewire.events import UNREACHED, End, Message, Request
from samewire.protocols.codecs import Codecs, needs_http2
from samewire.replayer.transports.endpoint import Endpoint
from samewire.replayer.transports.http1 import Http1Transport
from samewire.replayer.transports.http1_answer import NOT_HTTP
from samewire.replayer.transports.interface import NO_ANSWER, Pending, Transport

if TYPE_CHECKING:
    from samewire.replayer.transports.http2 import Http2Transport

_PROBE = 3.0  # seconds for the answer to a probe


class _Speaks(enum.Enum):
    UNKNOWN = enum.auto()
    HTTP1 = enum.auto()
    ONLY_HTTP2 = enum.auto()


class HttpTransport(Transport):
    def __init__(self, url: str, ca: Path | None, timeout: float, codecs: Codecs) -> None:
        self._url, self._ca, self._timeout, self._codecs = url, ca, timeout, codecs
        self._http1 = Http1Transport(Endpoint(url, ca, timeout), codecs)
        self.origin = self._http1.origin
        self._speaks = _Speaks.UNKNOWN
        self._relays: set[asyncio.Task[None]] = set()

    @cached_property
    def _http2(self) -> "Http2Transport":
        from samewire.replayer.transports.http2 import Http2Transport  # only HTTP/2 pays for importing h2

        return Http2Transport(Endpoint(self._url, self._ca, self._timeout, alpn=("h2",)), self._codecs)

    async def is_ready(self) -> bool:
        """A server with only HTTP/2 may refuse a TLS handshake that does not offer it."""
        return await self._http1.is_ready() or (self.origin.startswith("https:") and await self._http2.is_ready())

    async def send(self, request: Request) -> Pending:
        if self._speaks is _Speaks.ONLY_HTTP2 or needs_http2(request):
            return await self._http2.send(request)
        pending = await self._http1.send(request)
        if self._speaks is _Speaks.HTTP1:
            return pending
        relayed = _Relayed(pending)
        task = asyncio.create_task(self._relay(request, relayed))
        self._relays.add(task)
        task.add_done_callback(self._relays.discard)
        return relayed

    async def close(self) -> None:
        for task in self._relays:
            task.cancel()
        await self._http1.close()
        if "_http2" in self.__dict__:
            await self._http2.close()

    async def _relay(self, request: Request, relayed: "_Relayed") -> None:
        """Passes an answer on. If the candidate could not read the request, that goes out again in HTTP/2."""
        if not await _went_unanswered(relayed.source):
            if relayed.source.answered:
                self._speaks = _Speaks.HTTP1
        elif await self._speaks_only_http2() and not relayed.closed:
            self._speaks = _Speaks.ONLY_HTTP2
            relayed.source = await self._http2.send(request)
        await relayed.pass_on()

    async def _speaks_only_http2(self) -> bool:
        """A server that speaks both may have acted on the request before it failed, so it must not get that again."""
        if not await self._http2.is_spoken(_PROBE):
            return False
        probe = await self._http1.send(Request(0, 0, "peer", method="OPTIONS", target="*", protocol="HTTP/1.1"))
        try:
            return await asyncio.wait_for(_went_unanswered(probe), _PROBE)
        except TimeoutError:
            return False
        finally:
            probe.close()


async def _went_unanswered(pending: Pending) -> bool:
    """Waits for the first event, and says that no HTTP/1 came."""
    while not pending.events and not pending.closed:
        await pending.changes.next_change()
    first = pending.events[0] if pending.events else None
    return isinstance(first, End) and first.error in (NO_ANSWER, NOT_HTTP, UNREACHED)


class _Relayed(Pending):
    """Stands for a request whose `source` may still be exchanged for another."""

    def __init__(self, source: Pending) -> None:
        super().__init__()
        self.source = source

    async def pass_on(self) -> None:
        while not self.closed:
            if self.source.events and not self.is_full:
                self.deliver(self.source.take())
            else:
                await self.source.changes.next_change()
        self.source.close()

    def send(self, message: Message) -> None:
        self.source.send(message)

    def _hang_up(self, end: End | None) -> None:
        self.source.close(end)
        self.source.changes.notify()

    def _resume(self) -> None:
        self.source.changes.notify()
