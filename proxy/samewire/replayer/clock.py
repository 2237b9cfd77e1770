"""The time as the scheduler sees it. Every wait of a replay goes through a `Clock`, so a test can supply its own."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable


class Stopwatch:
    """Adds up where the time goes, for the report."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._last = time.monotonic()

    def lap(self, spent_on: str) -> None:
        """Says what the time since the last lap was spent on."""
        began, self._last = self._last, time.monotonic()
        self.seconds[spent_on] += self._last - began


class Clock:
    """The machine's clock, and the timers of the running event loop."""

    def now(self) -> float:
        """Returns the time of day, in seconds since 1970."""
        return time.time()

    def monotonic(self) -> float:
        """Returns a time for measuring durations, which never goes back."""
        return time.monotonic()

    def call_later(self, seconds: float, callback: Callable[[], None]) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(seconds, callback)

    async def sleep(self, seconds: float) -> None:
        if seconds > 0:
            await asyncio.sleep(seconds)

    async def wait_until(self, done: Callable[[], bool], changes: asyncio.Event, seconds: float) -> bool:
        """Waits until `done()`, which is asked again whenever `changes` is set. Returns False if time ran out.

        Even with no time at all, what has already reached a socket is read.
        """
        deadline = self.monotonic() + seconds
        while not done():
            changes.clear()
            timer = self.call_later(deadline - self.monotonic(), changes.set)
            try:
                await changes.wait()
            finally:
                timer.cancel()
            if self.monotonic() >= deadline:
                return done()
        return True
