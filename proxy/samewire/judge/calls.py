"""The daemon's own calls: which recorded call answers a live one, and which never came."""

from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from samewire.judge.bindings import identities
from samewire.judge.examiner import Examiner, Question
from samewire.judge.mismatch import Mismatch
from samewire.judge.rewrite import Rewriting
from samewire.judge.surveying import RecordedCall
from samewire.model.events import Event, Redacted
from samewire.model.results import Step
from samewire.protocols import endpoint_of
from samewire.rules import Rules, Scope, Subject

_NEAR = 32  # how many recorded calls on either side of the present a live one is compared with


class Match(NamedTuple):
    call: RecordedCall | None
    early: bool = False  # it is not due yet
    spent: bool = False  # it was used or given up


class Calls:
    def __init__(self, examiner: Examiner, rules: Rules, step: Callable[[int], Step]) -> None:
        self._examiner, self._rules, self._step = examiner, rules, step
        self._memory = examiner.memory
        self._recorded = examiner.memory.survey.calls
        self._open: dict[tuple[str, ...], dict[RecordedCall, None]] = {}  # in recorded order
        self._spent: dict[tuple[str, ...], deque[RecordedCall]] = {}
        self._minted: set[str] = set()  # ids in the recorded calls so far
        self.used: set[RecordedCall] = set()
        self.begun = 0  # how many steps have
        for call in self._recorded.values():
            self._open.setdefault(self._key(call.request), {})[call] = None

    @staticmethod
    def _key(request: Event) -> tuple[str, ...]:
        """A segment of the path may be an id that the candidate minted, so paths are compared later."""
        return request.origin, request.method, str(request.path.count("/"))

    def _scope(self, request: Event, status: int = 0) -> Scope:
        return self._rules.scope(Subject(request.method, request.path, (), status, True))

    def _question(self, request: Event, number: int) -> Question:
        call = self._recorded.get(request.exchange)
        status = call.answer[0].status if call and call.answer else 0
        return Question(self._step(max(number, 1)), endpoint_of(request), self._scope(request, status), request)

    def _due(self, call: RecordedCall) -> bool:
        return not call.steps or call.steps[0] <= self.begun

    def expect(self, recorded: Redacted) -> None:
        """An id that a dependency gave binds to itself now: the walk can be ahead of the live call, if one comes."""
        bindings, found = self._memory.bindings, identities(recorded.text())
        if recorded.sender == "daemon":
            self._minted.update(found)
        for key in found:
            if key not in self._minted and key not in bindings.owed:
                bindings.pair(key, key)
        bindings.commit()

    def awaited(self, call: RecordedCall) -> bool:
        sent = not call.steps or any(self._step(number).outcome not in ("skipped", "blocked") for number in call.steps)
        return sent and call not in self.used and not self._scope(call.request).any_count

    def give_up(self, call: RecordedCall) -> None:
        key = self._key(call.request)
        if self._open[key].pop(call, False) is None:
            self._spent.setdefault(key, deque(maxlen=_NEAR)).append(call)

    def match(self, live: Redacted) -> Match:
        """The closest; of those equally close, the earliest that is due. For polling, the latest that is due."""
        key, polled = self._key(live), bool(self._scope(live).any_count)
        open_ = (call for call in self._open.get(key, ()) if self._same_path(call, live))
        if polled:
            calls = list(open_)
            calls = [call for call in calls if self._due(call)][: -_NEAR - 1 : -1] or calls[:1]
            return Match(min(calls, key=lambda call: self._distance(call, live), default=None))
        options = [Match(call, early=not self._due(call)) for call in islice(open_, 4 * _NEAR)]
        options += [
            Match(call, spent=True) for call in reversed(self._spent.get(key, ())) if self._same_path(call, live)
        ]
        best, least = Match(None), float("inf")
        for option in sorted(options, key=lambda each: (each.spent, each.early)):
            if option.call and (distance := self._distance(option.call, live)) < least:
                best, least = option, distance
                if not distance:
                    break
        return best

    def _same_path(self, call: RecordedCall, live: Event) -> bool:
        ours, theirs = call.request.path, live.path
        if ours == theirs or endpoint_of(call.request) == endpoint_of(live):
            return True
        return self._memory.bindings.with_live_words(ours) == theirs

    def _compare(self, call: RecordedCall, live: Event) -> list[Mismatch]:
        question = self._question(call.request, call.steps[-1] if call.steps else 1)
        return self._examiner.compare(question, call.request, live, self._memory.clock.window(call.request, live))

    def _distance(self, call: RecordedCall, live: Event) -> int:
        mark = self._memory.bindings.mark()
        found = self._compare(call, live)
        self._memory.bindings.undo(mark)
        return len(found)

    def feed(self, live: Redacted) -> list[Redacted]:
        """Judges a call of the trace, and returns the events that answer it."""
        call = self._recorded.get(live.pairs)
        polling = self._scope(live).any_count
        if call is None or ((live.extra or call in self.used) and not polling):
            question = self._question(live, self.begun)
            extra = Mismatch((), "added", "no such call", f"an extra {question.label} to {live.origin}")
            self._examiner.report(question, [extra], question.step.line)
        else:
            question = self._question(call.request, call.steps[-1] if call.steps else 1)
            self._examiner.owe(call.request, question.step.number)
            mark = self._memory.bindings.mark()
            self._examiner.report(question, self._compare(call, live), call.request.line)
            if polling:
                self._memory.bindings.undo(mark)  # one recorded call stands for many live ones, each with its own ids
                self._memory.bindings.credit(polling)
            else:
                self.give_up(call)
            self._memory.bindings.commit()
            self.used.add(call)
        rewriting = Rewriting(self._memory, question.scope, "", live.time)
        return [rewriting.of(event) for event in call.answer] if call else []

    def finish(self) -> None:
        for call in self._recorded.values():
            if self.awaited(call):
                question = self._question(call.request, call.steps[-1] if call.steps else 1)
                missing = Mismatch((), "removed", f"{question.label} to {call.request.origin}", "no such call")
                self._examiner.report(question, [missing], call.request.line)
