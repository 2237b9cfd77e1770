"""Reads a body by the spots where it has a secret name, without reading its structure at all.

The commonest body with a secret is JSON with `"token": "..."`, or a page with `<input name="csrf_token" ...>`. Such a
member or tag says all by itself. If every spot is one of these, only they are decoded.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from samewire.bodies import pages
from samewire.bodies.layers import Field
from samewire.bodies.values import FieldSpan
from samewire.model.lazy import regex
from samewire.rules import Redaction
from samewire.rules.redaction import Ruling
from samewire.vault.looks import Span

_MOST_SPOTS = 200
_LONGEST_TAG = 2000
_JSON_OPENING = regex(r"\s*+[\[{]")
_MEMBER = regex(r'(?P<before>[{,]\s*+)"(?P<name>[A-Za-z][\w.-]{0,20}+)"\s*+:\s*+"(?P<value>[^"\\]*+)"', re.ASCII)
_FIELD_TAG = regex(r"""(?i)<(?:input|meta)(?:\s++[\w-]{1,20}+(?:="[^"<]*+"|='[^'<]*+'|=[\w.-]++)?)++\s*+/?>""")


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
    if _JSON_OPENING.match(text):
        is_json = True
    elif body.document and pages.recognises(text, body.document.media_type):
        is_json = False
    else:
        return None
    fields: list[FieldSpan] = []
    rest: list[str] = []
    reached = 0
    for start, end in spots:
        if end <= reached:
            continue
        fragment = _member_at(text, start, redaction) if is_json else _tag_at(text, start)
        if fragment is None or fragment.start < reached or fragment.end < end or len(rest) == _MOST_SPOTS:
            return None
        fields += fragment.fields
        rest.append(text[reached : fragment.start])
        reached = fragment.end
    return Excerpt(fields, "\n".join([*rest, text[reached:]]))


def _member_at(text: str, spot: int, redaction: Redaction) -> _Fragment | None:
    """Returns the member of an object whose key has the spot, if that key alone makes its value secret."""
    opening = max(text.rfind(mark, max(spot - 100, 0), spot + 1) for mark in "{,")
    member = _MEMBER.match(text, opening) if opening >= 0 else None
    if not member or redaction.ruling(("body", member["name"]), member["name"]) is not Ruling.SECRET:
        return None
    value = FieldSpan((member["name"],), *member.span("value"), "json", owner=member.start())
    return _Fragment(member.end("before"), member.end(), [FieldSpan((), *member.span("name"), "json", key=True), value])


def _tag_at(text: str, spot: int) -> _Fragment | None:
    opening = text.rfind("<", max(spot - _LONGEST_TAG, 0), spot + 1)
    tag = _FIELD_TAG.match(text, opening) if opening >= 0 else None
    if not tag or text.rfind("<script", 0, opening) > text.rfind("</script", 0, opening):
        return None  # within a script, what looks like a tag is only text
    fields = [each._replace(start=each.start + opening, end=each.end + opening) for each in pages.fields(tag[0])]
    return _Fragment(opening, tag.end(), fields)
