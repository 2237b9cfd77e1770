"""Answers the candidate's calls from the capture, and waits for those that the recording had."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from samewire.events import Redacted
from samewire.judge import Plan
from samewire.judge.pairing.calls import Match
from samewire.judge.plan import RecordedCall
from samewire.replayer.clock import Clock
from samewire.replayer.listeners import Call
from samewire.replayer.target import Target
from samewire.vault import Vault


class _HeldCall(NamedTuple):
    """A call that has no answer yet, as when the step that it belongs to has not been sent."""

    call: Call
    redacted: Redacted
    deadline: float


class CallAnswerer:
    def __init__(self, plan: Plan, vault: Vault, clock: Clock, settle: float) -> None:
        self._vault, self._clock, self._settle = vault, clock, settle
        self._target: Target | None = None
        self._last_exchange = plan.last_exchange  # live calls are numbered after all that the capture has
        self._held: list[_HeldCall] = []
        self._expected: list[RecordedCall] = []
        self._answered = asyncio.Event()
        self._last_step_sent = clock.monotonic()

    @contextmanager
    def answering(self, target: Target) -> Iterator[None]:
        """Has a target's judge pick the answers. Outside such a block, calls are held, and none is judged."""
        self._target = target
        try:
            self._answer_due()
            yield
        finally:
            self._target = None

    def answer(self, call: Call) -> None:
        """Answers a call that has just come, or holds it for up to `--settle` if it is early."""
        self._last_exchange += 1
        call.request = call.request.replace(exchange=self._last_exchange)
        deadline = self._clock.monotonic() + self._settle
        self._held.append(_HeldCall(call, self._vault.redact(call.request), deadline))
        self._answer_due()
        if self._held:
            self._clock.call_later(self._settle + 0.01, self._answer_due)

    def expect(self, call: RecordedCall) -> None:
        """Notes that the walk has come past a recorded call, so that the next step waits for it."""
        self._expected.append(call)

    async def wait_for_expected(self) -> None:
        for call in self._expected:
            await self._wait_for(call)
        self._expected.clear()

    def step_sent(self) -> None:
        """Answers the early calls that are due now."""
        self._last_step_sent = self._clock.monotonic()
        self._answer_due()

    async def finish(self) -> None:
        """Listens a while after the last step, for calls that should not come."""
        await self.wait_for_expected()
        await self._clock.sleep(self._settle)
        self._answer_due(hold_early=False)

    async def _wait_for(self, call: RecordedCall) -> None:
        assert self._target
        calls = self._target.judge.calls
        seconds = self._last_step_sent + call.delay + self._settle - self._clock.monotonic()
        if not await self._clock.wait_until(lambda: not calls.awaited(call), self._answered, seconds):
            calls.give_up(call)

    def _answer_due(self, hold_early: bool = True) -> None:
        if not self._target:
            return
        waiting, self._held = self._held, []
        for each in waiting:
            match = self._target.judge.calls.match(each.redacted)
            if match.early and hold_early and self._clock.monotonic() < each.deadline:
                self._held.append(each)
            else:
                _send_answer(self._target, each.call, each.redacted, match)
                self._answered.set()


def _send_answer(target: Target, call: Call, live: Redacted, match: Match) -> None:
    """Traces a call with the recorded answer that `match` found, and sends that answer. With none, it sends a 502."""
    if not match.call:
        target.observe(live)
        call.refuse()
        return
    recorded = match.call.request
    live = target.vault.redact(call.request, match.call.event)
    live = live.replace(label=recorded.label, pairs=recorded.exchange, extra=match.early or match.spent)
    answer = [event.replace(exchange=live.exchange) for event in target.observe(live)]
    for event in answer:
        target.observe(event)
    if recorded.extra:  # the capture is of an old build, and replay refused this call then too
        call.refuse()
        return
    events = [target.vault.fill(event) for event in answer]
    if events and events[-1].sender == "daemon":  # it left first, so the candidate may wait as long as it did
        call.answer(events[:-1])
        return
    call.answer(events)
    if not events or not events[-1].is_last:  # the recording stopped before the answer was whole
        call.drop()
