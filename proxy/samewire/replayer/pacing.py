"""How recorded time maps to live time: which pauses replay keeps, and when it waits out a rate limit."""

from itertools import pairwise

from samewire.events import Event, Message, Response
from samewire.judge.plan import Plan
from samewire.model.phrases import shortened
from samewire.model.times import parse_time
from samewire.protocols import request_ids
from samewire.replayer.clock import Clock

_SHORTEST_RETRY = 0.1
_SLOW_MESSAGE, _LONG_WAIT = 2.0, 10.0  # seconds: for one message, and for all those of one endpoint


class Pacing:
    def __init__(self, plan: Plan, clock: Clock, pace: float) -> None:
        self._plan, self._clock, self._pace = plan, clock, pace
        self._recorded_start = self._recorded_now = 0.0
        self._live_start = self._live_now = clock.monotonic()
        self._last_traffic = clock.now()
        self._waits: dict[str, tuple[float, str]] = {}  # by label: the seconds spent on slow messages, and the first

    def passed(self, recorded: Event) -> None:
        """Notes that the walk is done with an event. The next pause counts from here."""
        self._recorded_start = self._recorded_start or recorded.time
        self._recorded_now = max(recorded.time, self._recorded_now)
        self._live_now = self._clock.monotonic()

    def note_live(self, event: Event) -> None:
        """Notes an event that was sent or has arrived. The time spent on judging it counts towards the next gap."""
        self._last_traffic = max(event.time, self._last_traffic)

    def rest_of_pause(self, recorded: Event, longest: float) -> float:
        """Returns how much of the recorded pause before an event is still to wait, if at most `longest` is kept."""
        pause = recorded.time - (self._recorded_now or recorded.time)
        return self._live_now + min(pause, longest) - self._clock.monotonic()

    async def pause_before(self, recorded: Event) -> None:
        """Keeps the pause before a peer's event, as far as `--pace` asks or times need it to keep their order."""
        seconds = self.rest_of_pause(recorded, self._pace)
        if needed := self._plan.pause_before(recorded, self._recorded_now or recorded.time):
            seconds = max(seconds, min(self._last_traffic + needed - self._clock.now(), needed))
        await self._clock.sleep(seconds)

    def note_wait(self, label: str, message: Message, seconds: float) -> None:
        """Notes how long a message took to come. A daemon sends a heartbeat by its own clock, which nothing hurries."""
        if seconds >= _SLOW_MESSAGE and not request_ids(message):
            earlier, example = self._waits.get(label, (0.0, message.body))
            self._waits[label] = earlier + seconds, example

    def warnings(self) -> list[str]:
        return [
            f"each run waits about {seconds:.0f} s for messages of {label}, such as {shortened(example, 60)}; if they "
            "are heartbeats that need no check, the rule `whole stream: ignore messages with WORD` saves that time"
            for label, (seconds, example) in self._waits.items()
            if seconds >= _LONG_WAIT
        ]

    def retry_delay(self, recorded: Response, live: Response, timeout: float) -> float | None:
        """Returns how long to wait before sending again, or None if the answer stands.

        A 429 is waited out only while replay is ahead of the recording. Otherwise the limit itself has become stricter.
        """
        if live.status != 429 or recorded.status == 429:
            return None
        ahead = (recorded.time - self._recorded_start) - (self._clock.monotonic() - self._live_start)
        asked = self._retry_after(live)
        if ahead < _SHORTEST_RETRY or asked is None:
            return None
        return min(max(asked, _SHORTEST_RETRY), max(ahead, timeout))

    def _retry_after(self, answer: Response) -> float | None:
        value = answer.header("retry-after").strip()
        if value.isascii() and value.isdigit():
            return float(value[:9])
        moment = parse_time(value)
        return moment.seconds - self._clock.now() if moment else None


def is_periodic(message_times: list[float], end: float) -> bool:
    """Whether a stream sent at a steady rate until the client left. Its next message is then no extra one."""
    if len(message_times) < 3:
        return False
    gaps = sorted(later - earlier for earlier, later in pairwise(message_times))
    shorter, longer = gaps[len(gaps) // 3], gaps[-1 - len(gaps) // 3]  # a busy machine delays some messages
    return shorter >= 0.01 and longer <= 2 * shorter and end - message_times[-1] <= 3 * longer
