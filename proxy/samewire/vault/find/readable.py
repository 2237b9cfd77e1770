"""At replay, leaves readable what the capture left readable.

A capture from before samewire knew the format `zq1_` holds `zq1_Hx6T...` in plain. If replay put a tag in the place of
the candidate's `zq1_Hx6T...`, the two would differ. So the capture decides, and a new format needs no version.
`tag.placement` is the other half: it hides what the capture hides.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from samewire.bodies.layers import Field
from samewire.events import Event, Request
from samewire.events.texts import Splice, root, roots, spliced
from samewire.model.literals import CacheKey, holds, starts_of
from samewire.model.places import Place, general
from samewire.model.tags import OPENING, TAG, parse_tag
from samewire.vault.find.hits import Hit
from samewire.vault.looks import Span

_CONTEXT = 8  # characters before a value, by which its place is known without decoding
_MOST_CONTEXTS = 64
_OPAQUE_VALUE = "Vq3Zr8Lm1XcB7nKt5WdJ9yHs"


@dataclass
class Readable:
    """What a capture holds in plain, although today's rules would hide it. Of a new capture, that is nothing."""

    _values: set[str] = field(default_factory=set)
    _named_places: set[tuple[Place, str]] = field(default_factory=set)
    _places_with_tags: set[Place] = field(default_factory=set)

    def add(self, hits: list[Hit], fields: list[Field]) -> None:
        """Takes what a search of one recorded event has found, and the values that it has read."""
        for hit in hits:
            if hit.name:
                self._values.add(hit.field.value[slice(*hit.span)])
                self._named_places.add((general(hit.field.place), hit.name))
        self._places_with_tags |= {general(each.place) for each in fields if OPENING in each.value}

    def covers(self, live: Field, span: Span, name: str) -> bool:
        """Says that the capture shows this value, or shows one like it in a place where it never has a tag."""
        if live.value[slice(*span)] in self._values:
            return True
        place = general(live.place)
        return (place, name) in self._named_places and place not in self._places_with_tags


def without_opaque_tags(recorded: Event) -> Event:
    """Puts an opaque value in the place of each such tag, so that `SG.<tag>.<tag>` shows the format that it had."""
    tags = ((text.slot, found) for text in roots(recorded) for found in TAG.finditer(text.value))
    opaque = [Splice(slot, *found.span(), _OPAQUE_VALUE) for slot, found in tags if parse_tag(found[0]).opaque]
    return spliced(recorded, opaque)


@lru_cache(maxsize=4)  # a recorded text is asked about before the live one is redacted, and again after that
def contexts_of_tags(recorded: CacheKey) -> list[tuple[str, int, int]]:
    """Returns the commonest texts before a tag. With each comes how often a tag follows it, and how often none does."""
    text = "\0" + recorded.text  # so that there is some text before every tag
    tags: dict[str, int] = {}
    for start in starts_of(text, OPENING):
        context = text[max(start - _CONTEXT, 0) : start]
        tags[context] = tags.get(context, 0) + 1
    commonest = sorted(tags, key=tags.__getitem__, reverse=True)[:_MOST_CONTEXTS]
    return [(context, tags[context], len(starts_of(text, context)) - tags[context]) for context in commonest]


class RecordedTags:
    """Tells from the raw text alone that a recorded event has a tag where the live one has a value."""

    def __init__(self, live: Event, recorded: Event) -> None:
        self._live, self._recorded = live, recorded

    @cached_property
    def _contexts(self) -> set[str]:
        """The texts that stand before a tag wherever they occur, such as `oken": "`."""
        contexts: set[str] = set()
        recorded = self._recorded
        target = recorded.target if isinstance(recorded, Request) else ""
        for text in (target, recorded.body, *(value for _, value in recorded.headers)):
            if holds(text, OPENING):
                contexts.update(each for each, _, untagged in contexts_of_tags(CacheKey(text)) if not untagged)
        return contexts

    def has_one_for(self, live: Field, span: Span) -> bool:
        start = live.locate(*span)[0]
        before = root(self._live, live.slot).value[max(start - _CONTEXT, 0) : start]
        return ("\0" + before)[-_CONTEXT:] in self._contexts
