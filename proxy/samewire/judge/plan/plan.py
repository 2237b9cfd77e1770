"""The plan of a capture."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from samewire.computed.refusals import Refusal
from samewire.events import Event, Redacted, Request
from samewire.judge.plan.usage import Usage
from samewire.model.needs import Need
from samewire.protocols import only_reads

# Seconds between two steps that are enough for a clock with milliseconds, even a coarse one, to tell them apart.
GAP = 0.005


@dataclass(slots=True)
class PlannedStep:
    exchange: int
    label: str
    reads: bool  # it changes nothing
    status: int = 0  # of the recorded answer; 0 if there is none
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
    collections: set[str] = field(default_factory=set)  # the segments of paths that a number follows, as in /orders/7
    needs: list[Need] = field(default_factory=list)
    # Gives a step's session, or 0. Finding the sessions takes another pass, so it is left until a message names one.
    session_of: Callable[[int], int] = lambda _: 0
    writes: bool = False
    overlapped: bool = False
    shows_milliseconds: bool = False  # some answer holds a time that is finer than a second
    clock_readings: list[float] = field(default_factory=list)  # the times with milliseconds that requests hold, sorted

    @property
    def steps(self) -> int:
        return len(self.planned)

    def step(self, number: int) -> PlannedStep:
        return self.planned[number - 1]

    def step_numbers(self) -> dict[int, int]:
        """Returns the number of each step, by its exchange."""
        return {step.exchange: number for number, step in enumerate(self.planned, 1)}

    def needs_gap_before(self, sent: Event, previous: float) -> bool:
        """Says whether replay must leave `GAP` between a peer's event and the event before it, at `previous`.

        A write needs it, for the times that it stamps to come after earlier ones. So does a time that a client read
        from its own clock there, for it to stay between the two.
        """
        if self.shows_milliseconds and isinstance(sent, Request) and not only_reads(sent):
            return True
        return bisect_left(self.clock_readings, previous - 0.001) < bisect_left(self.clock_readings, sent.time)
