"""Sends a signed state back as the candidate gave it.

A daemon hands out `{"data": {"count": 1}, "checksum": "..."}`, and its client returns that object unchanged. If the
candidate said 2, the recorded count would not fit the candidate's checksum, and every later step would be refused.
"""

from collections.abc import Iterator

from samewire.bodies import escapes, jsons
from samewire.bodies.layers import Field
from samewire.bodies.values import FieldSpan, Tree
from samewire.events import Event, Redacted
from samewire.events.texts import CONTENT, Splice, root, spliced
from samewire.judge.carrying.bindings import IdBindings
from samewire.judge.plan.usage import Usage
from samewire.judge.values import binding_key
from samewire.model.tags import TAG, tags_in


class SignedStates:
    def __init__(self, ids: IdBindings, usage: Usage) -> None:
        self._ids, self._usage = ids, usage
        self._given: dict[str, tuple[Tree, str]] = {}  # by the recorded signature: its object, and the live one's text

    def note(self, old: Event, new: Event) -> None:
        """Takes two answers whose bodies differ in more than their bindings."""
        opaque = {tag.id for tag in tags_in(old.body) if tag.opaque}
        signatures = {each for each in opaque if self._usage.used_after(each, old.exchange)}
        for signature, recorded, live in self._in_both(old, new, signatures):
            self._given[signature] = _meaning(recorded), live.value

    def put_into(self, live: Redacted, recorded: Event) -> Redacted:
        """Takes a rewritten request, and replaces each state that the recorded one sent back unchanged."""
        if not self._given:
            return live
        signatures = {tag.id for tag in tags_in(recorded.body) if tag.id in self._given}
        splices: list[Splice] = []
        for signature, sent, rewritten in self._in_both(recorded, live, signatures):
            tree, text = self._given[signature]
            start, end, spellings = rewritten.locate(0, len(rewritten.value))
            if _meaning(sent) == tree and all(end <= other.start or other.end <= start for other in splices):
                splices.append(Splice(CONTENT, start, end, _spelled(text, spellings, rewritten.value)))
        return spliced(live, splices)

    def _in_both(self, old: Event, new: Event, signatures: set[str]) -> Iterator[tuple[str, Field, Field]]:
        if signatures:
            theirs = _signed_objects(new)
            for signature, ours in _signed_objects(old).items():
                if signature in signatures and (live := theirs.get(self._ids.live.get(signature) or "")):
                    yield signature, ours, live


def _signed_objects(event: Event) -> dict[str, Field]:
    """Returns the objects of a body, in any of its layers, by the id of each tag among their members."""
    found = {}
    for field in root(event, CONTENT).walk():
        holder, start = field.parent, field.owner
        if holder and field.codec == "json" and TAG.fullmatch(field.value) and holder.value[start] == "{":
            found[binding_key(field.value)] = holder.inner(FieldSpan((), start, jsons.tree_at(holder.value, start)[1]))
    return found


def _meaning(state: Field) -> Tree:
    """Returns what an object says, however it and its secrets are spelled."""
    return jsons.tree(TAG.sub(lambda found: binding_key(found[0]), state.value))


def _spelled(text: str, spellings: tuple[str, ...], like: str) -> str:
    """Escapes a text for its place in a request. Its tags are those of `like`, which say how to spell them there."""
    tags = {binding_key(tag): tag for tag in TAG.findall(like)}
    pieces = [escapes.encode(piece, spellings) for piece in TAG.split(text)]
    own = [tags.get(binding_key(tag), tag) for tag in TAG.findall(text)]
    return "".join(piece + tag for piece, tag in zip(pieces, [*own, ""], strict=True))
