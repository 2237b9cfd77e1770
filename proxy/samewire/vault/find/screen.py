"""Decides which parts of one event are decoded. The others stay closed, which is what makes redaction fast."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from samewire.bodies import pages
from samewire.bodies.excerpts import wanted_children
from samewire.bodies.formats import formats_for
from samewire.bodies.jsons import JSON
from samewire.bodies.layers import Field
from samewire.bodies.values import FieldSpan
from samewire.events.texts import CONTENT
from samewire.model.lazy import regex
from samewire.model.literals import holds
from samewire.model.places import Place
from samewire.rules import Redaction
from samewire.rules.redaction import Ruling
from samewire.vault.find.formats import pattern_set
from samewire.vault.find.memory import Memory
from samewire.vault.find.sieve import Scan
from samewire.vault.looks import Span

_SHORTEST_SCREENED = 64  # a shorter value is searched as fast as it is screened
_SHORT_TEXT = 256  # shorter texts are joined and searched together

_MOST_FIELDS = 500
_MARGIN = 200  # more of a secret than this is found in the closed part beside it
_LONGEST_TAG = 2000
_MEMBER = regex(r'(?P<before>[{,]\s*+)"(?P<name>[A-Za-z][\w.-]{0,20}+)"\s*+:\s*+"(?P<value>[^"\\]*+)"', re.ASCII)
_FIELD_TAG = regex(r"""(?i)<(?:input|meta)(?:\s++[\w-]{1,20}+(?:="[^"<]*+"|='[^'<]*+'|=[\w.-]++)?)++\s*+/?>""")

_UNCLOSED_QUOTE = r"""<[^\s<>"'/](?:[^<>"']|"[^"]*"|'[^']*')*(?:"[^"]*|'[^']*)$"""
_PLAIN_TEXTS = (
    (b"<!--", b"-->"),
    (b"<![cdata[", b"]]>"),
    (b"<script", b"</script"),
    (b"<style", b"</style"),
    (b"<textarea", b"</textarea"),
)
_OPENINGS = (*(re.escape(opening.decode()) for opening, _ in _PLAIN_TEXTS), _UNCLOSED_QUOTE)  # for RE2


class Screen:
    """At first it opens only what is suspect. If that was not enough, it opens more, and the search runs again."""

    def __init__(self, memory: Memory, short_secrets: list[str], from_peer: bool) -> None:
        self._memory, self._short_secrets = memory, short_secrets
        # The shortcut does not know a value's whole place, which a need names and a rule's path may select.
        self._allows_shortcut = not from_peer and not memory.redaction.exempts_by_path
        self.open_slots: set[int] = set()  # the texts of the event that are decoded whole
        self._taken_apart: set[Field] = set()  # all of whose text is in a child or in a closed part
        self._opens_known = False  # whether a part is opened for a known secret too
        self._closed: list[Scan] = []
        self._closed_short: list[str] = []
        self._scans: dict[str, Scan] = {}
        self._excerpt: Excerpt | None = None  # of the body, if the shortcut can read it

    def wants_header(self, name: str, value: str) -> bool:
        if self._memory.sieve.suspects_header(name, value):
            return True
        if self._opens_known and self._holds_known(Scan(value)):
            return True
        self._closed_short.append(value)
        return False

    def wants_body(self, body: Field) -> bool:
        """Does for the body what `wants` does. If the shortcut may read it, one search for secret names serves both."""
        if self._allows_shortcut:
            self._excerpt = excerpt_at(body, self._memory.sieve.spots(body.value), self._memory.redaction)
        if self._excerpt and self._excerpt.fields:
            return True
        if self._excerpt and self._excerpt.rest == body.value:
            self._scans.setdefault(body.value, Scan(body.value, has_no_spots=True))
        return self.wants(body.place, body.value)

    def wants(self, place: Place, text: str) -> bool:
        """Says that a text has to be decoded. If not, it is remembered as closed."""
        if self._memory.sieve.suspects_place(place):
            return True
        scan = self._scans.get(text)
        if scan is None:
            scan = self._scans[text] = Scan(text)
        return self._memory.sieve.suspects(scan) or self._wants_harmless(scan)

    def _wants_harmless(self, scan: Scan) -> bool:
        if self._opens_known and self._holds_known(scan):
            return True
        if len(scan.text) < _SHORT_TEXT:
            self._closed_short.append(scan.text)
        else:
            self._closed.append(scan)
        return False

    def children_of(self, field: Field) -> list[Field] | None:
        """Returns the values in the wanted parts of a field, or None if it is plain text."""
        if self._is_open(field) or self._needs_whole_places(field):
            return field.children()
        return self._by_shortcut(field) or wanted_children(field, self.wants)

    def _by_shortcut(self, field: Field) -> list[Field] | None:
        excerpt = self._excerpt
        if field.depth or field.slot != CONTENT or excerpt is None or not excerpt.fields:
            return None
        rest = Scan(excerpt.rest, has_no_spots=True)
        if self._memory.sieve.suspects(rest) or self._wants_harmless(rest):
            return None
        self._taken_apart.add(field)
        return [field.inner(span) for span in excerpt.fields]

    def across_values(self, layer: Field, children: list[Field]) -> list[Field]:
        """Returns the texts of a layer in which a known secret may reach from one value into the next."""
        if layer not in self._taken_apart:
            return [layer]
        are_quoted = all(layer.value[child.start - 1] in "\"'" for child in children)
        if are_quoted and not self._memory.store.index.has_quotes:
            return []
        start = max(min(child.start for child in children) - _MARGIN, 0)
        text = layer.value[start : max(child.start + len(child.raw) for child in children) + _MARGIN]
        return [Field(layer.slot, layer.place, text, parent=layer, start=start, raw=text)]

    def is_closed(self, field: Field) -> bool:
        """Says that a value inside a layer need not be searched."""
        if field.depth == 0 or len(field.value) < _SHORTEST_SCREENED or self._is_open(field):
            return False
        return not self.wants(field.place, field.value)

    def _is_open(self, field: Field) -> bool:
        """A header that is wanted at all is read whole, since its name may make any value in it secret."""
        return field.slot in self.open_slots or field.slot >= 0

    def _needs_whole_places(self, field: Field) -> bool:
        """A rule with a path may name an element of a page, and an excerpt does not know the elements round it."""
        keys = self._memory.redaction.path_keys
        return field.value.lstrip()[:1] == "<" and any(holds(field.value, f"<{key}") for key in keys)

    def open_for_known_secrets(self) -> bool:
        """Looks for known secrets in what was left closed. Returns whether there is one, which is opened next time."""
        scans = [Scan("\n".join(self._closed_short)), *self._closed]
        self._closed, self._closed_short = [], []
        if not self._memory.store.index and not self._short_secrets:
            return False
        if any(map(self._holds_known, scans)):
            self._opens_known = True
            return True
        return False

    def _holds_known(self, scan: Scan) -> bool:
        return scan.holds_known(self._memory.store.index, self._short_secrets)


