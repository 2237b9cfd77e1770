"""Compares ids that have a kind, such as an order's 7. Only a `carry` rule binds them."""

from samewire.judge.comparison.context import Position
from samewire.model.lazy import regex
from samewire.rules import Rule

_NUMBERS = regex(r"(\d+)")


def live_id(here: Position, old: str, number: bool) -> str | None:
    """Returns the live id that must stand here, if the place is named for a kind that has bound the recorded value."""
    kinds = here.context.target.kinds
    if not kinds or (number and kinds.is_count(here.place)):
        return None
    return kinds.live(here.bindings, kinds.at(here.key_place, here.context.operation.label), old)


def bind(here: Position, old: str, new: str, rule: Rule) -> bool:
    kind = here.context.target.kinds.under_rule(rule, here.place, here.context.operation.label)
    return _pair(here, kind, old, new)


def _pair(here: Position, kind: str, old: str, new: str) -> bool:
    kinds = here.context.target.kinds
    return here.bindings.pair(kinds.key(kind, old), kinds.key(kind, new))


def differ_only_in_numbers(old: str, new: str) -> bool:
    return _NUMBERS.split(old)[::2] == _NUMBERS.split(new)[::2]


def bind_within(here: Position, old: str, new: str, rule: Rule) -> bool:
    """Binds the numbers in a text such as a link, each as the kind that its context names.

    The texts must differ only in numbers. Returns whether each is bound or equal. The rule's own kind is for a text
    with one such number, and for a number that differs and has no context.
    """
    kinds = here.context.target.kinds
    named = kinds.named_by(rule)
    contexts = {start: kind for (start, _), kind in kinds.in_text(old)}
    numbers = list(_NUMBERS.finditer(old))
    same = True
    for ours, theirs in zip(numbers, _NUMBERS.findall(new), strict=True):
        kind = contexts.get(ours.start(), "")
        is_only_one_with_context = bool(kind) and len(contexts) == 1
        lacks_a_kind = not kind and (ours[0] != theirs or len(numbers) == 1)
        if named and (is_only_one_with_context or lacks_a_kind):
            kind = named
        same &= _pair(here, kind, ours[0], theirs) if kind else ours[0] == theirs
    return same


def explain_prose(here: Position, old: str, new: str) -> bool:
    """Says whether two texts differ only in bound ids that follow their noun, as in `Order 7 not found`.

    Such a number may as well be part of a title, so it need not change. One in a link must.
    """
    kinds = here.context.target.kinds
    if not kinds or not differ_only_in_numbers(old, new):
        return False
    ours, theirs = _NUMBERS.split(old), _NUMBERS.split(new)
    for before, recorded, live in zip(ours[::2], ours[1::2], theirs[1::2], strict=False):
        bound = (kinds.live(here.bindings, kind, recorded) for kind in kinds.before_number(before))
        if recorded != live and live not in bound:
            return False
    return all(kinds.live(here.bindings, kind, old[start:end]) is None for (start, end), kind in kinds.in_text(old))
