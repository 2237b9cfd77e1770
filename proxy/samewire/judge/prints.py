"""Fingerprints: a value with all that may differ taken out, so that two items can be paired without comparing them.

A fingerprint only proposes. Whatever it pairs is still compared in full.
"""

import re
from collections.abc import Callable, Hashable, Iterator

from samewire.bodies.layers import open_tree
from samewire.bodies.values import MAX_DEPTH, ORDER, Tree
from samewire.judge.bindings import IDENTITY, identity
from samewire.judge.kinds import kind_at
from samewire.judge.scalars import Memory, read_name
from samewire.model.places import Place, name_of
from samewire.model.shapes import looks_random
from samewire.model.times import TIME_PATTERN, parse_epoch
from samewire.rules import Rule

ANY = "\0"
_VOLATILE = re.compile(rf"({IDENTITY.pattern})|{TIME_PATTERN}")
_NAMING_KEYS = ("name", "key", "sku", "uri", "title", "id")


class Prints:
    def __init__(self, memory: Memory, rule_at: Callable[[Place], Rule | None], topic: str) -> None:
        self._memory, self._rule_at, self._topic = memory, rule_at, topic

    def of(self, place: Place, value: Tree, recorded: bool) -> Hashable:
        rule = self._rule_at(place)
        verbs = {verb.name for verb in rule.verbs} if rule else set()
        if not isinstance(place[-1], str) or len(place) == 1:  # a rule for one item says nothing of the others
            verbs -= {"added", "removed", "becomes"}
        if len(place) > MAX_DEPTH or verbs - {"exact", "any order", "mask", "carry"}:
            return ANY
        if isinstance(value, str):
            value = rule.masked(value) if rule and "mask" in verbs else value
            value = open_tree(value)[1] if value.startswith(("{", "[")) else value
        if isinstance(value, dict):
            members = ((key, self.of((*place, key), each, recorded)) for key, each in value.items() if key != ORDER)
            return frozenset((self.text(key, recorded), each) for key, each in members if each != ANY)
        if isinstance(value, list):
            items = [self.of((*place, index), item, recorded) for index, item in enumerate(value)]
            return frozenset(items) if "any order" in verbs else tuple(items)
        if isinstance(value, bytes) and b"." in value:
            value = value.rstrip(b"0").rstrip(b".")
        if isinstance(value, str | bytes):
            return self._scalar(place, value if isinstance(value, str) else value.decode(), recorded, "carry" in verbs)
        return repr(value)

    def _scalar(self, place: Place, text: str, recorded: bool, carried: bool) -> str:
        bindings, name = self._memory.bindings, read_name(name_of(place))
        if self._memory.carries:
            key = self._memory.kinds.key(kind_at(place, self._topic), text)
            if key in (bindings.forward if recorded else bindings.reverse):
                return bindings.forward[key] if recorded else key
        known = text in (bindings.forward if recorded else bindings.reverse)
        if (
            name.etag
            or (name.time and parse_epoch(text))
            or (not known and (carried or (name.id and looks_random(text))))
        ):
            return ANY
        return self.text(text, recorded)

    def text(self, text: str, recorded: bool) -> str:
        """With each bound id as its live value, and each time or new id as `ANY`."""
        bindings = self._memory.bindings

        def stable(found: re.Match[str]) -> str:
            key = found[1] and identity(found[1])
            return bindings.forward.get(key, ANY) if recorded else key if key in bindings.reverse else ANY

        text = _VOLATILE.sub(stable, self._memory.origins.live(text))
        if recorded and self._memory.carries:
            text = self._memory.kinds.with_live_ids(text)
        return bindings.with_live_words(text) if recorded else text


def likeness(old: Hashable, new: Hashable) -> float:
    """The share of their values that two fingerprints have in common. The same name settles it."""
    ours, theirs = set(_features(old, ())), set(_features(new, ()))
    if any(len(path) == 1 and path[0] in _NAMING_KEYS for path, _ in ours & theirs):
        return 1 + len(ours & theirs) / len(ours | theirs)
    return len(ours & theirs) / max(len(ours | theirs), 1)


def _features(print_: Hashable, path: tuple[Hashable, ...]) -> Iterator[tuple[tuple[Hashable, ...], Hashable]]:
    if isinstance(print_, frozenset | tuple):
        for member in print_:
            keyed = isinstance(print_, frozenset) and isinstance(member, tuple) and len(member) == 2
            yield from _features(member[1], (*path, member[0])) if keyed else _features(member, path)
    else:
        yield from ((path, word) for word in str(print_).split()[:50])


def item_name(item: Tree) -> str:
    """What a reader would call an item of a list, such as a tool."""
    names = (item.get(key) for key in _NAMING_KEYS[:-1]) if isinstance(item, dict) else ()
    return next((name for name in names if isinstance(name, str) and 0 < len(name) <= 80), "")
