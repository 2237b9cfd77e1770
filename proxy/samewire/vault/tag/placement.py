"""At replay, takes a value for a secret because the capture has a tag in its place.

The recorder may have learned only later that the value was secret, as when a UUID comes back as a bearer token.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from samewire.bodies.layers import Field
from samewire.events import Event, Request
from samewire.events.texts import CONTENT, TARGET, roots
from samewire.model.alphabets import SYMBOLS, WORDS
from samewire.model.lazy import regex
from samewire.model.literals import CacheKey, holds, starts_of
from samewire.model.places import Place, general
from samewire.model.shapes import shape_of
from samewire.model.tags import MARK, OPENING, TAG, Tag, parse_tag
from samewire.vault.find.findings import Findings
from samewire.vault.find.hits import FoundBy, Hit
from samewire.vault.find.readable import contexts_of_tags
from samewire.vault.looks import Span, opaque_spans
from samewire.vault.store.secrets import Store, Strength

_WORD = regex(r"[\w+/=.~%|:-]*[\w=]", re.ASCII)
_DIGITS_OF_A_CARD = regex(r"[0-9][0-9 -]{12,22}")
_LONGEST_WITH_SYMBOLS = 256
_MOST_TAGS = 16  # that are placed in one value, and that the quick test looks at


def slots_that_lack_tags(live: Event, recorded: Event) -> set[int]:
    """Returns the texts of a redacted live event that may be plain where the recorded event has a tag.

    Mostly all tags were found by name. So this only compares the raw text before each tag, and decodes nothing.
    """
    slots = set()
    if _lacks_tags(live.body, recorded.body):
        slots.add(CONTENT)
    if isinstance(live, Request) and isinstance(recorded, Request) and _lacks_tags(live.target, recorded.target):
        slots.add(TARGET)
    for name in {name.lower() for name, value in recorded.headers if MARK in value}:
        if _lacks_tags("\n".join(live.header_values(name)), "\n".join(recorded.header_values(name))):
            slots.update(slot for slot, (own, _) in enumerate(live.headers) if own.lower() == name)
    return slots


def _lacks_tags(live: str, recorded: str) -> bool:
    if live == recorded or not holds(recorded, OPENING):
        return False
    live, contexts = "\0" + live, contexts_of_tags(CacheKey(recorded))
    if len(contexts) > _MOST_TAGS:
        return True
    for context, recorded_tags, recorded_plain in contexts:
        live_tags = len(starts_of(live, context + OPENING))
        live_plain = len(starts_of(live, context)) - live_tags
        if live_tags < recorded_tags or (live_plain and live_plain > recorded_plain):
            return True
    return False


class _Mark(NamedTuple):
    """Where a tag stands in a recorded value."""

    before: str  # the text just before it
    after: str  # and just after it
    tag: Tag  # without its id
    is_whole: bool  # whether it is all of the value


class Placement:
    """Adds hits for what stands where the recorded event has a tag, list indexes aside."""

    def __init__(self, findings: Findings, store: Store) -> None:
        self._findings, self._store = findings, store
        self._starts: defaultdict[Field, set[int]] = defaultdict(set)  # of the hits that each field has already
        for hit in findings.hits:
            self._starts[hit.field].add(hit.span[0])

    def add_like(self, recorded: Event, slots: set[int]) -> None:
        """`slots` are the texts of the live event to look at. They must have been decoded whole."""
        wanted = (root for root in roots(recorded) if MARK in root.value and (root.slot != CONTENT or CONTENT in slots))
        recorded_fields = _by_place(field for root in wanted for field in root.walk())
        live_fields = _by_place(field for field in self._findings.innermost if field.slot in slots)
        for place, fields in live_fields.items():
            values = [field.value for field in recorded_fields.get(place, ())]
            if any(map(TAG.search, values)):
                self._at_place(fields, values)

    def _at_place(self, fields: list[Field], recorded_values: list[str]) -> None:
        plain = {value for value in recorded_values if not TAG.search(value)}
        tagged = [value for value in recorded_values if value not in plain]
        if plain:
            fields = self._candidates_in_a_mixed_list(fields, recorded_values, plain)
        marks = {mark for value in tagged for mark in _marks_in(value)}
        expected = min(max(value.count(OPENING) for value in tagged), _MOST_TAGS)
        if any(mark.before.endswith(("\\", "%")) for mark in marks):
            expected += 1  # the recorded tag begins within an escape, and so before the one that was found here
        for field in fields:
            if len(self._starts[field]) < expected and field.value not in plain:
                self._in_field(field, marks, all_are_secret=not plain)

    def _candidates_in_a_mixed_list(self, fields: list[Field], values: list[str], plain: set[str]) -> list[Field]:
        """Where a list has both secrets and plain values, position tells them apart, if the lengths agree."""
        positions = [at for at, value in enumerate(values) if value not in plain]
        if sum(1 for field in fields if self._starts[field]) >= len(positions):
            return []
        return [fields[at] for at in positions] if len(fields) == len(values) else fields

    def _in_field(self, field: Field, marks: Iterable[_Mark], all_are_secret: bool) -> None:
        starts = self._starts[field]
        for mark in marks:
            span = (0, len(field.value)) if mark.is_whole else _word_at(mark, field.value)
            is_taken = bool(starts) if mark.is_whole else span[0] in starts
            if not is_taken:
                self._add(field, span, mark.tag, is_sure=mark.is_whole and all_are_secret)

    def _add(self, field: Field, span: Span, tag: Tag, is_sure: bool) -> None:
        """Unless the place is sure to hold a secret, the value must also have the tag's shape."""
        value = field.value[span[0] : span[1]]
        is_alike = bool(value) and shape_of(value) == tag.shape and (" " not in value or tag.alphabet == WORDS)
        if tag.shape == "card" and _DIGITS_OF_A_CARD.fullmatch(value):  # a random number is one only now and then
            self._findings.add_named(field, span, "card", shape="card", found_by=FoundBy.PLACE)
        elif tag.opaque and is_alike:
            secret = self._store.learn(value, Strength.STRONG if opaque_spans(value) else Strength.WEAK, opaque=True)
            self._findings.hits.append(Hit(field, span, secret, FoundBy.OPAQUE))
        elif not tag.opaque and (is_alike or is_sure):
            # Nothing is known about the value, and the tag of a password tells least.
            self._findings.add_named(field, span, "password", found_by=FoundBy.PLACE)


