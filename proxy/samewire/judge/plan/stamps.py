"""Learns from the first answers of a capture how the server stamps its writes with times that have milliseconds.

A `Date` header has whole seconds, which is too coarse to tell one write from the next. So the times themselves say how
far the server's clock was off: by the amount that puts the most of them inside the write that they followed.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import NamedTuple

from samewire.events import Event, Message, Response
from samewire.model.lazy import regex
from samewire.model.times import MILLISECOND, parse_epoch, parse_time

# Seconds between two steps that are enough for a clock with milliseconds to tell them apart.
GAP = 0.005

_PATIENCE = 2.0  # seconds that a whole replay may wait for a clock which may tick more slowly than that
_PROOF = 10  # so many stamps, each inside its write, show that it does not
_NEAR = 2.0  # seconds; a time that is further from a write says nothing about the clock
_SAMPLED_ANSWERS, _SAMPLED_TIMES, _SAMPLED_TEXT = 100, 40, 1 << 13

_HINT = regex(r":(?:\d\d\.\d{3}| ?\"?[12]\d{9}\.?\d{3})")  # after the seconds, or as a number since 1970
_FINE_TIME = regex(r"20\d\d-\d\d-\d\d[T ][\d:]{8}\.\d+(?:Z|[+-]\d\d:?\d\d)?|\b[12]\d{9}\.?\d{3,9}\b")


class Stamping(NamedTuple):
    skew: float | None = 0.0  # how far the server's clock was ahead; None if its times cannot be put down to writes
    pause: float = 0.0  # that replay leaves before a write, for the clock to move on


@dataclass(slots=True)
class _Write:
    label: str
    sent: float
    ended: float
    shown: list[float] = field(default_factory=list)  # by its own answer
    new: list[float] = field(default_factory=list)  # first shown by that answer, or after it and before the next write

    def stamped(self, skew: float) -> bool:
        return any(self.sent - MILLISECOND <= time - skew <= self.ended for time in self.new)

    def age_of_newest(self, skew: float) -> float:
        """Returns how long before the write the newest time in its answer lies. Times in the future do not count."""
        return min((self.sent - time + skew for time in self.shown if time - skew <= self.ended), default=_NEAR)


class StampSurvey:
    def __init__(self) -> None:
        self._count = self._answers = 0  # of all writes, and of the answers that showed such times
        self._writes: list[_Write] = []
        self._waiting: dict[int, _Write] = {}  # by exchange
        self._times: set[float] = set()

    def add_write(self, sent: Event, label: str) -> None:
        self._count += 1
        if self._answers < _SAMPLED_ANSWERS:
            if self._writes and not self._writes[-1].new and not self._writes[-1].shown and not self._waiting:
                self._writes.pop()
            self._writes.append(_Write(label, sent.time, sent.time))
            self._waiting[sent.exchange] = self._writes[-1]

    def add_answer(self, answer: Event) -> None:
        """Takes any event that the daemon sent to a client."""
        if self._answers >= _SAMPLED_ANSWERS:
            return
        own = self._waiting.pop(answer.exchange, None) if answer.is_last else self._waiting.get(answer.exchange)
        if own and isinstance(answer, Response):
            own.ended = answer.time
        if not _HINT.search(answer.body, 0, _SAMPLED_TEXT):
            return
        self._answers += 1
        times = _fine_times(answer.body)
        if own:
            own.shown += times
        if self._writes:
            write = own or self._writes[-1]
            write.new += [time for time in times if time not in self._times]
            if isinstance(answer, Message):
                write.ended = answer.time
        self._times.update(times)

    def stamping(self) -> Stamping:
        if not self._answers or not self._writes:
            return Stamping()
        skew = _best_skew(self._writes)
        began, ended = self._writes[0].sent + skew - _NEAR, self._writes[-1].ended + skew + _NEAR
        times = sorted(time for time in self._times if began <= time <= ended)
        tick = min((later - earlier for earlier, later in pairwise(times)), default=GAP)  # the clock's is no longer
        stamping = [write for write in self._writes if write.stamped(skew)]
        # A cached clock gives a time from before the write, where the same operation gives a fresh one otherwise.
        labels = {write.label for write in stamping}
        lagging = sum(
            write.label in labels and not write.stamped(skew) and write.age_of_newest(skew) < min(tick, _NEAR)
            for write in self._writes
        )
        if lagging > len(stamping) / 4:
            return Stamping(None, GAP)
        if len(stamping) >= _PROOF and not lagging:
            return Stamping(skew, GAP)
        return Stamping(skew, max(GAP, min(tick, _PATIENCE / self._count)))


def _fine_times(body: str) -> list[float]:
    texts = (found[0] for found in islice(_FINE_TIME.finditer(body, 0, _SAMPLED_TEXT), _SAMPLED_TIMES))
    moments = (parse_epoch(text) or parse_time(text) for text in texts)
    return [moment.seconds for moment in moments if moment and moment.precision <= MILLISECOND]


def _best_skew(writes: list[_Write]) -> float:
    """Returns the skew under which the most writes have a stamp, and of several the smallest. One proves nothing."""
    edges = []  # each says from or until which skew a write has a stamp
    for number, write in enumerate(writes):
        for time in write.new:
            edges += [(time - write.ended, 1, number), (time - write.sent + MILLISECOND, -1, number)]
    best, stamps = (max(sum(write.stamped(0) for write in writes), 1), 0.0, 0.0), Counter[int]()
    for (skew, change, number), (following, _, _) in pairwise(sorted(edges)):
        stamps[number] += change
        if not stamps[number]:
            del stamps[number]
        middle = (skew + following) / 2
        best = max(best, (len(stamps), -abs(middle), middle))
    return best[2]
