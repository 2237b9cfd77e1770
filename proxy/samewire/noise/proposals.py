"""Proposes the lines of a rule file for mismatches that are known to be noise.

Causes go first, because one wrong id or one shuffled list makes many places differ: `carry`, then `any order`, then
single values, and only then messages that come and go. The caller judges again after each of these.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from samewire.judge.plan import Plan
from samewire.judge.verdict.study import Observation
from samewire.model.places import PAGE
from samewire.model.results import RuleLine
from samewire.noise.mismatches import (
    Spot,
    ids_in,
    is_carried,
    is_chatter,
    is_exact,
    is_noise,
    is_reordering,
    is_sent_back,
    is_stopwatch,
    spot_of,
    spot_of_render_time,
)
from samewire.noise.variation import Treatment, Variation
from samewire.rules.headings import EVERYWHERE
from samewire.rules.verbs import AS_BEFORE

_RECURS = 3  # a rule that this many endpoints need moves to `everywhere`
_COMMON_NAMES = ("id", "value", "text", "data", "name", "message", "count", "total", "result", "status", "body")


class Proposals:
    def __init__(self, plan: Plan, old_runs: int) -> None:
        """See `Variation` for `old_runs`."""
        self._plan = plan
        self._variations: dict[Spot, Variation] = defaultdict(lambda: Variation(old_runs))
        self.explained: dict[RuleLine, Variation] = {}  # the lines so far, each with what it is for

    @property
    def lines(self) -> list[RuleLine]:
        return list(self.explained)

    @property
    def noisy_spots(self) -> set[Spot]:
        """The places that have varied, other than those of ids to carry."""
        return {spot for spot, variation in self._variations.items() if variation.treatment is not Treatment.CARRY}

    def add_narrow(self, observations: Iterable[Observation]) -> bool:
        """Takes what the lines so far leave unexplained, and returns whether it has other lines now."""
        noise = [each for each in observations if is_noise(each.mismatch) and not is_exact(each)]
        return any(self.add(stage, treatment) for stage, treatment in self._stages(noise))

    def _stages(self, noise: list[Observation]) -> Iterator[tuple[list[Observation], Treatment]]:
        """Yields what to explain, causes first, each with the sort of rule for it."""
        yield self._new_ids(noise), Treatment.CARRY
        yield [each for each in noise if is_reordering(each.mismatch)], Treatment.NARROW
        # The judge binds an element's id under its rule. That explains the id's uses, which must get no rule.
        yield [each for each in noise if each.mismatch.place[-1] == "@id"], Treatment.NARROW
        yield list(filter(spot_of_render_time, noise)), Treatment.RENDER_TIME
        yield [each for each in noise if not is_chatter(each.mismatch)], Treatment.NARROW
        yield noise, Treatment.NARROW

    def _new_ids(self, noise: list[Observation]) -> list[Observation]:
        """Returns where each id first shows. Once it is bound there, the judge explains it in other places."""
        carried = (each for each in self._variations.values() if each.treatment is Treatment.CARRY)
        bound = {ids_in(sample) for variation in carried for sample in variation.samples}
        first: dict[tuple[str, str], Observation] = {}
        for each in noise:
            if spot_of(each) in self._variations:
                continue
            if is_carried(each, self._plan) or ids_in(each.mismatch) in bound:
                first.setdefault(ids_in(each.mismatch), each)
        return list(first.values())

    def add(self, observations: list[Observation], treatment: Treatment) -> bool:
        """Gives the places of these observations a sort of rule, and returns whether it has other lines now."""
        by_spot = defaultdict(list)
        for each in observations:
            shared = spot_of_render_time(each) if treatment is Treatment.RENDER_TIME else None
            by_spot[shared or spot_of(each)].append(each)
        for spot, seen in by_spot.items():
            self._add_at(self._variations[spot], seen, treatment)
        if not by_spot:
            return False
        before = [line._replace(comment="") for line in self.explained]
        self.explained = dict(sorted(self._lines(), key=lambda entry: entry[0].heading != EVERYWHERE))
        return [line._replace(comment="") for line in self.explained] != before

    def _add_at(self, variation: Variation, seen: list[Observation], treatment: Treatment) -> None:
        """Adds mismatches to a variation. If the user has a rule at that place, the new line keeps its verbs."""
        variation.add(seen)
        # In place of `carry`, any other rule would leave later requests with a dead id.
        stays_carried = variation.treatment is Treatment.CARRY and any(is_sent_back(each, self._plan) for each in seen)
        if not stays_carried and variation.treatment is not Treatment.WIDE:
            variation.treatment = treatment
        ours = {(line.heading, line.selector) for line in self.explained}
        for each in seen:
            rule = each.mismatch.rule
            if (
                rule is None
                or rule.shipped
                or treatment is Treatment.RENDER_TIME
                or (rule.heading, rule.selector) in ours
            ):
                continue
            if rule.where and rule.where.selects(each.mismatch.place):
                variation.kept.update(dict.fromkeys(verb.text for verb in rule.verbs))

    def _lines(self) -> Iterator[tuple[RuleLine, Variation]]:
        """Yields one line for each spot, or for all those that share a selector or a key and need the same verbs."""
        groups: dict[tuple[str, ...], list[Spot]] = defaultdict(list)
        footers = {each.place[-2:] for each in self._variations.values() if each.treatment is Treatment.RENDER_TIME}
        for spot, variation in self._variations.items():
            verbs = variation.verbs()
            if not verbs:
                continue
            if variation.place[-2:] in footers:  # or one line at such an element would hide the others
                variation.kept[AS_BEFORE] = None
            sorts = sorted({verb if verb.startswith("any") else verb.partition(" ")[0] for verb in verbs})
            if variation.kept or not _may_share_a_line(variation):
                groups[(*spot, "alone")].append(spot)
            else:
                groups[(_telling_name(variation) or spot[1], *sorts)].append(spot)
        # Only one rule applies at a place. So only one kind of noise shares a name, and the lines for single spots
        # come after the shared ones, to win at their own places.
        shared: dict[str, list[Spot]] = {}
        single: list[Spot] = []
        for (name, *_), spots in groups.items():
            if len(spots) >= _RECURS and name not in shared:
                shared[name] = spots
            else:
                single += spots
        for name, spots in shared.items():
            yield from self._shared_lines(name, spots)
        for spot in single:
            yield self._line(*spot, [spot])

    def _shared_lines(self, name: str, spots: list[Spot]) -> list[tuple[RuleLine, Variation]]:
        """Returns one line under `everywhere` if enough endpoints need it, and else one for each endpoint."""
        labels = dict.fromkeys(label for label, _ in spots)
        selector = name if len({selector for _, selector in spots}) > 1 else spots[0][1]
        if len(labels) >= _RECURS:
            return [self._line(EVERYWHERE, selector, spots)]
        return [self._line(label, selector, [spot for spot in spots if spot[0] == label]) for label in labels]

    def _line(self, heading: str, selector: str, spots: list[Spot]) -> tuple[RuleLine, Variation]:
        parts = [self._variations[spot] for spot in spots]
        whole = Variation.joined(parts)
        verbs = whole.verbs() or [verb for part in parts for verb in part.verbs()]
        return RuleLine(heading, selector, tuple(dict.fromkeys([*whole.kept, *verbs])), whole.summary()), whole


def _may_share_a_line(variation: Variation) -> bool:
    """Says whether a place may have one line with the places of its name in other endpoints, which then covers more.

    Somebody reads what `learn` writes. But a gate uses the lines from old runs at once, so these must hide nothing new:
    either the line will be limited to what varied, or the place is alike in all endpoints.
    """
    if not variation.old_runs:
        return True
    if variation.treatment is not Treatment.NARROW or not variation.place or variation.is_unsteady_write:
        return False
    if variation.place[0] == "header" or is_stopwatch(variation.place):
        return True
    return variation.has_many_possible_values and not any(map(is_reordering, variation.samples))


def _telling_name(variation: Variation) -> str:
    """Returns the bare name that could stand for a selector, if the name says enough about its value."""
    place = variation.place
    name = place[-1] if place[:1] == ("body",) and PAGE not in place else ""
    return name if isinstance(name, str) and name.isidentifier() and name.lower() not in _COMMON_NAMES else ""
