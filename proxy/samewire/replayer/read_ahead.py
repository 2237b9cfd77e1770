"""`--jobs N`: sends the reads that come next before the walk reaches them.

Only the sending is early. The walk still prepares, traces and judges each step in its turn, so the result is that of a
serial run. Reads go out in recorded order, up to the first event that has to wait its turn.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from samewire.events import Event, Redacted, Request, Response
from samewire.judge.plan.usage import keys_in, sent_text
from samewire.model.lazy import regex
from samewire.replayer.clock import Clock
from samewire.replayer.target import Target
from samewire.replayer.transports import Pending, Transport
from samewire.settings import ReplaySettings

_NOTABLE_PAUSE = 0.1  # seconds; a read is not sent early if `--pace` keeps this much before it
_SHORTEST_VALUE = 6  # characters; a shorter word or number is carried only under a `carry` rule, or as an ETag
_TIME = regex(r"\d\d:\d\d:\d\d|(?<![0-9A-Za-z])[1-3]\d{9}")
_CONDITIONS = ("if-none-match", "if-match", "if-range")


class EarlyRead(NamedTuple):
    """A read that has been sent before its turn."""

    live: Redacted  # what the judge would have sent at that moment
    request: Request  # as it was sent
    pending: Pending

    def is_same_as(self, prepared: Event) -> bool:
        """Whether the judge, having seen all the answers before it, wants the very request that was sent."""
        return isinstance(prepared, Request) and prepared.text() == self.live.text()


@dataclass
class _Previewed:
    """An event that has been looked at, and that the walk has not reached."""

    event: Redacted

    @cached_property
    def values(self) -> set[str]:
        """The words and ids that it shows."""
        return keys_in(self.event.text())


class ReadAhead:
    """Stands between the capture and the walk, which iterates over it."""

    def __init__(
        self, capture: Iterable[Redacted], target: Target, transport: Transport, clock: Clock, settings: ReplaySettings
    ) -> None:
        self._capture = iter(capture)
        self._target, self._plan = target, target.judge.plan
        self._transport, self._clock, self._settings = transport, clock, settings
        self._previewed: deque[_Previewed] = deque()
        self._next: Redacted | None = None  # the event that it has stopped at
        self._recorded_now = 0.0  # the time of the last event before that one
        self._early: dict[int, EarlyRead] = {}  # by exchange
        self._steps_with_calls = {step for call in self._plan.calls.values() for step in call.steps}

    def __iter__(self) -> Iterator[Redacted]:
        while self._previewed or self._peek():
            yield self._previewed.popleft().event if self._previewed else self._advance()

    def take(self, exchange: int) -> EarlyRead | None:
        """Returns a step that the walk has now reached, if it has been sent already."""
        return self._early.pop(exchange, None)

    async def send(self, unanswered: int) -> None:
        """Sends as many of the next reads as may be under way, beside the `unanswered` ones that the walk has sent."""
        while unanswered + len(self._early) < self._settings.jobs and (event := self._peek()):
            is_whole_answer = isinstance(event, Response) and event.is_last and event.sender == "daemon"
            if not is_whole_answer and not await self._send_early(event):
                return
            self._previewed.append(_Previewed(self._advance()))

    def _peek(self) -> Redacted | None:
        self._next = self._next or next(self._capture, None)
        return self._next

    def _advance(self) -> Redacted:
        assert self._next
        event, self._next = self._next, None
        self._recorded_now = max(self._recorded_now, event.time)
        return event

    async def _send_early(self, recorded: Redacted) -> bool:
        """Sends the next step, and returns True, unless it has to wait its turn."""
        target, number = self._target, self._target.judge.begun + len(self._early) + 1
        if not isinstance(recorded, Request) or recorded.sender != "peer":
            return False
        if not self._is_plain_read(recorded, number) or self._may_need_an_answer(recorded):
            return False
        live = target.judge.preview(recorded, number, round(self._clock.now(), 6))
        if live is None:
            return False
        refusal = self._plan.step(number).refusal
        request = await target.final_request(await target.with_secrets(recorded, live, refusal), refusal)
        self._early[recorded.exchange] = EarlyRead(live, request, await self._transport.send(request))
        return True

    def _is_plain_read(self, request: Request, number: int) -> bool:
        """Whether a step only reads, and no call, wait, pause or a client's clock ties it to its place in time."""
        if not self._plan.step(number).reads or request.stream or number in self._steps_with_calls:
            return False
        kept_pause = min(request.time - self._recorded_now, self._settings.pace)
        is_timed = kept_pause >= _NOTABLE_PAUSE or number in self._plan.waits
        return not is_timed and not self._plan.pause_before(request, self._recorded_now)

    def _may_need_an_answer(self, request: Request) -> bool:
        """Whether a request may send something back from an answer that the judge has not seen yet."""
        text = sent_text(request)
        if "cookies" in request.lacks or _TIME.search(text):
            return True
        sent = keys_in(text)
        long_values = {value for value in sent if len(value) >= _SHORTEST_VALUE}
        # Short values that are carried all the same.
        carried = sent & keys_in(" ".join(map(request.header, _CONDITIONS)))
        if self._target.judge.rules.carries:
            carried.update(filter(str.isdigit, sent))
        for earlier in self._previewed:
            if earlier.event.sender == "daemon":
                wanted = carried.union(self._plan.usage.first_sent_after(long_values, earlier.event.exchange))
                if wanted and not wanted.isdisjoint(earlier.values):
                    return True
        return False
