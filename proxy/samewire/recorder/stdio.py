"""`samewire record --stdio -- COMMAND`: stands between a server that speaks MCP on stdio and its client.

The client must be able to treat the recorder as the server itself: it gets the same bytes, signals and exit code.
"""

import asyncio
import os
import resource
import secrets
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from samewire import logs
from samewire.capture.files import InUse
from samewire.events import End, Event, Message, Sender
from samewire.events.contents import Content, digest_of
from samewire.exits import SIGNALS
from samewire.model.errors import Unverified
from samewire.model.text import to_bytes
from samewire.protocols.stdio import (
    LINE_LIMIT,
    LineReader,
    Router,
    end_of_input,
    is_step,
    line_request,
    process_request,
)
from samewire.recorder.exchange_writer import ExchangeWriter, our_fault
from samewire.recorder.recording import Recording
from samewire.settings import RecordSettings
from samewire.settings.declaring import declared

_STDIN, _STDOUT = 0, 1
_USABLE_SETTINGS = ("capture", "redact", "cap", "body_limit", "status_every", "log_format")
_CHUNK = 1 << 16
_PASSED_ON = (*SIGNALS, signal.SIGUSR1, signal.SIGUSR2)
# SIGKILL cannot be passed on. But the guard's input closes when we die, and it kills the server in our place.
_GUARD = 'read _; kill -s KILL -- "-$1"'
_PROCESS = 0  # the exchange of the process itself. These numbers are the tap's own; the journal gives others.


def run(settings: RecordSettings, command: Sequence[str]) -> int:
    """Records the server until it exits, and returns its exit code."""
    for setting in declared(RecordSettings):
        if setting.name not in _USABLE_SETTINGS and getattr(settings, setting.name) != setting.default:
            raise Unverified(f"{setting.flag} is for recording through a proxy, and does not go with --stdio")
    if not settings.capture:
        raise Unverified("no capture: give --capture FILE or SAMEWIRE_RECORD")
    return _exit_like(asyncio.run(_record(settings.capture, settings, command)))


async def _record(capture: Path, settings: RecordSettings, command: Sequence[str]) -> int:
    """Returns the exit code once the client has all of the server's output, or has signalled that it will not wait."""
    recording = _open_recording(capture, settings)
    recording.vault.hide_variables(os.environ)  # the server inherits them, and may repeat them
    with _running(command) as server:
        tap = Tap(recording)
        maintaining = asyncio.create_task(recording.maintain())
        Copier(_STDIN, server.input, partial(tap.passed, "peer"), hold=False)
        output = Copier(server.output, _STDOUT, partial(tap.passed, "daemon"), hold=True)  # until an answer is on disk
        code = await asyncio.to_thread(server.process.wait)
        output.stop_when_empty()
        waits = [asyncio.create_task(event.wait()) for event in (output.done, server.signalled_after_exit)]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        maintaining.cancel()
    tap.finish(code, server.stopped_by)
    recording.stop()
    return code


def _open_recording(capture: Path, settings: RecordSettings) -> Recording:
    """Opens the capture, or else the first file beside it that no recorder holds: capture.2.jsonl, and so on.

    Two windows of one client share its configuration, and the second must work too.
    """
    log, path, numbers = logs.get(settings.log_format), capture, count(2)
    while True:
        try:
            recording = Recording(path, settings, os.environ, log)
            break
        except InUse:
            path = capture.with_stem(f"{capture.stem}.{next(numbers)}")
    if path != capture:
        log.warning(
            f"{capture} is in use, so this process is recorded to {path}; "
            f"merge them with `samewire import {capture} {path} --out FILE`"
        )
    return recording


