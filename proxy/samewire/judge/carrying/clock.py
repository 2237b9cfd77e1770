"""When each request ran in the recording and in the replay, and so how far the server's clock has moved.

A round trip lasts from a peer's request or message until its answer.
"""

from bisect import bisect_right
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from samewire.events import Event
from samewire.model.times import MILLISECOND, parse_time

SLACK = 2.0  # seconds by which a time may be off
START_UP = 300.0  # a server starts in the five minutes before its traffic
_LONG_RUNNING = 64  # how many round trips back one is looked for that was still running
_MARGIN = 0.002  # seconds: more than rounding to milliseconds can move a time


class ClockOffset(NamedTuple):
    now: float  # by the recorded server's clock
    least: float
    most: float

    def allows(self, shift: float, slack: float) -> bool:
        return self.least - slack <= shift <= self.most + slack


@dataclass(slots=True)
class RoundTrip:
    # By the clock of the recorder, and of the replay:
    sent: float
    ended: float
    live_sent: float
    live_ended: float
    skew: float  # how far the recorded server's clock was ahead of the recorder's
    least: float
    most: float
    stamps: bool  # it is a write that ran alone and after a pause, so the times that it stamped can be told
    latest_shown: tuple[float, float]  # the latest recorded and the latest live time that were shown before it
    answered: float = 0.0  # when its response was recorded; messages put off only `ended`

    @property
    def server_began(self) -> float:
        return self.sent + self.skew

    @property
    def server_ended(self) -> float:
        return self.ended + self.skew

    @property
    def offset(self) -> ClockOffset:
        return ClockOffset(self.server_ended, self.least, self.most)


_SENT, _LIVE_SENT, _SERVER_BEGAN = attrgetter("sent"), attrgetter("live_sent"), attrgetter("server_began")


