"""The transport for HTTP, which chooses between its versions.

A request goes out in HTTP/1.1, however it was recorded, unless it needs HTTP/2 or the candidate speaks nothing else.
The first answer shows which kind of candidate it is, so one that speaks HTTP/1.1 is never sent a probe.
"""

import asyncio
from collections.abc import Coroutine
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from samewire.bodies.compression import Undecodable
from samewire.events import Request
from samewire.protocols.codecs import Codecs, needs_http2
from samewire.replayer.clock import Clock
from samewire.replayer.transports.answer import HttpAnswer
from samewire.replayer.transports.endpoint import Endpoint
from samewire.replayer.transports.http1 import Http1Client
from samewire.replayer.transports.interface import Pending, Transport

if TYPE_CHECKING:
    from samewire.replayer.transports.http2 import Http2Client

_PROBE = 3.0  # seconds for the answer to a probe


class HttpTransport(Transport):
    def __init__(
        self, url: str, ca: Path | None, timeout: float, codecs: Codecs, client_cert: Path | None = None
    ) -> None:
        self._endpoint, self._codecs = partial(Endpoint, url, ca, client_cert, timeout), codecs
        self._http1 = Http1Client(self._endpoint(alpn="http/1.1"))
        self.origin = self._http1.endpoint.origin
        self._only_http2 = False  # the candidate has shown that it speaks nothing else
        self._tasks: set[asyncio.Task[None]] = set()

    @cached_property
    def _http2(self) -> "Http2Client":
        from samewire.replayer.transports.http2 import Http2Client  # only HTTP/2 pays for importing h2

        return Http2Client(self._endpoint(alpn="h2"), self._in_background)

    async def is_ready(self) -> bool:
        if await self._http1.endpoint.is_listening():
            return True
        # A server with only HTTP/2 may refuse a TLS handshake that does not offer it.
        return self.origin.startswith("https:") and await self._http2.endpoint.is_listening()

    async def send(self, request: Request) -> Pending:
        answer = HttpAnswer(request, self._codecs)
        try:
            wire = self._codecs.wire_request(request)
        except Undecodable as error:
            answer.fail(str(error))
            return answer
        if self._only_http2 or needs_http2(request):
            await self._http2.send(wire, answer)
        elif self._http1.has_answered:
            await self._http1.send(wire, answer, answer.fail)
        else:
            await self._http1.send(wire, answer, lambda why: self._in_background(self._try_http2(wire, answer, why)))
        return answer

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._http1.pool.close()
        if "_http2" in self.__dict__:
            self._http2.close()

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _try_http2(self, wire: Request, answer: HttpAnswer, error: str) -> None:
        """Sends a request that failed in HTTP/1 again, if the candidate could not read it. Otherwise `error` stands."""
        if await self._speaks_only_http2() and not answer.closed:
            self._only_http2 = True
            await self._http2.send(wire, answer)
        else:
            answer.fail(error)

    async def _speaks_only_http2(self) -> bool:
        """Probes the candidate in both versions. One that speaks HTTP/1 too may have acted on the failed request."""
        if self._http1.has_answered or isinstance(await self._http2.session(_PROBE), str):
            return False
        probe = HttpAnswer(Request(0, 0, "peer", method="OPTIONS", target="*", protocol="HTTP/1.1"), self._codecs)
        await self._http1.send(probe.request, probe, probe.fail)
        has_ended = await Clock().wait_until(lambda: probe.answered, probe.changes, _PROBE)
        probe.close()
        return has_ended and not self._http1.has_answered
