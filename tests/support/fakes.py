"""A clock that jumps to whatever is due next, and a transport that a test scripts. They need no event loop."""

import heapq
import itertools
from functools import partial

from samewire.events import Event
from samewire.replayer.clock import Clock
from samewire.replayer.transports import Pending, Transport


def run(coroutine):
    """Runs a coroutine that waits only on a `FakeClock`."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("something waited without asking the clock")


class FakeClock(Clock):
    def __init__(self, start):
        self.start, self.elapsed = start, 0.0
        self._due, self._order = [], itertools.count()

    def now(self):
        return self.start + self.elapsed

    def monotonic(self):
        return self.elapsed

    def call_later(self, seconds, callback):
        heapq.heappush(self._due, (self.elapsed + seconds, next(self._order), callback))

    async def sleep(self, seconds):
        await self.wait_until(lambda: False, None, seconds)

    async def wait_until(self, done, changes, seconds):
        deadline = self.elapsed + max(seconds, 0)
        while not done():
            if not self._due or self._due[0][0] > deadline:
                self.elapsed = deadline
                return False
            self.elapsed, _, callback = heapq.heappop(self._due)
            callback()
        return True


class FakeTransport(Transport):
    """`candidate` is given each request and message, and returns a script for that exchange.

    In a script, an event is delivered, a number is a pause in seconds, and a function is called.
    """

    origin = "http://127.0.0.1:9000"

    def __init__(self, candidate, clock):
        self.candidate, self.clock = candidate, clock
        self.sent, self.sent_at = [], []  # requests, messages and ends; and how many seconds into the replay
        self.pending = {}  # by exchange

    async def is_ready(self):
        return True

    async def send(self, request):
        self.pending[request.exchange] = _FakePending(self)
        self.take(request)
        return self.pending[request.exchange]

    async def close(self):
        pass

    def take(self, event):
        self.sent.append(event)
        self.sent_at.append(round(self.clock.elapsed, 3))
        if not event.is_last:
            self.play(event.exchange, self.candidate(event))

    def play(self, exchange, script):
        delay = 0
        for piece in script:
            if isinstance(piece, Event):
                self.clock.call_later(delay, partial(self._deliver, self.pending[exchange], exchange, piece))
            elif callable(piece):
                self.clock.call_later(delay, piece)
            else:
                delay += piece

    def _deliver(self, pending, exchange, event):
        pending.deliver(event.replace(exchange=exchange, time=self.clock.now()))


class _FakePending(Pending):
    def __init__(self, transport):
        super().__init__()
        self._transport = transport

    def send(self, message):
        self._transport.take(message)

    def _hang_up(self, end):
        if end:
            self._transport.take(end)
