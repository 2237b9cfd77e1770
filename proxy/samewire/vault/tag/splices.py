"""Turns hits into splices that put tags in their place.

Hits overlap, since a secret is found in every layer and by every means. Splices never do.
"""

from bisect import bisect_left
from typing import NamedTuple

from samewire.bodies import escapes
from samewire.bodies.layers import Field
from samewire.events.texts import Splice
from samewire.vault.find.hits import FoundBy, Hit
from samewire.vault.looks import Span
from samewire.vault.store import wrapped


class _Located(NamedTuple):
    """A hit, with its span in the outermost text and the spellings of the layers above it."""

    slot: int
    start: int
    end: int
    spellings: tuple[str, ...]
    hit: Hit

    def order(self) -> tuple[int, ...]:
        """The widest hit wins, then the one that says most, then the innermost."""
        return self.slot, self.start, -self.end, self.hit.found_by, -self.hit.field.depth


def splices_for(hits: list[Hit]) -> list[Splice]:
    """Returns one tag for each stretch of secret text."""
    located = [_Located(hit.field.slot, *hit.field.locate(*hit.span), hit) for hit in hits]
    located.sort(key=_Located.order)
    splices: list[Splice] = []
    for index, each in enumerate(located):
        reached = splices[-1].end if splices and splices[-1].slot == each.slot else 0
        if each.end <= reached:
            continue
        if each.hit.found_by is FoundBy.OPAQUE and _is_mostly_known(each, located[index + 1 : index + 9]):
            continue
        start, piece = each.start, each.hit.piece
        if start < reached:  # two secrets overlap: this is what is left of the second
            first, last = piece or (0, len(each.hit.secret.value))
            start, piece = reached, (min(first + reached - start, last), last)
        splices.append(Splice(each.slot, start, each.end, _tag_text(each, piece)))
    return splices


def _is_mostly_known(opaque: _Located, following: list[_Located]) -> bool:
    """Says that an opaque run is a known secret with a few characters beside it, as in `/bot<token>`."""
    for inner in following:
        if inner.hit.found_by is FoundBy.KNOWN and inner.slot == opaque.slot and inner.start < opaque.end:
            beside = (opaque.end - opaque.start) - (min(inner.end, opaque.end) - inner.start)
            if beside < 12:
                return True
    return False


def _tag_text(located: _Located, piece: Span | None) -> str:
    hit = located.hit
    encodings = (*filter(None, hit.spellings), *located.spellings)
    if hit.field.codec == "bare" and hit.span == (0, len(hit.field.value)):
        quote = escapes.encode('"', located.spellings)  # a tag in place of a JSON number needs quotes
        return f"{quote}{hit.secret.tag(piece, ('bare', *encodings))}{quote}"
    return str(hit.secret.tag(piece, encodings))


def with_base64(tags: list[Splice], texts: list[tuple[Field, wrapped.Wrapped]]) -> list[Splice]:
    """Adds a splice for each redacted text that stood in base64, unless a tag hides all of that base64."""
    splices = []
    for field, found in texts:
        start, end, spellings = field.locate(*found.span)
        before = bisect_left(tags, (field.slot, start + 1))
        if not before or (tags[before - 1].slot, tags[before - 1].end) < (field.slot, end):
            splices.append(Splice(field.slot, start, end, wrapped.stored(found.text, (found.spelling, *spellings))))
    return splices + outside(tags, splices)


def outside(splices: list[Splice], taken: list[Splice]) -> list[Splice]:
    """Returns those of `splices` that overlap none of `taken`, which must not overlap each other."""
    if not splices or not taken:
        return splices
    kept, others, index = [], sorted(taken), 0
    for splice in sorted(splices):
        while index < len(others) and (others[index].slot, others[index].end) <= (splice.slot, splice.start):
            index += 1
        if index == len(others) or (others[index].slot, others[index].start) >= (splice.slot, splice.end):
            kept.append(splice)
    return kept
