"""The order of a replay.

Events go out in recorded order, and each waits for the daemon's events that came before it. What the candidate sends is
taken only when the walk comes to its recorded counterpart, so a trace is in the capture's order. Every wait ends, and a
stream that has been silent for a whole `--timeout` is not waited for again. Nor is a candidate that has let several
steps in a row time out: the later steps fail without being sent.
"""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import cast

from samewire.computed.refusals import Refusal
from samewire.events import TIMED_OUT, End, Message, Redacted, Request, Response
from samewire.judge.comparison.validators import CONDITIONS, with_content
from samewire.judge.plan.waits import Wait, whole_answer
from samewire.model.results import Step
from samewire.replayer.calls import CallAnswerer
from samewire.replayer.clock import Clock
from samewire.replayer.pacing import Pacing, is_periodic
from samewire.replayer.read_ahead import ReadAhead
from samewire.replayer.target import Target
from samewire.replayer.transports import Pending, Transport
from samewire.replayer.watching import Watcher
from samewire.settings import ReplaySettings
from samewire.vault.trusted import bare_end

QUIET = 0.3  # a stream that has said nothing for this many seconds has nothing more to say
_HEAD_START = 0.2  # a step that overlapped the next one gets this long to be answered first
_LAST_WAIT = 2.0  # how many seconds of a recorded silence before a client's close are waited out
_SHORTEST_POLL, _LONGEST_POLL = 0.05, 1.0  # seconds between two polls
_MAX_EXTRA = 1000  # messages, after which a stream is taken to be endless
_MAX_SILENT_STEPS = 5  # in a row, after which the candidate is taken to hang
GIVEN_UP = f"not sent, since the candidate had stopped answering: {_MAX_SILENT_STEPS} steps in a row timed out"


@dataclass
class OpenStep:
    """A step that has been sent, and whose answer the judge has not seen whole."""

    step: Step
    live: Redacted  # its request, as the trace has it
    request: Request  # as it was sent
    pending: Pending
    timeout: float  # seconds that its next message is waited for: 0 once it has been silent for too long
    overlapped: bool = False  # a later event has been sent while it was open
    message_times: list[float] = field(default_factory=list)  # of the last recorded ones since a peer's event


