"""When each request ran in the recording and in the replay, and so how far the server's clock has moved.

A *turn* is the time from a peer's request or message until its answer. Its *window* is the least and the most by which
the server's clock can have moved between the recorded turn and the live one.
"""

from bisect import bisect_right
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from samewire.events import Event
from samewire.model.times import parse_time

SLACK = 2.0  # seconds by which a time may be off
START_UP = 300.0  # a server starts in the five minutes before its traffic
_LONG_RUNNING = 64  # how many turns back one is looked for that was still running
_MARGIN = 0.002  # seconds: more than rounding to milliseconds can move a time


class Window(NamedTuple):
    now: float  # by the recorded server's clock
    least: float
    most: float

    def allows(self, shift: float, slack: float) -> bool:
        return self.least - slack <= shift <= self.most + slack


@dataclass(slots=True)
class Turn:
    # By the clock of the recorder, and of the replay:
    sent: float
    ended: float
    live_sent: float
    live_ended: float
    skew: float  # how far the recorded server's clock was ahead of the recorder's
    least: float
    most: float
    stamps: bool  # it is a write that ran alone and after a pause, so the times that it stamped can be told
    latest_shown: float  # the latest live time that the candidate had shown before it was sent

    @property
    def server_began(self) -> float:
        return self.sent + self.skew

    @property
    def server_ended(self) -> float:
        return self.ended + self.skew

    @property
    def window(self) -> Window:
        return Window(self.server_ended, self.least, self.most)


_SENT, _LIVE_SENT, _SERVER_BEGAN = attrgetter("sent"), attrgetter("live_sent"), attrgetter("server_began")


class ServerClock:
    def __init__(self) -> None:
        self._turns: list[Turn] = []
        self._skew = self._live_skew = 0.0  # how far the server's clock is ahead of ours, on each side
        self._latest_answer = 0.0  # in the replay
        self.latest_shown = 0.0  # the latest time with milliseconds, and not in the future, that the candidate showed

    def begin_turn(self, recorded: float, live: float, *, lone_write: bool = False) -> Turn:
        """Notes that something was sent, at these two times."""
        shift = live + self._live_skew - recorded - self._skew
        stamps = lone_write and live - self._latest_answer >= 2 * _MARGIN
        turn = Turn(recorded, recorded, live, live, self._skew, shift, shift, stamps, self.latest_shown)
        self._turns.append(turn)
        return turn

    def answered(self, turn: Turn, recorded: Event, live: Event) -> Window:
        """Ends a turn with its two responses."""
        self._skew = _skew(recorded, turn.sent, self._skew)
        self._live_skew = _skew(live, turn.live_sent, self._live_skew)
        drift = self._live_skew - self._skew
        turn.skew, turn.ended, turn.live_ended = self._skew, recorded.time, live.time
        turn.least = turn.live_sent - recorded.time + drift
        turn.most = live.time - turn.sent + drift
        self._latest_answer = max(self._latest_answer, live.time)
        return turn.window

    def window(self, recorded: Event, live: Event) -> Window:
        """Returns the window for two messages or calls, which the latest turn may have caused."""
        shifts = [live.time + self._live_skew - recorded.time - self._skew]
        if self._turns:
            shifts += [self._turns[-1].least, self._turns[-1].most]
        return Window(recorded.time + self._skew, min(shifts), max(shifts))

    def streamed(self, recorded: Event, live: Event) -> None:
        """Notes that the latest turn ran until these two messages."""
        turn = self._turns[-1]
        _, turn.least, turn.most = self.window(recorded, live)
        turn.ended, turn.live_ended = max(turn.ended, recorded.time), max(turn.live_ended, live.time)
        turn.stamps = False  # the message may be another exchange's
        self._latest_answer = max(self._latest_answer, live.time)

    def windows_at(self, seconds: float, precision: float, slack: float) -> list[Window]:
        """Returns the windows of the turns that ran at a time of the recorded server, and of the last one before it."""
        if not self._turns or seconds > self._turns[-1].server_ended + slack + START_UP:
            return []
        first = max(bisect_right(self._turns, seconds, key=_SERVER_BEGAN) - 1, 0)
        end = bisect_right(self._turns, seconds + precision, key=_SERVER_BEGAN)
        earlier = self._turns[max(first - _LONG_RUNNING, 0) : first]
        still_running = [turn for turn in earlier if turn.server_ended >= seconds]
        return [turn.window for turn in (*self._turns[first:end], *still_running)]

    def stamping_turn(self, seconds: float) -> Turn | None:
        """Returns the write that ran alone at a time of the recorded server, if there is one."""
        index = bisect_right(self._turns, seconds, key=_SERVER_BEGAN) - 1
        if index < 0:
            return None
        turn = self._turns[index]
        return turn if turn.stamps and not turn.skew and seconds <= turn.ended else None

    def both_at_start_up(self, old: float, new: float) -> bool:
        """Says whether a recorded and a live time are both from the minutes before the first step."""
        if not self._turns:
            return False
        first = self._turns[0]
        unsure = 1 if self._skew or self._live_skew else 0  # a `Date` header has whole seconds
        starts = ((old, first.server_began), (new, first.server_began + first.most))
        return all(start - START_UP <= seconds < start + unsure for seconds, start in starts)

    def live_reading(self, seconds: float, recorded_now: float, live_now: float) -> float | None:
        """Moves a client's reading of its own clock to the same point between the same two turns of the replay.

        Returns None for a time that cannot be such a reading.
        """
        first_sent = self._turns[0].sent if self._turns else recorded_now
        if not first_sent - START_UP <= seconds <= recorded_now + SLACK:
            return None
        index = bisect_right(self._turns, seconds, key=_SENT) - 1
        if index < 0 and self._turns:
            return seconds + self._turns[0].live_sent - first_sent
        if index < 0 or seconds > recorded_now:
            return seconds + live_now - recorded_now
        turn = self._turns[index]
        if seconds + 0.001 < turn.ended:  # while that turn ran
            return turn.live_sent - _MARGIN
        following = self._turns[index + 1].live_sent if index + 1 < len(self._turns) else live_now
        return max(turn.live_ended, following - _MARGIN)

    def is_before_recording(self, seconds: float) -> bool:
        return not self._turns or seconds < self._turns[0].sent

    def outlived(self, recorded_end: float, live_end: float, last_message: float) -> bool:
        """Says whether a recorded stream clearly stayed open past the point at which the live one ended."""
        index = bisect_right(self._turns, live_end, key=_LIVE_SENT) - 1
        later_turns = bisect_right(self._turns, recorded_end, key=_SENT) - 1 - index
        return later_turns >= 2 or recorded_end - max(self._turns[index].sent, last_message) > SLACK


def _skew(answer: Event, sent: float, known: float) -> float:
    """Reads from a `Date` header how far the server's clock is ahead of ours.

    The server wrote it at some point between the request and the answer. Less than the slack counts as no skew.
    """
    date = parse_time(answer.header("date"))
    if date is None:
        return known
    written = date.seconds + 0.5
    return 0.0 if sent - SLACK <= written <= answer.time + SLACK else written - answer.time
