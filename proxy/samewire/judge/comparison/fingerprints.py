"""Fingerprints: a value with all that may differ taken out, so that two items can be paired without comparing them.

A fingerprint only proposes. Whatever it pairs is still compared in full.
"""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache

from samewire.bodies.values import MAX_DEPTH, ORDER, Tree
from samewire.judge.carrying.bindings import Bindings
from samewire.judge.comparison.context import Context
from samewire.judge.values import ID_OR_TAG, binding_key, read_name
from samewire.model.lazy import regex
from samewire.model.places import Place, name_of
from samewire.model.shapes import looks_random
from samewire.model.times import TIME_PATTERN, parse_epoch
from samewire.rules import Rule
from samewire.rules.verbs import FOR_ONE_VALUE, KEEPING_THE_VALUE

ANY = "\0"  # stands for a value that may be another on the other side

_VOLATILE = regex(rf"({ID_OR_TAG.pattern})|{TIME_PATTERN}")
_MAY_BE_VOLATILE = regex(r"\d[:./ -]\d|\d{4}|[<-]|[0-9A-Z]{26}")
_NAMING_KEYS = ("name", "key", "sku", "uri", "title")
_LIKENESS_DEPTH = 6  # deeper values do not count for likeness, or a deep tree would be read at each level
_LIKENESS_WORDS = 50  # of one text

Feature = tuple[tuple[Hashable, ...], str]  # a word, and the keys that lead to it


class Fingerprints:
    def __init__(self, context: Context, bindings: Bindings) -> None:
        self._context, self._bindings, self._target = context, bindings, context.target

    def of(self, place: Place, value: Tree, *, recorded: bool) -> Hashable:
        """Returns the fingerprint of a recorded or a live value."""
        rule = self._context.rule_at(place)
        if len(place) > MAX_DEPTH or (rule and _lets_it_differ(rule, place)):
            return ANY
        if isinstance(value, str):
            value = rule.masked(value) if rule else value
            if value.startswith(("{", "[")):
                value = self._context.documents[0 if recorded else 1].nested(value).tree
        if isinstance(value, dict | list):
            return self._of_container(place, value, recorded, any_order=bool(rule and rule.verb("any order")))
        if isinstance(value, bytes):
            value = (value.rstrip(b"0").rstrip(b".") if b"." in value else value).decode()
        if isinstance(value, str):
            return self._of_scalar(place, value, recorded, carried=bool(rule and rule.verb("carry")))
        return repr(value)

    def _of_container(self, place: Place, value: Tree, recorded: bool, any_order: bool) -> Hashable:
        """It is worked out once, however many lists it is nested in. The context's documents keep the value alive."""
        known, key = self._context.fingerprints, (id(value), recorded)
        if key in known:
            return known[key]
        if isinstance(value, dict):
            members = [
                (name, self.of((*place, name), value[name], recorded=recorded)) for name in value if name != ORDER
            ]
            known[key] = _Members(
                (self.of_text(name, recorded=recorded), each) for name, each in members if each != ANY
            )
        else:
            items = [self.of((*place, index), item, recorded=recorded) for index, item in enumerate(value)]
            known[key] = frozenset(items) if any_order else tuple(items)
        return known[key]

    def _of_scalar(self, place: Place, text: str, recorded: bool, carried: bool) -> str:
        kinds, name = self._target.kinds, read_name(name_of(place))
        bound = self._bindings.live if recorded else self._bindings.recorded
        if kinds:
            key = kinds.key(kinds.at(place, self._context.operation.label), text)
            if other := bound.get(key):
                return other if recorded else key
        if name.etag or (name.time and parse_epoch(text)):
            return ANY
        if (carried or (name.id and looks_random(text))) and text not in bound and not ID_OR_TAG.fullmatch(text):
            return ANY
        return self.of_text(text, recorded=recorded)

    def of_text(self, text: str, *, recorded: bool) -> str:
        """Returns a text with each bound id as its live value, and each time or new id as `ANY`."""

        def stable(found: re.Match[str]) -> str:
            key = binding_key(found[1]) if found[1] else ""
            if recorded:
                return self._bindings.live.get(key) or ANY
            return key if key in self._bindings.recorded else ANY

        text = self._target.origins.live(text)
        if _MAY_BE_VOLATILE.search(text):
            text = _VOLATILE.sub(stable, text)
        if not recorded:
            return text
        return self._bindings.with_live_values(self._target.kinds.with_live_ids(self._bindings, text))


class _Members(frozenset[tuple[str, Hashable]]):
    """The fingerprint of an object: its keys, each with the fingerprint of its value."""


def _lets_it_differ(rule: Rule, place: Place) -> bool:
    verbs = {verb.name for verb in rule.verbs} - set(KEEPING_THE_VALUE)
    if not isinstance(place[-1], str) or len(place) == 1:  # a rule for one item or message says nothing of the others
        verbs -= set(FOR_ONE_VALUE)
    return bool(verbs)


def of_message(event_type: str, body: Hashable) -> Hashable:
    """Returns the fingerprint of a stream's message, given that of its body."""
    return _Members({("type", event_type), ("body", body)})


def likeness(old: Hashable, new: Hashable) -> float:
    """Returns the share of their words that two fingerprints have in common, and 1 more if they have one name."""
    ours, theirs = _features(old), _features(new)
    common = ours & theirs
    share = len(common) / max(len(ours | theirs), 1)
    has_one_name = any(len(path) == 1 and path[0] in (*_NAMING_KEYS, "id") for path, _ in common)
    return share + 1 if has_one_name else share


@lru_cache(maxsize=256)
def _features(fingerprint: Hashable) -> frozenset[Feature]:
    return frozenset(_words(fingerprint, (), _LIKENESS_DEPTH))


def _words(fingerprint: Hashable, path: tuple[Hashable, ...], depth: int) -> Iterator[Feature]:
    if not depth:
        return
    if isinstance(fingerprint, _Members):
        for key, member in fingerprint:
            yield from _words(member, (*path, key), depth - 1)
    elif isinstance(fingerprint, frozenset | tuple):
        for item in fingerprint:
            yield from _words(item, path, depth - 1)
    else:
        for word in str(fingerprint).split()[:_LIKENESS_WORDS]:
            yield path, word


def item_name(item: Tree) -> str:
    """Returns what a reader would call an item of a list, such as a tool."""
    for key in _NAMING_KEYS if isinstance(item, dict) else ():
        name = item.get(key)
        if isinstance(name, str) and 0 < len(name) <= 80:
            return name
    return ""
