"""Reads what two JWTs say, for comparing. The vault has stored each one's header and claims beside its tag."""

from collections.abc import Iterator

from samewire.bodies.document import Document
from samewire.bodies.values import Tree
from samewire.judge.comparison import scalars
from samewire.judge.comparison.context import Context, Position
from samewire.judge.explanation import Reason
from samewire.model.shapes import looks_random
from samewire.model.tags import TAG, Tag, parse_tag, tags_in

Claims = dict[str, Tree]

_IDS = ("jti", "kid", "sid")  # of the token, its key and its session: an issuer draws them anew, also for a GET
_HASHES = ("at_hash", "c_hash", "s_hash")  # of another token, a code or a state, which are new in each run


def of_changed_tokens(context: Context, old: str, new: str) -> Iterator[tuple[Claims, Claims]]:
    """Yields the recorded and the live claims of each JWT that differs between two texts.

    A field of the token's header counts as a claim. If a claim has the same name, the field is called `header.NAME`.
    """
    ours, theirs = _jwts_in(old), _jwts_in(new)
    if len(ours) != len(theirs):
        return  # the texts themselves differ
    for before, after in zip(ours, theirs, strict=True):
        if before.id != after.id and before.id in context.old.claims:
            old_header, old_claims = _header_and_claims(context.old.claims[before.id])
            new_header, new_claims = _header_and_claims(context.new.claims.get(after.id, ""))
            taken = old_claims.keys() | new_claims.keys()
            yield _renamed(old_header, taken) | old_claims, _renamed(new_header, taken) | new_claims


def documents_in_base64(context: Context, old: str, new: str) -> tuple[str, str] | None:
    """Returns the documents that two tags hide, if both are wrapped in the same way. A bound id is not opened."""
    is_unbound = TAG.fullmatch(old) and parse_tag(old).id not in context.target.bindings.ids.live
    for wrapper in ("base64", "gzip") if is_unbound and TAG.fullmatch(new) else ():
        ours = context.old.claims.get(f"{parse_tag(old).id} {wrapper}")
        if ours and (theirs := context.new.claims.get(f"{parse_tag(new).id} {wrapper}")):
            return ours, theirs
    return None


def are_drawn(*values: Tree) -> bool:
    """In a document that binds as a whole, such as a cursor, a random value may be new."""
    return all(isinstance(each, str) and (TAG.fullmatch(each) or looks_random(each)) for each in values)


def _jwts_in(text: str) -> list[Tag]:
    return [tag for tag in tags_in(text) if tag.shape == "jwt" and not tag.piece]


def _header_and_claims(contents: str) -> tuple[Claims, Claims]:
    """Parses what the vault stored of a token. A file that was edited by hand may hold anything."""
    tree = Document(contents).tree
    header, claims = (tree.get("header"), tree.get("claims")) if isinstance(tree, dict) else (None, None)
    return header if isinstance(header, dict) else {}, claims if isinstance(claims, dict) else {}


def _renamed(header: Claims, taken: set[str]) -> Claims:
    return {f"header.{name}" if name in taken else name: value for name, value in header.items()}


def take_out_fresh(token: Position, old: Claims, new: Claims) -> None:
    """Binds the claims that are new in each token, such as `jti`, and deletes them. One that has a rule stays."""
    for name in (*_IDS, *_HASHES):
        here, before, after = token._replace(place=(*token.place, name), carried=True), old.get(name), new.get(name)
        if not (isinstance(before, str) and isinstance(after, str)) or before == after:
            continue
        if not token.context.rule_at(here.place) and _are_same(here, before, after):
            del old[name], new[name]


def _are_same(here: Position, old: str, new: str) -> bool:
    if here.place[-1] in _HASHES:
        return _length(old) == _length(new) and here.explain(Reason.SECRET, old, new, guess=True)
    return scalars.are_same(here, old, new)


def _length(value: str) -> int:
    """Returns the length of a hash, whether or not the vault has hidden it. A short one does not always look secret."""
    return parse_tag(value).length if TAG.fullmatch(value) else len(value)
