"""The daemon's messages on one stream: an ordered sequence, but for answers, which pair with their requests by id.

A message that matches is settled as it arrives. The others wait until a peer is about to send, since what it sends may
depend on them, and are then aligned like the items of a list.
"""

from collections.abc import Hashable
from itertools import takewhile
from typing import NamedTuple

from samewire.bodies.layers import open_tree
from samewire.bodies.values import ABSENT, Tree
from samewire.judge import align
from samewire.judge.clock import Window
from samewire.judge.examiner import Examiner, Question
from samewire.judge.mismatch import Mismatch
from samewire.judge.prints import likeness
from samewire.model.events import Event
from samewire.model.places import BODY, STREAM
from samewire.protocols import is_refusal

_MAX_WAITING = 200
_NO_WINDOW = Window(0, 0, 0)


class Message(NamedTuple):
    event: Event
    question: Question  # the request that it answers, or else the stream's
    answers: str | None  # a JSON-RPC id


class Stream:
    def __init__(self, examiner: Examiner, question: Question) -> None:
        self._examiner, self._question = examiner, question
        self._bindings = examiner.memory.bindings
        self._rule = question.scope.at(STREAM)
        self._any_order = bool(self._rule and self._rule.verb("any order"))
        self.recorded: list[Message] = []
        self.live: list[Message] = []
        self._ignored = [verb.test for verb in self._rule.verbs if verb.name == "ignore messages"] if self._rule else []
        self.behind = 0  # how many more messages the capture has shown than the candidate

    def add(self, message: Message, recorded: bool) -> None:
        """Settles at once what needs no alignment."""
        if any(test and test(ABSENT, _value(message.event)) for test in self._ignored):
            self._bindings.credit(self._rule)
            self._bindings.commit()
            return
        (self.recorded if recorded else self.live).append(message)
        self.behind += 1 if recorded else -1
        while self.recorded and self.live and self._match_one():
            pass
        if max(len(self.recorded), len(self.live)) > _MAX_WAITING:
            self.settle(final=True)

    def _match_one(self) -> bool:
        leading = [list(takewhile(lambda each: each.answers, side)) for side in (self.recorded, self.live)]
        for a, old in enumerate(leading[0]):
            for b, new in enumerate(leading[1]):
                if old.answers == new.answers:
                    self._pair(self.recorded.pop(a), self.live.pop(b))
                    return True
        pairs = [(0, 0)]
        if self._any_order:  # only the newest of each side can match anything that was not tried before
            ours, theirs = len(self.recorded) - 1, len(self.live) - 1
            pairs = [*((a, theirs) for a in range(ours + 1)), *((ours, b) for b in range(theirs))]
        for a, b in pairs:
            mark = self._bindings.mark()
            if not self._compare(self.recorded[a], self.live[b]):
                if (a or b) and self._rule:
                    self._bindings.credit(self._rule)
                self._settled(self.recorded.pop(a), self.live.pop(b), [])
                return True
            self._bindings.undo(mark)
        return False

    def settle(self, final: bool) -> None:
        """Unless `final`, what may yet find its match keeps waiting."""
        if not final and (self._any_order or not self.recorded or not self.live):
            return
        old, new = self.recorded, self.live
        ours, theirs = [self._print(each, True) for each in old], [self._print(each, False) for each in new]

        def alike(a: int, b: int) -> float:
            return likeness(ours[a], theirs[b]) + 2 * bool(old[a].answers and old[a].answers == new[b].answers)

        pairs = align.in_order(ours, theirs, alike)
        shuffled = align.in_any_order(ours, theirs, alike, lambda a, b: True)
        if self._any_order:
            pairs = shuffled
        elif sum(_exact(shuffled, ours, theirs)) > sum(_exact(pairs, ours, theirs)) or self._fits_better(
            shuffled, pairs, alike
        ):
            pairs = shuffled
            before, after = ([_value(each.event) for each in side] for side in (old, new))
            self._report(self._question, [Mismatch(STREAM, "order", before, after, rule=self._rule)], old[0].event.line)
        self.recorded, self.live = [], []
        while not final and pairs and None in pairs[-1]:
            a, b = pairs.pop()
            self.recorded[:0], self.live[:0] = [old[a]] if a is not None else [], [new[b]] if b is not None else []
        for a, b in pairs:
            if a is not None and b is not None:
                self._pair(old[a], new[b])
            else:
                self._alone(old[a] if a is not None else None, new[b] if b is not None else None)

    @staticmethod
    def _fits_better(shuffled: list[align.Pair], ordered: list[align.Pair], alike: align.Likeness) -> bool:
        """For messages that have noise in them as well as another order."""
        scores = [
            sum(alike(a, b) for a, b in pairs if a is not None and b is not None) for pairs in (shuffled, ordered)
        ]
        places = [b for _, b in sorted((a, b) for a, b in shuffled if a is not None and b is not None)]
        return places != sorted(places) and scores[0] > scores[1] + 0.2

    def _print(self, message: Message, recorded: bool) -> Hashable:
        prints = self._examiner.comparison(message.question, _NO_WINDOW).prints
        event = message.event
        return frozenset(
            {("type", event.header("type")), ("body", prints.of(BODY, event.digest or event.body, recorded))}
        )

    def _compare(self, old: Message, new: Message) -> list[Mismatch]:
        window = self._examiner.memory.clock.window(old.event, new.event)
        return self._examiner.compare(old.question, old.event, new.event, window)

    def _pair(self, old: Message, new: Message) -> None:
        self._settled(old, new, self._compare(old, new))

    def _settled(self, old: Message, new: Message, found: list[Mismatch]) -> None:
        self._examiner.memory.clock.streamed(old.event, new.event)
        if old.answers or new.answers:
            old.question.refused = is_refusal(old.event), is_refusal(new.event)
        if found:
            self._examiner.owe_by_name(old.event, old.question)
        self._report(old.question, found, old.event.line)

    def _alone(self, old: Message | None, new: Message | None) -> None:
        question = (old or new or Message(self._question.request, self._question, None)).question
        values = (_value(each.event) if each else ABSENT for each in (old, new))
        found = self._examiner.comparison(question, _NO_WINDOW).part(STREAM, *values)
        self._report(question, found, old.event.line if old else question.request.line)

    def _report(self, question: Question, found: list[Mismatch], line: int) -> None:
        if found and self._rule and self._rule.verb("ignore"):
            found = []
            self._bindings.credit(self._rule)
        self._bindings.commit()
        self._examiner.report(question, found, line)


def _exact(pairs: list[align.Pair], ours: list[Hashable], theirs: list[Hashable]) -> list[bool]:
    return [a is not None and b is not None and ours[a] == theirs[b] for a, b in pairs]


def _value(event: Event) -> Tree:
    name, tree = open_tree(event.body)
    return tree if name == "JSON" else event.digest or event.body
