"""Loaded rules, and the one that wins at a place: a heading beats `everywhere`, and then the later line wins.

A rule that `compare` has inferred never wins where the user's own rules say `exact`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from samewire.bodies.values import Tree
from samewire.model.places import Nth, Place
from samewire.rules.headings import Heading, Subject
from samewire.rules.literals import digest_of
from samewire.rules.selectors import Selector
from samewire.rules.verbs import AS_BEFORE, Verb

SHORT_LIST = 3  # items; so few can come in one order several times by chance
_CACHE_SIZE = 1 << 15
_ANY_INDEX = -1
_ANY_NTH = Nth(-2)


@dataclass(frozen=True, eq=False)
class Rule:
    """One line of a rule file, under its heading."""

    source: str  # file and line
    heading: str  # as written
    selector: str  # as written
    verbs: tuple[Verb, ...]
    rank: tuple[bool, int]  # the higher one wins: whether it has a heading of its own, then its position
    shipped: bool  # it comes from `default.yaml` or a preset
    covers: Heading
    where: Selector | None  # None for a rule on the heading itself
    parts: tuple["Rule", ...] = ()  # the lines that `as before` has joined into this rule, the winner first
    # The evidence of a baseline sets these:
    inferred: bool = False  # `compare` wrote it for noise
    steps: frozenset[str] | None = None  # the ids of the only steps in which it applies; None for all
    lists: frozenset[str] = frozenset()  # if any, the digests of the only long lists that its `any order` covers

    @property
    def is_default(self) -> bool:
        """Says that it is a line of `default.yaml`, which the user did not choose."""
        return self.shipped and self.source.startswith("rules/default.yaml:")

    @property
    def is_users_exact(self) -> bool:
        """Says that it is the user's own `exact`."""
        return not self.shipped and self.verb("exact") is not None

    @property
    def text(self) -> str:
        return ", ".join(verb.text for verb in self.verbs)

    def verb(self, name: str) -> Verb | None:
        """Returns its first verb of this name."""
        for verb in self.verbs:
            if verb.name == name:
                return verb
        return None

    def forgives(self, old: Tree, new: Tree) -> bool:
        """Says that one of its verbs forgives this change. The judge itself applies those that have no test."""
        return any(verb.test(old, new) for verb in self.verbs if verb.test)

    def may_reorder(self, recorded: list[Tree]) -> bool:
        """Says whether its `any order` covers a list. It does not if every old run kept that list's order."""
        return not self.lists or len(recorded) <= SHORT_LIST or digest_of(recorded) in self.lists

    def for_values(self, digests: frozenset[str], verbs: Sequence[str]) -> "Rule":
        """Returns a copy in which these verbs forgive only the recorded values with these digests."""

        def limited(verb: Verb) -> Verb:
            test = verb.test
            if test is None or verb.text not in verbs:
                return verb
            return replace(verb, test=lambda old, new: test(old, new) and digest_of(old) in digests)

        lists = digests if "any order" in verbs else frozenset()
        return replace(self, verbs=tuple(map(limited, self.verbs)), lists=lists)

    def masked(self, text: str) -> str:
        """Returns the text with a placeholder for whatever its `mask` verbs match."""
        for verb in self.verbs:
            if verb.mask:
                text = verb.mask.masked(text)
        return text


@lru_cache(maxsize=4096)
def _joined(parts: tuple[Rule, ...]) -> Rule:
    """Makes one rule with the verbs of several. It has the rank of the last, so that its `exact` reaches no further."""
    verbs = tuple(verb for part in parts for verb in part.verbs if verb.name != AS_BEFORE)
    return replace(parts[0], verbs=verbs, rank=parts[-1].rank, parts=parts)


