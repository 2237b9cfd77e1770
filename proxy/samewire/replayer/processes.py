"""The one place that starts a build's processes, keeps the end of their output, and stops them.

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
from typing import NamedTuple

GRACE = 5  # seconds from SIGTERM to SIGKILL
_KEPT_BYTES = 1 << 16
_SHOWN_LINES, _SHOWN_WIDTH = 20, 300
_LONGEST_SECRET = 1 << 14  # bytes
# If we are killed, nothing of ours runs. But the guard's input closes, and it ends the group in our place.
_GUARD = 'read _; kill -s TERM -- "-$1" && sleep "$2" && kill -s KILL -- "-$1"'


class Launch(NamedTuple):
    """What the commands of one run get: variables beside our own, and a folder to run in."""

    variables: Mapping[str, str | None] = {}  # None takes one of ours away
    folder: Path | None = None

    def adding(self, variables: Mapping[str, str | None]) -> "Launch":
        return Launch({**self.variables, **variables}, self.folder)


HERE = Launch()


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
    """A command that has been started. `flag` is the one that gave it, such as `--start`."""

    def __init__(self, process: subprocess.Popen[bytes], output: Output, hide: Callable[[str], str], flag: str) -> None:
        self._process, self._output, self._hide, self._flag = process, output, hide, flag

    @property
    def code(self) -> int | None:
        """Its exit code, once it has ended."""
        return self._process.poll()

    async def wait(self) -> int:
        while (code := self.code) is None:
            await asyncio.sleep(0.01)
        return code

    async def end(self) -> None:
        await _end_group(self._process)

    async def describe_end(self) -> str:
        code = await self.wait()
        with suppress(TimeoutError):  # a child of the command may still hold the pipe
            await asyncio.wait_for(self._output.ended.wait(), 1)
        return self.describe(describe_exit(code))

    def describe(self, what: str) -> str:
        """Says what the command did, with the end of its output."""
        output = self._output.last_lines(self._hide)
        ending = f"; its output ends with:{output}" if output else "; it printed nothing"
        return f"the {self._flag} command {what}{ending}"


def describe_exit(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"


@asynccontextmanager
async def started(
    command: str, hide: Callable[[str], str] = str, launch: Launch = HERE, flag: str = "--start"
) -> AsyncIterator[Command]:
    """Runs a shell command for as long as the block, and keeps the end of its output."""
    async with AsyncExitStack() as reading:  # outlives the group, which may print while it ends
        launch = await reading.enter_async_context(marked(launch))
        null, pipe = subprocess.DEVNULL, subprocess.PIPE
        group = process_group(command, stdin=null, stdout=pipe, stderr=subprocess.STDOUT, launch=launch)
        async with group as process:
            reader, output = await asyncio.get_running_loop().connect_read_pipe(Output, process.stdout)
            reading.enter_context(closing(reader))
            yield Command(process, output, hide, flag)


@asynccontextmanager
async def process_group(
    command: str, *, stdin: int, stdout: int, stderr: int, launch: Launch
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
            env={name: value for name, value in {**os.environ, **launch.variables}.items() if value is not None},
            cwd=launch.folder,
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
                if _has_only_zombies(process.pid):
                    break
                await asyncio.sleep(0.01)
    finally:  # also when a signal cuts the wait short
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _has_only_zombies(group: int) -> bool:
    """In a container, the shell's orphans may be reaped late or never, which would cost each run the whole `GRACE`."""
    states = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):  # it has ended
            state, _, its_group = stat.read_bytes().rpartition(b")")[2].split()[:3]
            if int(its_group) == group:
                states.add(state)
    return states == {b"Z"}


@asynccontextmanager
async def marked(launch: Launch) -> AsyncIterator[Launch]:
    """Adds a variable that marks a build, and afterwards ends each process that has inherited it.

    That finds the children which left the build's process group, as a server does when it goes into the background.
    """
    name = f"SAMEWIRE_RUN_{secrets.token_hex(8)}"
    try:
        yield launch.adding({name: "1"})
    finally:
        deadline = time.monotonic() + GRACE
        try:
            _signal_marked(name, signal.SIGTERM)
            while _signal_marked(name, 0) and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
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
