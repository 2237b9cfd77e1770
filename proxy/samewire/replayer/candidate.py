"""`--start COMMAND`: the candidate runs in a process group of its own, which does not outlive the replay."""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress

from samewire.model.errors import Unverified

GRACE = 5  # seconds from SIGTERM to SIGKILL
_KEPT_BYTES = 1 << 16
_SHOWN_LINES = 20
# If we are killed, nothing of ours runs. But the guard's input closes, and it ends the group in our place.
_GUARD = 'read _; kill -s TERM -- "-$1" && sleep "$2" && kill -s KILL -- "-$1"'


class Candidate(asyncio.Protocol):
    """A started command, and the end of its output."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._output = b""
        self._output_ended = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self._output = (self._output + data)[-_KEPT_BYTES:]

    def connection_lost(self, exc: Exception | None) -> None:
        self._output_ended.set()

    async def check(self, hide: Callable[[str], str] = str) -> None:
        """Raises `Unverified` if the command has ended. Its output is shown only through `hide`."""
        code = self._process.poll()
        if code is None:
            return
        with suppress(TimeoutError):  # a child of the command may still hold the pipe
            await asyncio.wait_for(self._output_ended.wait(), 1)
        how = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
        raise self.failure(how, hide)

    def failure(self, what: str, hide: Callable[[str], str]) -> Unverified:
        """Returns an error that says what the command did, with the end of its output."""
        output = self.last_output(hide)
        ending = f"; its output ends with:{output}" if output else ", silently"
        return Unverified(f"the --start command {what}{ending}")

    def last_output(self, hide: Callable[[str], str]) -> str:
        """Returns the last lines of the output, each indented after a line break, with no control characters."""
        output = self._output
        if len(output) == _KEPT_BYTES:  # the first line is cut, and half a secret would not be recognised
            output = output.partition(b"\n")[2]
        lines = hide(output.decode(errors="replace")).strip().splitlines()[-_SHOWN_LINES:]
        printable = ("".join(filter(str.isprintable, line.expandtabs())) for line in lines)
        return "".join(f"\n  {line[:300]}" for line in printable)


@asynccontextmanager
async def started(command: str) -> AsyncIterator[Candidate]:
    async with AsyncExitStack() as reading:  # outlives the group, which may print while it ends
        group = process_group(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        async with group as process:
            loop = asyncio.get_running_loop()
            pipe, candidate = await loop.connect_read_pipe(lambda: Candidate(process), process.stdout)
            reading.enter_context(closing(pipe))
            yield candidate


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
