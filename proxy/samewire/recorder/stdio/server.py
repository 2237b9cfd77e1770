"""The server's process, which the client must be able to treat as if it had started it itself."""

import asyncio
import os
import resource
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from samewire.model.errors import Unverified

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_PASSED_ON = (*_STOPPING, signal.SIGUSR1, signal.SIGUSR2)
# SIGKILL cannot be passed on. But the guard's input closes when we die, and it kills the server in our place.
_GUARD = 'read _; kill -s KILL -- "-$1"'


class Server:
    """A running server. It has a session of its own, so a signal to our whole group reaches it once, through us."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.input, self.output = process.stdin.fileno(), process.stdout.fileno()
        self.stopped_by = ""  # the name of the signal with which the client asked it to stop
        self.signalled_after_exit = asyncio.Event()
        self._process = process

    def pass_signals_on(self) -> None:
        for number in _PASSED_ON:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup; the server has inherited that
                asyncio.get_running_loop().add_signal_handler(number, self._pass_on, number)

    async def exit_code(self) -> int:
        """Waits for its exit. The code is negative if a signal ended it."""
        return await asyncio.to_thread(self._process.wait)

    def _pass_on(self, number: signal.Signals) -> None:
        if self._process.returncode is not None:
            self.signalled_after_exit.set()
            return
        if number in _STOPPING:
            self.stopped_by = self.stopped_by or number.name
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)


@contextmanager
def running(command: Sequence[str]) -> Iterator[Server]:
    """Starts the server with our stderr, environment and folder. It is killed if the block is left before its exit."""
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, close_fds=False, start_new_session=True)
    except OSError as error:
        raise Unverified(f"cannot start {command[0]}: {error.strerror}") from None
    argv = ["/bin/sh", "-c", _GUARD, "samewire-guard", str(process.pid)]
    with subprocess.Popen(argv, stdin=pipe, stdout=null, stderr=null, start_new_session=True) as guard:
        try:
            yield Server(process)
        finally:
            if process.poll() is not None:
                guard.kill()


def exit_like(code: int) -> int:
    """Returns the server's exit code. If a signal ended the server, this process ends by the same one."""
    if code >= 0:
        return code
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # our memory holds secrets, and the crash is not ours
    with suppress(OSError):  # SIGKILL has no handler to remove
        signal.signal(-code, signal.SIG_DFL)
    signal.raise_signal(-code)
    return 128 - code
