"""Where every live event is handed in: it goes to the trace, then to the judge. Calls are also answered here."""

import threading
import time
from typing import NamedTuple

from samewire.capture import Writer
from samewire.judge import Judge, Survey
from samewire.judge.surveying import RecordedCall
from samewire.model.events import Event, Redacted
from samewire.replayer.listener import Call, Listeners
from samewire.replayer.pump import Pump
from samewire.vault import Vault


class Held(NamedTuple):
    call: Call
    request: Redacted
    until: float


class Desk:
    def __init__(
        self, judge: Judge, survey: Survey, vault: Vault, trace: Writer, pump: Pump, listeners: Listeners, settle: float
    ) -> None:
        self._judge, self._vault, self._trace = judge, vault, trace
        self._pump, self._listeners, self._settle = pump, listeners, settle
        self._exchange = survey.last_exchange  # calls are numbered after all that the capture has
        self._held: list[Held] = []
        self._alarm: threading.Timer | None = None
        self._passed: list[RecordedCall] = []
        self._step_sent = time.monotonic()
        pump.on_wake = self._serve

    def hand_in(self, live: Redacted) -> list[Redacted]:
        live.walked, live.time = self._judge.walked, round(live.time, 6)  # as the trace holds it, for `diff`
        self._trace.write(live)
        return self._judge.feed(live)

    def passed(self, call: RecordedCall) -> None:
        """The walk has come past a recorded call, so the next step waits for it."""
        self._passed.append(call)

    def await_calls(self) -> None:
        calls = self._judge.calls
        for call in self._passed:
            patience = self._step_sent + call.delay + self._settle - time.monotonic()
            if not self._pump.until(lambda call=call: not calls.awaited(call), patience):  # type: ignore[misc]
                calls.give_up(call)
        self._passed.clear()

    def step_sent(self) -> None:
        """Calls that came early may be due now."""
        self._step_sent = time.monotonic()
        if self._held:
            self._serve()

    def close(self) -> None:
        """After the last step, listens a while for calls that should not come."""
        self.await_calls()
        self._pump.until(lambda: False, self._settle)
        self._serve(holding=False)

    def _serve(self, holding: bool = True) -> None:
        now = time.monotonic()
        while self._listeners.calls:
            call = self._listeners.calls.popleft()
            self._exchange += 1
            call.request.exchange = self._exchange
            self._held.append(Held(call, self._vault.redact(call.request), now + self._settle))
        self._held = [held for held in self._held if not self._answer(held, may_wait=holding and now < held.until)]
        if self._alarm:
            self._alarm.cancel()
        if self._held:
            self._alarm = threading.Timer(self._held[0].until - now + 0.01, self._pump.wake)
            self._alarm.daemon = True
            self._alarm.start()

    def _answer(self, held: Held, may_wait: bool) -> bool:
        match = self._judge.calls.match(held.request)
        if match.early and may_wait:
            return False
        live = self._vault.redact(held.call.request, match.call.request) if match.call else held.request
        live.label = match.call.request.label if match.call else ""
        live.pairs, live.extra = match.call.request.exchange if match.call else 0, match.early or match.spent
        answer = self.hand_in(live)
        for event in answer:
            event.exchange = live.exchange
            self.hand_in(event)
        events: list[Event] = [self._vault.fill(event) for event in answer]
        if not match.call:
            held.call.refuse()
        elif events and events[-1].sender == "daemon":  # it left first, so the candidate may wait as long as it did
            held.call.answer(events[:-1])
        elif events and (events[-1].kind == "end" or not events[0].stream):
            held.call.answer(events)
        else:  # the recording stopped before the answer was whole
            held.call.answer(events)
            held.call.drop()
        return True
