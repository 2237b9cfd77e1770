"""Judges one target's replay of a capture, an event at a time.

The caller shows it the capture in order with `expect`, asks `prepare` for what to send, and shows it each event of the
trace with `feed`. A trace event says how far the capture had been walked, so `diff` can repeat the very same calls.
"""

from collections.abc import Sequence
from urllib.parse import urlsplit

from samewire.events import End, Event, Message, Redacted, Request, Response
from samewire.judge.carrying.rewriting import Rewritten, rewrite
from samewire.judge.carrying.target import TargetState
from samewire.judge.comparison import Comparison, Mismatch
from samewire.judge.comparison.validators import cached_earlier
from samewire.judge.explanation import Explanation
from samewire.judge.operation import Operation
from samewire.judge.pairing.calls import Calls
from samewire.judge.pairing.examiner import Examiner
from samewire.judge.pairing.rows import Rows
from samewire.judge.pairing.steps import StepPairing
from samewire.judge.pairing.streams import Arrival
from samewire.judge.plan import Plan
from samewire.judge.terms import Terms
from samewire.judge.verdict.hints import Hints
from samewire.judge.verdict.ledger import Ledger
from samewire.judge.verdict.remedies import Acceptance
from samewire.judge.verdict.study import Study
from samewire.model.results import Result
from samewire.protocols import (
    answered_id,
    asks_in,
    conversation_of,
    endpoint_of,
    is_refusal,
    labels_of,
    message_labels,
    request_ids,
)
from samewire.rules import Rules, Subject
from samewire.vault.trusted import bare_end


