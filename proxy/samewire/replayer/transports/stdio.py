"""Reaches a candidate that speaks MCP on stdio, by running `--start` once for each process that was recorded."""

import asyncio
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, ExitStack, suppress

from samewire.events import End, Event, Message, Request
from samewire.model.errors import NotStarted, Unverified
from samewire.model.text import to_bytes
from samewire.protocols.stdio import CUT, NO_ANSWER, ORIGIN, LineReader, Router, is_end_of_input, starts_process
from samewire.replayer.processes import Launch, Output, describe_exit, marked, process_group
from samewire.replayer.transports.interface import Pending, Transport
from samewire.settings import ReplaySettings

_POLL = 0.01  # seconds between two looks at whether it has exited
_LAST_OUTPUT = 0.5  # seconds for the rest of its output after its exit, since a child of it may hold the pipe open
_EXIT_PATIENCE = 2.0  # seconds from asking it to stop to ending it, as the official clients give
_NO_EXCHANGE = -1
_MAX_DEATHS = 3  # that a report describes


class StdioTransport(Transport):
    origin = ORIGIN
    runs_command = True

    def __init__(self, settings: ReplaySettings, launch: Launch) -> None:
        if settings.target or not settings.start:
            raise Unverified(
                "this capture was made over stdio, so it takes no --target: give --start COMMAND, which runs the server"
            )
        if settings.header:
            raise Unverified("this capture was made over stdio, which has no headers: leave out --header")
        if settings.ready:
            raise Unverified("this capture was made over stdio, which has no paths: leave out --ready")
        self._command, self._launch = settings.start, launch
        self._processes: dict[str, Process] = {}  # by the `connection` that they stand for
        self._started: list[Process] = []
        self._stopping: set[Process] = set()
        self._cleanup = AsyncExitStack()

    async def is_ready(self) -> bool:
        """Always: a process starts with its first step, and its input holds the requests until it reads them."""
        return True

    async def send(self, request: Request) -> Pending:
        while self._stopping:  # what a process does as it stops, such as signing off, came before this step
            await self._stopping.pop().stop()
        is_new = request.connection not in self._processes
        if is_new:
            self._processes[request.connection] = Process(len(self._processes) + 1, self._stopping.add)
        process = self._processes[request.connection]
        pending = process.open_exchange(request)  # before it starts, or its first lines would have nowhere to go
        if is_new:
            await self._start(process)
        if not starts_process(request):
            process.write(request)
        return pending

    def deaths(self, hide: Callable[[str], str]) -> list[str]:
        failed = [process for process in self._processes.values() if process.lost_requests]
        if failed and not any(process.has_answered for process in self._processes.values()):
            raise NotStarted(f"the --start command answered no request on stdio: it {failed[0].describe_end(hide)}")
        dead = [process for process in failed if process.has_exited]
        return [f"process {process.number} {process.describe_end(hide)}" for process in dead[:_MAX_DEATHS]]

    async def close(self) -> None:
        async with self._cleanup:
            await asyncio.gather(*(process.stop() for process in self._started))

    async def _start(self, process: "Process") -> None:
        """Every process runs the same command. Two variables let it tell them apart, and share a fresh state."""
        if "SAMEWIRE_STATE" not in self._launch.variables:
            folder = tempfile.TemporaryDirectory(prefix="samewire-", ignore_cleanup_errors=True)
            state = {"SAMEWIRE_STATE": self._cleanup.enter_context(folder)}
            self._launch = await self._cleanup.enter_async_context(marked(self._launch.adding(state)))
        self._cleanup.push_async_callback(process.release)
        await process.start(self._command, self._launch.adding({"SAMEWIRE_PROCESS": str(process.number)}))
        self._started.append(process)


class _Exchange(Pending):
    """A request to a process, or the step of the process itself."""

    def __init__(self, process: "Process", request: Request) -> None:
        super().__init__()
        self._process, self._request = process, request

    def send(self, message: Message) -> None:
        if is_end_of_input(message):
            self._process.close_input()
        else:
            self._process.write(message)

    def _hang_up(self, end: End | None) -> None:
        if starts_process(self._request):
            self._process.ask_to_stop(signal.Signals.__members__.get(end.body) if end else None)
        elif end is None and not self.answered:
            self._process.note_timeout()
        self._resume()

    def _resume(self) -> None:
        self._process.read_if_room()


