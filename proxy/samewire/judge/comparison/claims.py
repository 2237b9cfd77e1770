"""Compares what two JWTs say. The vault has stored each one's header and claims beside its tag.

In a body, a claim is a key inside the token, as in `$.access_token.role`. Elsewhere its place is `claim role`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from samewire.bodies.document import Document
from samewire.bodies.values import Tree
from samewire.judge.comparison import objects, scalars
from samewire.judge.comparison.context import Position
from samewire.judge.comparison.mismatch import Mismatch
from samewire.judge.explanation import Reason
from samewire.model.places import Place, selector_for
from samewire.model.tags import TAG, Tag, parse_tag, tags_in

if TYPE_CHECKING:
    from samewire.judge.comparison.trees import Comparer

_IDS = ("jti", "kid", "sid")  # of the token, its key and its session: an issuer draws them anew, also for a GET
_HASHES = ("at_hash", "c_hash", "s_hash")  # of another token, a code or a state, which are new in each run


def compare_claims(comparer: Comparer, place: Place, old: str, new: str) -> list[Mismatch]:
    """Returns the mismatches within the JWTs that two texts hold. A capture of release 0.1.0 has no claims."""
    recorded, live = comparer.context.old.claims, comparer.context.new.claims
    ours, theirs = _jwts_in(old), _jwts_in(new)
    if len(ours) != len(theirs):
        return []  # the texts themselves differ
    found = []
    for before, after in zip(ours, theirs, strict=True):
        if before.id != after.id and before.id in recorded:
            found += _compare_tokens(comparer, place, _parts(recorded[before.id]), _parts(live.get(after.id, "")))
    return found


def _jwts_in(text: str) -> list[Tag]:
    return [tag for tag in tags_in(text) if tag.shape == "jwt" and not tag.piece]


def _parts(contents: str) -> tuple[dict[str, Tree], dict[str, Tree]]:
    """Returns a token's header and its claims. A file that was edited by hand may hold anything."""
    tree = Document(contents).tree
    header, claims = (tree.get("header"), tree.get("claims")) if isinstance(tree, dict) else (None, None)
    return header if isinstance(header, dict) else {}, claims if isinstance(claims, dict) else {}


def _compare_tokens(
    comparer: Comparer, place: Place, old: tuple[dict[str, Tree], ...], new: tuple[dict[str, Tree], ...]
) -> list[Mismatch]:
    """A field of the header counts as a claim. If a claim has the same name, it is called `header.NAME`."""
    taken = old[1].keys() | new[1].keys()
    ours, theirs = (
        {f"header.{name}" if name in taken else name: value for name, value in header.items()} | claims
        for header, claims in (old, new)
    )
    inside: Place = place if place[0] == "body" else ("claim",)
    for name in (*_IDS, *_HASHES):
        if _is_drawn_anew(comparer, (*inside, name), ours.get(name), theirs.get(name)):
            del ours[name], theirs[name]
    found = objects.compare_objects(replace(comparer, layers=comparer.layers + 1), inside, ours, theirs)
    return found if place[0] == "body" else [each._replace(item=selector_for(place)) for each in found]


def _is_drawn_anew(comparer: Comparer, place: Place, old: Tree, new: Tree) -> bool:
    """Binds one of the claims that are new in each token. A rule at its place comes first."""
    if not (isinstance(old, str) and isinstance(new, str)) or old == new:
        return False
    if comparer.exact or comparer.context.rule_at(place):
        return False
    here = Position(comparer.context, comparer.bindings, place, carried=True)
    if place[-1] in _HASHES:
        return _length(old) == _length(new) and here.explain(Reason.SECRET, old, new, guess=True)
    return scalars.are_same(here, old, new)


def _length(value: str) -> int:
    """A hash is hidden if it looks opaque, which a short one does only most of the time."""
    return parse_tag(value).length if TAG.fullmatch(value) else len(value)
