"""One step, from its request until both the recorded and the live answer are whole."""

from samewire.bodies import headers
from samewire.bodies.values import literal
from samewire.events import TIMED_OUT, End, Event, Message, Request, Response, Stream
from samewire.events.framing import read_body
from samewire.judge.carrying.clock import RoundTrip
from samewire.judge.comparison import Comparison, Mismatch
from samewire.judge.comparison.events import new_syntax_error
from samewire.judge.comparison.heads import FRAMING_HEADERS, POSITION, compare_headers
from samewire.judge.comparison.validators import by_content, has_moved
from samewire.judge.operation import Operation
from samewire.judge.pairing.examiner import Examiner
from samewire.judge.pairing.streams import Arrival, MessagePairing
from samewire.judge.plan.waits import Wait, whole_answer
from samewire.judge.values import read_name
from samewire.judge.verdict.causes import quote
from samewire.model.places import BODY, CLOSE
from samewire.model.text import to_bytes
from samewire.protocols import answer_id, breaks_off, is_refusal, may_reframe, messages_in


class StepPairing:
    def __init__(self, examiner: Examiner, operation: Operation, request: Request) -> None:
        self._examiner, self.request = examiner, request
        self.operation = operation
        self.conversation = ""  # see `protocols.conversation_of`
        self.trip: RoundTrip | None = None  # once it has been sent
        self.response: Response | None = None
        self.live_response: Response | None = None
        self.messages: MessagePairing | None = None
        self.skipped_ids: set[str] = set()  # of the requests in messages that a rule held back
        self.compared = False
        self.wait: Wait | None = None  # of which this step is a poll
        self._polled: tuple[list[Event], list[Event]] = [], []  # a poll's recorded and live answer
        self._last: Event | None = None  # the event that completes the recorded answer
        self._live_last: Event | None = None
        self._last_message_time = 0.0
        self._has_answered = False  # a recorded message has answered a request by its id

    @property
    def is_whole(self) -> bool:
        """Says whether both answers have ended, or replay has closed the exchange and so expects nothing more."""
        return self._live_last is not None and (self._last is not None or self._live_last.sender == "peer")

    @property
    def _is_early_poll(self) -> bool:
        return self.wait is not None and self.operation.step.number < self.wait.last_step

    def expect(self, recorded: Event) -> None:
        """Takes the recorded response or end."""
        self._polled[0].append(recorded)
        if isinstance(recorded, Response):
            self.response = recorded
        if recorded.is_last:
            self._last = recorded

    def feed(self, live: Event) -> None:
        """Takes the live response or end."""
        self._polled[1].append(live)
        if isinstance(live, Response):
            self.live_response = live
            if self.response and not self._is_early_poll:
                self._compare_responses(self.response, live)
        if live.is_last:
            self._live_last = live

    def add_message(self, arrival: Arrival, *, recorded: bool) -> None:
        if self.response is None:  # the recorded client left before any answer, so there is nothing to compare with
            return
        if self._is_early_poll:
            self._polled[0 if recorded else 1].append(arrival.event)
            return
        self.messages = self.messages or MessagePairing(self._examiner, self.operation)
        if recorded:
            self._last_message_time = arrival.event.time
            self._has_answered |= bool(arrival.answers)
        self.messages.add(arrival, recorded=recorded)

    def _compare_responses(self, old: Response, new: Response) -> None:
        assert self.trip, "only a step that was sent has a live response"
        examiner, operation = self._examiner, self.operation
        operation.step.recorded_seconds = old.time - self.request.time
        operation.step.live_seconds = new.time - self.trip.live_sent
        operation.step.recorded_status, operation.step.live_status = old.status, new.status
        if 304 in (old.status, new.status):
            old, new = by_content(examiner.target, self.request, old, new)
        if (old.status, new.status) == (304, 200) and has_moved(examiner.target.bindings, self.request, new):
            operation.hints.append("the capture lacks what the client had cached; record with an empty cache")
        reframed = old.stream != new.stream and old.status == new.status and _may_be_framed_so(self.request, new)
        offset = examiner.target.clock.answered(self.trip, old, new)
        comparison = examiner.compare(operation, old, new, offset, FRAMING_HEADERS if reframed else frozenset())
        if comparison.mismatches and (error := new_syntax_error(old, new)):
            operation.hints.append(f"the candidate's answer is not well-formed XML: {error}")
        if self.wait and self._is_early_poll and (self.wait.is_over(new) or self.wait.goes_on_after(new)):
            comparison = self._as_poll(self.wait, comparison, old, new)
        elif self.wait and not new.stream and self.wait.goes_on_after(new):
            operation.hints.append("the client waited here, and its answer never came; this is the candidate's last")
        left = examiner.settle(operation, comparison, self.request.line)
        self.compared = True
        if operation.stand_ins:
            operation.recorded_refusal, operation.live_refusal = is_refusal(old), is_refusal(new)
        if any(map(_may_lose_an_id, left)) or (left and examiner.target.kinds):
            examiner.target.await_named_ids(old, operation)
        if old.stream and not new.stream:
            self._add_body_as_messages(new, old.stream, recorded=False)
        elif new.stream and not old.stream:
            self._add_body_as_messages(old, new.stream, recorded=True)

    def _as_poll(self, wait: Wait, comparison: Comparison, old: Response, new: Response) -> Comparison:
        """The job may be at any stage. Until it is done, only what stayed the same in the recording is compared."""
        if not comparison.mismatches:
            return comparison
        offset = self._examiner.target.clock.offset(old, new)
        found = []
        if wait.is_over(new):  # a client would stop here. What has a rule is left to the last poll, where that holds
            found = self._examiner.compare(self.operation, wait.answer, new, offset).mismatches
            changed = {each.place[:2] for each in comparison.mismatches}  # so not what echoes this poll's own request
            found = [each for each in found if each.rule is None and {each.place[:2], BODY} & changed]
            found = [each for each in found if not self._examiner.ledger.acceptance.has_line_for(self.operation, each)]
        elif new.status == old.status and not wait.is_over(old):
            found = [each for each in comparison.mismatches if each.change != "added" and each.new is not None]
            for answer in (wait.first, wait.answer):
                lasting = list(map(_what_was, self._examiner.compare(self.operation, answer, new, offset).mismatches))
                found = [each for each in found if _what_was(each) in lasting]
        cookies = [tuple(pair for pair in each.headers if pair[0].lower() == "set-cookie") for each in (old, new)]
        renewed = old.replace(headers=cookies[0], body=""), new.replace(headers=cookies[1], body="")
        proposal = self._examiner.compare(self.operation, *renewed, offset).proposal
        return Comparison(found, proposal, comparison.events if found else None)

    def _add_body_as_messages(self, response: Response, stream: Stream, *, recorded: bool) -> None:
        """Splits a whole body into messages, so that it can be compared with the stream that the other side sent."""
        self.messages = self.messages or MessagePairing(self._examiner, self.operation)
        self.messages.drop_empty_events()
        for message, answers in _as_messages(response, stream):
            self.add_message(Arrival(message, self.operation, answers), recorded=recorded)

    def conclude(self) -> None:
        """Judges what is left once both answers are whole: unpaired messages, and how the answer ended."""
        if self.response is None:  # the recorded client left before any answer, so there is nothing to compare with
            return
        if self._is_early_poll and self.live_response:
            old, new = map(whole_answer, self._polled)
            self._compare_responses(old or self.response, new or self.live_response)
        if self.messages:
            self.messages.settle(final=True)
        ending = self._live_last
        if not isinstance(ending, End):
            return
        if not self.live_response:
            self._examiner.target.await_named_ids(self.response, self.operation)
        if ending.sender == "daemon":
            self._compare_ends(self.response, self._last if isinstance(self._last, End) else None, ending)

    def _compare_ends(self, response: Response, old: End | None, new: End) -> None:
        """Judges how the candidate ended an exchange. `old` is None if the recorded answer was one whole response."""
        broke_as_recorded = old is not None and old.sender == "daemon" and old.error and self.live_response
        is_socket = bool(self.live_response and self.live_response.stream == response.stream == "websocket")
        if old and old.sender == "daemon" and is_socket and new.error == TIMED_OUT and not old.error:
            self._report_closing(old, new, f"it ended with {old.status}", "the stream stayed open")
        elif new.error and not broke_as_recorded:
            broke_off = response.stream and self.live_response
            expected = "it ended without an error" if broke_off else f"an answer with status {response.status}"
            self._report(Mismatch((), "errored", expected, new.error))
        elif old and old.sender == "daemon":
            self._compare_closings(old, new)
        elif old and breaks_off(new):
            self._report(Mismatch((), "errored", "the stream stayed open", f"it ended with {quote(new)}"))
        elif old and response.stream == "websocket":
            self._report_closing(old, new, "the stream stayed open", f"it ended with {new.status}")
        elif old and self._ended_early(old, new):
            self._report(Mismatch((), "removed", "the stream stayed open", "it ended"))

    def _report_closing(self, old: End, new: End, was: str, now: str) -> None:
        """Only one side closed a WebSocket. That has a place, so that a rule can accept it."""
        comparer = self._examiner.comparer(self.operation, old, new)
        found = comparer.forgivable(CLOSE, was, now)
        self._examiner.settle(self.operation, Comparison(found, comparer.bindings), self.request.line)

    def _ended_early(self, old: End, new: End) -> bool:
        """Says whether the candidate was too early to end a stream that, as recorded, only the client had ended."""
        if self._has_answered and self.request.method != "GET":  # a client may leave once it has its answer
            return False
        return self._examiner.target.clock.outlived(old.time, new.time, self._last_message_time)

    def _compare_closings(self, old: End, new: End) -> None:
        """Compares the close codes, reasons and trailers of two streams that the daemon ended."""
        comparer = self._examiner.comparer(self.operation, old, new)
        found = comparer.values(CLOSE, b"%d" % old.status, b"%d" % new.status)
        found += comparer.values(("event", "reason"), old.body, new.body)
        found += compare_headers(comparer, "header", old.trailers, new.trailers)
        if self.operation.stand_ins and (old.trailers or new.trailers):
            self.operation.recorded_refusal, self.operation.live_refusal = is_refusal(old), is_refusal(new)
        if old.error and not new.error:
            found.append(Mismatch((), "changed", "the stream broke off", "it ended cleanly"))
        self._examiner.settle(self.operation, Comparison(found, comparer.bindings, (old, new)), self.request.line)

    def _report(self, mismatch: Mismatch) -> None:
        self._examiner.ledger.report(self.operation, [mismatch], self.request.line)


