"""One quick pass over a capture, for what the judge must know ahead: above all, what later requests will use."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote

from samewire.bodies.layers import roots
from samewire.model.events import UNREACHED, Event, Redacted
from samewire.model.needs import Need
from samewire.model.places import selector_for
from samewire.model.tags import MARK, Tag, tags_in, variable
from samewire.model.times import parse_time

_WORD = re.compile(r"[A-Za-z0-9]+")
_ISO = re.compile(r"20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+(?:Z|[+-]\d\d:\d\d)?")
_CONSTANT_HEADERS = frozenset(
    ("host", "accept", "accept-encoding", "user-agent", "content-type", "content-length", "connection")
)
_SEARCHED = 1 << 16  # of a longer request, words are taken from this much of each end


@dataclass(eq=False)
class RecordedCall:
    request: Redacted
    steps: list[int]  # those that it may belong to; none if it came before the first
    delay: float  # since the last of them began
    answer: list[Redacted] = field(default_factory=list)


@dataclass
class Survey:
    events: int = 0
    last_exchange: int = 0
    statuses: list[int] = field(default_factory=list)  # of each step; 0 without an answer
    unreached: set[int] = field(default_factory=set)  # exchanges that never got to the daemon
    labels: Counter[str] = field(default_factory=Counter)
    call_labels: Counter[str] = field(default_factory=Counter)
    origins: Counter[str] = field(default_factory=Counter)
    call_origins: Counter[str] = field(default_factory=Counter)
    calls: dict[int, RecordedCall] = field(default_factory=dict)
    needs: list[Need] = field(default_factory=list)
    writes: bool = False
    overlapped: bool = False
    readings: list[float] = field(default_factory=list)  # times to the millisecond that requests hold, sorted
    _first: dict[str, int] = field(default_factory=dict)  # by word: the first and last exchange that sends it
    _last: dict[str, int] = field(default_factory=dict)
    _called: set[str] = field(default_factory=set)  # the words in calls

    @property
    def steps(self) -> int:
        return len(self.statuses)

    def used_after(self, value: str, exchange: int) -> bool:
        """Does a peer send it in this exchange or later? It is looked up by its words, so encodings do not matter."""
        words = _WORD.findall(value)
        return bool(words) and all(self._last.get(word, 0) >= exchange for word in words)

    def sent_by(self, value: str, exchange: int) -> bool:
        """Had a peer sent it by this exchange?"""
        words = _WORD.findall(value)
        return bool(words) and all(self._first.get(word, exchange + 1) <= exchange for word in words)

    def reads_clock_between(self, start: float, end: float) -> bool:
        return bisect_left(self.readings, start - 0.001) < bisect_left(self.readings, end)

    def _note(self, event: Event, exchange: int) -> None:
        """A peer's event, or a call. A word that a dependency only echoes is the daemon's own."""
        body = event.body if len(event.body) < 2 * _SEARCHED else event.body[:_SEARCHED] + event.body[-_SEARCHED:]
        headers = [value for name, value in event.headers if name.lower() not in _CONSTANT_HEADERS]
        text = unquote(" ".join([event.target, *headers, body]))
        words = set(_WORD.findall(text.replace("\\n", " ")))
        words.update(word for tag in tags_in(event.body) for word in _WORD.findall(tag.id))
        if event.sender == "daemon":
            self._called.update(words)
            return
        own = words - self._called if event.exchange in self.calls else words
        self._first.update(dict.fromkeys(own.difference(self._first), exchange))
        # A message on a stream may use what any exchange begun so far has given.
        self._last.update(dict.fromkeys(words, self.last_exchange))
        self.readings += [moment.seconds for found in _ISO.findall(text) if (moment := parse_time(found))]


def survey(events: Iterable[Redacted]) -> Survey:
    found = Survey()
    steps: dict[int, tuple[int, str]] = {}  # the number and method of each exchange that waits for its answer
    met: set[str] = set()
    began = 0.0
    for event in events:
        found.events += 1
        found.last_exchange = max(found.last_exchange, event.exchange)
        if event.kind == "request" and event.sender == "peer":
            found.statuses.append(0)
            found.labels[event.label] += 1
            found.origins[event.origin] += 1
            found.writes |= event.method not in ("GET", "HEAD", "OPTIONS")
            found.overlapped |= bool(steps)
            steps[event.exchange], began = (found.steps, event.method), event.time
        elif event.kind == "request":
            owners = [number for number, _ in steps.values()] or [found.steps] * bool(found.steps)
            found.calls[event.exchange] = RecordedCall(event, owners, max(event.time - began, 0) if began else 0)
            found.call_labels[event.label] += 1
            found.call_origins[event.origin] += 1
        elif event.exchange in found.calls:
            found.calls[event.exchange].answer.append(event)
        elif event.kind != "message" and event.exchange in steps:
            number, method = steps[event.exchange]
            if event.kind == "response":
                found.statuses[number - 1] = event.status
            elif event.error == UNREACHED:
                found.unreached.add(event.exchange)
            if not event.stream or method == "GET":  # the answer to a POST may come at the end of its stream
                del steps[event.exchange]
        if event.exchange in found.calls:  # the steps that still wait may pass on what a dependency gave
            found._note(event, min([event.exchange, *steps]))
        elif event.sender == "peer":
            found._note(event, event.exchange)
        for tag in tags_in(event.text()):
            if tag.id not in met:
                met.add(tag.id)
                if event.sender == "peer" and event.exchange not in found.calls and is_credential(tag):
                    found.needs.append(Need(variable(tag.id), _where(event, tag), event.label))
    found.readings.sort()
    return found


def is_credential(tag: Tag) -> bool:
    return tag.shape not in ("email", "phone", "card")


def _where(event: Event, tag: Tag) -> str:
    mark = f"{MARK}{tag.id}:"
    places = (leaf.place for root in roots(event) if mark in root.value for leaf in root.walk() if mark in leaf.value)
    place = next(places, ("body",))
    return "the path" if place[-1] == "#segment" else selector_for(place)
