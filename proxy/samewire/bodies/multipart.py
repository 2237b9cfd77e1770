"""Multipart bodies. The boundary is read from the first line, so a nested one needs no header.

The parts are found by hand, because redaction must know where each stands, and the `email` package does not say.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from samewire.bodies import headers
from samewire.bodies.values import FieldSpan, Format, Tree, gather
from samewire.model.lazy import regex

Span = tuple[int, int]

# Up to three lines of preamble, the first boundary, and then a header or an empty line.
_OPENING = regex(r"(?:[^\n]{0,200}\n){0,3}?--(?P<boundary>[^\r\n]{1,70}?)[ \t]*\r?\n(?=[\w-]+:|\r?\n)")
_FIELD_NAME = regex(r'(?i)[;\s]name=(?:"([^"]*)"|([^;\s]+))')
_BLANK_LINE = regex(r"\A\r?\n|\r?\n\r?\n")


class _BodyPart(NamedTuple):
    name: str  # that of a form's field, or `part`; what is no real part has a name that begins with `#`
    head: Span
    content: Span


def recognises(text: str, media_type: str) -> bool:
    return "multipart" in media_type or (text.lstrip().startswith("-") and bool(_OPENING.match(text)))


def uses_boundary(text: str, boundary: str) -> bool:
    """Says that a client which was told this boundary finds a part."""
    return bool(boundary and re.search(rf"(?m)^--{re.escape(boundary)}(?:--)?[ \t]*\r?$", text))


def _parts(text: str) -> Iterator[_BodyPart]:
    """Yields the parts of a body, and any text before the first boundary or after the last."""
    opening = _OPENING.match(text)
    if not opening:
        raise ValueError("no boundary")
    preamble = text[: opening.start("boundary") - len("--")].rstrip()
    if preamble:
        yield _BodyPart("#preamble", (0, 0), (0, len(preamble)))
    delimiter = re.compile(rf"\r?\n--{re.escape(opening['boundary'])}(?P<last>--)?[ \t]*(?:\r?\n|\Z)")
    start = opening.end()
    while found := delimiter.search(text, start):
        yield _part(text, start, found.start())
        start = found.end()
        if found["last"]:
            if text[start:].strip():
                yield _BodyPart("#epilogue", (start, start), (start, len(text)))
            return
    end = len(text)
    yield _part(text, start, end)
    yield _BodyPart("#unclosed", (end, end), (end, end))


def _part(text: str, start: int, end: int) -> _BodyPart:
    """Splits the text between two boundaries into headers and content, and finds the part's name."""
    blank_line = _BLANK_LINE.search(text[start:end])
    if not blank_line:
        return _BodyPart("part", (start, start), (start, end))
    head = (start, start + blank_line.start())
    named = _FIELD_NAME.search(text, *head)
    name = (named[1] or named[2] or "") if named else "part"
    return _BodyPart(name, head, (start + blank_line.end(), end))


def fields(text: str) -> list[FieldSpan]:
    found = []
    for part in _parts(text):
        found += [FieldSpan((), *part.head), FieldSpan((part.name,), *part.content)]
    return found


def tree(text: str) -> Tree:
    members: list[tuple[str, Tree]] = []
    for part in _parts(text):
        members.append((f"{part.name}#headers", headers.comparable_block(text[slice(*part.head)])))
        members.append((part.name, text[slice(*part.content)]))
    return gather(members)


MULTIPART = Format("multipart", tree, fields)