def _what_was(mismatch: Mismatch) -> tuple[object, ...]:
    """Of a key that is lost or has another type, the value does not matter."""
    return mismatch.place, "" if mismatch.change in ("removed", "type") and not mismatch.part else mismatch.old


def _may_lose_an_id(mismatch: Mismatch) -> bool:
    """Says whether the candidate may have failed to give an id here. Most headers hold none."""
    if mismatch.place[:1] != ("header",):
        return True
    name = str(mismatch.place[1])
    return "location" in name or read_name(name).id


def _may_be_framed_so(request: Request, answer: Response) -> bool:
    """Says whether the protocol lets the server choose between a body and a stream, and the client takes this one."""
    if not may_reframe(request):
        return False
    if "headers" in request.lacks:
        return True
    accepted = ", ".join(request.header_values("accept")) or "*/*"
    media_type = answer.header("content-type").partition(";")[0].strip().lower()
    return headers.accepts(accepted, media_type, f"{media_type.partition('/')[0]}/*", "*/*")


def _as_messages(response: Response, stream: Stream) -> list[tuple[Message, str]]:
    """Returns the messages that a body would be in a stream, each with the id of the request that it answers."""
    blank = Message(response.exchange, response.time, "daemon", line=response.line, lacks=(POSITION,))
    if stream == "parts" and response.body:
        head = response.replace(stream=stream, headers=(("content-type", response.header("content-type")),))
        return [(part.into(blank), "") for part in read_body(head, to_bytes(response.body, response.charset))]
    if batch := messages_in(response):
        return [(blank.replace(body=literal(message)), answer_id(message)) for message in batch]
    if response.body or response.digest:
        return [(blank.replace(body=response.body, digest=response.digest), "")]
    return []
