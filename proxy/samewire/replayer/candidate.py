"""The one place that starts a build, watches over it, and stops it.

The command of `--start` runs in a process group of its own. Neither that group nor a child that has left it outlives
the replay: a worker of the old build could otherwise do the work of the new one.
"""

import asyncio
import os
import secrets
import signal
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from samewire.model.errors import Unverified
from samewire.settings import ReplaySettings

if TYPE_CHECKING:
    from samewire.replayer.transports import Transport

GRACE = 5  # seconds from SIGTERM to SIGKILL
_PAUSE = 0.05  # seconds between two looks at the candidate
_LOOKS = 20  # a process and its port take a moment to go, and need not go together
_KEPT_BYTES = 1 << 16
_SHOWN_LINES, _SHOWN_WIDTH = 20, 300
_LONGEST_SECRET = 1 << 14  # bytes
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
        kept, is_cut = self._kept, len(self._kept) == _KEPT_BYTES
        # Half a secret at the start of a cut line would not be recognised. So it shows only if it is long, by its end.
        if is_cut and 0 <= kept.find(b"\n") < _LONGEST_SECRET:
            kept, is_cut = kept.partition(b"\n")[2], False
        lines = hide(kept.decode(errors="replace")).strip().splitlines()
        if is_cut and lines:
            lines[0] = f"...{lines[0][3 - _SHOWN_WIDTH :]}"
        printable = ("".join(filter(str.isprintable, line.expandtabs())) for line in lines[-_SHOWN_LINES:])
        return "".join(f"\n  {line[:_SHOWN_WIDTH]}" for line in printable)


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
        environ = await reading.enter_async_context(marked_environment())
        null, pipe = subprocess.DEVNULL, subprocess.PIPE
        group = process_group(command, stdin=null, stdout=pipe, stderr=subprocess.STDOUT, environ=environ)
        async with group as process:
            reader, output = await asyncio.get_running_loop().connect_read_pipe(Output, process.stdout)
            reading.enter_context(closing(reader))
            yield Command(process, output, hide)


@asynccontextmanager
async def process_group(
    command: str, *, stdin: int, stdout: int, stderr: int, environ: Mapping[str, str]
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


@asynccontextmanager
async def marked_environment() -> AsyncIterator[dict[str, str]]:
    """Yields an environment for a build, and afterwards ends each process that has inherited it.

    That finds the children which left the build's process group, as a server does when it goes into the background.
    """
    name = f"SAMEWIRE_RUN_{secrets.token_hex(8)}"
    try:
        yield {**os.environ, name: "1"}
    finally:
        deadline = time.monotonic() + GRACE
        try:
            _signal_marked(name, signal.SIGTERM)
            while _signal_marked(name, 0) and time.monotonic() < deadline:
                await asyncio.sleep(_PAUSE)
        finally:
            _signal_marked(name, signal.SIGKILL)


def _signal_marked(name: str, number: int) -> bool:
    """Signals each process that has this variable, and says whether there was one. Only Linux shows that."""
    found = False
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):  # it has ended, or is another user's
            if name.encode() in environ.read_bytes():
                os.kill(int(environ.parent.name), number)
                found = True
    return found
