"""Hits -> splices. Hits overlap, since a secret is found in every layer and by every means; splices never do."""

from samewire.bodies import escapes
from samewire.bodies.layers import Splice
from samewire.model.tags import Tag
from samewire.vault.search import KNOWN, OPAQUE, Hit


def outside(splices: list[Splice], taken: list[Splice]) -> list[Splice]:
    """Those of `splices` that overlap none of `taken`, which do not overlap each other."""
    if not splices or not taken:
        return splices
    kept, others, index = [], sorted(taken), 0
    for splice in sorted(splices):
        while index < len(others) and (others[index].slot, others[index].end) <= (splice.slot, splice.start):
            index += 1
        if index == len(others) or (others[index].slot, others[index].start) >= (splice.slot, splice.end):
            kept.append(splice)
    return kept


def tagged(hits: list[Hit], taken: list[Splice]) -> list[Splice]:
    """One tag for each stretch of secret text. The widest hit wins, then the one that says most, then the innermost."""
    located = sorted(
        ((hit.leaf.slot, *hit.leaf.locate(*hit.span), hit) for hit in hits),
        key=lambda found: (found[0], found[1], -found[2], found[4].rank, -found[4].leaf.depth),
    )
    splices: list[Splice] = []
    for index, (slot, start, end, spellings, hit) in enumerate(located):
        reached = splices[-1].end if splices and splices[-1].slot == slot else 0
        if end <= reached or (hit.rank == OPAQUE and _mostly_known(located[index + 1 : index + 9], slot, start, end)):
            continue
        secret, piece = hit.secret, hit.piece
        if start < reached:  # two secrets overlap: this is what is left of the second
            first, last = piece or (0, len(secret.value))
            start, piece = reached, (min(first + reached - start, last), last)
        splices.append(Splice(slot, start, end, _spelled(hit, piece, spellings)))
    return outside(splices, taken)


def _mostly_known(inside: list[tuple[int, int, int, tuple[str, ...], Hit]], slot: int, start: int, end: int) -> bool:
    """Is an opaque run a known secret with a few characters beside it, as in `/bot<token>`?"""
    return any(
        at == slot and last <= end and hit.rank == KNOWN and (end - start) - (last - first) < 12
        for at, first, last, _, hit in inside
    )


def _spelled(hit: Hit, piece: tuple[int, int] | None, spellings: tuple[str, ...]) -> str:
    """A tag in place of a JSON number needs quotes."""
    bare = hit.leaf.codec == "bare" and hit.span == (0, len(hit.leaf.value))
    encodings = (*filter(None, ["bare" * bare, hit.spelling]), *spellings)
    quote = escapes.encode('"', spellings) if bare else ""
    return f"{quote}{Tag(hit.secret.id, hit.secret.shape, hit.secret.opaque, piece, encodings)}{quote}"
