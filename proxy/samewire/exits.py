"""How a samewire process ends.

Exit 1 means `diverged` and nothing else, so whatever goes wrong here, a signal or a bug included, becomes exit 2
and one line. The message of an unexpected exception is never shown: it can quote a secret.
"""

import contextlib
import io
import os
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from samewire.model.errors import Unverified

PACKAGE = Path(__file__).parent
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class Interrupted(BaseException):
    """A signal, raised in the main thread so that context managers unwind. `except Exception` lets it pass."""


def guarded(work: Callable[[], int]) -> int:
    """Runs the whole work of a process, and gives its exit code."""
    caught: list[Interrupted] = []
    finished = False

    def interrupt(number: int, _frame: object) -> None:
        if not caught and not finished:  # a second signal must not cut the clean-up short
            caught.append(Interrupted(f"stopped by {signal.Signals(number).name} before the end"))
            raise caught[0]

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        _handle_signals(interrupt)
        code = work()
        finished = True
        if caught:  # Python drops an exception that is raised inside a finalizer
            raise caught[0]
        return code
    except BaseException as error:
        finished = True
        message = describe(caught[0] if caught else error)
        names_a_line = re.match(r"\S+:[0-9]+:", message)  # left as it is, so that an editor can jump there
        say(message if names_a_line else f"samewire: {message}", sys.stderr)
        return 2


def _handle_signals(handler: Callable[[int, object], None]) -> None:
    for number in SIGNALS:
        under_nohup = number is signal.SIGHUP and signal.getsignal(number) is signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, handler)


def describe(error: BaseException) -> str:
    """Says in one line what went wrong. A bug is named by its type and by the last line of ours that it passed."""
    if isinstance(error, Unverified | Interrupted):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return (f"{error.filename}: " if error.filename else "") + str(error.strerror)
    where, frame = "", error.__traceback__
    while frame:
        file = Path(frame.tb_frame.f_code.co_filename)
        if file.is_relative_to(PACKAGE):
            where = f" at {file.relative_to(PACKAGE.parent)}:{frame.tb_lineno}"
        frame = frame.tb_next
    return f"internal error: {type(error).__name__}{where}; please report it"


def say(text: str, stream: TextIO | None = None) -> None:
    """Prints text, to stdout by default. A reader that has left, such as `head`, does not change the exit code."""
    stream = stream or sys.stdout
    try:
        print(text.removesuffix("\n"), file=stream, flush=True)
    except OSError as error:
        with contextlib.suppress(OSError):  # or the flush at exit would fail again
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise Unverified(f"cannot write the standard output: {error.strerror}") from None
