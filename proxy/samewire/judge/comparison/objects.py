"""Compares two objects key by key. A key can itself be an id or a time."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from samewire.bodies.values import ABSENT, ORDER, Tree
from samewire.judge.comparison import align
from samewire.judge.comparison.fingerprints import Fingerprints
from samewire.judge.comparison.mismatch import Mismatch
from samewire.judge.values import ID_OR_TAG
from samewire.model.places import Place
from samewire.protocols import pairing_keys

if TYPE_CHECKING:
    from samewire.judge.comparison.trees import Comparer

Object = dict[str, Tree]

_SHORTEST_ID_OR_TAG = 26


def compare_objects(comparer: Comparer, place: Place, old: Object, new: Object) -> list[Mismatch]:
    renamed = _renamed_keys(comparer, place, old, new)
    only_pairing = pairing_keys(old) if comparer.visits_equal else ()
    found: list[Mismatch] = []
    for key, value in old.items():
        other = new.get(renamed.get(key, key), ABSENT)
        if key == ORDER or (value == other and (not comparer.visits_equal or key in only_pairing)):
            continue
        found += comparer.values(_place_of(place, key), value, other)
        if found and comparer.probing:
            return found
    if renamed or old.keys() != new.keys():
        taken = {renamed.get(key, key) for key in old} | {ORDER}
        for key in [key for key in new if key not in taken]:
            found += comparer.values(_place_of(place, key), ABSENT, new[key])
    return found + _compare_order(comparer, place, old.get(ORDER, ABSENT), new.get(ORDER, ABSENT))


def _place_of(place: Place, key: str) -> Place:
    """A key that is an id would be another in the next replay, so no rule could name it."""
    return *place, "*" if len(key) >= _SHORTEST_ID_OR_TAG and ID_OR_TAG.search(key) else key


def _renamed_keys(comparer: Comparer, place: Place, old: Object, new: Object) -> dict[str, str]:
    """Maps recorded keys to the live keys that stand for them."""
    if comparer.exact:
        return {}
    renamed = _carried_keys(comparer, place, old)
    if old.keys() != new.keys():
        ours = [key for key in old if key not in new and key not in renamed]
        renamed |= _paired_keys(comparer, place, old, new, ours, [key for key in new if key not in old])
    return renamed


def _paired_keys(
    comparer: Comparer, place: Place, old: Object, new: Object, ours: list[str], theirs: list[str]
) -> dict[str, str]:
    """Pairs keys that only one side has, if they differ in nothing but ids and times."""
    renamed: dict[str, str] = {}
    if not ours or not theirs:
        return renamed
    member, prints = (*place, "*"), Fingerprints(comparer.context, comparer.bindings)
    pairs = align.in_any_order(
        [prints.of_text(key, recorded=True) for key in ours],
        [prints.of_text(key, recorded=False) for key in theirs],
        fits=lambda a, b: comparer.fits(member, old[ours[a]], new[theirs[b]]),
    )
    for a, b in pairs:
        if a is not None and b is not None and comparer.scalar(member, ours[a], theirs[b]):
            renamed[ours[a]] = theirs[b]
    return renamed


def _carried_keys(comparer: Comparer, place: Place, old: Object) -> dict[str, str]:
    """In `"orders": {"7": ...}`, the key is an order's id."""
    context, kinds = comparer.context, comparer.context.target.kinds
    if not kinds:
        return {}
    kind = kinds.at((*place, "id"), context.operation.label)
    return {key: live for key in old if (live := kinds.live(comparer.bindings, kind, key))}


def _compare_order(comparer: Comparer, place: Place, old: Tree, new: Tree) -> list[Mismatch]:
    """Compares the order of an XML element's children."""
    if old == new:
        return []
    if not isinstance(old, tuple) and not isinstance(new, tuple):  # JSON that has a key of that name
        return comparer.values((*place, ORDER), old, new)
    if not isinstance(old, tuple) or not isinstance(new, tuple):  # one side has children of a single name
        return []
    unmatched = (Counter(old) - Counter(new)) | (Counter(new) - Counter(old))  # reported as added or removed
    if [name for name in old if name not in unmatched] == [name for name in new if name not in unmatched]:
        return []
    rule = comparer.context.rule_at(place)
    if rule and rule.verb("any order"):
        comparer.credit(rule, place, list(old), list(new))
        return []
    return [Mismatch(place, "order", list(old), list(new))]