def _by_place(fields: Iterable[Field]) -> dict[Place, list[Field]]:
    found: defaultdict[Place, list[Field]] = defaultdict(list)
    for field in fields:
        if not field.key:
            found[general(field.place)].append(field)
    return found


def _marks_in(text: str) -> Iterator[_Mark]:
    for found in TAG.finditer(text):
        before = text[max(found.start() - 12, 0) : found.start()].rpartition(">")[2]
        if before or found.start() == 0:
            tag = parse_tag(found[0])
            after = text[found.end() : found.end() + 2].partition("<")[0]
            looks = Tag("", tag.shape, tag.opaque, alphabet=tag.alphabet if tag.alphabet in (SYMBOLS, WORDS) else "")
            yield _Mark(before, after, looks, len(found[0]) == len(text))


def _word_at(mark: _Mark, text: str) -> Span:
    """Returns the word after the mark's text. A phrase, or one with symbols, runs on to the text that followed it."""
    if mark.before not in text:
        return 0, 0
    start = text.find(mark.before) + len(mark.before)
    word = _WORD.match(text, start)
    if mark.tag.alphabet:
        inside, ending = "." if mark.tag.alphabet == WORDS else r"\S", re.escape(mark.after) or r"\Z"
        word = re.compile(rf"{inside}{{1,{_LONGEST_WITH_SYMBOLS}}}?(?={ending})").match(text, start) or word
    return word.span() if word else (0, 0)
