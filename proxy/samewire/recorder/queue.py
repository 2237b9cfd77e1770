"""Lets events use the vault one at a time, in order, and without holding up traffic.

A small event is redacted on the spot. A large one can take seconds, so it goes to a thread. Later events queue behind
it, since it may hold a secret that they repeat. Only a job's `work` ever runs in that thread.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from samewire.recorder.journal import BACKLOG

LARGE = 128 << 10  # characters of a body
_OVERHEAD = 1 << 10  # what an event weighs beside its body
_SLICE = 0.01  # seconds of catching up, before traffic gets the loop again


@dataclass(slots=True)
class Job:
    """The redaction of one event. Neither of its two functions may raise."""

    size: int  # of the event's body
    work: Callable[[], bytes | Exception]  # makes the event's line
    then: Callable[[bytes | Exception], None]  # takes that line, on the event loop
    in_thread: Future[bytes | Exception] | None = None


class RedactionQueue:
    """Runs jobs in the order in which they were added."""

    def __init__(self) -> None:
        self._jobs: deque[Job] = deque()
        self._size = 0
        self._thread = ThreadPoolExecutor(1)
        self._catching_up: asyncio.Task[None] | None = None

    @property
    def idle(self) -> bool:
        return not self._jobs

    @property
    def full(self) -> bool:
        return self._size > BACKLOG

    def add(self, job: Job) -> None:
        """Runs a small job at once if nothing is ahead of it, and queues any other."""
        if not self._jobs and job.size < LARGE:
            job.then(job.work())
            return
        self._jobs.append(job)
        self._size += job.size + _OVERHEAD
        if not self._catching_up or self._catching_up.done():
            self._catching_up = asyncio.create_task(self._catch_up())

    def finish(self, progress: Callable[[int, int], None]) -> None:
        """Blocks until every job is done. This is for the stop, when the loop no longer runs tasks."""
        total = self._size
        while self._jobs:
            job = self._jobs[0]
            if job.size >= LARGE:
                in_thread = job.in_thread or self._start(job)
                while not wait([in_thread], timeout=0.5).done:
                    progress(total - self._size, total)
            self._complete_first()
            progress(total - self._size, total)
        self._thread.shutdown()

    async def _catch_up(self) -> None:
        """Runs the queued jobs, and lets traffic have the loop between them."""
        until = time.monotonic() + _SLICE
        while self._jobs:
            job = self._jobs[0]
            if job.size >= LARGE and not job.in_thread:
                # Without the shield, a cancellation at the stop could take the job from the thread.
                await asyncio.shield(asyncio.wrap_future(self._start(job)))
            elif time.monotonic() > until:
                await asyncio.sleep(0)
                until = time.monotonic() + _SLICE
            else:
                self._complete_first()

    def _start(self, job: Job) -> Future[bytes | Exception]:
        job.in_thread = self._thread.submit(job.work)
        return job.in_thread

    def _complete_first(self) -> None:
        job = self._jobs.popleft()
        self._size -= job.size + _OVERHEAD
        job.then(job.in_thread.result() if job.in_thread else job.work())