class Excerpt(NamedTuple):
    fields: list[FieldSpan]  # their places lack the keys and elements above them
    rest: str  # all of the text that they do not cover


class _Fragment(NamedTuple):
    start: int
    end: int
    fields: list[FieldSpan]


def excerpt_at(body: Field, spots: Iterator[Span], redaction: Redaction) -> Excerpt | None:
    """Returns the members or tags in which the spots lie, or None if some spot needs its surroundings."""
    text = body.value
    likeliest = formats_for(text, body.document.media_type if body.document else "")[:1]
    if likeliest not in ((JSON,), (pages.HTML,)):
        return None
    is_json = likeliest == (JSON,)
    fields: list[FieldSpan] = []
    reached = 0
    for start, end in spots:
        if end <= reached:
            continue
        fragment = _member_at(text, start, redaction) if is_json else _tag_at(text, start, reached)
        if fragment is None or fragment.start < reached or fragment.end < end or len(fields) >= _MOST_FIELDS:
            return None
        fields += fragment.fields
        reached = fragment.end
    edges = sorted([0, len(text), *(edge for field in fields for edge in (field.start, field.end))])
    return Excerpt(fields, "\n".join([text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]))


def _member_at(text: str, spot: int, redaction: Redaction) -> _Fragment | None:
    """Returns the member of an object whose key has the spot, if that key alone makes its value secret."""
    opening = max(text.rfind(mark, max(spot - 100, 0), spot + 1) for mark in "{,")
    member = _MEMBER.match(text, opening) if opening >= 0 else None
    if not member or redaction.ruling(("body", member["name"]), member["name"]) is not Ruling.SECRET:
        return None
    value = FieldSpan((member["name"],), *member.span("value"), "json", owner=member.start())
    return _Fragment(member.end("before"), member.end(), [FieldSpan((), *member.span("name"), "json", key=True), value])


def _tag_at(text: str, spot: int, reached: int) -> _Fragment | None:
    """Returns the `input` or `meta` tag that has the spot. `reached` is where the tag before it ended."""
    opening = text.rfind("<", max(spot - _LONGEST_TAG, 0), spot + 1)
    tag = _FIELD_TAG.match(text, opening) if opening >= 0 else None
    if not tag or _ends_in_plain_text(text[reached:opening]):
        return None
    fields = [each._replace(start=each.start + opening, end=each.end + opening) for each in pages.fields(tag[0])]
    return _Fragment(opening, tag.end(), fields)


def _ends_in_plain_text(markup: str) -> bool:
    """Says that markup may end within an attribute, a comment or a script, where what looks like a tag is none."""
    data = markup.encode("ascii", "replace").lower()
    met = pattern_set(_OPENINGS).Match(data) or ()
    if _OPENINGS.index(_UNCLOSED_QUOTE) in met:
        return True
    return any(data.rfind(_PLAIN_TEXTS[number][0]) > data.rfind(_PLAIN_TEXTS[number][1]) for number in met)
