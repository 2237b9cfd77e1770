"""Reaches a candidate that speaks MCP on stdio, by running `--start` once for each process that was recorded."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack

from samewire.events import Request
from samewire.model.errors import Unverified
from samewire.protocols.stdio import ORIGIN, starts_process
from samewire.replayer.transports.interface import Pending, Transport
from samewire.replayer.transports.stdio_process import Process
from samewire.settings import ReplaySettings

_MAX_DEATHS = 3  # that a report describes


class StdioTransport(Transport):
    origin = ORIGIN
    runs_command = True

    def __init__(self, settings: ReplaySettings, url: str) -> None:
        if url or not settings.start:
            raise Unverified(
                "this capture was made over stdio, so it takes no --target: give --start COMMAND, which runs the server"
            )
        if settings.header:
            raise Unverified("this capture was made over stdio, which has no headers: leave out --header")
        self._command = settings.start
        self._processes: dict[str, Process] = {}  # by the `connection` that they stand for
        self._started: list[Process] = []
        self._stopping: set[Process] = set()
        self._state_folder = ""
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

    def warnings(self, hide: Callable[[str], str]) -> list[str]:
        failed = [process for process in self._processes.values() if process.lost_requests]
        if failed and not any(process.has_answered for process in self._processes.values()):
            raise Unverified(f"the --start command answered no request on stdio: it {failed[0].fate(hide)}")
        dead = [process for process in failed if process.has_exited]
        return [f"process {process.number} {process.fate(hide)}" for process in dead[:_MAX_DEATHS]]

    async def close(self) -> None:
        async with self._cleanup:
            await asyncio.gather(*(process.stop() for process in self._started))

    async def _start(self, process: Process) -> None:
        """Every process runs the same command. Two variables let it tell them apart, and share a fresh state."""
        if not self._state_folder:
            folder = tempfile.TemporaryDirectory(prefix="samewire-", ignore_cleanup_errors=True)
            self._state_folder = self._cleanup.enter_context(folder)
        self._cleanup.push_async_callback(process.release)
        variables = {"SAMEWIRE_PROCESS": str(process.number), "SAMEWIRE_STATE": self._state_folder}
        await process.start(self._command, os.environ | variables)
        self._started.append(process)
