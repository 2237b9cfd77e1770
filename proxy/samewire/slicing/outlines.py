"""Outlines each step: the traits of its request, answer, messages, calls and rows, such as `.lines[].price number`."""

import sys
from collections.abc import Iterator
from itertools import chain

from samewire.bodies import forms
from samewire.bodies.document import Document
from samewire.bodies.pages import Page
from samewire.bodies.values import MAX_DEPTH, Tree, literal, type_of
from samewire.events import Event, Request
from samewire.model.lazy import regex
from samewire.protocols import is_refusal, labels_of, looks_like_id
from samewire.slicing.slicer import Slicer

Outline = tuple[str, ...]

_DIGITS = regex(r"\d+")
# The value of such a field says what is asked for, or how that went, if it is a few words or a short number.
_TELLING_PLACE = regex(r"(?i)\.(?:ok|success|status|error|(?:err\w*)?code|type|action|op|event|method|class)$")
_TELLING_VALUE = regex(r'"[A-Za-z_. -]{0,40}"|true|false|-?\d{1,5}')


def outlines_of(slicer: Slicer) -> list[Outline]:
    """Returns the outline of each step, at the step's number. Equal outlines are one object."""
    numbers = slicer.plan.step_numbers()
    outlines: list[Outline] = [()] * (slicer.plan.steps + 1)
    known: dict[Outline, Outline] = {}
    for event in chain(slicer.reader, slicer.reader.rows):
        own = numbers.get(event.exchange)
        for step in [own] if own else slicer.links.callers.get(event.exchange, []):
            outline = tuple(sorted({*outlines[step], *map(sys.intern, _traits(event))}))
            outlines[step] = known.setdefault(outline, outline)
    return outlines


def _traits(event: Event) -> Iterator[str]:
    part, media_type = f"{event.sender} {event.kind}", event.header("content-type").partition(";")[0]
    fields = [getattr(event, name, "") for name in ("status", "origin", "change")]
    yield f"{part} {fields} {media_type} {event.header('type')} {is_refusal(event)}"
    if isinstance(event, Request):
        yield event.label if event.sender == "daemon" else str(labels_of(event))
        yield from _traits_in(forms.tree(event.target.partition("?")[2]), f"{part}?")
    yield from _traits_in(event.document.tree, part)


def _traits_in(value: Tree, place: str, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(("{", "[")):  # JSON in a string, as in an MCP tool's result
        value = Document(value).tree
    is_telling = _TELLING_PLACE.search(place) and _TELLING_VALUE.fullmatch(literal(value))
    yield f"{place} {literal(value) if is_telling else type_of(value)}"
    members: list[tuple[str, Tree]] = []
    if isinstance(value, Page):
        members = [(f"<{piece.tag} {piece.text}>", piece.attributes) for piece in value if piece.tag]
    elif isinstance(value, list):
        members = [("[]", item) for item in value]
    elif isinstance(value, dict):
        members = [(".0" if looks_like_id(key) else f".{key}", each) for key, each in value.items()]
    for key, member in members if depth < MAX_DEPTH else ():
        yield from _traits_in(member, place + _DIGITS.sub("0", key), depth + 1)
