"""The plan of a capture: what replay must know ahead about its steps and calls. One quick pass makes it."""

import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from samewire.baseline import Evidence
from samewire.computed.refusals import Refusal, refusal_in
from samewire.events import UNREACHED, End, Event, Message, Redacted, Request, Response
from samewire.judge.plan.edits import WAIT, EditSurvey, Move
from samewire.judge.plan.needs import needs_in
from samewire.judge.plan.stamps import GAP, Stamping, StampSurvey
from samewire.judge.plan.usage import Usage, keys_in, sent_text
from samewire.judge.plan.waits import Wait, WaitSurvey
from samewire.model.lazy import regex
from samewire.model.needs import Need
from samewire.model.tags import tags_in
from samewire.model.times import parse_time
from samewire.protocols import credential_error, only_reads
from samewire.vault.find.assets import is_asset

_ISO_WITH_FRACTION = regex(r"20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+(?:Z|[+-]\d\d:\d\d)?")
_COLLECTION = regex(r"/([A-Za-z][\w-]{0,60})/(\d{1,18})(?![\w-])")
_MAX_NUMBERED = 10_000
_MAX_OVERLAPS = 16  # listed for one step


@dataclass(slots=True)
class PlannedStep:
    exchange: int
    label: str
    reads: bool  # it changes nothing
    id: str = ""  # in a baseline
    probe: str = ""  # see `Request`
    status: int = 0  # of the recorded answer; 0 if there is none
    gets_a_file: bool = False  # that answer is a script, style sheet, font or image, or a 304
    refusal: Refusal = Refusal.NONE  # what that answer says of the values that the client computed
    reached: bool = True  # false if the recorded request never got to the daemon
    overlapped: tuple[int, ...] = ()  # the first few of the steps that waited for their answers at the same time
    raced: bool = False  # one of them is a write, so this step's answer may depend on which came first


@dataclass(eq=False)
class RecordedCall:
    """A request that the daemon made, and the events that answered it."""

    event: Redacted
    steps: list[int]  # those that it may belong to; none if it came before the first
    delay: float  # since the last of them began
    answer: list[Redacted] = field(default_factory=list)

    @property
    def request(self) -> Request:
        assert isinstance(self.event, Request)
        return self.event


@dataclass
class Plan:
    planned: list[PlannedStep] = field(default_factory=list)
    calls: dict[int, RecordedCall] = field(default_factory=dict)  # by exchange
    usage: Usage = field(default_factory=Usage)
    events: int = 0
    last_exchange: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    call_labels: Counter[str] = field(default_factory=Counter)
    origins: Counter[str] = field(default_factory=Counter)
    call_origins: Counter[str] = field(default_factory=Counter)
    # The segments of paths that a number follows, as in /orders/7, each with the first exchange for each number.
    collections: dict[str, dict[str, int]] = field(default_factory=dict)
    needs: list[Need] = field(default_factory=list)
    # Gives a step's session, or 0. Finding the sessions takes another pass, so it is left until a message names one.
    session_of: Callable[[int], int] = lambda _: 0
    evidence: Evidence = field(default_factory=Evidence)  # of a baseline
    rows: Sequence[Event] = ()  # of a baseline that was made with `--state`: its tables and rows
    writes: bool = False
    overlapped: bool = False
    stamping: Stamping = field(default_factory=Stamping)
    moves: dict[int, Move] = field(default_factory=dict)  # see `edits.py`
    waits: dict[int, Wait] = field(default_factory=dict)  # by the step of each poll
    cached: dict[int, Response] = field(default_factory=dict)  # by exchange: a later 200 with what a 304 left out
    replies: set[float] = field(default_factory=set)  # when a client sent a message after one of the daemon's
    clock_readings: list[float] = field(default_factory=list)  # the times with milliseconds that requests hold, sorted

    @property
    def steps(self) -> int:
        return len(self.planned)

    @property
    def has_probes(self) -> bool:
        return any(step.probe for step in self.planned)

    def step(self, number: int) -> PlannedStep:
        return self.planned[number - 1]

    def step_numbers(self) -> dict[int, int]:
        """Returns the number of each step, by its exchange."""
        return {step.exchange: number for number, step in enumerate(self.planned, 1)}

    def wait_before(self, request: Request) -> float:
        """Returns how long replay waits before a request, for a time in whole seconds to move."""
        return WAIT if any(move.write == request.exchange for move in self.moves.values()) else 0

    def pause_before(self, sent: Event, previous: float) -> float:
        """Returns how long replay must wait between a peer's event and the event before it, at `previous`.

        A write needs a pause, for the times that it stamps to come after earlier ones. So does a time that a client
        read from its own clock there, for it to stay between the two.
        """
        if isinstance(sent, Request) and (wait := self.wait_before(sent)):
            return max(wait, self.stamping.pause)
        if self.stamping.pause:
            is_write = not only_reads(sent) if isinstance(sent, Request) else sent.time in self.replies
            if is_write:
                return self.stamping.pause
        readings = self.clock_readings
        return GAP if bisect_left(readings, previous - 0.001) < bisect_left(readings, sent.time) else 0