class _RuleIndex:
    """Finds the rules that may select a place, the winner first, without trying every rule."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._by_last_key: dict[str | None, list[Rule]] = {}
        self._named_indexes: set[int] = set()
        for rule in rules:
            if rule.where:
                self._by_last_key.setdefault(rule.where.last_key, []).append(rule)
                self._named_indexes.update(key for _, key in rule.where.segments if isinstance(key, int))
        self._cached_search = lru_cache(_CACHE_SIZE)(self._search)
        self.at = lru_cache(_CACHE_SIZE)(self._at)

    def _at(self, place: Place) -> tuple[Rule, ...]:
        return self._cached_search(tuple([self._generalised(key) for key in place]))

    def _generalised(self, key: str | int) -> str | int:
        """Makes all indexes that no rule names alike, so that a long list costs one search."""
        if isinstance(key, str) or key in self._named_indexes:
            return key
        return _ANY_NTH if isinstance(key, Nth) else _ANY_INDEX

    def _search(self, place: Place) -> tuple[Rule, ...]:
        keys = {None, *(key.lower().removeprefix("@") for key in place if isinstance(key, str))}
        likely = (rule for key in keys for rule in self._by_last_key.get(key, ()))
        found = (rule for rule in likely if rule.where and rule.where.selects(place))
        return tuple(sorted(found, key=lambda rule: rule.rank, reverse=True))


class Scope:
    """The rules for one step or call."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.all = sorted(rules, key=lambda rule: rule.rank, reverse=True)  # the winner first
        self.skip = self._first_with("skip")
        self.any_count = self._first_with("any count")
        for_answers = [rule for rule in self.all if rule.where and not rule.where.request]
        self._for_answers = _RuleIndex(for_answers)
        self._carried_in_answers = _RuleIndex([rule for rule in for_answers if rule.verb("carry")])
        self._carried_in_requests = _RuleIndex([rule for rule in self.all if rule.where and rule.where.request])
        self._limited = [rule for rule in self.all if rule.steps is not None]
        self._without: dict[tuple[Rule, ...], Scope] = {}
        self._last_filtered: dict[Rule, tuple[list[Tree], set[Place]]] = {}

    def in_step(self, step_id: str) -> "Scope":
        """Returns the scope without the rules that are limited to other steps."""
        left_out = tuple(rule for rule in self._limited if step_id not in (rule.steps or ()))
        if left_out and left_out not in self._without:
            self._without[left_out] = Scope([rule for rule in self.all if rule not in left_out])
        return self._without[left_out] if left_out else self

    def _first_with(self, verb: str) -> Rule | None:
        return next((rule for rule in self.all if rule.verb(verb)), None)

    def at(self, place: Place, trees: Callable[[], list[Tree]] | None = None) -> Rule | None:
        """Returns the rule that wins at exactly this place. `trees` gives the two bodies, if a filter needs them."""
        found: tuple[Rule, ...] = ()
        for rule in self._for_answers.at(place):
            assert rule.where
            if rule.inferred and self.users_exact_at(place, trees):
                continue
            if not rule.where.filtered or (trees and place in self._filtered_places(rule, trees())):
                found += (rule,)
                if not rule.verb(AS_BEFORE):
                    break
        if len(found) > 1:
            return _joined(found)
        return found[0] if found else None

    def users_exact_at(self, place: Place, trees: Callable[[], list[Tree]] | None = None) -> Rule | None:
        """Returns the user's `exact` that holds at a place. In a body, it may stand on a value round that place."""
        if not self.has_users_exact:
            return None
        outermost = 1 if place[0] == "body" else len(place)
        for length in range(len(place), outermost - 1, -1):
            if rule := self._of_the_user.at(place[:length], trees):
                return rule if rule.is_users_exact else None
        return None

    @cached_property
    def has_users_exact(self) -> bool:
        return any(rule.is_users_exact for rule in self.all)

    @cached_property
    def _of_the_user(self) -> "Scope":
        return Scope([rule for rule in self.all if not rule.shipped and not rule.inferred])

    def _filtered_places(self, rule: Rule, bodies: list[Tree]) -> set[Place]:
        """Runs a rule's filter, once for each pair of bodies."""
        assert rule.where
        if rule not in self._last_filtered or self._last_filtered[rule][0] is not bodies:
            self._last_filtered[rule] = bodies, rule.where.find(bodies)
        return self._last_filtered[rule][1]

    def carry_at(self, place: Place, request: bool) -> Rule | None:
        """Returns the rule that carries the value here, or the list that the value is an item of."""
        found = (self._carried_in_requests if request else self._carried_in_answers).at(place)
        if not found and isinstance(place[-1], int):
            return self.carry_at(place[:-1], request)
        return found[0] if found else None


class Rules:
    """All the rules of a run. `scope(subject)` returns those for one step or call."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.all: list[Rule] = []
        self.accepted = [rule for rule in rules if rule.covers.accepted]  # these are not among `all`
        self.extend([rule for rule in rules if not rule.covers.accepted])

    def extend(self, rules: Sequence[Rule]) -> None:
        """Adds rules. A scope that was made before does not have them."""
        self.all += rules
        self.carries = any(rule.verb("carry") for rule in self.all)
        self._headings = list({rule.covers for rule in self.all})
        self._scope_of_headings = lru_cache(1024)(self._make_scope)  # subjects under the same headings share one
        self.scope = lru_cache(_CACHE_SIZE)(self._scope)

    def _scope(self, subject: Subject) -> Scope:
        covering = frozenset(heading for heading in self._headings if heading.covers(subject))
        unsure = frozenset(heading for heading in self._headings if heading.may_cover(subject))
        return self._scope_of_headings(covering, unsure)

    def _make_scope(self, covering: frozenset[Heading], unsure: frozenset[Heading]) -> Scope:
        """In doubt, nothing is forgiven, and nothing is sent."""
        return Scope(
            [rule for rule in self.all if rule.covers in covering or (rule.covers in unsure and rule.verb("skip"))]
        )
