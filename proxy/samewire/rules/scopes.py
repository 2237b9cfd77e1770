"""Loaded rules, and the one that wins at a place: a heading beats `everywhere`, and then the later line wins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from samewire.bodies.values import Tree
from samewire.model.places import Nth, Place
from samewire.rules.headings import Heading, Subject
from samewire.rules.selectors import Selector
from samewire.rules.verbs import Verb

_CACHED = 1 << 15
_ANY_NTH = Nth(-2)


@dataclass(frozen=True, eq=False)
class Rule:
    source: str  # file and line
    heading: str
    selector: str
    verbs: tuple[Verb, ...]
    rank: tuple[bool, int]
    shipped: bool
    covers: Heading
    where: Selector | None  # none for a rule on the heading itself

    @property
    def text(self) -> str:
        return ", ".join(verb.text for verb in self.verbs)

    def verb(self, name: str) -> Verb | None:
        for verb in self.verbs:
            if verb.name == name:
                return verb
        return None

    def forgives(self, old: Tree, new: Tree) -> bool:
        return any(verb.test(old, new) for verb in self.verbs if verb.test)

    def masked(self, text: str) -> str:
        for verb in self.verbs:
            text = verb.mask.masked(text) if verb.mask else text
        return text


class _Index:
    """The rules that may select a place, best first."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._by_last_key: dict[str | None, list[Rule]] = {}  # so that a place is not tried against every rule
        self._indexes: set[int] = set()
        for rule in rules:
            if rule.where:
                self._by_last_key.setdefault(rule.where.last_key, []).append(rule)
                self._indexes.update(key for _, key in rule.where.segments if isinstance(key, int))
        self._search = lru_cache(_CACHED)(self._scan)
        self.at = lru_cache(_CACHED)(self._at)

    def _at(self, place: Place) -> tuple[Rule, ...]:
        # Indexes that no rule names are all alike, so a long list costs one scan.
        alike = (
            key if isinstance(key, str) or key in self._indexes else _ANY_NTH if isinstance(key, Nth) else -1
            for key in place
        )
        return self._search(tuple(alike))

    def _scan(self, place: Place) -> tuple[Rule, ...]:
        keys = {None, *(key.lower().removeprefix("@") for key in place if isinstance(key, str))}
        likely = (rule for key in keys for rule in self._by_last_key.get(key, ()))
        found = (rule for rule in likely if rule.where and rule.where.selects(place))
        return tuple(sorted(found, key=lambda rule: rule.rank, reverse=True))


class Scope:
    """The rules for one step or call."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        ranked = sorted(rules, key=lambda rule: rule.rank, reverse=True)
        self.skip = next((rule for rule in ranked if rule.verb("skip")), None)
        self.any_count = next((rule for rule in ranked if rule.verb("any count")), None)
        answers = [rule for rule in ranked if rule.where and not rule.where.request]
        self._selecting = _Index(answers).at
        self._carrying = {
            False: _Index([rule for rule in answers if rule.verb("carry")]).at,
            True: _Index([rule for rule in ranked if rule.where and rule.where.request]).at,
        }
        self._found: dict[Rule, tuple[list[Tree], set[Place]]] = {}

    def at(self, place: Place, trees: Callable[[], list[Tree]] | None = None) -> Rule | None:
        """The rule that selects exactly this place. `trees` gives the two bodies, and is called only for a filter."""
        for rule in self._selecting(place):
            assert rule.where
            if not rule.where.filtered:
                return rule
            if trees:
                bodies = trees()
                if rule not in self._found or self._found[rule][0] is not bodies:
                    self._found[rule] = bodies, rule.where.find(bodies)
                if place in self._found[rule][1]:
                    return rule
        return None

    def carry_at(self, place: Place, request: bool) -> Rule | None:
        """The rule that carries the value here, or the list that it is an item of."""
        found = self._carrying[request](place)
        if not found and isinstance(place[-1], int):
            return self.carry_at(place[:-1], request)
        return found[0] if found else None


class Rules:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.all = list(rules)
        self.carries = any(rule.verb("carry") for rule in rules)
        self._headings = list({rule.covers for rule in rules})
        self._shared = lru_cache(1024)(self._gather)
        self.scope = lru_cache(_CACHED)(self._scope)

    def _scope(self, subject: Subject) -> Scope:
        return self._shared(frozenset(heading for heading in self._headings if heading.covers(subject)))

    def _gather(self, headings: frozenset[Heading]) -> Scope:
        return Scope([rule for rule in self.all if rule.covers in headings])
