"""The time as the scheduler sees it. Every wait of a replay goes through a `Clock`, so a test can supply its own."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol


class Cancellable(Protocol):
    def cancel(self) -> None: ...


class Notifier:
    """Wakes the one task that waits for something to change."""

    def __init__(self) -> None:
        self._waiter: asyncio.Future[None] | None = None

    def notify(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def next_change(self) -> asyncio.Future[None]:
        self._waiter = asyncio.get_running_loop().create_future()
        return self._waiter


class Clock:
    """The machine's clock, and the timers of the running event loop."""

    def now(self) -> float:
        """Returns the time of day, in seconds since 1970."""
        return time.time()

    def monotonic(self) -> float:
        """Returns a time for measuring durations, which never goes back."""
        return time.monotonic()

    def call_later(self, seconds: float, callback: Callable[[], None]) -> Cancellable:
        return asyncio.get_running_loop().call_later(seconds, callback)

    async def sleep(self, seconds: float) -> None:
        if seconds > 0:
            await asyncio.sleep(seconds)

    async def wait_until(self, done: Callable[[], bool], changes: Notifier, seconds: float) -> bool:
        """Waits until `done()`, which is asked again after each of the `changes`. Returns False if time ran out.

        Even with no time at all, what has already reached a socket is read.
        """
        deadline = self.monotonic() + seconds
        while not done():
            timer = self.call_later(deadline - self.monotonic(), changes.notify)
            try:
                await changes.next_change()
            finally:
                timer.cancel()
            if self.monotonic() >= deadline:
                return done()
        return True
