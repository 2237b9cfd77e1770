"""What several runs of the old build have shown about a capture of its answers.

`compare` writes it into that capture's header, so that `replay`, `diff` and `accept` judge by it too. It does two
things that a rule file cannot: it names single values that must not change, and it keeps an inferred rule to the steps
and values that were seen to vary. The one thing that it loosens is an unstable step, which is judged only in part.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from samewire.bodies.values import Tree, literal
from samewire.judge.explanation import Reason
from samewire.model.errors import Unverified
from samewire.model.results import OldRuns, Result, Step
from samewire.model.text import to_bytes
from samewire.rules import Rule, Rules, Scope, Verb

SHORT_LIST = 3  # items; so few can come in one order several times by chance


class Limit(msgspec.Struct, frozen=True, omit_defaults=True):
    """Marks a rule as inferred, and may keep it to what varied. It lapses if somebody edits that rule."""

    heading: str
    selector: str
    verbs: tuple[str, ...]
    steps: frozenset[int] | None = None  # the only steps in which the rule applies; None for all
    values: frozenset[str] = frozenset()  # if any, the digests of the only recorded values that the verbs apply to


class Instability(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the old runs departed from each other in one step."""

    why: str
    endings: frozenset[str] = frozenset()  # those between which they changed, such as `2xx`; none if all ended alike


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    runs: int = 0  # of the old build; 0 for an ordinary capture
    steps: int = 0  # how many the capture had
    reproduced: float = 0.0  # percent
    lost: dict[int, str] = {}  # the steps that the old build did not reproduce, and why
    unstable: dict[int, Instability] = {}  # those in which its runs departed from each other
    causes: tuple[str, ...] = ()  # the likely ones for the first lost step
    # What was the same in every run, and so cannot stand for another value:
    ids: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    secrets: tuple[str, ...] | None = None  # the ids of their tags; None in a run with another key, which cannot tell
    # What was not, so that any other must be:
    fresh_etags: frozenset[str] = frozenset()
    moved_times: frozenset[str] = frozenset()  # of the times that are far from now
    limits: tuple[Limit, ...] = ()  # one for each inferred rule

    @staticmethod
    def read(stored: Mapping[str, Any], steps: int) -> "Evidence":
        """Reads what a header holds. If the capture has gained or lost steps since, their numbers mean nothing."""
        try:
            evidence = msgspec.convert(stored, Evidence, str_keys=True)
        except msgspec.ValidationError:
            raise Unverified("the field 'evidence' in the capture's header is damaged") from None
        return evidence if evidence.steps == steps else evidence.of_steps([])

    def of_steps(self, kept: Sequence[int]) -> "Evidence":
        """Returns the evidence for a capture that has only these steps, in this order, numbered from 1.

        A rule that is limited to other steps then applies in none.
        """
        numbers = {step: number for number, step in enumerate(kept, 1)}
        return msgspec.structs.replace(
            self,
            steps=len(kept),
            lost={numbers[step]: why for step, why in self.lost.items() if step in numbers},
            unstable={numbers[step]: how for step, how in self.unstable.items() if step in numbers},
            causes=self.causes if min(self.lost, default=0) in numbers else (),
            limits=tuple(_renumbered(limit, numbers) for limit in self.limits),
        )

    def stored(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self, str_keys=True, order="deterministic")
        return fields

    def limited(self, rules: Rules) -> Rules:
        """Returns the rules, with the inferred ones marked, and forgiving only the values in their limits."""
        if not self.limits:
            return rules
        return Rules([self._limited_rule(rule) for rule in rules.all])

    def _limited_rule(self, rule: Rule) -> Rule:
        limit = self._limit_of(rule)
        if limit is None:
            return rule
        if not limit.values:
            return replace(rule, inferred=True)
        verbs = (_limited_verb(verb, limit.values) if verb.text in limit.verbs else verb for verb in rule.verbs)
        return replace(rule, verbs=tuple(verbs), inferred=True)

    def scope_in(self, step: int, scope: Scope) -> Scope:
        """Leaves out of a scope the rules that are limited to other steps."""
        if all(limit.steps is None for limit in self.limits):
            return scope
        rules = tuple(rule for rule in scope.all if self._applies_in(step, rule))
        if len(rules) == len(scope.all):
            return scope
        if rules not in self._scopes:
            self._scopes[rules] = Scope(rules)
        return self._scopes[rules]

    def _applies_in(self, step: int, rule: Rule) -> bool:
        limit = self._limit_of(rule)
        return limit is None or limit.steps is None or step in limit.steps

    def holds_etag(self, recorded: str) -> bool:
        return self.runs > 1 and recorded not in self.fresh_etags

    def holds_time(self, recorded: str) -> bool:
        return self.runs > 1 and recorded not in self.moved_times

    def holds_order(self, rule: Rule, recorded: list[Tree]) -> bool:
        """Says that a list must keep its order though the rule says `any order`, because every old run kept it."""
        limit = self._limit_of(rule)
        if limit is None or not limit.values or "any order" not in limit.verbs:
            return False
        return len(recorded) > SHORT_LIST and digest_of(recorded) not in limit.values

    def _limit_of(self, rule: Rule) -> Limit | None:
        limit = self._limits_by_spot.get((rule.heading, rule.selector))
        if limit and all(any(verb.text == text for verb in rule.verbs) for text in limit.verbs):
            return limit
        return None

    @cached_property
    def _limits_by_spot(self) -> dict[tuple[str, str], Limit]:
        return {(limit.heading, limit.selector): limit for limit in self.limits}

    @cached_property
    def _scopes(self) -> dict[tuple[Rule, ...], Scope]:
        return {}

    def skip_unstable(self, steps: list[Step]) -> None:
        for step in steps if self.unstable else ():
            if step.number in self.unstable and step.outcome == "identical":
                step.outcome = "skipped"

    def old_runs(self) -> OldRuns:
        unstable = {step: instability.why for step, instability in self.unstable.items()}
        return OldRuns(self.runs, self.reproduced, self.lost, unstable, self.causes)

    def add_to(self, result: Result) -> None:
        """Tells a result what the old runs showed. An id or a secret that they all drew anew is no guess."""
        if self.steps:
            result.old_runs = self.old_runs()
            result.overlapped = False
        if self.runs > 1:
            if self.secrets is not None:
                result.explained.pop(Reason.UNCOMPARED_SECRET, None)
            unknown = Reason.UNCOMPARED_SECRET if self.secrets is None else ""
            result.guesses = [guess for guess in result.guesses if guess.kind == unknown]
            if not result.guesses:
                counts = result.strictness
                result.strictness = counts._replace(guessed=0, explained=counts.explained + counts.guessed)


def digest_of(value: Tree) -> str:
    return hashlib.blake2s(to_bytes(literal(value)), digest_size=6).hexdigest()


def _renumbered(limit: Limit, numbers: Mapping[int, int]) -> Limit:
    if limit.steps is None:
        return limit
    return msgspec.structs.replace(limit, steps=frozenset(numbers[step] for step in limit.steps if step in numbers))


def _limited_verb(verb: Verb, values: frozenset[str]) -> Verb:
    test = verb.test
    if test is None:
        return verb
    return replace(verb, test=lambda old, new: test(old, new) and digest_of(old) in values)
