"""Counts how many of the recorded values had to be equal, and finds the rules that leave an endpoint unchecked.

A value under a rule such as `ignore` counts as loosened even where it was equal, since a change would have passed.
Counting needs a walk over the whole answer, which comparing avoids. So once an endpoint has shown many values, only a
few more of its answers are walked, and the others are estimated from their length.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from samewire.bodies.values import ABSENT, Tree
from samewire.events import End, Event
from samewire.judge.explanation import Explanation, Reason
from samewire.judge.operation import Operation
from samewire.judge.places import head_values, members, plain_tree
from samewire.model.phrases import some
from samewire.model.places import BODY, STREAM, Place
from samewire.model.results import Step, Strictness
from samewire.rules import Rule, Scope
from samewire.rules.verbs import AS_SHOWN, LOOSENING

_COUNTED_IN_FULL = 2_000  # values of one endpoint
_SAMPLE_GROWTH = 8  # after that, an answer is walked whenever the endpoint has had this many times as many
_UNCHECKED_SHARE = 0.9
_STRANGE_TEXT = "\N{SNOWMAN} 0 something else"


@dataclass
class _Count:
    """The values of one recorded event."""

    length: int  # of its body
    head: int = 0
    loosened_head: int = 0
    body: int = 0
    loosened_body: int = 0
    unchecked: Counter[Rule] = field(default_factory=Counter)  # body values that could be anything, by their rule


@dataclass
class _Endpoint:
    """The answers with one label and the same rules."""

    latest: _Count
    answers: int = 0
    values: int = 0  # in the answers that were walked
    next_sample: int = 0
    body: int = 0
    unchecked: Counter[Rule] = field(default_factory=Counter)


class ValueCounts:
    """Counts each step's recorded values: all of them, and those that were loosened, explained or guessed."""

    def __init__(self, steps: int) -> None:
        self._total = [0] * (steps + 1)
        self._kinds = {kind: [0] * (steps + 1) for kind in ("loosened", "accepted", "guessed", "explained")}
        self._endpoints: dict[tuple[str, Scope, str], _Endpoint] = {}
        self._estimated = False

    def add_recorded(self, operation: Operation, event: Event) -> None:
        """Counts the values of an event with which the daemon answered a step."""
        count = self._count(operation, event)
        scale = len(event.body) / count.length if count.length else 1
        self._total[operation.step.number] += count.head + round(count.body * scale)
        self._kinds["loosened"][operation.step.number] += count.loosened_head + round(count.loosened_body * scale)

    def _count(self, operation: Operation, event: Event) -> _Count:
        """Counts an event's values. Once its endpoint has shown many, it mostly returns the latest count instead."""
        key = operation.label, operation.scope, event.kind
        endpoint = self._endpoints.get(key) or self._endpoints.setdefault(key, _Endpoint(_Count(0)))
        endpoint.answers += 1
        is_like_the_latest = bool(endpoint.latest.length) or not event.body
        if endpoint.values > _COUNTED_IN_FULL and endpoint.answers < endpoint.next_sample and is_like_the_latest:
            self._estimated = True
            return endpoint.latest
        count = _Walk(operation.scope, event).count()
        endpoint.latest, endpoint.next_sample = count, endpoint.answers * _SAMPLE_GROWTH
        endpoint.values += count.head + count.body
        endpoint.body += count.body
        endpoint.unchecked += count.unchecked
        return count

    def add_explained(self, operation: Operation, explanations: list[Explanation]) -> None:
        """Counts the values that differed in one comparison, and that samewire explained or a rule accepted."""
        if operation.request.sender == "daemon":
            return  # a call is no answer
        guessed: dict[Place, bool] = {}
        for each in explanations:
            if isinstance(each.reason, Reason) and each.place:
                guessed[each.place] = each.guess or guessed.get(each.place, False)
            elif isinstance(each.reason, Rule) and _accepts_a_value(each.reason):
                self._kinds["accepted"][operation.step.number] += _size(each.old)
        for place, is_a_guess in guessed.items():
            if not _loosens(operation.scope.at(place)):
                self._kinds["guessed" if is_a_guess else "explained"][operation.step.number] += 1

    def strictness(self, steps: list[Step]) -> Strictness:
        """Adds up the steps. Where an estimate leaves too few values for all that was counted, none is strict."""
        totals: Counter[str] = Counter()
        for step in steps:
            rest = self._total[step.number]
            if step.outcome not in ("identical", "divergent"):
                totals["uncompared"] += rest
                continue
            for kind, counts in self._kinds.items():
                taken = min(counts[step.number], rest)
                totals[kind] += taken
                rest -= taken
            totals["strict"] += rest
        return Strictness(**totals, estimated=self._estimated)

    def warnings(self) -> list[str]:
        """Names each of the user's rules that leaves nearly all of an endpoint's bodies unchecked."""
        labels: dict[Rule, dict[str, None]] = {}
        for (label, _, _), endpoint in self._endpoints.items():
            if endpoint.unchecked and endpoint.unchecked.total() >= _UNCHECKED_SHARE * endpoint.body:
                [(rule, _)] = endpoint.unchecked.most_common(1)
                labels.setdefault(rule, {})[label] = None
        return [
            f"the rule `{rule.selector}: {rule.text}` ({rule.source}) leaves {some(list(unchecked))} unchecked: "
            "almost any body would pass"
            for rule, unchecked in labels.items()
            if not rule.shipped
        ]


