"""Notes the secrets that a peer brought and the daemon never issued. The candidate will not give those."""

import re

from samewire.events import Event
from samewire.model.lazy import regex
from samewire.model.places import name_of
from samewire.model.shapes import looks_random
from samewire.model.tags import tags_in
from samewire.vault.formats import PERSONAL_SHAPES
from samewire.vault.hits import FoundBy, Hit
from samewire.vault.memory import Memory

_GUESSED = (FoundBy.OPAQUE, FoundBy.NAMED_AND_RANDOM)
_RULE_NAME = regex(r"[A-Za-z][\w-]{0,60}", re.ASCII)
_USED_ONCE = regex(r"state|nonce|code_challenge")  # a client draws these, so any value will do


def note_first_uses(hits: list[Hit], redacted: Event, memory: Memory) -> None:
    """Marks the secrets of an event as met. Those that a peer is the first to send may call for a `keep` rule."""
    first_uses = []
    for hit in sorted(hits, key=lambda hit: hit.evidence):
        if not hit.secret.met and redacted.sender == "peer" and hit.secret.shape not in PERSONAL_SHAPES:
            memory.brought.append(hit.secret)
            first_uses.append(hit)
        hit.secret.met = True
    if not first_uses or redacted.kind == "response":
        return
    written = {tag.id for tag in tags_in(redacted.text())}  # a hit inside a wider one has no tag
    for hit in first_uses:
        if hit.secret.id in written and hit.evidence in _GUESSED and (rule := _keep_rule(hit)):
            memory.note_keep_rule(rule)


def _keep_rule(hit: Hit) -> str:
    """Returns the line of a redaction file that would keep a hit's value readable, or an empty text if none can."""
    place = hit.field.place
    name = name_of(place[:-1]) if hit.field.name in ("#segment", "#text") else hit.field.name
    if hit.field.key or not _RULE_NAME.fullmatch(name) or _USED_ONCE.fullmatch(name):
        return ""
    if len(name) > 12 and looks_random(name):
        return ""  # the path segment before it is itself an id, or a secret
    if place[0] in ("header", "query") and len(place) <= 3 and str(place[1]).lower() == name.lower():
        return f"{place[0]} {name}: keep"
    return f"$..['{name}']: keep" if name in ("status", "body") else f"{name}: keep"
