"""The fold that turns a capture and its trace into a result.

The caller shows it the capture in order with `expect`, asks `prepare` for what to send, and shows it each event of the
trace with `feed`. A trace event says how far the capture had been walked, so `diff` can repeat the very same calls.
"""

from collections import Counter
from urllib.parse import urlsplit

from samewire.judge.calls import Calls
from samewire.judge.examiner import Examiner, Question
from samewire.judge.exchange import Exchange
from samewire.judge.kinds import topic_of
from samewire.judge.mismatch import Mismatch
from samewire.judge.origins import Origins
from samewire.judge.rewrite import Rewriting
from samewire.judge.scalars import Memory
from samewire.judge.streams import Message
from samewire.judge.study import Study
from samewire.judge.surveying import Survey, is_credential
from samewire.judge.terms import Terms
from samewire.model.events import Event, Redacted
from samewire.model.results import Result, RuleUse, Step, Verdict
from samewire.model.tags import tags_in, variable
from samewire.protocols import endpoint_of, is_refusal, labels_of, rpc_id, rpc_labels, rpc_messages, session_of
from samewire.rules import Rules, Subject


class Judge:
    def __init__(self, survey: Survey, rules: Rules, terms: Terms, study: Study | None = None) -> None:
        self._survey, self._rules, self._terms = survey, rules, terms
        self._origins = dict.fromkeys([terms.origin, *terms.moved], terms.target)
        self._memory = Memory(survey, Origins(self._origins | terms.listeners), rules.carries)
        self._examiner = Examiner(self._memory, study)
        self._open: dict[int, Exchange] = {}
        self._unsent: dict[int, Question] = {}  # until their recorded answer is whole
        self._asked: dict[tuple[str, str], Question] = {}  # JSON-RPC requests that await an answer, by session and id
        self._stand_ins: set[str] = set()  # that have not yet worked
        self._counts: Counter[str] = Counter()
        self._last_time = self._first_sent = 0.0
        self._dropped_pause = ""
        self._authority = urlsplit(terms.target).netloc
        self.steps = [Step(number, "") for number in range(1, survey.steps + 1)]
        self.calls = Calls(self._examiner, rules, lambda number: self.steps[number - 1])
        self.begun = self.walked = 0

    def is_open(self, exchange: int) -> bool:
        return exchange in self._open

    def is_behind(self, exchange: int) -> bool:
        """Has the capture shown more messages of this stream than the candidate?"""
        stream = self._open[exchange].stream if exchange in self._open else None
        return bool(stream and stream.behind > 0)

    def awaits(self, exchange: int) -> bool:
        """Has a recorded message of this stream found no match yet?"""
        stream = self._open[exchange].stream if exchange in self._open else None
        return bool(stream and stream.recorded)

    def expect(self, event: Redacted) -> bool:
        """Shows it the next event of the capture. Returns whether replay has to send or await it."""
        self.walked += 1
        pause, self._last_time = event.time - (self._last_time or event.time), max(event.time, self._last_time)
        if event.exchange in self._survey.calls:
            self.calls.expect(event)
            return False
        if event.kind == "request":
            self._begin(event, pause)
            return True
        exchange = self._open.get(event.exchange)
        question = exchange.question if exchange else self._unsent.get(event.exchange)
        if event.sender == "daemon":
            self._examiner.owe(event, question.step.number if question else self.begun)
        if exchange is None:
            if question and event.sender == "daemon":
                self._examiner.owe_by_name(event, question)
            if event.kind == "end" or (event.kind == "response" and not event.stream):
                self._unsent.pop(event.exchange, None)
            return False
        self._counts["refusals"] += event.sender == "daemon" and is_refusal(event)
        if event.kind != "message":
            exchange.expect(event)
            if exchange.whole:
                self._conclude(event.exchange)
        elif event.sender == "daemon":
            exchange.session = session_of(event) or exchange.session
            message = self._message(exchange, event, recorded=True)
            if message.question.request.exchange in self._unsent or message.question.step.outcome == "skipped":
                return False
            exchange.add(message, recorded=True)
        return True

    def _begin(self, request: Redacted, pause: float) -> None:
        step, forward = self.steps[self.begun], self._memory.bindings.forward
        labels = labels_of(request)
        step.label, step.line = labels[0] if labels else endpoint_of(request, forward.__contains__), request.line
        subject = Subject(request.method, request.path, tuple(labels), self._survey.statuses[self.begun], False)
        exchange = Exchange(self._examiner, Question(step, step.label, self._rules.scope(subject), request))
        self._open[request.exchange] = exchange
        self.begun += 1
        self._examiner.findings.began = self._examiner.findings.began or request.time
        if pause >= 1 and pause > self._terms.pace:
            self._dropped_pause = f"a pause of {pause:.0f} s before step {step.number} was dropped; --pace keeps it"
        if labels or request.method == "GET":
            exchange.session = session_of(request)
        for message in rpc_messages(request) if labels else ():
            if asked := rpc_id(message, answer=False):
                self._asked[exchange.session, asked] = exchange.question

    def _message(self, exchange: Exchange, event: Event, recorded: bool) -> Message:
        """An answer is judged as part of the step that asked for it, on whichever stream it comes."""
        answers = next((rpc_id(message, answer=True) for message in rpc_messages(event)), None)
        question = None
        if answers and exchange.question.request.method == "GET":
            key = exchange.session, answers
            question = self._asked.pop(key, None) if recorded else self._asked.get(key)
        elif answers and recorded:
            self._asked.pop((exchange.session, answers), None)
        return Message(event, question or exchange.question, answers)

    def prepare(self, event: Redacted, now: float) -> Redacted:
        """What to send for a peer's request or message that was just expected, or an `end` that says why nothing is."""
        exchange = self._open[event.exchange]
        question, terms = exchange.question, self._terms
        for each in self._open.values():
            if each.stream:
                each.stream.settle(final=False)
        if event.kind == "request":
            if question.scope.skip:
                self._memory.bindings.credit(question.scope.skip)
            left_out = 0 < terms.until < question.step.number or event.exchange in self._survey.unreached
            if question.scope.skip or left_out or event.origin not in self._origins:
                question.step.outcome = "skipped"
                return Redacted(Event("end", event.exchange, now, "peer", unsent="skipped"))
        rewriting = Rewriting(
            self._memory, question.scope, topic_of(question.label) if self._rules.carries else "", now
        )
        live = rewriting.of(event)
        self._stand_ins.update(
            tag.id for tag in rewriting.brought if tag.id not in terms.supplied and is_credential(tag)
        )
        if rewriting.owed_by:
            lacking = f"not sent: it needs a value that the candidate did not give at step {rewriting.owed_by}"
            self._examiner.report(question, [Mismatch((), "blocked", "sent", lacking)], event.line)
            return Redacted(Event("end", event.exchange, now, "peer", unsent="blocked"))
        if event.kind == "request":
            live.origin = terms.target
            live.headers = [(key, self._authority if key.lower() == "host" else value) for key, value in live.headers]
        else:
            self._ask_in_stream(exchange, event)
        self._hint(question, event)
        beat = self._memory.clock.beat(event.time, now)
        if event.kind == "request":
            exchange.beat, exchange.live_sent, self._first_sent = beat, now, self._first_sent or now
            question.step.started, self.calls.begun = now - self._first_sent, question.step.number
        return live

    def _ask_in_stream(self, exchange: Exchange, event: Event) -> None:
        """JSON-RPC over a WebSocket: the step is the same, but rules and reports can name the method."""
        step, request = exchange.question.step, exchange.question.request
        for message in rpc_messages(event):
            if (asked := rpc_id(message, answer=False)) and (labels := rpc_labels(message)):
                scope = self._rules.scope(Subject(request.method, request.path, tuple(labels), 101, False))
                self._asked[exchange.session, asked] = Question(step, labels[0], scope, event, exchange.question.hints)

    def _hint(self, question: Question, event: Event) -> None:
        if self._stand_ins:
            carried = [tag.id for tag in tags_in(event.text()) if tag.id in self._stand_ins]
            question.stand_ins += [each for each in dict.fromkeys(carried) if each not in question.stand_ins]
            if carried:
                question.hints[:] = [f"it carried a stand-in; set {_variables(question)} to send the real secret"]
        if self._dropped_pause and not self._examiner.first_to_fail and self._dropped_pause not in question.hints:
            question.hints.append(self._dropped_pause)

    def feed(self, live: Redacted) -> list[Redacted]:
        """Shows it the next event of the trace. For a call, returns the events that answer it."""
        if live.exchange > self._survey.last_exchange:
            return self.calls.feed(live) if live.kind == "request" else []
        exchange = self._open.get(live.exchange)
        if exchange is None or (live.sender == "peer" and live.kind != "end"):
            return []
        if live.unsent and exchange.live_response is None:
            self._unsent[live.exchange] = self._open.pop(live.exchange).question
        elif live.kind == "message":
            exchange.add(self._message(exchange, live, recorded=False), recorded=False)
        else:
            self._counts["answers"] += live.kind == "response"
            self._counts["retries"] += live.retries
            exchange.feed(live)
            if exchange.whole:
                self._conclude(live.exchange)
        return []

    def _conclude(self, number: int) -> None:
        exchange = self._open.pop(number)
        exchange.conclude()
        question = exchange.question
        self._counts["compared" if exchange.compared else "uncompared"] += question.step.outcome == "identical"
        if exchange.compared and question.step.outcome == "identical" and not question.refused[1]:
            self._stand_ins.difference_update(question.stand_ins)
        response = exchange.response  # a 202 may have a body, but its answer comes on a stream
        if self._asked and response and response.body and response.status != 202:
            for message in rpc_messages(question.request):
                self._asked.pop((exchange.session, rpc_id(message, answer=False) or ""), None)

    @property
    def complete(self) -> bool:
        return self.walked == self._survey.events and not self._open

    def result(self, capture: str, escapes: list[str]) -> Result:
        self.calls.finish()
        explained = self._memory.bindings.explained
        result = Result(
            "verified", capture, target=self._terms.target, steps=self.steps, overlapped=self._survey.overlapped
        )
        result.differences = self._examiner.findings.differences()
        result.explained = +Counter({name: count for name, count in explained.items() if isinstance(name, str)})
        result.rules = [
            RuleUse(rule.source, f"{rule.selector or rule.heading}: {rule.text}", explained[rule], rule.shipped)
            for rule in self._rules.all
            if any(verb.name != "exact" for verb in rule.verbs)  # `exact` is not there to forgive
        ]
        result.verdict, result.reason = self._verdict(result, escapes)
        counts, total = self._counts, len(self.steps)
        warnings = {
            f"the capture is best-effort: {'; '.join(escapes[:5])}": bool(escapes),
            "most recorded answers are refusals, so little was tested": 2 * counts["refusals"] > total,
            "most steps were skipped": 2 * result.counts()["skipped"] > total and not self._terms.until,
            f"{counts['uncompared']} steps were sent but not compared: the recording has no answer": counts[
                "uncompared"
            ],
            f"{counts['retries']} answers with status 429 were waited out": counts["retries"],
        }
        result.warnings = [text for text, applies in warnings.items() if applies]
        return result

    def _verdict(self, result: Result, escapes: list[str]) -> tuple[Verdict, str]:
        first = self._examiner.first_to_fail
        if first and not self._counts["answers"]:
            return "unverified", f"the candidate at {self._terms.target} answered no request"
        if first and first.stand_ins and first.refused == (False, True):
            return (
                "unverified",
                f"step {first.step.number} was refused with a stand-in for a secret; set {_variables(first)}",
            )
        if first:
            return "diverged", ""
        if not self._counts["compared"]:
            return "unverified", f"{result.capture}: no step was compared"
        return "best-effort" if escapes else "verified", ""


def _variables(question: Question) -> str:
    return " and ".join(map(variable, question.stand_ins))
