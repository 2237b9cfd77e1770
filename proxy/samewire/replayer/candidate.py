"""The one place that starts a build, watches over it, and stops it.

The command of `--start` runs in a process group of its own, which does not outlive the replay.
"""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from typing import TYPE_CHECKING

from samewire.model.errors import Unverified
from samewire.settings import ReplaySettings

if TYPE_CHECKING:
    from samewire.replayer.transports import Transport

GRACE = 5  # seconds from SIGTERM to SIGKILL
_PAUSE = 0.05  # seconds between two looks at the candidate
_LOOKS = 20  # a process and its port take a moment to go, and need not go together
_KEPT_BYTES = 1 << 16
_SHOWN_LINES = 20
# If we are killed, nothing of ours runs. But the guard's input closes, and it ends the group in our place.
_GUARD = 'read _; kill -s TERM -- "-$1" && sleep "$2" && kill -s KILL -- "-$1"'


class Candidate:
    """The build of one run. With `must_survive`, it has to last for the whole run, and no longer."""

    def __init__(
        self, transport: "Transport", settings: ReplaySettings, hide: Callable[[str], str], must_survive: bool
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

    async def _check_port_freed(self, command: "Command") -> None:
        """Raises `Unverified` if something still listens: `compare` starts the next build at the same address."""
        for _ in range(_LOOKS):
            if not await self._transport.is_ready():
                return
            await asyncio.sleep(_PAUSE)
        raise command.failure(f"left its port taken: a process outside its group listens at {self._transport.origin}")


class Output(asyncio.Protocol):
    """Keeps the end of what a process prints."""

    def __init__(self) -> None:
        self.ended = asyncio.Event()
        self._kept = b""

    def data_received(self, data: bytes) -> None:
        self._kept = (self._kept + data)[-_KEPT_BYTES:]

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()

    def last_lines(self, hide: Callable[[str], str]) -> str:
        """Returns the last lines, each indented after a line break. `hide` takes the secrets out."""
        kept = self._kept
        if len(kept) == _KEPT_BYTES:  # the first line is cut, and half a secret would not be recognised
            kept = kept.partition(b"\n")[2]
        lines = hide(kept.decode(errors="replace")).strip().splitlines()[-_SHOWN_LINES:]
        printable = ("".join(filter(str.isprintable, line.expandtabs())) for line in lines)
        return "".join(f"\n  {line[:300]}" for line in printable)


class Command:
    """The running command of `--start`."""

    def __init__(self, process: subprocess.Popen[bytes], output: Output, hide: Callable[[str], str]) -> None:
        self._process, self._output, self._hide = process, output, hide

    async def check(self) -> None:
        """Raises `Unverified` if the command has ended."""
        if (code := self._process.poll()) is not None:
            with suppress(TimeoutError):  # a child of the command may still hold the pipe
                await asyncio.wait_for(self._output.ended.wait(), 1)
            raise self.failure(describe_exit(code))

    def failure(self, what: str) -> Unverified:
        """Returns an error that says what the command did, with the end of its output."""
        output = self._output.last_lines(self._hide)
        ending = f"; its output ends with:{output}" if output else ", silently"
        return Unverified(f"the --start command {what}{ending}")


def describe_exit(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"


@asynccontextmanager
async def started(command: str, hide: Callable[[str], str] = str) -> AsyncIterator[Command]:
    """Runs a shell command for as long as the block, and keeps the end of its output."""
    async with AsyncExitStack() as reading:  # outlives the group, which may print while it ends
        group = process_group(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        async with group as process:
            pipe, output = await asyncio.get_running_loop().connect_read_pipe(Output, process.stdout)
            reading.enter_context(closing(pipe))
            yield Command(process, output, hide)


@asynccontextmanager
async def process_group(
    command: str, *, stdin: int, stdout: int, stderr: int, environ: Mapping[str, str] | None = None
) -> AsyncIterator[subprocess.Popen[bytes]]:
    """Runs a shell command, and ends it and all its children on any way out."""
    async with AsyncExitStack() as guarding, AsyncExitStack() as running:
        process = subprocess.Popen(
            command,
            bufsize=0,
            shell=True,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env=environ,
            start_new_session=True,
        )
        running.push_async_callback(_end_group, process)
        argv = ["/bin/sh", "-c", _GUARD, "samewire-guard", str(process.pid), str(GRACE)]
        null = subprocess.DEVNULL
        guard = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=null, stderr=null, start_new_session=True)
        guarding.enter_context(guard)
        guarding.callback(guard.kill)
        yield process


async def _end_group(process: subprocess.Popen[bytes]) -> None:
    """Sends SIGTERM to a process group, and SIGKILL to what is left of it after `GRACE`."""
    deadline = time.monotonic() + GRACE
    try:
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a group of zombies
            os.killpg(process.pid, signal.SIGTERM)
            while time.monotonic() < deadline:
                process.poll()  # until it is reaped, the leader counts as a member
                os.killpg(process.pid, 0)
                await asyncio.sleep(0.01)
    finally:  # also when a signal cuts the wait short
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
