"""Keeps what differed and was no difference: what samewire explained, what it guessed, and what each rule forgave."""

from collections import Counter
from dataclasses import dataclass, field

from samewire.bodies.values import ABSENT, literal
from samewire.judge.explanation import Explanation, Reason
from samewire.judge.operation import Operation
from samewire.model.phrases import cut_alike
from samewire.model.places import BODY, Place, general, selector_for
from samewire.model.results import Guess, RuleUse
from samewire.rules import Rule, Rules
from samewire.rules.verbs import ABOUT_THE_LINE

_MAX_GUESSES = 5000  # pairs of an endpoint and a place
_BRIEF = 40  # characters of a value in an example


@dataclass
class _Uses:
    """The times that one rule forgave something, or that one guess was made."""

    example: str
    count: int = 0
    steps: dict[int, None] = field(default_factory=dict)  # an ordered set

    def add(self, operation: Operation) -> None:
        self.count += 1
        self.steps[operation.step.number] = None


class Forgiven:
    def __init__(self) -> None:
        self.reasons: Counter[str] = Counter()
        self.unlisted_guesses = 0
        self._rules: dict[Rule, _Uses] = {}
        self._guesses: dict[tuple[str, Place, Reason], _Uses] = {}

    def add(self, operation: Operation, explanation: Explanation) -> None:
        if isinstance(explanation.reason, Rule):
            rule = _part_that_forgave(explanation.reason, explanation)
            if rule not in self._rules:
                self._rules[rule] = _Uses(_example(rule, explanation))
            self._rules[rule].add(operation)
            return
        self.reasons[str(explanation.reason)] += 1
        if explanation.guess:
            self._add_guess(operation, explanation, explanation.reason)

    def _add_guess(self, operation: Operation, explanation: Explanation, reason: Reason) -> None:
        key = operation.label, general(explanation.place), reason
        if key not in self._guesses:
            if len(self._guesses) >= _MAX_GUESSES:
                self.unlisted_guesses += 1
                return
            self._guesses[key] = _Uses(_brief(explanation))
        self._guesses[key].add(operation)

    def rule_uses(self, rules: Rules) -> list[RuleUse]:
        """Returns what each rule did. One that says only `exact` is left out, since it is not there to forgive."""
        found = []
        for rule in (*rules.all, *rules.accepted):
            if any(verb.name not in ("exact", *ABOUT_THE_LINE) for verb in rule.verbs):
                uses = self._rules.get(rule, _Uses(""))
                text, steps = f"{rule.selector or rule.heading}: {rule.text}", tuple(sorted(uses.steps))
                found.append(RuleUse(rule.source, text, uses.count, rule.shipped, rule.heading, steps, uses.example))
        return found

    def guesses(self) -> list[Guess]:
        """Returns the guesses. Those about a GET come first: a read makes nothing new, so they are the least sure."""
        found: dict[tuple[str, str, str], Guess] = {}
        for (label, place, reason), uses in self._guesses.items():
            selector = selector_for(place)
            key = label, selector, str(reason)  # several places of a page can have one selector
            steps = tuple(sorted({*uses.steps, *(found[key].steps if key in found else ())}))
            found[key] = Guess(*key, steps, uses.example, _how_to_check(selector, reason))
        return sorted(found.values(), key=lambda guess: not guess.label.startswith("GET "))


def _example(rule: Rule, explanation: Explanation) -> str:
    """Writes the change that a rule forgave, with its place unless the rule names just that place."""
    if not explanation.place:
        return ""
    selector, change = selector_for(explanation.place), _brief(explanation)
    return change if selector.lower() == rule.selector.lower() else f"{selector}: {change}"


def _part_that_forgave(rule: Rule, explanation: Explanation) -> Rule:
    """Of the lines that `as before` has joined, returns the one to credit."""
    if not rule.parts:
        return rule
    for part in rule.parts:
        if part.forgives(explanation.old, explanation.new):
            return part
    # So it was a verb that the judge applies itself, such as `mask` or `any order`.
    untested = (
        part for part in rule.parts if any(not verb.test and verb.name not in ABOUT_THE_LINE for verb in part.verbs)
    )
    return next(untested, rule.parts[-1])


def _how_to_check(selector: str, reason: Reason) -> str:
    if reason is Reason.UNCOMPARED_SECRET:
        in_redaction = "$" if selector == selector_for(BODY) else selector
        return f"if it is no secret, the redaction rule `{in_redaction}: keep`"
    return f"if it never changes, the rule `{selector}: exact`"


def _brief(explanation: Explanation) -> str:
    """Writes a change in a few words, as in `19.99 -> 20.01`."""
    old, new = ("(absent)" if value is ABSENT else literal(value) for value in (explanation.old, explanation.new))
    return " -> ".join(cut_alike(old, new, _BRIEF))
