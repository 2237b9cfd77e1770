"""The texts of an event as fields, and edits to them.

An event's texts are its target, its body and the value of each header. A *slot* is the number of one of them.
"""

from collections.abc import Iterable
from typing import NamedTuple

from samewire.bodies.layers import Field
from samewire.events import E, Event, Request
from samewire.model.places import BODY

TARGET, CONTENT = -2, -1  # the slot of a header is its index


class Splice(NamedTuple):
    """Says to put `text` in place of a span of one slot."""

    slot: int
    start: int
    end: int
    text: str


def root(event: Event, slot: int) -> Field:
    """Returns the field that holds one whole text of an event."""
    if slot == TARGET:
        return Field(slot, ("query",), event.target if isinstance(event, Request) else "")
    if slot == CONTENT:
        return Field(slot, BODY, event.body, document=event.document)
    name, value = event.headers[slot]
    if name.lower() in ("cookie", "set-cookie"):
        return Field(slot, ("cookie",), value, name)
    part = "event" if event.kind == "message" else "header"
    return Field(slot, (part, name.lower()), value, name)


def roots(event: Event) -> list[Field]:
    """Returns a field for each text of an event that is not empty."""
    fields = (root(event, slot) for slot in range(TARGET, len(event.headers)))
    return [field for field in fields if field.value]


def spliced(event: E, splices: Iterable[Splice]) -> E:
    """Returns the event with the splices made. They must not overlap."""
    by_slot: dict[int, list[Splice]] = {}
    for splice in sorted(splices):
        by_slot.setdefault(splice.slot, []).append(splice)
    for slot, edits in by_slot.items():
        text = root(event, slot).value
        pieces, position = [], 0
        for edit in edits:
            pieces += [text[position : edit.start], edit.text]
            position = edit.end
        event = with_text(event, slot, "".join([*pieces, text[position:]]))
    return event


def with_text(event: E, slot: int, text: str) -> E:
    """Returns the event with another text in one slot."""
    if slot == TARGET:
        return event.replace(target=text)
    if slot == CONTENT:
        return event.replace(body=text)
    headers = list(event.headers)
    headers[slot] = (headers[slot][0], text)
    return event.replace(headers=tuple(headers))
