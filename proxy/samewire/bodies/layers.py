"""Opens a text layer by layer, such as a form in XML in a JSON string.

Every value knows where it stands in the text that holds it. So an edit to the innermost value is a splice in the
outermost text, and all other bytes stay as they were.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from samewire.bodies import escapes, forms
from samewire.bodies.document import Document, fields_of
from samewire.bodies.values import FieldSpan
from samewire.model.places import Place, name_of

MAX_LAYERS = 8  # a text that is nested deeper is plain text


@dataclass(slots=True, eq=False)
class Field:
    """One decoded value of an event. It may hold another layer of values."""

    slot: int  # which of the event's texts it stands in: see `events.texts`
    place: Place
    value: str
    name: str = ""  # its key, or else the key of the value that holds it
    key: bool = False  # whether this is a name, and not a value
    document: Document | None = None  # of a whole body, so that its fields are found only once
    parent: "Field | None" = None
    start: int = 0  # where `raw` stands in the parent's value
    raw: str = ""  # the value as the parent spells it
    codec: str = ""
    depth: int = 0  # how many layers lie above it
    owner: int = -1  # see `FieldSpan`
    _to_raw_position: Callable[[int], int] | None = None

    def inner(self, span: FieldSpan) -> "Field":
        """Returns the field that stands at one span of this value."""
        place, start, end, codec, owner, key = span
        raw = self.value[start:end]
        name = name_of(place) or ("" if key else self.name)
        value = escapes.decode(raw, codec)
        # The arguments go by position, which is faster. This runs for every value of every body that is opened.
        return Field(
            self.slot, self.place + place, value, name, key, None, self, start, raw, codec, self.depth + 1, owner
        )

    def children(self) -> list["Field"] | None:
        """Returns the values of the layer that this one holds, or None if it is plain text."""
        if self.key or self.depth >= MAX_LAYERS:
            return None
        spans = self._spans()
        return None if spans is None else [self.inner(span) for span in spans]

    def _spans(self) -> list[FieldSpan] | None:
        if self.place == ("cookie",):
            return forms.cookie_fields(self.value)
        if self.place == ("query",):
            return forms.url_fields(self.value)
        return self.document.fields if self.document else fields_of(self.value)

    def walk(self) -> Iterator["Field"]:
        """Yields the innermost values."""
        children = self.children()
        if children is None:
            yield self
            return
        for child in children:
            yield from child.walk()

    def locate(self, start: int, end: int) -> tuple[int, int, tuple[str, ...]]:
        """Turns a span of this value into a span of the outermost text.

        Also returns how the layers between the two spelled it, from the innermost outwards.
        """
        field, spellings = self, []
        while field.parent:
            piece = field.value[start:end]
            start, end = field._raw_span(start, end)
            if spelling := escapes.spelling(piece, field.raw[start:end], field.codec):
                spellings.append(spelling)
            start, end = start + field.start, end + field.start
            field = field.parent
        return start, end, tuple(spellings)

    def _raw_span(self, start: int, end: int) -> tuple[int, int]:
        """Turns a span of the decoded value into the same span of `raw`, in which escapes take more room."""
        if len(self.raw) == len(self.value):
            return start, end
        if self._to_raw_position is None:
            self._to_raw_position = escapes.offsets(self.raw, self.codec)
        return self._to_raw_position(start), self._to_raw_position(end)