class Scheduler:
    def __init__(
        self,
        capture: Iterable[Redacted],
        target: Target,
        transport: Transport,
        calls: CallAnswerer,
        watcher: Watcher,
        clock: Clock,
        settings: ReplaySettings,
        finished: Callable[[Step], Awaitable[None]],
    ) -> None:
        self._target, self._judge, self._plan = target, target.judge, target.judge.plan
        self._transport, self._calls, self._watcher, self._clock = transport, calls, watcher, clock
        self._settings, self._finished = settings, finished
        self._pacing = Pacing(self._plan, clock, settings.pace)
        self._ahead = ReadAhead(capture, target, transport, clock, settings)
        self._open: dict[int, OpenStep] = {}  # by exchange
        self._silent_steps = 0  # how many in a row got no answer within --timeout
        self._waited_in_vain = False  # a job has not ended within --timeout

    def warnings(self) -> list[str]:
        return self._pacing.warnings()

    async def walk(self) -> None:
        """Sends each event that a peer sent, and awaits each that the daemon sent."""
        for event in self._ahead:
            if self._judge.expect(event):
                await self._play(event)
            elif isinstance(event, Request):
                self._calls.expect(self._plan.calls[event.exchange])
            if event.exchange in self._open and not self._judge.is_open(event.exchange):
                await self._finish(event.exchange)
            self._pacing.passed(event)
        for exchange, opened in list(self._open.items()):  # the recorder died while these were open
            await self._wait_for_answer(opened.pending, _LAST_WAIT)
            await self._hang_up(exchange)
        if self._settings.dependency:
            await self._calls.finish()

    async def _play(self, event: Redacted) -> None:
        if event.sender == "daemon" and isinstance(event, Message):
            await self._receive_message(event, self._open[event.exchange])
        elif event.sender == "daemon":
            await self._receive_response_or_end(event, self._open[event.exchange])
        elif isinstance(event, Request):
            await self._send_request(event)
        elif isinstance(event, Message):
            await self._send_message(event, self._open[event.exchange])
        else:
            await self._leave(event, self._open[event.exchange])

    async def _send_request(self, recorded: Redacted) -> None:
        """Sends a step, once all that preceded it in the recording has happened. `--jobs` may have sent it already."""
        step = self._judge.steps[self._judge.begun - 1]
        planned, early = self._plan.step(step.number), self._ahead.take(recorded.exchange)
        if 0 < self._settings.until < step.number:
            await self._cut_streams()
        elif not early:
            await self._catch_up(recorded)
            await self._calls.wait_for_expected()
            await self._pacing.pause_before(recorded)
        live = await self._prepare(recorded, early.live.time if early else self._clock.now(), planned.refusal)
        if early and not early.is_same_as(live):  # it needed a value after all
            early.pending.close()
            early = None
        if isinstance(live, End):
            await self._finished(step)
            return
        request = early.request if early else await self._target.final_request(live, planned.refusal)
        self._calls.step_sent()
        pending = early.pending if early else await self._send(request)
        self._open[recorded.exchange] = OpenStep(step, live, request, pending, self._settings.timeout)
        if self._settings.jobs > 1 and planned.reads and not self._silent_steps:
            await self._send_next_reads()

    async def _send(self, request: Request) -> Pending:
        if self._silent_steps < _MAX_SILENT_STEPS:
            return await self._transport.send(request)
        failed = Pending()
        failed.deliver(End(exchange=request.exchange, time=self._clock.now(), sender="daemon", error=GIVEN_UP))
        return failed

    async def _send_next_reads(self) -> None:
        """Sends further reads beside the one that has just gone out, unless a write is still under way."""
        if any(opened.step.number in self._plan.waits for opened in self._open.values()):  # they may need its job done
            return
        unfinished = [opened for opened in self._open.values() if not opened.pending.closed]
        if all(self._plan.step(opened.step.number).reads for opened in unfinished):
            await self._ahead.send(sum(not opened.pending.answered for opened in unfinished))

    async def _send_message(self, recorded: Redacted, opened: OpenStep) -> None:
        await self._catch_up(recorded)
        await self._pacing.pause_before(recorded)
        live = await self._prepare(recorded, self._clock.now())
        if not isinstance(live, End) and not opened.pending.closed:
            opened.pending.send(self._target.filled(live, Message))

    async def _prepare(self, recorded: Redacted, now: float, refusal: Refusal = Refusal.NONE) -> Redacted:
        """Returns what to send for a peer's event, or an `End` that says why nothing is."""
        live = self._judge.prepare(recorded, round(now, 6))
        live = await self._target.with_secrets(recorded, live, refusal)
        self._target.observe(live)
        self._pacing.note_live(live)
        return live

    async def _catch_up(self, next_event: Redacted) -> None:
        """Lets the open steps come as far as they had when a peer sent its next event."""
        for exchange, opened in self._open.items():
            still_sending = exchange == next_event.exchange and opened.request.stream
            if not opened.overlapped and not still_sending:
                await self._wait_for_answer(opened.pending, _HEAD_START)
            opened.overlapped, opened.message_times = True, []
            if opened.timeout == 0:
                opened.timeout = QUIET  # what we send may wake it
            elif not self._judge.is_behind(exchange):  # an extra message may have been paired in place of one to come
                await self._take_while(opened, self._judge.awaits, QUIET)

    async def _receive_message(self, recorded: Redacted, opened: OpenStep) -> None:
        """Takes the candidate's messages until it has sent as many as the recording had by this one."""
        opened.message_times = [*opened.message_times[-9:], recorded.time]
        began = self._clock.monotonic()
        deadline = began + opened.timeout  # ignored messages do not put it off
        while self._judge.is_behind(recorded.exchange):
            if not await self._take(opened, deadline - self._clock.monotonic(), recorded):
                opened.timeout = 0
                return
        self._pacing.note_wait(opened.step.label, cast(Message, recorded), self._clock.monotonic() - began)

    async def _receive_response_or_end(self, recorded: Redacted, opened: OpenStep) -> None:
        """Takes the candidate's response. Where the recorded exchange ends, it takes all the rest of the live one."""
        if isinstance(recorded, Response):
            await self._wait_for_response(recorded, opened)
            wait = self._plan.waits.get(opened.step.number)
            if wait and wait.last_step == opened.step.number:
                await self._poll(wait, recorded, opened)
            await self._add_content(recorded, opened)
            if not await self._take(opened, 0, recorded):
                self._silent_steps += 1
                self._give_up(opened)
            elif self._silent_steps < _MAX_SILENT_STEPS:
                self._silent_steps = 0
        if recorded.is_last and self._judge.is_open(recorded.exchange):
            await self._take_while(opened, self._judge.is_open, opened.timeout or QUIET)
            if self._judge.is_open(recorded.exchange):
                self._give_up(opened)

    async def _wait_for_response(self, recorded: Response, opened: OpenStep) -> None:
        """Waits out a 429 and sends again. Replay drops pauses, so it may meet a rate limit that no client did."""
        timeout, retries = self._settings.timeout, 0
        while await self._wait_for_answer(opened.pending, timeout) and opened.pending.events:
            answer = opened.pending.events[0]
            if not isinstance(answer, Response):
                return
            if retries:
                opened.pending.events[0] = answer.replace(retries=retries)
            delay = self._pacing.retry_delay(recorded, answer, timeout)
            if delay is None:
                return
            await self._clock.sleep(delay)
            opened.pending.close()
            opened.pending = await self._transport.send(opened.request)
            retries += 1

    async def _poll(self, wait: Wait, recorded: Response, opened: OpenStep) -> None:
        """Sends the last poll of a wait again, ever less often, until it is over. Only its last answer is traced."""
        began, patience = self._clock.monotonic(), self._settings.timeout
        if self._waited_in_vain:  # so a dead worker does not cost a whole timeout for each job
            patience = min(2 * (recorded.time - wait.first.time) + 1, patience)
        while opened.pending.events and await self._wait_for_close(opened.pending, self._settings.timeout):
            answer = whole_answer(list(opened.pending.events))
            shown = answer and self._target.vault.redact(answer)
            if not isinstance(shown, Response) or not wait.goes_on_after(shown):
                return
            waited = self._clock.monotonic() - began
            if waited >= patience:
                self._waited_in_vain = True
                return
            await self._clock.sleep(min(max(waited / 10, _SHORTEST_POLL), _LONGEST_POLL))
            await self._send_again(opened.live, recorded, opened)

    async def _send_again(self, live: Redacted, recorded: Response, opened: OpenStep) -> None:
        self._watcher.statements()  # those of an answer that is not traced do not count
        request = await self._target.final_request(live, self._plan.step(opened.step.number).refusal)
        opened.pending = await self._transport.send(request)
        await self._wait_for_response(recorded, opened)

    async def _add_content(self, recorded: Response, opened: OpenStep) -> None:
        """Asks again without conditions, if the answer is a 304 and the judge needs to know what that stands for."""
        answer = next(iter(opened.pending.events), None)
        if isinstance(answer, Response) and answer.status == 304 and self._judge.needs_content(recorded):
            await self._send_again(opened.live.without_headers(*CONDITIONS.values()), recorded, opened)
            if isinstance(held := next(iter(opened.pending.events), None), Response) and held.status == 200:
                opened.pending.events[0] = with_content(answer, held)

    async def _leave(self, end: Redacted, opened: OpenStep) -> None:
        """Closes where the client did. First it sees whether the candidate has more to say than the daemon had."""
        if not is_periodic(opened.message_times, end.time):
            silence = self._pacing.rest_of_pause(end, max(_LAST_WAIT, self._settings.pace))
            await self._wait_for_close(opened.pending, silence)
            await self._take_while(opened, self._judge.is_open, QUIET)
        if self._judge.is_open(end.exchange):
            live = end.replace(time=self._clock.now(), line=0)
            self._target.observe(live)
            opened.pending.close(self._target.filled(live, End))

    async def _take(self, opened: OpenStep, seconds: float, recorded: Redacted | None = None) -> bool:
        """Passes the candidate's next event on to the judge. Returns False if none comes in time."""
        pending = opened.pending
        if not pending.events:
            await self._clock.wait_until(lambda: bool(pending.events) or pending.closed, pending.changes, seconds)
        if not pending.events:
            return False
        answer = pending.take()
        self._pacing.note_live(answer)
        if statements := self._watcher.statements():
            answer = answer.replace(statements=statements)
        self._watcher.look(answer.exchange)
        await self._target.receive(answer, opened.request, recorded)
        return True

    async def _take_while(self, opened: OpenStep, wants_more: Callable[[int], bool], silence: float) -> None:
        """Takes events while the judge wants more of this exchange, and the candidate is not silent for too long."""
        deadline = self._clock.monotonic() + self._settings.timeout
        for _ in range(_MAX_EXTRA):
            left = deadline - self._clock.monotonic()
            if left <= 0 or not wants_more(opened.request.exchange):
                return
            if not await self._take(opened, min(silence, left)):
                return

    async def _wait_for_answer(self, pending: Pending, seconds: float) -> bool:
        return await self._clock.wait_until(lambda: pending.answered, pending.changes, seconds)

    async def _wait_for_close(self, pending: Pending, seconds: float) -> bool:
        return await self._clock.wait_until(lambda: pending.closed, pending.changes, seconds)

    def _give_up(self, opened: OpenStep) -> None:
        """Tells the judge that a step has timed out, and leaves it."""
        self._target.observe(bare_end(opened.request.exchange, self._clock.now(), "daemon", error=TIMED_OUT))
        opened.pending.close()
        opened.pending.events.clear()
        opened.timeout = 0

    async def _cut_streams(self) -> None:
        """Closes the streams that are still open past `--until`, since nothing that they wait for will be sent."""
        for exchange, opened in list(self._open.items()):
            if not await self._wait_for_close(opened.pending, _HEAD_START):
                await self._hang_up(exchange)

    async def _hang_up(self, exchange: int) -> None:
        self._target.observe(bare_end(exchange, self._clock.now(), "peer"))
        await self._finish(exchange)

    async def _finish(self, exchange: int) -> None:
        opened = self._open.pop(exchange)
        opened.pending.close()
        await self._watcher.begin()
        await self._finished(opened.step)
