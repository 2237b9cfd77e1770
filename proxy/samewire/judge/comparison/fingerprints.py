"""Fingerprints: a value with all that may differ taken out, so that two items can be paired without comparing them.

A fingerprint only proposes. Whatever it pairs is still compared in full.
"""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache

from samewire.bodies.pages import Page
from samewire.bodies.values import MAX_DEPTH, ORDER, Tree
from samewire.judge.carrying.bindings import Bindings, small_id_key
from samewire.judge.comparison.align import Block, blocks
from samewire.judge.comparison.context import Context
from samewire.judge.values import ID_OR_TAG, binding_key, read_name
from samewire.model.lazy import regex
from samewire.model.places import Place, name_of
from samewire.model.shapes import looks_random
from samewire.model.times import DAY, EPOCH_PATTERN, TIME_PATTERN, parse_epoch
from samewire.rules import Rule
from samewire.rules.verbs import FOR_ONE_VALUE, KEEPING_THE_VALUE

ANY = "\0"  # stands for a value that may be another on the other side

_VOLATILE = regex(rf"({ID_OR_TAG.pattern})|({EPOCH_PATTERN})|{TIME_PATTERN}")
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
        """Returns the fingerprint of an object or a list. It is remembered, since each list round it asks again."""
        known, key = self._context.fingerprints, (id(value), recorded)
        if key in known:
            return known[key][1]
        fingerprint: Hashable
        if isinstance(value, dict):
            members = {name: self.of((*place, name), value[name], recorded=recorded) for name in value if name != ORDER}
            fingerprint = _Members(
                (self.of_text(name, recorded=recorded), each) for name, each in members.items() if each != ANY
            )
        else:
            items = [self.of((*place, index), item, recorded=recorded) for index, item in enumerate(value)]
            fingerprint = frozenset(items) if any_order else tuple(items)
        known[key] = value, fingerprint  # while the value is kept, no other can get its id
        return fingerprint

    def _of_scalar(self, place: Place, text: str, recorded: bool, carried: bool) -> str:
        """Returns the live value for a bound id, `ANY` for a new id, an ETag or a time, and else `of_text`."""
        kinds, name = self._target.kinds, read_name(name_of(place))
        bound = self._bindings.ids.live if recorded else self._bindings.ids.recorded
        if kinds:
            key = small_id_key(kinds.at(place, self._context.operation.label), text)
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
            if found[2] and not self._may_be_now(found[2]):
                return found[2]
            key = binding_key(found[1]) if found[1] else ""
            if recorded:
                return self._bindings.ids.live.get(key) or ANY
            return key if key in self._bindings.ids.recorded else ANY

        text = self._target.origins.live(text)
        if _MAY_BE_VOLATILE.search(text):
            text = _VOLATILE.sub(stable, text)
        if not recorded:
            return text
        return self._bindings.with_live_values(self._target.kinds.with_live_ids(self._bindings.ids, text))

    def _may_be_now(self, number: str) -> bool:
        """Says whether a number that is no bound id reads as a time from the days of the recording or the replay."""
        moment, offset, ids = parse_epoch(number), self._context.offset, self._bindings.ids
        if moment is None or number in ids.live or number in ids.recorded:
            return False
        return min(abs(moment.seconds - offset.now - shift) for shift in (0, offset.most)) < DAY

    def blocks_of_texts(self, old: list[str], new: list[str]) -> Iterator[Block]:
        """Aligns recorded lines with live ones, so that two which differ only in ids and times count as equal."""
        ours = [self.of_text(text, recorded=True) for text in old]
        return blocks(ours, [self.of_text(text, recorded=False) for text in new])

    def blocks_of_pages(self, old: Page, new: Page) -> Iterator[Block]:
        """Aligns the pieces of two pages: whole tags and texts first, and then what is left by its tags' names."""
        if [piece.tag for piece in old] == [piece.tag for piece in new]:
            yield Block(True, range(len(old)), range(len(new)))
            return
        for block in self.blocks_of_texts(list(map(str, old)), list(map(str, new))):
            equal, left, right = block
            if equal or not left or not right:
                yield block
                continue
            for paired, ours, theirs in blocks([old[a].tag for a in left], [new[b].tag for b in right]):
                yield Block(paired, left[ours.start : ours.stop], right[theirs.start : theirs.stop])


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
