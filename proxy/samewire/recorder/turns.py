"""Gives events their turn at the vault: one at a time, in order, and without holding up traffic.

A small event is handled on the spot. A large one can take seconds, so it goes to a thread, and later events queue
behind it, since it may hold a secret that they repeat. Only `work` ever runs in that thread.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from samewire.recorder.journal import BACKLOG, PATIENCE

LARGE = 128 << 10  # characters of a body
_OVERHEAD = 1 << 10  # what an event weighs beside its body
_SLICE = 0.02  # seconds of catching up, before traffic gets the loop again

Outcome = bytes | Exception


@dataclass(slots=True)
class _Turn:
    size: int
    work: Callable[[], Outcome]
    then: Callable[[Outcome], None]
    begun: Future[Outcome] | None = None


class Turns:
    def __init__(self) -> None:
        self._queue: deque[_Turn] = deque()
        self._size = 0
        self._thread = ThreadPoolExecutor(1)
        self._task: asyncio.Task[None] | None = None
        self._released = asyncio.Event()

    @property
    def idle(self) -> bool:
        return not self._queue

    @property
    def full(self) -> bool:
        return self._size > BACKLOG

    def take(self, size: int, work: Callable[[], Outcome], then: Callable[[Outcome], None]) -> None:
        """Neither `work` nor `then` may raise."""
        if not self._queue and size < LARGE:
            return then(work())
        self._queue.append(_Turn(size, work, then))
        self._size += size + _OVERHEAD
        if len(self._queue) == 1:
            self._released = asyncio.Event()
            self._task = asyncio.create_task(self._catch_up(self._released))

    async def caught_up(self) -> None:
        """Returns when the queue is empty, or has stood for too long."""
        if self._queue:
            await self._released.wait()

    def finish(self) -> None:
        """At stop: blocks until every event has had its turn."""
        while self._queue:
            self._complete()
        self._thread.shutdown()

    async def _catch_up(self, released: asyncio.Event) -> None:
        timer = asyncio.get_running_loop().call_later(PATIENCE, released.set)
        until = time.monotonic() + _SLICE
        while self._queue:
            if (turn := self._queue[0]).size >= LARGE and not turn.begun:
                turn.begun = self._thread.submit(turn.work)
                await asyncio.wrap_future(turn.begun)
            elif time.monotonic() > until:
                await asyncio.sleep(0)
                until = time.monotonic() + _SLICE
            else:
                self._complete()
        timer.cancel()
        released.set()

    def _complete(self) -> None:
        turn = self._queue.popleft()
        self._size -= turn.size + _OVERHEAD
        turn.then(turn.begun.result() if turn.begun else turn.work())
