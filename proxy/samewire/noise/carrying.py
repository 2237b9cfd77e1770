"""Finds the ids that need a `carry` rule while a run goes on.

`learn` finds them afterwards, and then needs another replay for each link in a chain of ids. A running instance can be
used only once, so here a rule is added at the first answer that needs it, before any request sends the id back.
"""

from collections.abc import Callable

from samewire.judge.plan import Plan
from samewire.judge.verdict.study import Observation
from samewire.model.results import RuleLine
from samewire.noise.mismatches import ids_in, is_carried, is_exact, is_sent_back, spot_of
from samewire.rules import Rule, Rules
from samewire.rules.headings import parse_heading
from samewire.rules.selectors import parse_selector

_MAX_RULES = 200


class CarryFinder:
    def __init__(self, plan: Plan, rules_with: Callable[[list[RuleLine]], Rules]) -> None:
        """`rules_with` returns the user's rules with some lines added."""
        self._plan, self._rules_with = plan, rules_with
        self.lines: list[RuleLine] = []

    def rules_for(self, observations: list[Observation]) -> list[Rule]:
        """Takes the mismatches of one answer, and returns the new rules that they call for."""
        if any(each.mismatch.change == "status" for each in observations) or len(self.lines) >= _MAX_RULES:
            return []
        known = {(line.heading, line.selector) for line in self.lines}
        by_ids: dict[tuple[str, str], RuleLine] = {}  # once an id is bound in one place, it is explained in others
        for each in sorted(filter(self._is_new_id, observations), key=_depth):
            if spot_of(each) not in known:
                old, new = ids_in(each.mismatch)
                comment = f"step {each.step}: {old} became {new}, and later requests use it"
                by_ids.setdefault((old, new), RuleLine(*spot_of(each), (self._verb_for(each),), comment))
                known.add(spot_of(each))
        if not by_ids:
            return []
        self.lines += by_ids.values()
        added = {(parse_heading(line.heading), parse_selector(line.selector)) for line in by_ids.values()}
        rules = self._rules_with(self.lines).all
        return [rule for rule in rules if (rule.covers, rule.where) in added and rule.verb("carry")]

    def _verb_for(self, seen: Observation) -> str:
        """Writes `carry as orders` for the 61 of `POST /checkout`, if /orders/61 follows and no POST makes orders."""
        collections, number = self._plan.collections, ids_in(seen.mismatch)[0]
        posts = {label.rpartition("/")[2] for label in self._plan.labels if label.startswith("POST ")}
        firsts = {name: members.get(number, 0) for name, members in collections.items() if name not in posts}
        later = [name for name, first in firsts.items() if first > seen.exchange]
        is_unnamed = seen.label.startswith("POST ") and seen.label.rpartition("/")[2] not in collections
        if later and is_unnamed and seen.mismatch.place in (("body", "id"), ("body", "data", "id")):
            return f"carry as {min(later, key=firsts.__getitem__)}"
        return "carry"

    def _is_new_id(self, seen: Observation) -> bool:
        """Says whether a value is a new id that a later request uses. A read may show one, unless a client sent it."""
        if not seen.mismatch.place or is_exact(seen):
            return False
        if not is_sent_back(seen, self._plan) or not is_carried(seen, self._plan):
            return False
        was_sent = self._plan.usage.sent_by(ids_in(seen.mismatch)[0], seen.exchange)
        return not (was_sent and self._plan.step(seen.step).reads)


def _depth(seen: Observation) -> tuple[bool, int]:
    """Orders places so that a thing's own `id` comes before the links and lists that repeat it."""
    return seen.mismatch.place[0] != "body", len(seen.mismatch.place)
