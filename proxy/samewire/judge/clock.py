"""When a time in an answer is the recorded one, moved by the clock.

A *beat* is a request or message that a peer sent. Each has a window: the least and the most by which the server's clock
can have moved between the recording and the replay while it ran.
"""

from array import array
from bisect import bisect_right
from typing import NamedTuple

from samewire.model.events import Event
from samewire.model.times import DAY, Moment, parse_time, zone_offset

SLACK = 2.0
START_UP = 300.0  # a server starts in the five minutes before its traffic
LONG_AGO = 2 * 366 * DAY  # such as a date of birth, which the clock does not move


class Window(NamedTuple):
    now: float  # by the recorded server's clock
    least: float
    most: float


class Clock:
    def __init__(self) -> None:
        # For each beat, by the server's clock: when it began and ended in the recording, and its window.
        self._began, self._ended, self._least, self._most = (array("d") for _ in range(4))
        # And by our own clock:
        self._sent, self._live_sent, self._live_ended = (array("d") for _ in range(3))
        self._skew = self._live_skew = 0.0  # how far the server's clock is ahead of ours
        self._first_shown: dict[float, Window] = {}

    def beat(self, recorded: float, live: float) -> int:
        shift = live + self._live_skew - recorded - self._skew
        for series, value in (
            (self._began, recorded + self._skew), (self._ended, recorded + self._skew),
            (self._least, shift), (self._most, shift),
            (self._sent, recorded), (self._live_sent, live), (self._live_ended, live),
        ):  # fmt: skip
            series.append(value)
        return len(self._sent) - 1

    @property
    def beats(self) -> int:
        return len(self._sent)

    def answered(self, beat: int, recorded: Event, live: Event) -> Window:
        self._skew, self._live_skew = _skew(recorded, self._skew), _skew(live, self._live_skew)
        drift = self._live_skew - self._skew
        self._began[beat], self._ended[beat] = self._sent[beat] + self._skew, recorded.time + self._skew
        self._least[beat] = self._live_sent[beat] - recorded.time + drift
        self._most[beat] = live.time - self._sent[beat] + drift
        self._live_ended[beat] = live.time
        return Window(self._ended[beat], self._least[beat], self._most[beat])

    def window(self, recorded: Event, live: Event) -> Window:
        """For a message or a call, which the latest beat may have caused."""
        shifts = [live.time + self._live_skew - recorded.time - self._skew, *self._least[-1:], *self._most[-1:]]
        return Window(recorded.time + self._skew, min(shifts), max(shifts))

    def streamed(self, recorded: Event, live: Event) -> None:
        """The latest beat has run until these two messages."""
        _, self._least[-1], self._most[-1] = self.window(recorded, live)
        self._ended[-1] = max(self._ended[-1], recorded.time + self._skew)
        self._live_ended[-1] = max(self._live_ended[-1], live.time)

    def moved(self, old: Moment, new: Moment, window: Window) -> bool:
        if old.format != new.format or not _same_zone(old.zone, new.zone):
            return False
        if old.precision != new.precision and _lost_fraction(old, new):
            return False
        if old.format == "time of day":
            old, new = _on_a_day(old, new, window)
        shift, slack = new.seconds - old.seconds, SLACK + max(old.precision, new.precision)
        if DAY in (old.precision, new.precision):
            # A date moves by the midnights that the clock has passed, not by "up to a day".
            days = [(window.now + each) // DAY - window.now // DAY for each in (window.least - 2, window.most + 2)]
            recent = old.seconds > window.now - LONG_AGO
            return recent and old.precision == new.precision and days[0] <= shift / DAY <= days[1]
        windows = [window] if old.format != "time of day" else []
        if abs(old.seconds - window.now) > slack and windows:
            if old.seconds < window.now - LONG_AGO:
                return False
            windows = [self._first_shown.setdefault(old.seconds, window)]
        if any(each.least - slack <= shift <= each.most + slack for each in windows):
            return True
        return self._running(old, shift, slack) or self._at_start_up(old, new)

    def _running(self, old: Moment, shift: float, slack: float) -> bool:
        """By the shift of a beat that ran at that time, or of the last one before it."""
        if not self._began or old.seconds > self._ended[-1] + slack + START_UP:
            return False
        last = bisect_right(self._began, old.seconds + old.precision) - 1
        before = bisect_right(self._began, old.seconds) - 1
        beats = [*range(max(before, 0), last + 1)]
        beats += [beat for beat in range(max(before - 64, 0), before) if self._ended[beat] >= old.seconds]
        return any(self._least[beat] - slack <= shift <= self._most[beat] + slack for beat in beats)

    def _at_start_up(self, old: Moment, new: Moment) -> bool:
        if not self._began:
            return False
        starts = ((old, self._began[0]), (new, self._began[0] + self._most[0]))
        unsure = 1 if self._skew or self._live_skew else 0  # a `Date` header has whole seconds
        return all(start - START_UP <= moment.seconds < start + unsure for moment, start in starts)

    def reading(self, seconds: float, recorded_now: float, live_now: float) -> float | None:
        """A client's reading of its clock, at the same point between the same two beats of the replay."""
        first = self._sent[0] if self._sent else recorded_now
        if not first - START_UP <= seconds <= recorded_now + SLACK:
            return None
        beat = bisect_right(self._sent, seconds) - 1
        if beat < 0 or seconds > recorded_now:
            return seconds + (self._live_sent[0] - first if beat < 0 and self._sent else live_now - recorded_now)
        following = self._live_sent[beat + 1] if beat + 1 < len(self._sent) else live_now
        if seconds + 0.001 < self._ended[beat] - self._skew:  # while that beat ran
            return self._live_sent[beat] - 0.002
        return max(self._live_ended[beat], following - 0.002)

    def precedes(self, seconds: float) -> bool:
        """Is it from before the recording?"""
        return not self._sent or seconds < self._sent[0]

    def outlived(self, recorded_end: float, live_end: float, last_message: float) -> bool:
        """Did a recorded stream clearly stay open past the point at which the live one ended?"""
        beat = bisect_right(self._live_sent, live_end) - 1
        later_beats = bisect_right(self._sent, recorded_end) - 1 - beat
        return later_beats >= 2 or recorded_end - max(self._sent[beat], last_message) > SLACK


def _skew(answer: Event, known: float) -> float:
    date = parse_time(answer.header("date"))
    if date is None:
        return known
    skew = date.seconds + 0.5 - answer.time
    return skew if abs(skew) > SLACK else 0.0


def _same_zone(old: str, new: str) -> bool:
    """Summer time aside."""
    numeric = old[-1:].isdigit() and new[-1:].isdigit()
    return old == new or (numeric and abs(zone_offset(old) - zone_offset(new)) == 3600)


def _lost_fraction(old: Moment, new: Moment) -> bool:
    """Many servers drop trailing zeros, but hardly once in a million times all of them. Milliseconds too often are."""
    fine, coarse = sorted((old, new), key=lambda moment: moment.precision)
    return coarse.precision >= 1 and abs(fine.seconds - round(fine.seconds, 3)) > 5e-7


def _on_a_day(old: Moment, new: Moment, window: Window) -> tuple[Moment, Moment]:
    """A time of day has no date and no zone: take those that put the recorded one nearest to now."""
    base = round((window.now - old.seconds) / 1800) * 1800
    days = round((old.seconds + window.most - new.seconds) / DAY) * DAY
    return old._replace(seconds=old.seconds + base), new._replace(seconds=new.seconds + base + days)