class Judge:
    def __init__(self, plan: Plan, rules: Rules, terms: Terms, study: Study | None = None) -> None:
        evidence = plan.evidence if terms.same_key else plan.evidence.replace(secrets=frozenset())
        rules = evidence.applied_to(rules)
        self.plan, self.rules, self._terms = plan, rules, terms
        self._origins = dict.fromkeys([terms.origin, *terms.moved], terms.target)
        self._authority = urlsplit(terms.target).netloc
        folders = dict.fromkeys(evidence.checkouts if terms.folder else (), terms.folder)
        self._target = TargetState(plan, rules, self._origins | terms.listeners | folders, evidence)
        self._ledger = Ledger(plan, terms, study, Acceptance(rules, self._target, terms))
        self._hints, self._tally = Hints(plan, terms), self._ledger.tally
        if study:
            study.plan, study.rules, study.bindings = plan, rules, self._target.bindings
        self._examiner = Examiner(self._target, self._ledger)
        self._open: dict[int, StepPairing] = {}  # by exchange
        self._unsent: dict[int, Operation] = {}  # by exchange, until their recorded answer is whole
        # In some protocols an answer names its request by an id, and may come on another stream.
        self._askers: dict[tuple[str, str], Operation] = {}  # the requests that await one, by conversation and id
        self._never_asked: dict[tuple[int, str], Operation] = {}  # see `_unsent_cause`; by exchange and id
        self._recorded_now = self._first_sent = 0.0
        self.steps = self._ledger.steps
        self.calls = Calls(self._examiner, plan, rules)
        self.rows = Rows(self._examiner, plan, rules)
        self.begun = 0  # how many steps the capture has shown
        self.walked = 0  # how many events

    def is_open(self, exchange: int) -> bool:
        return exchange in self._open

    def is_behind(self, exchange: int) -> bool:
        """Says whether the capture has shown more messages of a stream than the candidate."""
        step = self._open.get(exchange)
        return bool(step and step.messages and step.messages.is_behind)

    def awaits(self, exchange: int) -> bool:
        """Says whether a recorded message of a stream has found no partner yet."""
        step = self._open.get(exchange)
        return bool(step and step.messages and step.messages.recorded)

    def needs_content(self, recorded: Response) -> bool:
        """Says that a 304 is not enough here, since a baseline holds each file that was cached before the recording."""
        request, study = self._open[recorded.exchange].request, self._ledger.study
        is_lacking = recorded.exchange not in self.plan.cached and cached_earlier(self._target.bindings, request)
        is_wanted = (study and study.borrowed_answers and request.method == "GET") or (recorded.body and request.id)
        return bool((is_lacking and is_wanted) or (recorded.status == 304 and recorded.body))

    @property
    def complete(self) -> bool:
        return self.walked == self.plan.events and not self._open

    def expect(self, event: Redacted) -> bool:
        """Takes the next event of the capture. Returns whether replay has to send or await it."""
        self.walked += 1
        pause = event.time - (self._recorded_now or event.time)
        self._recorded_now = max(event.time, self._recorded_now)
        if event.exchange in self.plan.calls:
            self.calls.expect(event)
            return False
        if isinstance(event, Request):
            self._begin(event, pause)
            return True
        step = self._open.get(event.exchange)
        if step is None:
            self._expect_unanswered(event, self._unsent.get(event.exchange))
            return False
        if cause := self._unsent_cause(event, step):
            self._expect_unanswered(event, cause)
            return False
        if event.sender == "daemon" and not step.operation.is_borrowed:
            self._target.await_ids_and_tags(event, step.operation.step.number)
            self._tally.recorded_refusals += is_refusal(event) and not step.operation.step.probe
            self._tally.bad_requests += isinstance(event, Response) and event.status in (400, 409, 422)
            step.operation.step.recorded_statements += event.statements
        if isinstance(event, Message):
            return event.sender == "peer" or self._expect_message(step, event)
        if event.sender == "daemon":
            self._ledger.values.add_recorded(step.operation, event)
        step.expect(event)
        self._conclude_if_whole(event.exchange)
        return True

    def _begin(self, request: Request, pause: float) -> None:
        self.begun += 1
        operation = self._operation_for(request, self.begun)
        operation.step.label, operation.step.line = operation.label, request.line
        operation.step.probe, operation.step.probe_kind = request.probe, request.probe_kind
        operation.is_borrowed = bool(request.probe and self._ledger.study and self._ledger.study.borrowed_answers)
        step = self._open[request.exchange] = StepPairing(self._examiner, operation, request)
        step.wait = self.plan.waits.get(self.begun)
        if self.plan.rows:
            self.rows.scopes[request.exchange] = operation.scope
        self._ledger.acceptance.verbs.note_request(request.time)
        self._hints.note_pause(pause - self.plan.wait_before(request), self.begun)
        asks = asks_in(request)
        if asks or request.method == "GET":
            step.conversation = conversation_of(request)
        for ask in asks:
            self._askers[step.conversation, ask.id] = operation

    def _operation_for(self, request: Request, number: int) -> Operation:
        labels = labels_of(request)
        label = labels[0] if labels else endpoint_of(request, self._target.bindings.ids.live.__contains__)
        subject = Subject(request.method, request.path, tuple(labels), self.plan.step(number).status, False)
        return Operation(
            self._ledger.step(number), label, self.rules.scope(subject).in_step(self.plan.step(number).id), request
        )

    def _unsent_cause(self, event: Event, stream: StepPairing) -> Operation | None:
        """Returns the unsent step that caused a recorded message. Replay neither awaits nor sends such a message.

        All steps of a process on stdio share one stream, where a log line or a request of the server's does not name
        its cause. It is put down to an unsent step if only such steps were waiting, and so is the client's reply to it.
        """
        connection = _connection_of(stream.operation)
        if not connection or not isinstance(event, Message):
            return None
        if event.sender == "peer":
            return self._never_asked.pop((event.exchange, answered_id(event)), None)
        cause = next((each for each in self._unsent.values() if _connection_of(each) == connection), None)
        others = (each.operation for each in self._open.values() if each is not stream)
        if cause is None or connection in map(_connection_of, others):
            return None
        for ask in asks_in(event):
            self._never_asked[event.exchange, ask.id] = cause
        return cause

    def _expect_unanswered(self, event: Event, operation: Operation | None) -> None:
        """Takes an event of a step that was not sent, or is over. The candidate will not give the values in it."""
        if event.sender == "daemon" and not (operation and operation.is_borrowed):
            self._target.await_ids_and_tags(event, operation.step.number if operation else self.begun)
            if operation:
                self._target.await_named_ids(event, operation)
                self._ledger.values.add_recorded(operation, event)
                self._note_cookies(event, operation)
        if event.is_last:
            self._unsent.pop(event.exchange, None)

    def _note_cookies(self, answer: Event, operation: Operation) -> None:
        """Notes the cookies that a skipped step would have set, so that the steps which need them are skipped too."""
        step = operation.step
        if step.outcome == "skipped":
            # A read can finish a login too, such as a callback whose code came from a skipped step.
            may_log_in = bool(step.note) or not self.plan.step(step.number).reads
            self._target.skipped_cookies.note(operation.request, answer, may_log_in=may_log_in)

    def _expect_message(self, step: StepPairing, message: Message) -> bool:
        """Queues a recorded message of the daemon for pairing, under the request that it answers.

        Returns False if that request was not sent, so that replay does not wait for the answer.
        """
        if step.skipped_ids and not step.skipped_ids.isdisjoint(request_ids(message)):
            return False
        step.conversation = conversation_of(message) or step.conversation
        arrival = self._arrival(step, message)
        self._askers.pop((step.conversation, arrival.answers), None)
        self._ledger.values.add_recorded(arrival.operation, message)
        if arrival.operation.request.exchange in self._unsent or arrival.operation.step.outcome == "skipped":
            return False
        step.add_message(arrival, recorded=True)
        return True

    def _arrival(self, step: StepPairing, message: Message) -> Arrival:
        """Finds the operation that a message belongs to. On a stream that a GET opened, it may answer another step."""
        answers = answered_id(message)
        asker = self._askers.get((step.conversation, answers)) if answers and step.operation.method == "GET" else None
        return Arrival(message, asker or step.operation, answers)

    def prepare(self, event: Redacted, now: float) -> Redacted:
        """Returns what to send for the peer's event that was just expected, or an `End` that says why nothing is."""
        step = self._open[event.exchange]
        operation = step.operation
        for each in self._open.values():  # what is sent now may depend on the messages that still wait
            if each.messages:
                each.messages.settle(final=False)
        if isinstance(event, Request) and self._is_left_out(event, operation):
            operation.step.outcome = "skipped"
            if operation.scope.skip:
                self._ledger.explain(operation, [Explanation(operation.scope.skip)])
            return bare_end(event.exchange, now, "peer", unsent="skipped")
        if isinstance(event, Message) and self._skips_message(step, event):
            return bare_end(event.exchange, now, "peer", unsent="skipped")
        rewritten = rewrite(event, operation, self._target, now)
        if not rewritten.proposal.is_empty:
            self._examiner.settle(operation, Comparison([], rewritten.proposal), event.line)
        if unsent := self._withheld(event, operation, rewritten, now):
            return unsent
        self._note_sent(step, event, now)
        if step.wait and isinstance(event, Request):
            awaits, stages = tuple(sorted(step.wait.awaits)), tuple(sorted(step.wait.stages))
            return self._addressed(rewritten.event.replace(awaits=awaits, stages=stages))
        return self._addressed(rewritten.event)

    def preview(self, request: Redacted, number: int, now: float) -> Redacted | None:
        """Returns what `prepare` would send for a later step with today's bindings, or None. It changes nothing."""
        assert isinstance(request, Request)
        operation = self._operation_for(request, number)
        if self._is_left_out(request, operation):
            return None
        rewritten = rewrite(request, operation, self._target, now)
        return None if rewritten.lacks_from or rewritten.lacks_cookies_from else self._addressed(rewritten.event)

    def _is_left_out(self, request: Request, operation: Operation) -> bool:
        number = operation.step.number
        if operation.scope.skip or 0 < self._terms.until < number:
            return True
        return not self.plan.step(number).reached or request.origin not in self._origins

    def _skips_message(self, step: StepPairing, message: Message) -> bool:
        """Says whether a rule holds back what a message asks for. The rest of its stream is replayed."""
        operation, labels = step.operation, tuple(message_labels(message))
        if not labels:
            return False
        rule = self.rules.scope(Subject(operation.method, operation.path, labels, 101, False)).skip
        if rule is None:
            step.skipped_ids -= request_ids(message)  # a client may use an id again
            return False
        step.skipped_ids |= request_ids(message)
        operation.step.note = f"a message was skipped: {labels[0]}"
        self._ledger.explain(operation, [Explanation(rule)])
        return True

    def _withheld(self, event: Event, operation: Operation, rewritten: Rewritten, now: float) -> Redacted | None:
        """Holds back an event that needs a value which the candidate never gave.

        That is the candidate's fault, unless replay itself left out every step that would have given one.
        """
        sources = rewritten.lacks_from + rewritten.lacks_cookies_from
        skipped = [number for number in sources if self._ledger.step(number).outcome == "skipped"]
        failed = [number for number in rewritten.lacks_from if number not in skipped]
        if skipped and not failed and isinstance(event, Request):
            operation.step.outcome = "skipped"
            operation.step.note = f"it needs a value from step {min(skipped)}, which was skipped"
            return bare_end(event.exchange, now, "peer", unsent="skipped")
        if not rewritten.lacks_from:
            return None
        cause = min(failed or skipped)
        why = f"not sent: it needs a value that the candidate did not give at step {cause}"
        self._ledger.report(operation, [Mismatch((), "blocked", "sent", why, cause=cause)], event.line)
        return bare_end(event.exchange, now, "peer", unsent="blocked")

    def _addressed(self, live: Redacted) -> Redacted:
        """Points a request at the target, in its origin and its Host header."""
        if not isinstance(live, Request):
            return live
        headers = tuple((name, self._authority if name.lower() == "host" else value) for name, value in live.headers)
        return live.replace(origin=self._terms.target, headers=headers)

    def _note_sent(self, step: StepPairing, event: Event, now: float) -> None:
        operation = step.operation
        planned = self.plan.step(operation.step.number)
        self._hints.attach(operation, event, planned, first_to_fail=self._ledger.first_to_fail is None)
        if not isinstance(event, Request):
            self._target.clock.begin_trip(event.time, now, lone_write=event.time in self.plan.replies)
            self._ask_within(step, event)
            return
        lone_write = not planned.reads and not planned.overlapped
        step.trip = self._target.clock.begin_trip(event.time, now, lone_write=lone_write)
        self._first_sent = self._first_sent or now
        operation.step.started = now - self._first_sent
        self.calls.steps_sent = operation.step.number

    def _ask_within(self, step: StepPairing, message: Event) -> None:
        """Gives each request inside a peer's message, such as a tool call on a WebSocket, its own label and rules."""
        outer = step.operation
        for ask in asks_in(message):
            if ask.labels:
                scope = self.rules.scope(Subject(outer.method, outer.path, tuple(ask.labels), 101, False))
                scope = scope.in_step(outer.step.id)
                asker = Operation(outer.step, ask.labels[0], scope, message, outer.hints)
                self._askers[step.conversation, ask.id] = asker

    def feed(self, live: Redacted) -> list[Redacted]:
        """Takes the next event of the trace. For a call, returns the events that answer it."""
        if live.exchange > self.plan.last_exchange:
            return self.calls.feed(live) if isinstance(live, Request) else []
        step = self._open.get(live.exchange)
        if step and live.supplied:
            self._hints.note_supplied(step.operation, live.supplied)
        if step is None or (live.sender == "peer" and not isinstance(live, End)):
            return []
        step.operation.step.live_statements += live.statements
        if isinstance(live, End) and live.unsent and step.live_response is None:
            self._unsent[live.exchange] = self._open.pop(live.exchange).operation
        elif isinstance(live, End) and live.unsent == "skipped":  # it stands for one message, and the stream goes on
            return []
        elif isinstance(live, Message):
            step.add_message(self._arrival(step, live), recorded=False)
        else:
            if isinstance(live, Response):
                self._tally.answers += 1
                self._tally.retries += live.retries
            step.feed(live)
            self._conclude_if_whole(live.exchange)
        return []

    def _conclude_if_whole(self, exchange: int) -> None:
        if not self._open[exchange].is_whole:
            return
        step = self._open.pop(exchange)
        step.conclude()
        operation, response = step.operation, step.response
        if response and response.stream:
            operation.step.open_until = self.begun
        if operation.step.outcome == "identical" and step.compared:
            self._tally.compared += 1
            self._hints.note_success(operation)
        elif operation.step.outcome == "identical":
            self._tally.uncompared += 1
        if response and step.live_response:
            self._ledger.new_cookies.note(response, step.live_response, operation.step.number)
        # After a 202, the answer is still to come on a stream.
        if self._askers and response and response.body and response.status != 202:
            for ask in asks_in(operation.request):
                self._askers.pop((step.conversation, ask.id), None)

    def result(self, capture: str, gaps: list[str], rows: Sequence[Event] = ()) -> Result:
        """Judges what is left at the end of a run, which includes the tables and rows of its trace."""
        self.calls.report_missing()
        writes = self.rows.judge(rows) if rows or self.plan.rows else None
        result = self._ledger.result(capture, gaps, self.rules)
        result.writes = writes
        return result


def _connection_of(step: Operation) -> str:
    return step.request.connection if isinstance(step.request, Request) else ""
