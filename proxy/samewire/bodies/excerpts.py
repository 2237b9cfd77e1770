"""Finds the fields in only those parts of a large JSON text or HTML page that a caller wants.

Most of a large body holds nothing to redact. Making a field costs a hundred times what it costs C to step over its
text. So a body is cut into parts, the caller looks at the raw text of each, and only the wanted parts are read.
"""

import re
from collections.abc import Callable, Iterator

import msgspec

from samewire.bodies.escapes import decode
from samewire.bodies.formats import formats_for
from samewire.bodies.jsons import JSON
from samewire.bodies.layers import MAX_LAYERS, Field
from samewire.bodies.pages import HTML
from samewire.bodies.pages import fields as page_fields
from samewire.bodies.values import FieldSpan
from samewire.model import tags
from samewire.model.lazy import regex
from samewire.model.places import Place

Wanted = Callable[[Place, str], bool]  # given the place and the raw text of a part, says whether to read it

_SHORTEST_TEXT = 200  # a shorter one is read whole
_DEEPEST = 12  # a wanted part is stepped over once for each level above it, so a deeper text is read whole
_ITEMS_IN_A_PART = 32


def wanted_children(field: Field, wanted: Wanted) -> list[Field] | None:
    """Returns what `field.children()` would, but may leave out the parts that are not wanted.

    In a page, the places of the children lack the elements that were opened before their part.
    """
    has_its_own_format = field.place in (("query",), ("cookie",))
    if len(field.value) < _SHORTEST_TEXT or has_its_own_format or field.key or field.depth >= MAX_LAYERS:
        return field.children()
    formats = formats_for(field.value, field.document.media_type if field.document else "")
    if formats[:1] == (HTML,):
        return [field.inner(span) for span in _wanted_page_fields(field.value, field.place, wanted)]
    if formats[:1] == (JSON,):
        try:
            return [field.inner(span) for span in _JsonReader(field.value, field.place, wanted).read()]
        except (ValueError, msgspec.DecodeError, RecursionError):
            pass  # the full reader is more lenient, and knows what else the text can be
    return field.children()


_STRING = r'"(?P<string>(?:[^"\\]++|\\.)*+)"'
_KEY = regex(rf"[\s,]*+{_STRING}\s*+:\s*+")
_SCALAR = regex(rf"{_STRING}|(?P<number>-?[0-9][0-9.eE+-]*+)|[a-z]++")
_CODECS = {"string": "json", "number": "bare"}
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])


class _JsonReader:
    """Reads the wanted objects and lists. Every scalar of a wanted object is read, since one may label another."""

    def __init__(self, text: str, outer_place: Place, wanted: Wanted) -> None:
        self._text, self._outer_place, self._wanted = text, outer_place, wanted
        self._data = text.encode("ascii", "replace")  # for msgspec, with one byte for each character
        self._fields: list[FieldSpan] = []

    def read(self) -> list[FieldSpan]:
        start = len(self._text) - len(self._text.lstrip())
        self._read_container((), start, len(self._text))
        return self._fields

    def _read_container(self, place: Place, start: int, end: int) -> None:
        if len(place) > _DEEPEST:
            raise ValueError("nested too deep")
        data = memoryview(self._data)[start:end]
        if self._text[start] == "{":
            self._read_object(place, start, _MEMBERS.decode(data))
        else:
            self._read_list(place, start, _ITEMS.decode(data))

    def _read_object(self, place: Place, start: int, members: dict[str, msgspec.Raw]) -> None:
        position = start + 1
        while key := _KEY.match(self._text, position):
            first, last = key.span("string")
            self._fields.append(FieldSpan(place, first, last, "json", key=True))
            position = key.end()
            end = 0
            if self._text[position] in "[{":
                raw = members[decode(self._data[first:last].decode(), "json")]
                if not self._data.startswith(raw, position):
                    raise ValueError("a key is repeated, and msgspec has kept only its last value")
                end = position + len(raw)
            position = self._read_value((*place, decode(key["string"], "json")), position, end, start)

    def _read_list(self, place: Place, start: int, items: list[msgspec.Raw]) -> None:
        spans = []
        end = start + 1
        for item in items:
            begin = self._data.index(item, end)
            end = begin + len(item)
            spans.append((begin, end))
        for first in range(0, len(spans), _ITEMS_IN_A_PART):
            part = spans[first : first + _ITEMS_IN_A_PART]
            if len(part) == len(spans) or self._is_wanted(place, part[0][0], part[-1][1]):
                for index, (begin, end) in enumerate(part, first):
                    self._read_value((*place, index), begin, end, start)

    def _read_value(self, place: Place, start: int, end: int, owner: int) -> int:
        """Returns where the value ends. `end` need only be right for an object or a list."""
        scalar = _SCALAR.match(self._text, start)
        if scalar:
            if kind := scalar.lastgroup:
                self._fields.append(FieldSpan(place, *scalar.span(kind), _CODECS[kind], owner))
            return scalar.end()
        if self._is_wanted(place, start, end):
            self._read_container(place, start, end)
        return end

    def _is_wanted(self, place: Place, start: int, end: int) -> bool:
        return self._wanted(self._outer_place + place, self._text[start:end])


# A page can be cut before any unit: a tag, a comment or a whole element whose content needs its opening tag, each with
# the text that follows it.
_UNIT = rf"""
    (?: < (?: (?=[sStT]) (?i: script\b .*? (?:</script|\Z) | style\b .*? (?:</style|\Z)
                            | select\b .*? (?:</select|\Z) | textarea\b .*? (?:</textarea|\Z) ) [^<>]*+ >?
            | !-- .*? (?:-->|\Z)
            | !\[CDATA\[ .*? (?:\]\]>|\Z)
            | [^<>"']*+ (?: (?: "[^"]*+" | '[^']*+' | {tags.PATTERN} ) [^<>"']*+ ){{0,400}}+ >
            | )
      | [^<] )
    [^<]*+ (?: < (?: (?![A-Za-z/!?]) | (?={tags.MARK}) ) [^<]*+ )*+
"""
_LARGE_PART, _SMALL_PART = (regex(rf"(?:{_UNIT}){{1,{units}}}+", re.S | re.X) for units in (96, 8))


def _wanted_page_fields(text: str, place: Place, wanted: Wanted) -> Iterator[FieldSpan]:
    for large in _LARGE_PART.finditer(text):
        if not wanted(place, large[0]):
            continue
        for small in _SMALL_PART.finditer(text, *large.span()):
            if wanted(place, small[0]):
                offset = small.start()
                for span in page_fields(small[0]):
                    yield span._replace(start=span.start + offset, end=span.end + offset)
