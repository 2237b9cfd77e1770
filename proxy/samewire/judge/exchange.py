"""One step, from its request until both the recorded and the live answer are whole."""

from samewire.bodies.values import literal
from samewire.judge.clock import Window
from samewire.judge.examiner import Examiner, Question
from samewire.judge.heads import FRAMING
from samewire.judge.mismatch import Mismatch
from samewire.judge.streams import Message, Stream
from samewire.model.events import Event
from samewire.model.places import CLOSE
from samewire.protocols import is_refusal, rpc_id, rpc_messages


class Exchange:
    def __init__(self, examiner: Examiner, question: Question) -> None:
        self._examiner = examiner
        self.question = question
        self.session = ""  # see `protocols.session_of`
        self.beat = 0
        self.live_sent = 0.0
        self.response: Event | None = None
        self.end: Event | None = None  # the recorded event that completes the answer
        self.live_response: Event | None = None
        self.live_end: Event | None = None
        self.stream: Stream | None = None
        self.compared = False
        self._last_message = 0.0

    @property
    def whole(self) -> bool:
        """Replay closes an exchange itself only when nothing more of it is to be compared."""
        return self.live_end is not None and (self.end is not None or self.live_end.sender == "peer")

    def expect(self, recorded: Event) -> None:
        if recorded.kind == "response":
            self.response = recorded
        if recorded.kind == "end" or not recorded.stream:
            self.end = recorded

    def feed(self, live: Event) -> None:
        if live.kind == "response":
            self.live_response = live
            if self.response:
                self._responses(self.response, live)
        if live.kind == "end" or not live.stream:
            self.live_end = live

    def add(self, message: Message, recorded: bool) -> None:
        self.stream = self.stream or Stream(self._examiner, self.question)
        self._last_message = message.event.time if recorded else self._last_message
        self.stream.add(message, recorded)

    def _responses(self, old: Event, new: Event) -> None:
        examiner, question = self._examiner, self.question
        question.step.recorded_seconds = old.time - question.request.time
        question.step.live_seconds = new.time - self.live_sent
        reframed = old.stream != new.stream and '"jsonrpc"' in question.request.body and old.status == new.status
        window = examiner.memory.clock.answered(self.beat, old, new)
        found = examiner.compare(question, old, new, window, FRAMING if reframed else frozenset())
        examiner.memory.bindings.commit()
        self.compared = True
        if question.stand_ins:
            question.refused = is_refusal(old), is_refusal(new)
        if found:
            examiner.owe_by_name(old, question)
            examiner.report(question, found, question.request.line)
        if bool(old.stream) != bool(new.stream):  # a body is then a stream of one message, and a batch of several
            whole = new if old.stream else old
            parts = [(literal(each), rpc_id(each, answer=True)) for each in rpc_messages(whole)]
            for body, answers in parts or [(whole.body, None)] * bool(whole.body or whole.digest):
                message = Event("message", whole.exchange, whole.time, "daemon", body=body, digest=whole.digest)
                message.line, message.lacks = whole.line, ["headers"]
                self.add(Message(message, question, answers), recorded=whole is old)

    def conclude(self) -> None:
        old, new, found = self.end, self.live_end, []
        if self.stream:
            self.stream.settle(final=True)
        if self.response and new and new.kind == "end":
            found = self._endings(old, new)
            if not self.live_response:
                self._examiner.owe_by_name(self.response, self.question)
        self._examiner.report(self.question, found, self.question.request.line)

    def _endings(self, old: Event | None, new: Event) -> list[Mismatch]:
        assert self.response
        websocket = self.response.stream == "websocket"
        if new.sender == "peer":
            return []
        if new.error and not (old and old.error and old.sender == "daemon" and self.live_response):
            return [Mismatch((), "errored", f"an answer with status {self.response.status}", new.error)]
        if old is None or old.kind != "end":
            return []
        if old.sender == "peer":
            listens = self.question.request.method == "GET"
            outlived = self._examiner.memory.clock.outlived(old.time, new.time, self._last_message)
            early = websocket or (listens and outlived)
            return [Mismatch((), "removed", "the stream stayed open", "it ended")] if early else []
        comparison = self._examiner.comparison(
            self.question, Window(old.time, new.time - old.time, new.time - old.time)
        )
        found = comparison.values(CLOSE, b"%d" % old.status, b"%d" % new.status)
        found += comparison.values(("event", "reason"), old.body, new.body)
        self._examiner.memory.bindings.commit()
        if old.error and not new.error:
            found.append(Mismatch((), "changed", "the stream broke off", "it ended cleanly"))
        return found
