"""Watches over the build of one run: that it comes up, that it stays, and that it goes."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress

from samewire.events import Request, Response
from samewire.model.errors import NotStarted, Unverified
from samewire.replayer.clock import Clock
from samewire.replayer.processes import Command, Launch, started
from samewire.replayer.target import overridden
from samewire.replayer.transports import Transport
from samewire.settings import ReplaySettings

_PAUSE = 0.05  # seconds between two looks at the candidate
_LOOKS = 20  # a process and its port take a moment to go, and need not go together
_WAIT_FOR_URL, _WAIT_FOR_COMMAND = 10.0, 120.0  # seconds, without `--wait`; a command may have migrations to run
_SAY_EVERY = 10  # seconds
_SHOWN_ANSWER = 200  # characters


async def run_setup(settings: ReplaySettings, launch: Launch, hide: Callable[[str], str]) -> None:
    """Runs `--setup`, for as long as it takes. It must not find a source of `--state`, which it could migrate."""
    sources = {name: None for name, source in settings.state if os.environ.get(name) == source}
    async with started(settings.setup, hide, launch.adding(sources), "--setup") as command:
        if await command.wait():
            raise NotStarted(await command.describe_end())


class Candidate:
    """The build of one run. With `must_survive`, it has to last for the whole run, and no longer."""

    def __init__(
        self,
        transport: Transport,
        settings: ReplaySettings,
        launch: Launch,
        hide: Callable[[str], str],
        must_survive: bool,
    ) -> None:
        self._transport, self._settings, self._launch = transport, settings, launch
        self._hide, self._must_survive = hide, must_survive
        self._command: Command | None = None
        self._was_ready = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs `--start`. On any way out it closes the transport, runs `--stop`, and ends what is left of the build."""
        async with AsyncExitStack() as stack:
            if self._settings.start and not self._transport.runs_command:
                if await self._transport.is_ready():  # a stale build would answer in the candidate's place
                    raise Unverified(f"something already listens at {self._transport.origin}, before --start has run")
                command = started(self._settings.start, self._hide, self._launch)
                self._command = await stack.enter_async_context(command)
            if self._settings.stop:
                await stack.enter_async_context(self._stopped_afterwards())
            stack.push_async_callback(self._transport.close)
            yield
        if self._must_survive and self._command:
            await self._check_port_freed(self._command)

    async def wait_until_ready(self) -> None:
        """Raises `NotStarted` if the command fails first, or `--wait` runs out."""
        seconds = self._settings.wait
        if seconds is None:
            seconds = _WAIT_FOR_COMMAND if self._command else _WAIT_FOR_URL
        began, next_word = time.monotonic(), _SAY_EVERY
        while True:
            await self._check_command(NotStarted)
            lack = await self._what_it_lacks(began + seconds - time.monotonic())
            if not lack:
                self._was_ready = True
                return
            waited = time.monotonic() - began
            if waited >= seconds:
                late = f"after {seconds:g} s (--wait)"
                if self._command:
                    raise NotStarted(self._command.describe(f"was not ready {late}: {lack}"))
                raise NotStarted(f"{lack} {late}")
            if waited >= next_word:
                from samewire import logs  # structlog is slow to import, and most builds are ready sooner

                logs.get(self._settings.log_format).info(f"still waiting, {waited:.0f} s of {seconds:g}: {lack}")
                next_word = int(waited) + _SAY_EVERY
            await asyncio.sleep(_PAUSE + waited / 100)  # a slow build's log is not flooded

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
            await self._check_command(Unverified)
            await asyncio.sleep(_PAUSE)
        raise Unverified(self._command.describe(gone))

    def warnings(self) -> list[str]:
        """Describes the processes on stdio that died. If they had to survive, it raises `Unverified` instead."""
        deaths = self._transport.deaths(self._hide)
        if deaths and self._must_survive:
            raise Unverified(deaths[0])
        return deaths

    async def _check_command(self, error: type[Unverified]) -> None:
        """With `--stop`, the command may exit 0 and leave the service running, as `docker compose up -d` does."""
        if not self._command or self._command.code is None:
            return
        if self._command.code or not self._settings.stop:
            ending = await self._command.describe_end()
            advice = "" if self._command.code else "\nA command that leaves the service in the background needs --stop."
            raise error(ending + advice)

    async def _what_it_lacks(self, seconds_left: float) -> str:
        """Says why the candidate is not ready, or returns an empty text if it is."""
        origin, path = self._transport.origin, self._settings.ready
        if not await self._transport.is_ready():
            return f"nothing listens at {origin}" + (" ($PORT)" if "PORT" in self._launch.variables else "")
        if not path:
            return ""
        headers = overridden((("Host", origin.partition("://")[2]), ("Accept", "*/*")), self._settings.header)
        request = Request(0, 0, "peer", headers, method="GET", target=path, protocol="HTTP/1.1", origin=origin)
        with closing(await self._transport.send(request)) as pending:
            patience = min(self._settings.timeout, max(seconds_left, 1))
            await Clock().wait_until(lambda: pending.answered, pending.changes, patience)
            answer = pending.take() if pending.answered else None
        if not isinstance(answer, Response):
            return self._hide(f"GET {path} got no answer")
        if 200 <= answer.status < 300:
            return ""
        said = self._hide(answer.header("location") or answer.body)
        excerpt = "".join(filter(str.isprintable, " ".join(said.split())[:_SHOWN_ANSWER]))
        return f"GET {self._hide(path)} answered {answer.status} {excerpt}".rstrip()

    @asynccontextmanager
    async def _stopped_afterwards(self) -> AsyncIterator[None]:
        """If the run has failed, that is the error to report, and not that `--stop` then fails too."""
        try:
            yield
        except BaseException:
            with suppress(Unverified):
                await _to_its_end(asyncio.create_task(self._stop()))
            raise
        await _to_its_end(asyncio.create_task(self._stop()))

    async def _stop(self) -> None:
        if self._command and not self._was_ready:
            await self._command.end()  # or it might start something after `--stop` has run
        async with started(self._settings.stop, self._hide, self._launch, "--stop") as command:
            seconds = max(self._settings.wait or 0, _WAIT_FOR_COMMAND)
            try:
                code = await asyncio.wait_for(command.wait(), seconds)
            except TimeoutError:
                raise Unverified(command.describe(f"had not ended after {seconds:g} s (--wait)")) from None
            if code:
                raise Unverified(await command.describe_end())

    async def _check_port_freed(self, command: Command) -> None:
        """Raises `Unverified` if something still listens: it could do the work of the next build."""
        for _ in range(_LOOKS):
            if not await self._transport.is_ready():
                return
            await asyncio.sleep(_PAUSE)
        origin = self._transport.origin
        raise Unverified(command.describe(f"left its port taken: a process outside its group listens at {origin}"))


async def _to_its_end(task: asyncio.Task[None]) -> None:
    """Awaits a task that a signal must not cut short."""
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
