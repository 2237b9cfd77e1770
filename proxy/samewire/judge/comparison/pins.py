"""Says what `exact` still holds inside a value that another rule forgives.

Against a rule that somebody wrote, a later `exact` holds. Against one that `compare` inferred, every `exact` of the
user's holds, and so does the presence of the value that it pins.
"""

from collections.abc import Iterator

from samewire.bodies.document import Document
from samewire.bodies.values import Tree
from samewire.events import Event
from samewire.judge.comparison.context import Context
from samewire.judge.comparison.mismatch import Mismatch
from samewire.judge.places import members
from samewire.model.places import BODY, Place
from samewire.rules import Rule


def held_against(outer: Rule, found: list[Mismatch], context: Context) -> list[Mismatch]:
    """Takes the mismatches at or within the place of a rule, and returns those that it cannot forgive."""
    if not outer.inferred:
        return [each for each in found if each.rule and each.rule.verb("exact") and each.rule.rank > outer.rank]
    if not context.operation.scope.has_users_exact:
        return []
    return [each._replace(rule=pin) for each in found if (pin := _pin_of(each, context))]


def holds_a_position(place: Place, items: list[Tree], context: Context) -> bool:
    """Says whether a pin within a recorded list names an item by its index, as `$.items[0].id` does."""
    if not context.operation.scope.has_users_exact:
        return False
    for pinned, pin in _pins_in(place, items, context.old, context):
        in_another_item = (*place, len(items), *pinned[len(place) + 1 :])
        if pin.where and not pin.where.selects(in_another_item):
            return True
    return False


def _pin_of(mismatch: Mismatch, context: Context) -> Rule | None:
    """A value that has come, gone or changed its type takes all that is pinned within it along."""
    if mismatch.rule and mismatch.rule.is_users_exact:
        return mismatch.rule
    if mismatch.place[:1] != BODY or mismatch.change == "order":
        return None
    for value, event in ((mismatch.old, context.old), (mismatch.new, context.new)):
        for _, pin in _pins_in(mismatch.place, value, event, context):
            return pin
    return None


def _pins_in(place: Place, value: Tree, event: Event, context: Context) -> Iterator[tuple[Place, Rule]]:
    """Yields the outermost pinned places within a value of an event's body."""
    if place == BODY and isinstance(value, str):
        value = Document(value, event.document.media_type).tree
    pending = members(place, value, event)
    while pending:
        place, value = pending.pop()
        if (rule := context.rule_at(place)) and rule.is_users_exact:
            yield place, rule
        else:
            pending += members(place, value, event)
