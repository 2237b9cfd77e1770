"""Says in words how a secret changed, since its value stands in a report only as a tag."""

from samewire.model import alphabets
from samewire.model.phrases import plural
from samewire.model.results import Difference
from samewire.model.tags import Tag, tags_in

_KINDS = {"digits": "a number", "token": "a token", alphabets.MASKED: "a masked value", alphabets.WORDS: "a phrase"}


def secret_change(difference: Difference) -> str:
    """Describes the first secret that took another kind or length. Returns nothing if none did."""
    recorded, live = tags_in(difference.recorded), tags_in(difference.candidate)
    if len(recorded) != len(live):
        return ""
    for old, new in zip(recorded, live, strict=True):
        if old.alphabet and new.alphabet and not old.resembles(new) and _described(old) != _described(new):
            return f"its value is hidden; it was {_described(old)}, and is now {_described(new)}"
    return ""


def _described(tag: Tag) -> str:
    """The length is rough, because a password's is rounded up."""
    return f"{_KINDS[alphabets.class_of(tag.alphabet)]} of about {plural(tag.length, 'character')}"
