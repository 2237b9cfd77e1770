"""`--start COMMAND`: the candidate runs in a process group of its own, which does not outlive the replay."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from samewire.model.errors import Unverified

GRACE = 5  # seconds from SIGTERM to SIGKILL
_KEPT, _SHOWN = 1 << 16, 20  # bytes of output, and lines of it
# If we are killed, nothing of ours runs. But the guard's input closes, and it ends the group in our place.
_GUARD = 'read _; kill -s TERM -- "-$1" && sleep "$2" && kill -s KILL -- "-$1"'


class Candidate:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._output = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def check(self, hide: Callable[[str], str] = str) -> None:
        """Raise if the command has ended. Its output is shown only through `hide`."""
        if (code := self._process.poll()) is None:
            return
        self._reader.join(1)
        output = self._output
        if len(output) == _KEPT:  # the first line is cut, and half a secret would not be recognised
            output = output.partition(b"\n")[2]
        lines = hide(output.decode(errors="replace")).strip().splitlines()[-_SHOWN:]
        shown = "".join(f"\n  {''.join(filter(str.isprintable, line.expandtabs()))[:300]}" for line in lines)
        how = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
        raise Unverified(f"the --start command {how}" + (f"; its output ends with:{shown}" if lines else ", silently"))

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while data := pipe.read(_KEPT):
                self._output = (self._output + data)[-_KEPT:]


@contextmanager
def started(command: str) -> Iterator[Candidate]:
    null, pipe = subprocess.DEVNULL, subprocess.PIPE
    with ExitStack() as guarding, ExitStack() as running:
        process = subprocess.Popen(
            command, 0, shell=True, stdin=null, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True
        )
        running.callback(_end_group, process)
        argv = ["/bin/sh", "-c", _GUARD, "samewire-guard", str(process.pid), str(GRACE)]
        guard = subprocess.Popen(argv, stdin=pipe, stdout=null, stderr=null, start_new_session=True)
        guarding.enter_context(guard)
        guarding.callback(guard.kill)
        yield Candidate(process)


def _end_group(process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + GRACE
    try:
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a group of zombies
            os.killpg(process.pid, signal.SIGTERM)
            while time.monotonic() < deadline:
                process.poll()  # until it is reaped, the leader counts as a member
                os.killpg(process.pid, 0)
                time.sleep(0.01)
    finally:  # also when a second Ctrl-C cuts the wait short
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
