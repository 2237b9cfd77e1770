"""Pairs the daemon's messages on one stream: in their order, but for answers, which pair with their requests by id.

A message that matches is settled as it arrives. The others wait until a peer is about to send, since what it sends may
depend on them, and are then aligned like the items of a list.
"""

from collections.abc import Hashable
from itertools import takewhile
from typing import NamedTuple

from samewire.bodies.values import ABSENT, Tree
from samewire.events import Event
from samewire.events.pieces import Joiner, Piece
from samewire.judge.comparison import Comparison, align
from samewire.judge.comparison.fingerprints import Fingerprints, likeness, of_message
from samewire.judge.explanation import Explanation
from samewire.judge.operation import Operation
from samewire.judge.pairing.examiner import Examiner
from samewire.model.places import BODY, STREAM
from samewire.protocols import is_refusal

_MAX_WAITING = 200  # messages on one side, after which they are aligned as they are


class Arrival(NamedTuple):
    """A message of the daemon, recorded or live."""

    event: Event
    operation: Operation  # the request that it answers, or else the stream's
    answers: str  # the id of that request, if it names one


class MessagePairing:
    def __init__(self, examiner: Examiner, operation: Operation) -> None:
        self._examiner, self._operation = examiner, operation
        self._rule = operation.scope.at(STREAM)
        self._any_order = bool(self._rule and self._rule.verb("any order"))
        self.recorded: list[Arrival] = []  # those that wait for a partner
        self.live: list[Arrival] = []
        self.behind = 0  # how many more messages the capture has shown than the candidate
        self._drops_empty_events = False
        kinds: set[tuple[object, ...]] = set()
        self._joiners = {True: Joiner(kinds), False: Joiner(kinds)}  # of the recorded and the live side

    @property
    def is_behind(self) -> bool:
        """Says whether the capture has shown more messages than the candidate, or more of a text in pieces."""
        ours, theirs = self._joiners.values()
        return (self.behind + len(ours.open) - len(theirs.open), ours.length - theirs.length) > (0, 0)

    def drop_empty_events(self) -> None:
        """Leaves out, from now on, the events that only say where to resume. A body on the other side has none."""
        self._drops_empty_events = True
        self.recorded = [each for each in self.recorded if not _is_empty(each.event)]
        self.live = [each for each in self.live if not _is_empty(each.event)]
        self.behind = len(self.recorded) - len(self.live)

    def add(self, arrival: Arrival, *, recorded: bool) -> None:
        """Takes a message, and settles at once what needs no alignment."""
        if self._drops_empty_events and _is_empty(arrival.event):
            return
        if recorded and "retry" in arrival.event.lacks and not self._drops_empty_events:  # a browser listed the events
            self.drop_empty_events()
        if self._is_ignored(arrival.event):
            value = _value(arrival.event)
            self._credit(value if recorded else ABSENT, ABSENT if recorded else value)
            return
        piece = Piece(arrival.event, is_answer=bool(arrival.answers))
        if self._joiners[recorded].learn_from(piece):  # so the messages that wait are read again
            self._flush()
            waiting = [(each, True) for each in self.recorded] + [(each, False) for each in self.live]
            self.behind -= len(self.recorded) - len(self.live)
            self.recorded, self.live = [], []
            for each, side in waiting:
                self.add(each, recorded=side)
        for event in self._joiners[recorded].add(piece):
            self._queue(arrival if event is arrival.event else Arrival(event, self._operation, ""), recorded)

    def _flush(self) -> None:
        for recorded, joiner in self._joiners.items():
            for event in joiner.flush():
                self._queue(Arrival(event, self._operation, ""), recorded)

    def _queue(self, arrival: Arrival, recorded: bool) -> None:
        (self.recorded if recorded else self.live).append(arrival)
        self.behind += 1 if recorded else -1
        while self.recorded and self.live and (self._pair_answers() or self._pair_matching()):
            pass
        if max(len(self.recorded), len(self.live)) > _MAX_WAITING:
            self.settle(final=True)

    def _is_ignored(self, message: Event) -> bool:
        verbs = [verb for verb in self._rule.verbs if verb.name == "ignore messages"] if self._rule else []
        return any(verb.test and verb.test(ABSENT, each) for verb in verbs for each in _readings(message))

    def _pair_answers(self) -> bool:
        """Settles two answers to one request, if only other answers wait before them."""
        live_answers = list(takewhile(lambda each: each.answers, self.live))
        for a, old in enumerate(takewhile(lambda each: each.answers, self.recorded)):
            for b, new in enumerate(live_answers):
                if old.answers == new.answers:
                    self._settle_pair(self.recorded.pop(a), self.live.pop(b), self._compare(old, new))
                    return True
        return False

    def _pair_matching(self) -> bool:
        """Settles the first message of each side if the two match, or under `any order` any two that do."""
        pairs = [(0, 0)]
        if self._any_order:  # only the newest of each side can match anything that was not tried before
            ours, theirs = len(self.recorded) - 1, len(self.live) - 1
            pairs = [*((a, theirs) for a in range(ours + 1)), *((ours, b) for b in range(theirs))]
        for a, b in pairs:
            comparison = self._compare(self.recorded[a], self.live[b])
            if not comparison.mismatches:
                if a or b:
                    self._credit(_value(self.recorded[0].event), _value(self.live[0].event))
                self._settle_pair(self.recorded.pop(a), self.live.pop(b), comparison)
                return True
        return False

    def settle(self, *, final: bool) -> None:
        """Aligns and judges the messages that wait. Unless `final`, those that may yet find a partner keep waiting."""
        if final or self._joiners[True].length == self._joiners[False].length:
            self._flush()
        if not final and (self._any_order or not self.recorded or not self.live):
            return
        old, new = self.recorded, self.live
        pairs = self._aligned(old, new) if old or new else []
        self.recorded, self.live = [], []
        while not final and pairs and None in pairs[-1]:
            a, b = pairs.pop()
            if a is not None:
                self.recorded.insert(0, old[a])
            elif b is not None:
                self.live.insert(0, new[b])
        for a, b in pairs:
            self._settle_aligned(None if a is None else old[a], None if b is None else new[b])

    def _settle_aligned(self, old: Arrival | None, new: Arrival | None) -> None:
        if old and new:
            self._settle_pair(old, new, self._compare(old, new))
        elif lone := old or new:
            comparer = self._examiner.comparer(lone.operation, lone.event, lone.event)
            found = comparer.part(STREAM, _value(old.event) if old else ABSENT, _value(new.event) if new else ABSENT)
            line = old.event.line if old else lone.operation.request.line
            self._enter(lone.operation, Comparison(found, comparer.bindings), line)

    def _aligned(self, old: list[Arrival], new: list[Arrival]) -> list[align.Pair]:
        """Pairs the messages, and reports it if they came in another order."""
        ours = [self._fingerprint(each, recorded=True) for each in old]
        theirs = [self._fingerprint(each, recorded=False) for each in new]

        def alike(a: int, b: int) -> float:
            answer_one_request = old[a].answers and old[a].answers == new[b].answers
            return likeness(ours[a], theirs[b]) + (2 if answer_one_request else 0)

        if self._any_order:
            return align.in_any_order(ours, theirs, likeness=alike)
        pairs, reordered = align.best_order(ours, theirs, alike)
        if reordered:
            before, after = [_value(each.event) for each in old], [_value(each.event) for each in new]
            comparer = self._examiner.comparer(self._operation, old[0].event, new[0].event)
            found = comparer.reordered(STREAM, before, after, align.new_order(pairs))
            self._enter(self._operation, Comparison(found, comparer.bindings), old[0].event.line)
        return pairs

    def _fingerprint(self, arrival: Arrival, *, recorded: bool) -> Hashable:
        event = arrival.event
        comparer = self._examiner.comparer(arrival.operation, event, event)
        body = Fingerprints(comparer.context, comparer.bindings).of(BODY, event.digest or event.body, recorded=recorded)
        return of_message(event.header("type"), body)

    def _compare(self, old: Arrival, new: Arrival) -> Comparison:
        offset = self._examiner.target.clock.offset(old.event, new.event)
        return self._examiner.compare(old.operation, old.event, new.event, offset)

    def _settle_pair(self, old: Arrival, new: Arrival, comparison: Comparison) -> None:
        target, operation = self._examiner.target, old.operation
        target.clock.streamed(old.event, new.event)
        if old.answers or new.answers:
            operation.recorded_refusal, operation.live_refusal = is_refusal(old.event), is_refusal(new.event)
        self._enter(operation, comparison, old.event.line)
        if comparison.mismatches:
            target.await_named_ids(old.event, operation)

    def _enter(self, operation: Operation, comparison: Comparison, line: int) -> None:
        """Settles a comparison, without its mismatches if a rule ignores the whole stream."""
        if comparison.mismatches and self._rule and self._rule.verb("ignore"):
            self._credit(comparison.mismatches[0].old, comparison.mismatches[0].new)
            comparison = comparison._replace(mismatches=[])
        self._examiner.settle(operation, comparison, line)

    def _credit(self, old: Tree, new: Tree) -> None:
        """Notes that the rule on the whole stream forgave this change."""
        if self._rule:
            self._examiner.ledger.explain(self._operation, [Explanation(self._rule, STREAM, old, new)])


def _is_empty(message: Event) -> bool:
    return not message.body and not message.digest and all(name in ("id", "retry") for name, _ in message.headers)


def _value(message: Event) -> Tree:
    """Returns a message as a report shows it, and as a rule names it."""
    if message.document.format == "JSON":
        return message.document.tree
    return message.digest or message.body


def _readings(message: Event) -> list[Tree]:
    """Returns what `ignore messages` may name: the message or the JSON in its frame, and an event's type."""
    value = message.document.tree["json"] if message.document.format == "framed JSON" else _value(message)
    return [value, {"type": kind, "event": kind}] if (kind := message.header("type")) else [value]
