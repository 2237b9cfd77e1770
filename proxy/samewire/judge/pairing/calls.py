"""The daemon's own calls: which recorded call answers a live one, and which never came."""

from collections import deque
from itertools import islice
from typing import NamedTuple

from samewire.events import Redacted, Request, Response
from samewire.judge.carrying.rewriting import rewrite
from samewire.judge.comparison import Comparison, Mismatch
from samewire.judge.explanation import Explanation
from samewire.judge.operation import Operation
from samewire.judge.pairing.examiner import Examiner
from samewire.judge.plan import Plan, RecordedCall
from samewire.judge.values import ids_and_tags_in
from samewire.protocols import endpoint_of
from samewire.rules import Rules, Scope, Subject

_NEAR = 32  # how many recorded calls on either side of the present a live one is compared with

Route = tuple[str, str, int]


class Match(NamedTuple):
    """The recorded call that a live one stands for, if any."""

    call: RecordedCall | None
    early: bool = False  # it is not due yet
    spent: bool = False  # it was used or given up


class Calls:
    def __init__(self, examiner: Examiner, plan: Plan, rules: Rules) -> None:
        self._examiner, self._rules, self._recorded = examiner, rules, plan.calls
        self._target, self._ledger = examiner.target, examiner.ledger
        self._open: dict[Route, dict[RecordedCall, None]] = {}  # each is an ordered set, in recorded order
        self._spent: dict[Route, deque[RecordedCall]] = {}
        self._used: set[RecordedCall] = set()
        self._made_by_daemon: set[str] = set()  # the ids in the recorded calls so far
        self.steps_sent = 0
        for call in self._recorded.values():
            self._open.setdefault(_route(call.request), {})[call] = None

    def expect(self, recorded: Redacted) -> None:
        """Takes an event of a recorded call, and binds each id that the dependency made to itself.

        Replay gives the candidate those very ids, and a step may use one before the candidate has made the call.
        """
        keys, proposal = ids_and_tags_in(recorded), self._target.bindings.propose()
        if recorded.sender == "daemon":
            self._made_by_daemon.update(keys)
        for key in sorted(keys - self._made_by_daemon):
            if key not in self._target.pending:
                proposal.ids.pair(key, key)
        self._target.adopt(proposal)

    def awaited(self, call: RecordedCall) -> bool:
        """Says whether the candidate still has to make a recorded call."""
        outcomes = [self._ledger.step(number).outcome for number in call.steps]
        had_a_cause = not outcomes or any(outcome not in ("skipped", "blocked") for outcome in outcomes)
        return had_a_cause and call not in self._used and not self._scope(call.request).any_count

    def give_up(self, call: RecordedCall) -> None:
        """Takes a call off those that are open. A live call that matches it from now on is an extra one."""
        route = _route(call.request)
        if call in self._open[route]:
            del self._open[route][call]
            self._spent.setdefault(route, deque(maxlen=_NEAR)).append(call)

    def match(self, live: Redacted) -> Match:
        """Finds the closest recorded call, and of those equally close the earliest that is due."""
        assert isinstance(live, Request)
        best, fewest = Match(None), float("inf")
        for option in self._options(live):
            assert option.call
            mismatches = len(self._compare(option.call, live).mismatches)
            if mismatches < fewest:
                best, fewest = option, mismatches
            if not mismatches:
                break
        return best

    def _options(self, live: Request) -> list[Match]:
        """Lists the recorded calls that a live one may stand for, the preferred first."""
        route = _route(live)
        open_calls = (call for call in self._open.get(route, ()) if self._same_path(call.request, live))
        if self._scope(live).any_count:  # polling gets the latest answer that is due
            calls = list(open_calls)
            latest_due = [call for call in reversed(calls) if self._is_due(call)][:_NEAR]
            return [Match(call) for call in latest_due or calls[:1]]
        options = [Match(call, early=not self._is_due(call)) for call in islice(open_calls, 4 * _NEAR)]
        spent = [call for call in reversed(self._spent.get(route, ())) if self._same_path(call.request, live)]
        options.sort(key=lambda option: option.early)
        if self.steps_sent and self._ledger.step(self.steps_sent).probe:  # it borrows the answer to a later step's call
            options = [Match(option.call, spent=option.early) for option in options]
        return options + [Match(call, spent=True) for call in spent]

    def _is_due(self, call: RecordedCall) -> bool:
        return not call.steps or call.steps[0] <= self.steps_sent

    def _same_path(self, recorded: Request, live: Request) -> bool:
        if recorded.path == live.path or endpoint_of(recorded) == endpoint_of(live):
            return True
        return self._target.bindings.with_live_values(recorded.path) == live.path

    def _compare(self, call: RecordedCall, live: Request) -> Comparison:
        offset = self._target.clock.offset(call.request, live)
        return self._examiner.compare(self._operation_of(call), call.request, live, offset)

    def feed(self, live: Request) -> list[Redacted]:
        """Judges a call of the trace, and returns the events that answer it."""
        call, polling = self._recorded.get(live.pairs), self._scope(live).any_count
        if call is None or ((live.extra or call in self._used) and not polling):
            operation = self._operation(live, self.steps_sent, 0)
            extra = Mismatch((), "added", "no such call", f"an extra {operation.label} to {live.origin}")
            self._ledger.report(operation, [extra], operation.step.line)
        else:
            operation = self._operation_of(call)
            self._target.await_ids_and_tags(call.request, operation.step.number)
            comparison = self._compare(call, live)
            if polling:  # one recorded call stands for many live ones, each with its own ids, so none is bound
                self._ledger.explain(operation, [Explanation(polling)])
                self._ledger.report(operation, comparison.mismatches, call.request.line)
            else:
                self._examiner.settle(operation, comparison, call.request.line)
                self.give_up(call)
            self._used.add(call)
        return [self._rewritten(event, operation, live.time) for event in call.answer] if call else []

    def _rewritten(self, answer: Redacted, operation: Operation, now: float) -> Redacted:
        rewritten = rewrite(answer, operation, self._target, now)
        self._examiner.settle(operation, Comparison([], rewritten.proposal), answer.line)
        return rewritten.event

    def report_missing(self) -> None:
        """At the end: reports each recorded call that never came."""
        for call in self._recorded.values():
            if self.awaited(call):
                operation = self._operation_of(call)
                missing = Mismatch((), "removed", f"{operation.label} to {call.request.origin}", "no such call")
                self._ledger.report(operation, [missing], call.request.line)

    def _scope(self, request: Request, status: int = 0) -> Scope:
        return self._rules.scope(Subject(request.method, request.path, (), status, True))

    def _operation_of(self, call: RecordedCall) -> Operation:
        """Returns the operation for a recorded call. Its differences are reported at the last of its steps."""
        response = call.answer[0] if call.answer else None
        status = response.status if isinstance(response, Response) else 0
        return self._operation(call.request, call.steps[-1] if call.steps else 0, status)

    def _operation(self, request: Request, step: int, status: int) -> Operation:
        return Operation(self._ledger.step(max(step, 1)), endpoint_of(request), self._scope(request, status), request)


def _route(request: Request) -> Route:
    """Returns the origin, the method and the number of segments. Any segment may be an id that the candidate made."""
    return request.origin, request.method, request.path.count("/")