class ServerClock:
    def __init__(self, stamp_skew: float | None = 0.0) -> None:
        self._stamp_skew = stamp_skew  # see `plan.stamps`
        self._trips: list[RoundTrip] = []
        self._skew = self._live_skew = 0.0  # how far the server's clock is ahead of ours, on each side
        self._latest_answer = 0.0  # in the replay
        self._latest_shown = 0.0, 0.0
        self.after_a_second: set[float] = set()  # recorded times of what replay sent after a second of silence

    def note_shown(self, recorded: float, live: float) -> None:
        """Notes two times with milliseconds that answers have shown, and that are not in the future."""
        self._latest_shown = max(self._latest_shown[0], recorded), max(self._latest_shown[1], live)

    def begin_trip(self, recorded: float, live: float, *, lone_write: bool = False) -> RoundTrip:
        """Notes that something was sent, at these two times."""
        shift = live + self._live_skew - recorded - self._skew
        stamps = lone_write and live - self._latest_answer >= 2 * _MARGIN
        if live - self._latest_answer > 1:
            self.after_a_second.add(recorded)
        trip = RoundTrip(recorded, recorded, live, live, self._skew, shift, shift, stamps, self._latest_shown)
        self._trips.append(trip)
        return trip

    def answered(self, trip: RoundTrip, recorded: Event, live: Event) -> ClockOffset:
        """Ends a round trip with its two responses."""
        self._skew = _skew(recorded, trip.sent, self._skew)
        self._live_skew = _skew(live, trip.live_sent, self._live_skew)
        drift = self._live_skew - self._skew
        trip.skew, trip.ended, trip.live_ended = self._skew, recorded.time, live.time
        trip.answered = recorded.time
        trip.least = trip.live_sent - recorded.time + drift
        trip.most = live.time - trip.sent + drift
        self._latest_answer = max(self._latest_answer, live.time)
        return trip.offset

    def offset(self, recorded: Event, live: Event) -> ClockOffset:
        """Returns the offset for two messages or calls, which the latest round trip may have caused."""
        shifts = [live.time + self._live_skew - recorded.time - self._skew]
        if self._trips:
            shifts += [self._trips[-1].least, self._trips[-1].most]
        return ClockOffset(recorded.time + self._skew, min(shifts), max(shifts))

    def offset_at(self, recorded: Event, live: Event) -> ClockOffset:
        """Returns the offset for two rows, which the round trip that ran at their time may have written."""
        now = recorded.time + self._skew
        shifts = [live.time + self._live_skew - now]
        for trip in self.offsets_at(now, 0, 0):
            shifts += [trip.least, trip.most]
        return ClockOffset(now, min(shifts), max(shifts))

    def offset_of_last_trip(self, time: float, *, recorded: bool) -> ClockOffset | None:
        """Returns the offset of the last round trip that began before a time of the recording, or of the replay."""
        index = bisect_right(self._trips, time, key=_SENT if recorded else _LIVE_SENT)
        return self._trips[index - 1].offset if index else None

    def streamed(self, recorded: Event, live: Event) -> None:
        """Notes that the latest round trip ran until these two messages."""
        trip = self._trips[-1]
        _, trip.least, trip.most = self.offset(recorded, live)
        trip.ended, trip.live_ended = max(trip.ended, recorded.time), max(trip.live_ended, live.time)
        self._latest_answer = max(self._latest_answer, live.time)

    def offsets_at(self, seconds: float, precision: float, slack: float) -> list[ClockOffset]:
        """Returns the offsets of the trips that ran at a time of the recorded server, and of the last one before it."""
        if not self._trips or seconds > self._trips[-1].server_ended + slack + START_UP:
            return []
        first = max(bisect_right(self._trips, seconds, key=_SERVER_BEGAN) - 1, 0)
        end = bisect_right(self._trips, seconds + precision, key=_SERVER_BEGAN)
        earlier = self._trips[max(first - _LONG_RUNNING, 0) : first]
        still_running = [trip for trip in earlier if trip.server_ended >= seconds]
        return [trip.offset for trip in (*self._trips[first:end], *still_running)]

    def by_recorder(self, seconds: float) -> float:
        """Returns what the recorder's clock read at a time with milliseconds that the recorded server gave."""
        return seconds - (self._stamp_skew or 0)

    def write_before(self, seconds: float) -> RoundTrip | None:
        """Returns the last round trip that began before a time of the recorded server, if that is a lone write."""
        time = self.by_recorder(seconds)
        index = bisect_right(self._trips, time, key=_SENT) - 1
        if index < 0 or time > self._trips[index].answered:  # cut to milliseconds, it may lie just before its write
            index = bisect_right(self._trips, time + MILLISECOND, key=_SENT) - 1
        if index < 0 or self._stamp_skew is None or not self._trips[index].stamps:
            return None
        return self._trips[index]

    def stamping_trip(self, seconds: float) -> RoundTrip | None:
        """Returns the write that ran alone at a time of the recorded server, if there is one."""
        write = self.write_before(seconds)
        return write if write and self.by_recorder(seconds) <= write.answered else None

    def both_at_start_up(self, old: float, new: float) -> bool:
        """Says whether a recorded and a live time are both from the minutes before the first step."""
        if not self._trips:
            return False
        first = self._trips[0]
        unsure = 1 if self._skew or self._live_skew else 0  # a `Date` header has whole seconds
        starts = ((old, first.server_began), (new, first.server_began + first.most))
        return all(start - START_UP <= seconds < start + unsure for seconds, start in starts)

    def live_reading(self, seconds: float, recorded_now: float, live_now: float) -> float | None:
        """Moves a client's reading of its own clock to the same point between the same two round trips of the replay.

        Returns None for a time that cannot be such a reading.
        """
        first_sent = self._trips[0].sent if self._trips else recorded_now
        if not first_sent - START_UP <= seconds <= recorded_now + SLACK:
            return None
        index = bisect_right(self._trips, seconds, key=_SENT) - 1
        if index < 0 and self._trips:
            return seconds + self._trips[0].live_sent - first_sent
        if index < 0 or seconds > recorded_now:
            return seconds + live_now - recorded_now
        trip = self._trips[index]
        if seconds + 0.001 < trip.ended:  # while that round trip ran
            return trip.live_sent - _MARGIN
        following = self._trips[index + 1].live_sent if index + 1 < len(self._trips) else live_now
        return max(trip.live_ended, following - _MARGIN)

    def is_before_recording(self, seconds: float) -> bool:
        return not self._trips or seconds < self._trips[0].sent

    def outlived(self, recorded_end: float, live_end: float, last_message: float) -> bool:
        """Says whether a recorded stream clearly stayed open past the point at which the live one ended."""
        index = bisect_right(self._trips, live_end, key=_LIVE_SENT) - 1
        later_trips = bisect_right(self._trips, recorded_end, key=_SENT) - 1 - index
        return later_trips >= 2 or recorded_end - max(self._trips[index].sent, last_message) > SLACK


def _skew(answer: Event, sent: float, known: float) -> float:
    """Reads from a `Date` header how far the server's clock is ahead of ours.

    The server wrote it at some point between the request and the answer. Less than the slack counts as no skew.
    """
    date = parse_time(answer.header("date"))
    if date is None:
        return known
    written = date.seconds + 0.5
    return 0.0 if sent - SLACK <= written <= answer.time + SLACK else written - answer.time
