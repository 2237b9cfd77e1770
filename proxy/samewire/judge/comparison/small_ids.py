"""Compares ids that have a kind, such as an order's 7. Only a `carry` rule binds them."""

from samewire.judge.comparison.context import Site
from samewire.model.lazy import regex
from samewire.rules import Rule

_NUMBERS = regex(r"(\d+)")


def live_id(site: Site, old: str, number: bool) -> str | None:
    """Returns the live id that must stand here, if the place is named for a kind that has bound the recorded value."""
    kinds = site.context.target.kinds
    if not kinds or (number and kinds.is_count(site.place)):
        return None
    return kinds.live(site.bindings, kinds.at(site.key_place, site.context.question.label), old)


def bind(site: Site, old: str, new: str, rule: Rule) -> bool:
    kind = site.context.target.kinds.under_rule(rule, site.place, site.context.question.label)
    return _pair(site, kind, old, new)


def _pair(site: Site, kind: str, old: str, new: str) -> bool:
    kinds = site.context.target.kinds
    return site.bindings.pair(kinds.key(kind, old), kinds.key(kind, new))


def differ_only_in_numbers(old: str, new: str) -> bool:
    return _NUMBERS.split(old)[::2] == _NUMBERS.split(new)[::2]


def bind_within(site: Site, old: str, new: str, rule: Rule) -> bool:
    """Binds the numbers in a text such as a link, each as the kind that its context names.

    The texts must differ only in numbers. Returns whether each is bound or equal. The rule's own kind is for a text
    with one such number, and for a number that differs and has no context.
    """
    kinds = site.context.target.kinds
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
        same &= _pair(site, kind, ours[0], theirs) if kind else ours[0] == theirs
    return same


def explain_prose(site: Site, old: str, new: str) -> bool:
    """Says whether two texts differ only in bound ids that follow their noun, as in `Order 7 not found`.

    Such a number may as well be part of a title, so it need not change. One in a link must.
    """
    kinds = site.context.target.kinds
    if not kinds or not differ_only_in_numbers(old, new):
        return False
    ours, theirs = _NUMBERS.split(old), _NUMBERS.split(new)
    for before, recorded, live in zip(ours[::2], ours[1::2], theirs[1::2], strict=False):
        bound = (kinds.live(site.bindings, kind, recorded) for kind in kinds.before_number(before))
        if recorded != live and live not in bound:
            return False
    return all(kinds.live(site.bindings, kind, old[start:end]) is None for (start, end), kind in kinds.in_text(old))