def make_plan(events: Iterable[Redacted]) -> Plan:
    planner = _Planner()
    for event in events:
        planner.add(event)
    planner.plan.clock_readings.sort()
    planner.plan.stamping = planner.survey.stamping()
    planner.plan.moves = planner.edits.moves
    planner.plan.waits = planner.polls.waits
    return planner.plan


class _Planner:
    def __init__(self) -> None:
        self.plan, self.survey, self.edits, self.polls = Plan(), StampSurvey(), EditSurvey(), WaitSurvey()
        self._requests: dict[int, Request] = {}  # by exchange, until their response
        self._unmodified: dict[tuple[str, str], list[int]] = {}  # the exchanges with a 304, by URL and validator
        self._daemon_spoke = False  # the event before this one was a message of the daemon
        self._waiting: dict[int, int] = {}  # by exchange: the number of each step that waits for its answer
        self._streaming: set[int] = set()  # those of the exchanges whose answer has begun to stream
        self._last_step_began = 0.0
        self._secrets_met: set[str] = set()
        self._need_names: set[str] = set()
        self._keys_in_calls: set[str] = set()

    def add(self, event: Redacted) -> None:
        plan = self.plan
        plan.events += 1
        plan.last_exchange = max(plan.last_exchange, event.exchange)
        if isinstance(event, Request):
            if event.sender == "peer":
                self._add_step(event)
            else:
                self._add_call(event)
        elif event.exchange in plan.calls:
            plan.calls[event.exchange].answer.append(event)
        elif event.exchange in self._waiting:
            self._add_answer(event)
        if event.exchange not in plan.calls:
            self._note_stamps(event)
            if not (isinstance(event, Request) and event.probe):  # a probe is no poll, and ends no wait
                self.polls.add(event, plan.steps, reads=plan.planned[-1].reads)
        self._note_values(event)
        self._note_secrets(event)

    def _add_step(self, request: Request) -> None:
        plan = self.plan
        step = PlannedStep(request.exchange, sys.intern(request.label), only_reads(request), request.id, request.probe)
        plan.planned.append(step)
        plan.labels[request.label] += 1
        plan.origins[request.origin] += 1
        plan.writes |= not step.reads
        plan.overlapped |= bool(self._waiting)
        for collection, member in _COLLECTION.findall(request.path) if len(plan.collections) < _MAX_NUMBERED else ():
            members = plan.collections.setdefault(collection, {})
            if len(members) < _MAX_NUMBERED:
                members.setdefault(member, request.exchange)
        for exchange, number in self._waiting.items():
            if exchange not in self._streaming:  # or a subscription would overlap all that follows it
                _note_overlap(step, number, plan.step(number))
                _note_overlap(plan.step(number), plan.steps, step)
        self._waiting[request.exchange] = plan.steps
        self._requests[request.exchange] = request
        self._last_step_began = request.time

    def _add_call(self, request: Redacted) -> None:
        assert isinstance(request, Request)
        plan = self.plan
        owners = list(self._waiting.values())
        if not owners and plan.steps:
            owners = [plan.steps]
        delay = max(request.time - self._last_step_began, 0) if plan.steps else 0
        plan.calls[request.exchange] = RecordedCall(request, owners, delay)
        plan.call_labels[request.label] += 1
        plan.call_origins[request.origin] += 1

    def _add_answer(self, event: Event) -> None:
        step = self.plan.step(self._waiting[event.exchange])
        answered = event.is_last
        if isinstance(event, Response):
            step.status, step.refusal = event.status, refusal_in(event)
            step.gets_a_file = event.status == 304 or is_asset(event)
            if request := self._requests.pop(event.exchange, None):
                self.edits.add(request, event, reads=step.reads)
                self._note_cached(request, event)
            answered |= step.reads  # whereas the answer to a write may come at the end of its stream
        elif isinstance(event, End):
            step.reached = event.error != UNREACHED
        elif event.sender == "daemon":
            self._streaming.add(event.exchange)
        if event.trailers and (error := credential_error(event)):
            step.refusal = refusal_in(Response(0, 0, "daemon", status=401, body=error))
        if step.probe:  # its signatures are as right as those of its source, whatever it was refused for
            step.refusal = Refusal.NONE
        if answered:
            del self._waiting[event.exchange]
            self._streaming.discard(event.exchange)

    def _note_cached(self, request: Request, answer: Response) -> None:
        """Finds the content behind each 304, in the next 200 that has the same URL and validator."""
        if answer.status == 304:
            validator = answer.header("etag") or request.header("if-none-match") or request.header("if-modified-since")
            self._unmodified.setdefault((request.target, validator), []).append(answer.exchange)
        elif self._unmodified and answer.status == 200 and request.method == "GET" and not answer.stream:
            for name in ("etag", "last-modified"):
                exchanges = self._unmodified.pop((request.target, answer.header(name)), [])
                self.plan.cached.update(dict.fromkeys(exchanges, answer))

    def _note_stamps(self, event: Event) -> None:
        """Shows the survey each answer and each write. A client's message may be one, if it waited for its turn."""
        if event.sender == "daemon":
            self.survey.add_answer(event)
        elif isinstance(event, Request) and not self.plan.planned[-1].reads:
            self.survey.add_write(event, event.label)
        elif isinstance(event, Message) and self._daemon_spoke:
            self.survey.add_write(event, "")
            self.plan.replies.add(event.time)
        self._daemon_spoke = event.sender == "daemon" and isinstance(event, Message)

    def _note_values(self, event: Event) -> None:
        """Notes the values and the clock readings that a peer sends."""
        plan, in_call = self.plan, event.exchange in self.plan.calls
        if event.sender == "daemon":
            if in_call:
                self._keys_in_calls.update(keys_in(sent_text(event)))
            return
        text = sent_text(event)
        # A message on a stream may use what any exchange begun so far has given.
        if in_call:  # and the steps that still wait may pass on what a dependency gave
            first = min([event.exchange, *self._waiting])
            plan.usage.note(text, first=first, last=plan.last_exchange, echoed=self._keys_in_calls)
        else:
            time = event.time if isinstance(event, Message) else 0
            plan.usage.note(text, first=event.exchange, last=plan.last_exchange, time=time)
        for written in _ISO_WITH_FRACTION.findall(text):
            if moment := parse_time(written):
                plan.clock_readings.append(moment.seconds)

    def _note_secrets(self, event: Event) -> None:
        """Lists the credentials that a client is the first to show. Replay has to be given those."""
        tags = tags_in(event.head_text()) + tags_in(event.body)
        new = {tag.id: tag for tag in tags if tag.id not in self._secrets_met}
        self._secrets_met.update(new)
        if new and self.plan.steps and event.sender == "peer" and event.exchange not in self.plan.calls:
            number = bisect_right(self.plan.planned, event.exchange, key=lambda step: step.exchange)
            label = self.plan.step(number).label
            self.plan.needs += needs_in(event, list(new.values()), number, label, self._need_names)


def _note_overlap(step: PlannedStep, other_number: int, other: PlannedStep) -> None:
    if len(step.overlapped) < _MAX_OVERLAPS:
        step.overlapped += (other_number,)
    step.raced |= not other.reads
