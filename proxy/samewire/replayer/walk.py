"""The order of a replay.

Events go out in recorded order, and each waits for the daemon's events that came before it. What the candidate sends is
taken from its line only when the walk comes to its recorded counterpart, so a trace is in the capture's order. Every
wait ends, and a line that has been silent for a whole `--timeout` is not waited for again.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from samewire.bodies.framing import digest_of
from samewire.judge import Judge, Survey
from samewire.model.events import TIMED_OUT, Event, Redacted
from samewire.model.results import Step
from samewire.model.times import parse_time
from samewire.replayer.client import Client, Line
from samewire.replayer.desk import Desk
from samewire.replayer.jar import Jar
from samewire.replayer.pump import Pump
from samewire.settings import ReplaySettings
from samewire.vault import Vault

QUIET = 0.3  # a stream that has said nothing for this long has nothing more to say
_STAYS_OPEN = 0.2  # a step that overlapped the next one gets this long to finish first
_LOOKOUT = 2.0  # how much of a recorded silence before a client's close is waited out
_MAX_EXTRA = 1000  # messages, after which a stream is taken to be endless


@dataclass
class Flight:
    """A step that has been sent."""

    step: Step
    request: Event  # as it was sent
    line: Line
    patience: float | None = None  # once it has been silent: how long it is still waited for
    overlapped: bool = False
    retries: int = 0
    ticks: list[float] = field(default_factory=list)  # when the last messages came, with no peer's event between


class Walk:
    def __init__(
        self,
        judge: Judge,
        survey: Survey,
        vault: Vault,
        client: Client,
        pump: Pump,
        desk: Desk,
        settings: ReplaySettings,
        finished: Callable[[Step], None],
    ) -> None:
        self._judge, self._survey, self._vault, self._settings = judge, survey, vault, settings
        self._client, self._pump, self._desk, self._finished = client, pump, desk, finished
        self._flights: dict[int, Flight] = {}
        self._jar = Jar()
        self._recorded_start = self._recorded_now = 0.0
        self._live_start = self._live_now = time.monotonic()

    def through(self, events: Iterable[Redacted]) -> None:
        for event in events:
            if not self._recorded_start:
                self._recorded_start = self._recorded_now = event.time
            if not self._judge.expect(event):
                if event.kind == "request":
                    self._desk.passed(self._survey.calls[event.exchange])
            elif event.sender == "daemon":
                self._receive(event, self._flights[event.exchange])
            elif event.kind == "end":
                self._leave(event, self._flights[event.exchange])
            else:
                self._send(event)
            if event.exchange in self._flights and not self._judge.is_open(event.exchange):
                self._land(event.exchange)
            self._recorded_now, self._live_now = max(event.time, self._recorded_now), time.monotonic()
        for exchange in list(self._flights):  # the recorder died while these were open
            self._pump.until(lambda: self._flights[exchange].line.answered, _LOOKOUT)  # noqa: B023
            self._hang_up(exchange)
        if self._settings.dependency:
            self._desk.close()

    def _send(self, event: Redacted) -> None:
        if event.kind == "request" and 0 < self._settings.until < self._judge.begun:
            self._cut_streams()
        else:
            self._make_way(event)
        live = self._judge.prepare(event, round(time.time(), 6))
        self._desk.hand_in(live)
        if event.kind == "message":
            line = self._flights[event.exchange].line
            if not live.unsent and not line.closed:
                line.send(self._vault.fill(live))
        elif live.unsent:
            self._finished(self._judge.steps[self._judge.begun - 1])
        else:
            request = self._vault.fill(self._jar.added_to(live) if "cookies" in live.lacks else live)
            self._desk.step_sent()
            self._flights[event.exchange] = Flight(
                self._judge.steps[self._judge.begun - 1], request, self._client.send(request)
            )

    def _make_way(self, event: Redacted) -> None:
        """Waits for all that came before a peer's event."""
        for exchange, flight in self._flights.items():
            if not flight.overlapped and not flight.line.answered:
                self._pump.until(lambda: flight.line.answered, _STAYS_OPEN)  # noqa: B023
            flight.overlapped, flight.ticks = True, []
            if flight.patience == 0:
                flight.patience = QUIET  # what we send may wake it
            elif not self._judge.is_behind(exchange):  # an extra message may have taken the turn of one on its way
                self._drain(flight, QUIET, lambda: not self._judge.awaits(exchange))  # noqa: B023
        if event.kind == "request":
            self._desk.await_calls()
        pause = event.time - self._recorded_now
        wait = min(pause, self._settings.pace) if pause >= 1 else 0
        if self._survey.reads_clock_between(self._recorded_now, event.time):
            wait = max(wait, 0.005)  # a client read its clock here: leave room for that between the two steps
        if wait:
            self._pump.until(lambda: False, self._live_now + wait - time.monotonic())

    def _receive(self, event: Redacted, flight: Flight) -> None:
        timeout = self._settings.timeout
        if event.kind == "message":
            flight.ticks = [*flight.ticks[-9:], event.time]
            patience = timeout if flight.patience is None else flight.patience
            deadline = time.monotonic() + patience  # ignored messages do not put it off
            while self._judge.is_behind(event.exchange):
                if not self._take(flight, max(deadline - time.monotonic(), 0), event):
                    flight.patience = 0
                    break
            return
        if event.kind == "response":
            self._wait_out_429(event, flight)
            if not self._take(flight, 0, event):
                self._give_up(flight)
        if event.kind == "end" or not event.stream:
            deadline = timeout if flight.patience is None else QUIET
            self._drain(flight, deadline, lambda: not self._judge.is_open(event.exchange))
            if self._judge.is_open(event.exchange):
                self._give_up(flight)

    def _wait_out_429(self, recorded: Event, flight: Flight) -> None:
        """Waits for the answer. Replay drops pauses, so it may meet a rate limit that the clients never did."""
        while self._pump.until(lambda: flight.line.answered, self._settings.timeout) and flight.line.events:
            answer = flight.line.events[0]
            answer.retries = flight.retries
            if answer.status != 429 or recorded.status == 429:
                return
            ahead = (recorded.time - self._recorded_start) - (time.monotonic() - self._live_start)
            if ahead < 0.1 or (seconds := _retry_after(answer)) is None:
                return
            self._pump.until(lambda: False, min(max(seconds, 0.1), max(ahead, self._settings.timeout)))
            flight.line.close(None)
            flight.line, flight.retries = self._client.send(flight.request), flight.retries + 1

    def _leave(self, end: Redacted, flight: Flight) -> None:
        """The client closed here. First see whether the candidate has more to say than the daemon had."""
        line = flight.line
        if not _ticking(flight.ticks, end.time):
            silence = min(end.time - self._recorded_now, max(_LOOKOUT, self._settings.pace))
            self._pump.until(lambda: line.closed, self._live_now + silence - time.monotonic())
            self._drain(flight, QUIET, lambda: not self._judge.is_open(end.exchange))
        if self._judge.is_open(end.exchange):
            closing = Redacted(end.copy())
            closing.time, closing.line = time.time(), 0
            self._desk.hand_in(closing)
            line.close(self._vault.fill(closing))

    def _take(self, flight: Flight, seconds: float, like: Redacted | None = None) -> bool:
        """Hands in the candidate's next event, if one comes in time."""
        line = flight.line
        if not line.events and not (
            self._pump.until(lambda: bool(line.events) or line.closed, seconds) and line.events
        ):
            return False
        live = line.events.popleft()
        if like and like.digest and like.kind == live.kind and not live.digest and not live.stream:
            live.body, live.digest = "", digest_of(live)  # the recorder's limit was lower than ours
        redacted = self._vault.redact(live, like)
        if "cookies" in flight.request.lacks:
            self._jar.keep(redacted, flight.request.path)
        self._desk.hand_in(redacted)
        return True

    def _drain(self, flight: Flight, quiet: float, enough: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self._settings.timeout
        for _ in range(_MAX_EXTRA):
            left = deadline - time.monotonic()
            if enough() or left <= 0 or not self._take(flight, min(quiet, left)):
                return

    def _give_up(self, flight: Flight) -> None:
        self._desk.hand_in(Redacted(Event("end", flight.request.exchange, time.time(), "daemon", error=TIMED_OUT)))
        flight.line.close(None)
        flight.line.events.clear()
        flight.patience = 0

    def _cut_streams(self) -> None:
        """Past `--until`, nothing that they still wait for will be sent."""
        for exchange, flight in list(self._flights.items()):
            if not self._pump.until(lambda: flight.line.closed, _STAYS_OPEN):  # noqa: B023
                self._hang_up(exchange)

    def _hang_up(self, exchange: int) -> None:
        self._desk.hand_in(Redacted(Event("end", exchange, time.time(), "peer")))
        self._land(exchange)

    def _land(self, exchange: int) -> None:
        flight = self._flights.pop(exchange)
        if not flight.line.closed:
            flight.line.close(None)
        self._finished(flight.step)


def _ticking(ticks: list[float], end: float) -> bool:
    """Did the client leave a stream that sent by its own clock? The next tick is then no extra message."""
    if len(ticks) < 3:
        return False
    gaps = sorted(later - earlier for earlier, later in pairwise(ticks))
    shorter, longer = gaps[len(gaps) // 3], gaps[-1 - len(gaps) // 3]  # a busy machine delays some ticks
    return shorter >= 0.01 and longer <= 2 * shorter and end - ticks[-1] <= 3 * longer


def _retry_after(answer: Event) -> float | None:
    value = answer.header("retry-after").strip()
    if value.isascii() and value.isdigit():
        return float(value[:9])
    moment = parse_time(value)
    return moment.seconds - time.time() if moment else None
