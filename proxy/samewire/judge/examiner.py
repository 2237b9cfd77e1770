"""Compares one recorded event with one live event, and keeps the books: what is owed, and what was found."""

from dataclasses import dataclass, field

from samewire.bodies import forms
from samewire.bodies.framing import digest_of
from samewire.bodies.layers import roots
from samewire.judge.bindings import identities
from samewire.judge.clock import Window
from samewire.judge.compare import Comparison
from samewire.judge.findings import Findings
from samewire.judge.heads import heads, length_of_head
from samewire.judge.kinds import kind_at, kind_named, topic_of
from samewire.judge.mismatch import Mismatch
from samewire.judge.scalars import Context, Memory, read_name
from samewire.judge.study import Observation, Study
from samewire.model.events import Event
from samewire.model.places import Place, general, name_of
from samewire.model.results import Step
from samewire.model.shapes import looks_random
from samewire.model.tags import tags_in
from samewire.rules import Scope

_SEVERITY = {"identical": 0, "skipped": 0, "divergent": 1, "blocked": 2, "errored": 3}


@dataclass(slots=True)
class Question:
    """A request, as far as the judgement of its answers needs it."""

    step: Step
    label: str  # the step's, or that of a call or a message within it
    scope: Scope
    request: Event
    hints: list[str] = field(default_factory=list)  # for any difference in its answer
    stand_ins: list[str] = field(default_factory=list)  # that it carried, and that had not yet worked
    refused: tuple[bool, bool] = (False, False)  # in the recording, and in the replay


class Examiner:
    def __init__(self, memory: Memory, study: Study | None) -> None:
        self.memory, self.findings = memory, Findings()
        self.first_to_fail: Question | None = None
        self._study = study

    def owe(self, recorded: Event, step: int) -> None:
        """The daemon gave these ids. Until the candidate gives their like, no request can use them."""
        bindings = self.memory.bindings
        for key in identities(recorded.text()):
            if key not in bindings.forward:
                bindings.owed.setdefault(key, step)

    def owe_by_name(self, recorded: Event, question: Question) -> None:
        """The same for ids that only their place makes ids. It takes a walk, so it is done only after a failure."""
        memory, exchange = self.memory, question.request.exchange
        for leaf in (leaf for root in roots(recorded) for leaf in root.walk() if not leaf.key):
            if not memory.survey.used_after(leaf.value, exchange + 1):
                continue
            rule = question.scope.carry_at(leaf.place, request=False) if memory.carries else None
            if verb := rule and rule.verb("carry"):
                kind = kind_named(verb.argument) or kind_at(leaf.place, topic_of(question.label))
                key = memory.kinds.key(kind, leaf.value)
            elif question.request.method != "GET" and read_name(name_of(leaf.place)).id and looks_random(leaf.value):
                if memory.survey.sent_by(key := leaf.value, exchange):
                    continue
                memory.bindings.look_for(key)
            else:
                continue
            if key not in memory.bindings.forward:
                memory.bindings.owed.setdefault(key, question.step.number)

    def comparison(self, question: Question, window: Window, thorough: bool = False) -> Comparison:
        request, text = question.request, question.request.text()
        writes = request.method not in ("GET", "HEAD") or request.kind == "message" or request.sender == "daemon"
        secrets = [tag.id for tag in tags_in(text)]
        topic = topic_of(question.label) if self.memory.carries else ""
        context = Context(request.exchange, request.path, writes, topic, secrets, hash(text), window)
        comparison = Comparison(self.memory, question.scope, context, thorough or self._study is not None)
        if study := self._study:

            def on_id(place: Place, equal: bool) -> None:
                key = question.label, general(place)
                study.steady[key] = study.steady.get(key, True) and equal

            comparison.on_id = on_id
        return comparison

    def compare(
        self, question: Question, old: Event, new: Event, window: Window, unheeded: frozenset[str] = frozenset()
    ) -> list[Mismatch]:
        """What is learned stays in the journal, for the caller to commit or undo."""
        bindings = self.memory.bindings
        # An id that both hold is itself, so it is no fresh value for another. If it is bound otherwise, even an
        # equal value may be wrong.
        ours = set(identities(old.text()))
        shared = sorted(ours.intersection(identities(new.text()))) if ours else []
        stale = [key for key in shared if not bindings.pair(key, key)]
        comparison = self.comparison(question, window, thorough=bool(stale))
        mark, words = bindings.mark(), bindings.words
        found = self._events(comparison, old, new, unheeded)
        if found and (bindings.words != words or self.memory.carries) and bindings.mark() != mark:
            credits = dict(bindings.explained)  # an id may stand in a link before the place that says it is one
            found = self._events(comparison, old, new, unheeded)
            for name, count in list(bindings.explained.items()):
                bindings.put(bindings.explained, name, max(credits.get(name, 0), min(count, 1)))
        if question.request.method == "HEAD" and old.kind == "response" and old.status == new.status == 200:
            found += length_of_head(comparison, old, new)
        return found

    def _events(self, comparison: Comparison, old: Event, new: Event, unheeded: frozenset[str]) -> list[Mismatch]:
        found = []
        if "body" not in old.lacks and (old.digest or new.digest):
            found = comparison.bodies(old.digest or digest_of(old), new.digest or digest_of(new), ("", ""))
        elif "body" not in old.lacks and not (old.stream or new.stream):
            types = old.header("content-type").lower(), new.header("content-type").lower()
            found = comparison.bodies(old.body, new.body, types if types[0] else (types[1], types[1]))
            if old.binary != new.binary:
                found += comparison.part(("stream",), *("binary" if each.binary else "text" for each in (old, new)))
        if old.kind == "request":
            ours, theirs = ({"(path)": each.path} | forms.tree(each.target.partition("?")[2]) for each in (old, new))
            found += comparison.values(("query",), ours, theirs)
        return heads(comparison, old, new, self.memory.origins, unheeded) + found

    def report(self, question: Question, found: list[Mismatch], line: int) -> None:
        step = question.step
        for mismatch in found:
            outcome = mismatch.change if mismatch.change in ("errored", "blocked") else "divergent"
            if _SEVERITY[outcome] > _SEVERITY[step.outcome] and (outcome != "blocked" or step.outcome != "divergent"):
                step.outcome = outcome
            self.findings.add(mismatch, step.number, question.label, line, question.hints)
            if self._study:
                self._study.observations.append(
                    Observation(step.number, question.request.exchange, question.label, mismatch)
                )
        if found and (self.first_to_fail is None or step.number < self.first_to_fail.step.number):
            self.first_to_fail = question