class _Walk:
    """Visits each value of one event, with the rule that covers it."""

    def __init__(self, scope: Scope, event: Event) -> None:
        self._scope, self._event = scope, event

    def count(self) -> _Count:
        event = self._event
        count = _Count(len(event.body))
        of_the_stream = self._scope.at(STREAM) if event.kind == "message" else None
        outer = of_the_stream if of_the_stream and of_the_stream.verb("ignore") else None
        for place, _ in head_values(event):
            count.head += 1
            count.loosened_head += bool(outer) or _loosens(self._scope.at(place) or self._scope.at(place[:2]))
        if event.body and not isinstance(event, End):
            self._count_body(count, outer or self._covering_rule(BODY, event.body))
        return count

    def _count_body(self, count: _Count, outer: Rule | None) -> None:
        pending = [(BODY, self._event.document.tree, outer)]
        while pending:
            place, value, outer = pending.pop()
            if inner := members(place, value, self._event):
                outer = outer or self._covering_rule(place, value)
                pending += [(member_place, member, outer) for member_place, member in inner]
                continue
            weight = _lines_in(value) if place == BODY and isinstance(value, str) else 1  # text goes by lines
            rule = outer or self._rule_at(place)
            count.body += weight
            if rule and _loosens(rule):
                count.loosened_body += weight
                if outer or _forgives_anything(rule, value):
                    count.unchecked[rule] += weight

    def _covering_rule(self, place: Place, value: Tree) -> Rule | None:
        """Returns the rule at a place if it forgives any change within the value there."""
        rule = self._rule_at(place)
        return rule if rule and _forgives_anything(rule, value) else None

    def _rule_at(self, place: Place) -> Rule | None:
        return self._scope.at(place, lambda: self._plain_trees)

    @cached_property
    def _plain_trees(self) -> list[Tree]:
        return [plain_tree(self._event.document.tree, self._event.document, 0)]


@lru_cache(maxsize=4)  # a browser fetches the same large script again and again
def _lines_in(text: str) -> int:
    return text.count("\n") + 1


def _loosens(rule: Rule | None) -> bool:
    return rule is not None and any(verb.name in LOOSENING for verb in rule.verbs)


def _accepts_a_value(rule: Rule) -> bool:
    """In a new order, each value still has to be equal."""
    return any(verb.name in ("removed", "becomes", "now a", AS_SHOWN) for verb in rule.verbs) and not _loosens(rule)


def _size(value: Tree) -> int:
    if isinstance(value, dict | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value)) or 1
    return int(value is not ABSENT)


def _forgives_anything(rule: Rule, value: Tree) -> bool:
    """Says whether a rule lets any other value of the same type pass.

    `$.total: any number` does not count, since the user chose that one key. `$..*: any number` does.
    """
    if rule.verb("ignore"):
        return True
    if isinstance(value, str):
        return rule.forgives(value, _STRANGE_TEXT) or rule.masked(value) == rule.masked(_STRANGE_TEXT)
    fits_its_type = any(verb.name == "any" and verb.test and verb.test(value, value) for verb in rule.verbs)
    names_its_key = bool(rule.where and rule.where.last_key)
    return fits_its_type and (isinstance(value, dict | list) or not names_its_key)
