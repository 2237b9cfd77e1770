"""Says what `exact` still holds inside a value that another rule forgives.

Against a rule that somebody wrote, a later `exact` holds. Against one that `compare` inferred, every `exact` of the
user's holds, and so does the presence of the value that it selects.
"""

from collections.abc import Iterator

from samewire.bodies.document import Document
from samewire.bodies.values import Tree
from samewire.events import Event
from samewire.judge.comparison.context import Context, Mismatch
from samewire.judge.places import members
from samewire.model.places import BODY, Place
from samewire.rules import Rule


def held_against(outer: Rule, found: list[Mismatch], context: Context) -> list[Mismatch]:
    """Takes the mismatches at or within the place of a rule, and returns those that it cannot forgive."""
    if not outer.inferred:
        return [each for each in found if each.rule and each.rule.verb("exact") and each.rule.rank > outer.rank]
    if not context.operation.scope.has_users_exact:
        return []
    return [each._replace(rule=exact) for each in found if (exact := _broken_by(each, context))]


def holds_a_position(place: Place, items: list[Tree], context: Context) -> bool:
    """Says whether the user's `exact` names an item of a recorded list by its index, as `$.items[0].id` does."""
    if not context.operation.scope.has_users_exact:
        return False
    for inner, exact in _exact_within(place, items, context.old, context):
        in_another_item = (*place, len(items), *inner[len(place) + 1 :])
        if exact.where and not exact.where.selects(in_another_item):
            return True
    return False


def _broken_by(mismatch: Mismatch, context: Context) -> Rule | None:
    """Returns the user's `exact` that a mismatch breaks. A lost `$.order` breaks `$.order.total: exact` too."""
    if mismatch.rule and mismatch.rule.is_users_exact:
        return mismatch.rule
    if mismatch.place[:1] != BODY or mismatch.change == "order":
        return None
    for value, event in ((mismatch.old, context.old), (mismatch.new, context.new)):
        for _, exact in _exact_within(mismatch.place, value, event, context):
            return exact
    return None


def _exact_within(place: Place, value: Tree, event: Event, context: Context) -> Iterator[tuple[Place, Rule]]:
    """Yields each of the user's `exact` rules within a value of an event's body, with its place."""
    if place == BODY and isinstance(value, str):
        value = Document(value, event.document.media_type).tree
    pending = members(place, value, event)
    while pending:
        place, value = pending.pop()
        if (rule := context.rule_at(place)) and rule.is_users_exact:
            yield place, rule
        else:
            pending += members(place, value, event)
