"""Watches over the build of one run: that it comes up, that it stays, and that it goes."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from samewire.model.errors import Unverified
from samewire.replayer.processes import Command, started
from samewire.replayer.transports import Transport
from samewire.settings import ReplaySettings

_PAUSE = 0.05  # seconds between two looks at the candidate
_LOOKS = 20  # a process and its port take a moment to go, and need not go together


class Candidate:
    """The build of one run. With `must_survive`, it has to last for the whole run, and no longer."""

    def __init__(
        self, transport: Transport, settings: ReplaySettings, hide: Callable[[str], str], must_survive: bool
    ) -> None:
        self._transport, self._settings, self._hide, self._must_survive = transport, settings, hide, must_survive
        self._command: Command | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs `--start`, if that is given. On any way out it closes the transport, and then ends the command."""
        async with AsyncExitStack() as stack:
            if self._settings.start and not self._transport.runs_command:
                if await self._transport.is_ready():  # a stale build would answer in the candidate's place
                    raise Unverified(f"something already listens at {self._transport.origin}, before --start has run")
                self._command = await stack.enter_async_context(started(self._settings.start, self._hide))
            stack.push_async_callback(self._transport.close)
            yield
        if self._must_survive and self._command:
            await self._check_port_freed(self._command)

    async def wait_until_ready(self) -> None:
        """Raises `Unverified` if the command ends first, or `--wait` runs out."""
        seconds = self._settings.wait
        deadline = time.monotonic() + seconds
        while True:
            if self._command:
                await self._command.check()
            if await self._transport.is_ready():
                return
            if time.monotonic() >= deadline:
                raise Unverified(f"nothing listens at {self._transport.origin} after {seconds:g} s (--wait)")
            await asyncio.sleep(_PAUSE)

    async def check_alive(self) -> None:
        """Raises `Unverified` if a build that must survive is gone. Call it after a step has failed."""
        if not self._must_survive:
            return
        await asyncio.sleep(_PAUSE)
        if await self._transport.is_ready():
            return
        gone = f"no longer listens at {self._transport.origin}"
        if not self._command:
            raise Unverified(f"it {gone}")
        for _ in range(_LOOKS):
            await self._command.check()
            await asyncio.sleep(_PAUSE)
        raise self._command.failure(gone)

    def warnings(self) -> list[str]:
        """Describes the processes on stdio that died. If they had to survive, it raises `Unverified` instead."""
        deaths = self._transport.deaths(self._hide)
        if deaths and self._must_survive:
            raise Unverified(deaths[0])
        return deaths

    async def _check_port_freed(self, command: Command) -> None:
        """Raises `Unverified` if something still listens: `compare` starts the next build at the same address."""
        for _ in range(_LOOKS):
            if not await self._transport.is_ready():
                return
            await asyncio.sleep(_PAUSE)
        raise command.failure(f"left its port taken: a process outside its group listens at {self._transport.origin}")