class Process(asyncio.Protocol):
    """One process of the candidate. When its client leaves, it calls `on_stopping`, whose owner then awaits `stop`."""

    def __init__(self, number: int, on_stopping: Callable[["Process"], None]) -> None:
        self.number = number
        self.has_answered = False
        self.lost_requests = False  # it left a request without an answer
        self._on_stopping = on_stopping
        self._router = Router(_NO_EXCHANGE)
        self._own_exchange = _NO_EXCHANGE
        self._lines = LineReader()
        self._exchanges: dict[int, _Exchange] = {}  # the open ones
        self._output_ended = asyncio.Event()
        self._was_silent = self._was_signalled = False
        self._resources = AsyncExitStack()

    async def start(self, command: str, launch: Launch) -> None:
        loop, pipe, resources = asyncio.get_running_loop(), subprocess.PIPE, self._resources
        pipes = resources.enter_context(ExitStack())  # they outlive the group, which may print while it ends
        group = process_group(command, stdin=pipe, stdout=pipe, stderr=pipe, launch=launch)
        popen = self._popen = await resources.enter_async_context(group)
        self._input, _ = await loop.connect_write_pipe(asyncio.Protocol, popen.stdin)
        pipes.callback(self._drop_input)
        self._output, _ = await loop.connect_read_pipe(lambda: self, popen.stdout)
        pipes.callback(self._output.close)
        errors, self._errors = await loop.connect_read_pipe(Output, popen.stderr)
        pipes.callback(errors.close)
        self._watcher = asyncio.create_task(self._watch())

    @property
    def has_exited(self) -> bool:
        return self._popen.returncode is not None

    def open_exchange(self, request: Request) -> Pending:
        """Returns where the answer to a request will arrive. It sends nothing."""
        pending = self._exchanges[request.exchange] = _Exchange(self, request)
        if starts_process(request):
            self._own_exchange, self._router = request.exchange, Router(request.exchange)
            self._deliver(self._router.started(time.time()))
        else:
            self._deliver(self._router.sent(request, time.time()))
        return pending

    def write(self, event: Event) -> None:
        if not self._input.is_closing():
            line_end = b"" if CUT in event.headers else b"\n"
            self._input.write(to_bytes(event.body, event.charset) + line_end)

    def close_input(self) -> None:
        self._input.close()

    def ask_to_stop(self, number: signal.Signals | None) -> None:
        """Stops it as the client did: with a signal, or else by closing its input."""
        if number:
            self._signal(number)
            self._was_signalled = True
        else:
            self.close_input()
        self._on_stopping(self)

    def note_timeout(self) -> None:
        """Ends a process that has never answered. It is no server on stdio, and each step would wait in vain."""
        self.lost_requests = True
        if not self.has_answered and not self.has_exited:
            self._was_silent = True
            self._signal(signal.SIGKILL)

    def read_if_room(self) -> None:
        """Reads its output only while no exchange is too far ahead of the replay."""
        if any(each.is_full and not each.closed for each in self._exchanges.values()):
            self._output.pause_reading()
        else:
            self._output.resume_reading()

    async def stop(self) -> None:
        """Gives it time to exit, and ends it if it does not."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_PATIENCE):
                if self._was_signalled:  # the shell round the server dies at once, while the server still signs off
                    await self._output_ended.wait()
                else:
                    self.close_input()
                await asyncio.shield(self._watcher)
        if not self.has_exited:
            await self.release()

    async def release(self) -> None:
        """Ends its whole process group, and closes its pipes."""
        await self._resources.aclose()

    def describe_end(self, hide: Callable[[str], str]) -> str:
        """Says how it ended, with the end of its stderr, which is shown only through `hide`."""
        code = self._popen.returncode
        how = "stayed silent" if self._was_silent or code is None else describe_exit(code)
        output = self._errors.last_lines(hide)
        return f"{how}; its stderr ends with:{output}" if output else how

    def data_received(self, data: bytes) -> None:
        now = time.time()
        for line in self._lines.feed(data):
            events = self._router.received(line, now)
            self.has_answered = self.has_answered or events[-1].exchange != self._own_exchange
            self._deliver(events)
        self.read_if_room()

    def connection_lost(self, exc: Exception | None) -> None:
        for line in self._lines.finish():
            self._deliver(self._router.received(line, time.time()))
        self._output_ended.set()

    async def _watch(self) -> None:
        """Waits for its exit, and ends the exchanges that are still open."""
        while (code := self._popen.poll()) is None:
            await asyncio.sleep(_POLL)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._output_ended.wait(), _LAST_OUTPUT)
        self._deliver(self._router.exited(code, time.time()))
        try:
            os.killpg(self._popen.pid, 0)  # what it started may serve the other processes, so that stays to the end
        except (ProcessLookupError, PermissionError):
            await self.release()

    def _deliver(self, events: Iterable[Event]) -> None:
        for event in events:
            pending = self._exchanges.get(event.exchange)
            if pending is None:
                continue
            if isinstance(event, End) and event.error == NO_ANSWER and not pending.closed:
                self.lost_requests = True
            pending.deliver(event)
            if event.is_last:
                del self._exchanges[event.exchange]

    def _signal(self, number: signal.Signals) -> None:
        if not self.has_exited:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._popen.pid, number)

    def _drop_input(self) -> None:
        """Closes its input without waiting for what it has not read."""
        if self._input.get_write_buffer_size() or not self._input.is_closing():
            self._input.abort()
