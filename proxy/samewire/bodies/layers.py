"""Opens text layer by layer: a form in XML in a JSON string.

The content decides what a text is, because a Content-Type can be wrong and a nested layer has none. What no format
takes, or what is nested too deep, is text. Every value knows its span in the outermost text, so an edit is a splice and
all other bytes stay as they were.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from samewire.bodies import escapes, forms, jsons, markup, multipart
from samewire.bodies.values import Field, Tree
from samewire.model import tags
from samewire.model.events import Event
from samewire.model.places import BODY, Place, name_of

MAX_LAYERS = 8
TARGET, CONTENT = -2, -1  # the slots of an event's texts; a header's slot is its index


class Format(NamedTuple):
    name: str
    fields: Callable[[str], list[Field]]
    tree: Callable[[str], Tree] | None


JSON = Format("JSON", jsons.fields, jsons.tree)
JSON_LINES = Format("JSON Lines", jsons.lines_fields, jsons.lines_tree)
XML = Format("XML", markup.xml_fields, markup.xml_tree)
HTML = Format("HTML", markup.html_fields, markup.html_tree)
FORM = Format("form", forms.fields, forms.tree)
MULTIPART = Format("multipart", multipart.fields, multipart.tree)
URL = Format("URL", forms.url_fields, None)

_START = re.compile(r"[\ufeff\s\x1e]*+(.?)", re.S)
_PAGE = re.compile(r"(?i)<(?:!doctype html|html|body|form|input|meta)\b")
_SAYS_XML = re.compile(r"[\ufeff\s]*+<(?:\?xml|[A-Z][a-z]|[^>]{0,200}\sxmlns)")  # servers label any text as HTML
_MARKUP = re.compile(rf"[\ufeff\s]*+<(?!{tags.MARK})(?:[!?]|[^\W\d][\w:.-]*+[\s/>])")
_NOT_BASE64 = r"(?![A-Za-z0-9+/]{200}|[^\s+]*+\+\S*=\Z)"  # which can begin with a slash too, as every JPEG's does
_LINK = re.compile(rf"(?:[A-Za-z][\w+.-]{{0,20}}://|/{_NOT_BASE64}[\w.~-]*+(?:[/?#]|\Z)|\?\w)\S*+")
_FORM = re.compile(r"(?:[\w.%\[\]-]++=[^\s&]*+&)++[\w.%\[\]-]++=[^\s&]*+")


def formats_for(text: str, media_type: str = "") -> tuple[Format, ...]:
    """The formats that a text may be in, likeliest first. `media_type` settles what the content leaves open."""
    start = _START.match(text)
    first = start[1] if start else ""
    if first in ("{", "[") or ("json" in media_type and first != "<"):
        return JSON, JSON_LINES
    if first == "<" and _MARKUP.match(text):
        page = _PAGE.search(text, 0, 1000)
        html = (page or not _SAYS_XML.match(text)) if "html" in media_type else (page and "xml" not in media_type)
        return (HTML,) if html else (XML, HTML)
    if "html" in media_type and "</" in text:
        return (HTML,)
    if "multipart" in media_type or (first == "-" and multipart.OPENING.match(text)):
        return (MULTIPART,)
    if "x-www-form" in media_type:
        return (FORM,)
    if _LINK.fullmatch(text):
        return (URL,)
    return (FORM,) if "&" in text and _FORM.fullmatch(text) else ()


def open_tree(text: str, media_type: str = "") -> tuple[str, Tree]:
    """The name of the text's format and its outermost layer, or `text` and the text."""
    for format_ in formats_for(text, media_type):
        try:
            if format_.tree:
                return format_.name, format_.tree(text)
        except ValueError:
            continue
    return "text", text


@dataclass(slots=True, eq=False)
class Leaf:
    """One decoded value of an event."""

    slot: int
    place: Place
    value: str
    name: str = ""  # its key, or that of the value which holds it
    key: bool = False
    media_type: str = ""
    parent: "Leaf | None" = None
    start: int = 0  # of `raw` in the parent's value
    raw: str = ""
    codec: str = ""
    depth: int = 0
    owner: int = -1  # see `Field`
    _offsets: Callable[[int], int] | None = None

    def inner(self, field: Field) -> "Leaf":
        place, start, end, codec, owner, key = field
        raw, name = self.value[start:end], name_of(place) or ("" if key else self.name)
        value = escapes.decode(raw, codec)
        return Leaf(self.slot, self.place + place, value, name, key, "", self, start, raw, codec, self.depth + 1, owner)

    def children(self, passes: jsons.Pass | None = None) -> list["Leaf"] | None:
        """The values of the layer that this one holds, or None if it is plain text."""
        if self.key or self.depth >= MAX_LAYERS:
            return None
        if self.place == ("cookie",):
            return [self.inner(field) for field in forms.cookie_fields(self.value)]
        for format_ in (URL,) if self.place == ("query",) else formats_for(self.value, self.media_type):
            try:
                if format_ is JSON and passes:
                    fields = jsons.fields(self.value, lambda place, item: passes(self.place + place, item))
                else:
                    fields = format_.fields(self.value)
                return [self.inner(field) for field in fields]
            except ValueError:
                continue
        return None

    def walk(self, passes: jsons.Pass | None = None) -> Iterator["Leaf"]:
        """The innermost values."""
        children = self.children(passes)
        if children is None:
            yield self
        for child in children or ():
            yield from child.walk(passes)

    def locate(self, start: int, end: int) -> tuple[int, int, tuple[str, ...]]:
        """A span of this value as a span of the outermost text, and how the layers between spelled it."""
        leaf, spellings = self, []
        while leaf.parent:
            piece = leaf.value[start:end]
            if len(leaf.raw) != len(leaf.value):
                leaf._offsets = leaf._offsets or escapes.offsets(leaf.raw, leaf.codec)
                start, end = leaf._offsets(start), leaf._offsets(end)
            spellings.append(escapes.spelling(piece, leaf.raw[start:end], leaf.codec))
            start, end, leaf = start + leaf.start, end + leaf.start, leaf.parent
        return start, end, tuple(filter(None, spellings))


def root(event: Event, slot: int) -> Leaf:
    if slot == TARGET:
        return Leaf(slot, ("query",), event.target)
    if slot == CONTENT:
        return Leaf(slot, BODY, event.body, media_type=event.header("content-type").lower())
    name, value = event.headers[slot]
    if name.lower() in ("cookie", "set-cookie"):
        return Leaf(slot, ("cookie",), value, name)
    return Leaf(slot, ("event" if event.kind == "message" else "header", name.lower()), value, name)


def roots(event: Event) -> list[Leaf]:
    return [leaf for slot in range(TARGET, len(event.headers)) if (leaf := root(event, slot)).value]


class Splice(NamedTuple):
    slot: int
    start: int
    end: int
    text: str


def spliced(event: Event, splices: Iterable[Splice]) -> Event:
    """A copy of the event with splices that do not overlap."""
    by_slot: dict[int, list[Splice]] = {}
    for splice in sorted(splices):
        by_slot.setdefault(splice.slot, []).append(splice)
    edited = event.copy()
    edited.headers = list(event.headers)
    for slot, edits in by_slot.items():
        text, pieces, position = root(event, slot).value, [], 0
        for edit in edits:
            pieces += [text[position : edit.start], edit.text]
            position = edit.end
        text = "".join([*pieces, text[position:]])
        if slot == TARGET:
            edited.target = text
        elif slot == CONTENT:
            edited.body = text
        else:
            edited.headers[slot] = (event.headers[slot][0], text)
    return edited