class Tap:
    """Turns one process's bytes into exchanges. No traffic makes a method raise: a failure is a gap."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._connection = secrets.token_hex(6)  # unique among the recorders whose files may be merged
        self._limit = recording.settings.body_limit
        # A line over the body limit is still read for its id, if memory allows.
        self._readers = {sender: LineReader(max(self._limit, LINE_LIMIT)) for sender in ("peer", "daemon")}
        self._router = Router(_PROCESS)
        self._numbers = count(_PROCESS + 1)
        self._writers = {_PROCESS: ExchangeWriter(recording, "peer")}  # of the open exchanges
        self._answered: list[ExchangeWriter] = []
        now = time.time()
        self._write([process_request(_PROCESS, now, self._connection), *self._router.started(now)])

    async def passed(self, sender: Sender, data: bytes) -> None:
        """Takes the next bytes from one side, or none at their end. It returns when the answers in them are on disk."""
        if _PROCESS not in self._writers:  # the client may write on after the server's exit
            return
        reader = self._readers[sender]
        for line in reader.feed(data) if data else reader.finish():
            self._take(sender, line)
        if not data and sender == "peer":
            self._write([end_of_input(_PROCESS, time.time())])
        answered, self._answered = self._answered, []
        if sender == "daemon":
            for writer in answered:
                await writer.synced()

    def finish(self, code: int, signal_name: str) -> None:
        """Ends the open exchanges, once the process has exited. `signal_name` is what the client stopped it with."""
        now = time.time()
        if signal_name:
            requests = [End(number, now, "peer") for number in self._writers if number != _PROCESS]
            self._write([*requests, End(_PROCESS, now, "peer", body=signal_name)])
        else:
            self._write(self._router.exited(code, now))

    def _take(self, sender: Sender, line: Content) -> None:
        try:
            if sender == "peer":
                self._take_from_client(line, time.time())
            else:
                self._write(self._router.received(line, time.time()))
        except Exception as error:
            self._recording.journal.note_gap(our_fault(error))

    def _take_from_client(self, line: Content, now: float) -> None:
        request = line.into(line_request(next(self._numbers), now, self._connection))
        if not request.digest and not is_step(request):
            self._write([line.into(Message(_PROCESS, now, "peer"))])
            return
        self._writers[request.exchange] = ExchangeWriter(self._recording, "peer")
        self._write([request, *self._router.sent(request, now)])
        self._write([End(exchange, now, "peer") for exchange in self._router.cancelled_by(request)])

    def _write(self, events: Iterable[Event]) -> None:
        for event in events:
            writer = self._writers.get(event.exchange)
            if writer is None:  # an answer that crossed its cancellation, which the client ignores too
                continue
            if len(to_bytes(event.body, event.charset)) > self._limit:
                event = event.replace(body="", digest=digest_of(event))
            writer.write(event)
            if event.is_last:
                self._answered.append(self._writers.pop(event.exchange))


class Server:
    """A running server. It has a session of its own, so a signal to our whole group reaches it once, through us."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.input, self.output = process.stdin.fileno(), process.stdout.fileno()
        self.stopped_by = ""  # the name of the signal with which the client asked it to stop
        self.signalled_after_exit = asyncio.Event()
        self.process = process
        for number in _PASSED_ON:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup; the server has inherited that
                asyncio.get_running_loop().add_signal_handler(number, self._pass_on, number)

    def _pass_on(self, number: signal.Signals) -> None:
        if self.process.returncode is not None:
            self.signalled_after_exit.set()
            return
        if number in SIGNALS:
            self.stopped_by = self.stopped_by or number.name
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)


@contextmanager
def _running(command: Sequence[str]) -> Iterator[Server]:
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


def _exit_like(code: int) -> int:
    """Returns the server's exit code. If a signal ended the server, this process ends by the same one."""
    if code >= 0:
        return code
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # our memory holds secrets, and the crash is not ours
    with suppress(OSError):  # SIGKILL has no handler to remove
        signal.signal(-code, signal.SIG_DFL)
    signal.raise_signal(-code)
    return 128 - code


class Copier:
    """Copies from one descriptor to another, and closes both at the end, so that each side sees the other leave.

    `observe` runs on the event loop for each piece, and with no bytes at the end. It is queued there before the piece
    is passed on, so a request is always seen before its answer. With `hold`, the piece also waits until it has run.

    It uses a thread with blocking calls. The client may have given us a pipe, a socket, a terminal or a file, and
    asyncio would refuse the last, and make the others non-blocking for everybody who shares them.
    """

    def __init__(
        self, source: int, sink: int, observe: Callable[[bytes], Coroutine[Any, Any, None]], *, hold: bool
    ) -> None:
        self.done = asyncio.Event()
        self._source, self._sink, self._observe, self._hold = source, sink, observe, hold
        self._loop = asyncio.get_running_loop()
        self._stop_asked, self._ask_stop = os.pipe()
        threading.Thread(target=self._run, name="samewire stdio", daemon=True).start()

    def stop_when_empty(self) -> None:
        """Takes an empty source for its end. A child of the server may hold the pipe open long after the server."""
        os.close(self._ask_stop)

    def _run(self) -> None:
        with suppress(CancelledError, RuntimeError):  # the loop has ended, and the process is about to
            try:
                self._copy()
            finally:
                _close(self._source)
                _close(self._sink)
                self._loop.call_soon_threadsafe(self.done.set)

    def _copy(self) -> None:
        while True:
            data = self._read()
            observed = asyncio.run_coroutine_threadsafe(self._observe(data), self._loop)
            if self._hold:
                observed.result()
            passed_on = self._write(data)
            observed.result()  # so that no more than one piece ever waits for the loop
            if not data or not passed_on:
                return

    def _read(self) -> bytes:
        with suppress(OSError):
            while self._source in select.select([self._source, self._stop_asked], [], [])[0]:
                with suppress(BlockingIOError):
                    return os.read(self._source, _CHUNK)
        return b""

    def _write(self, data: bytes) -> bool:
        """Returns False if the reader has left."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._sink, rest) :]
            except BlockingIOError:  # the client made the descriptor non-blocking
                select.select([], [self._sink], [])
            except OSError:
                return False
        return True


def _close(descriptor: int) -> None:
    """Closes what a descriptor leads to, but keeps its number taken, so that no later file becomes our stdout."""
    with open(os.devnull, "r+b") as null:
        os.dup2(null.fileno(), descriptor, inheritable=False)
