"""Multipart bodies. The boundary is read from the first line, so a nested one needs no header."""

import re
from collections.abc import Iterator

from samewire.bodies.values import Field, Tree, gather

OPENING = re.compile(r"(?:[^\n]{0,200}\n){0,3}?--([^\r\n]{1,70}?)[ \t]*\r?\n(?=[\w-]+:|\r?\n)")
_NAME = re.compile(r'(?i)[;\s]name=(?:"([^"]*)"|([^;\s]+))')
_BLANK_LINE = re.compile(r"\A\r?\n|\r?\n\r?\n")


def _parts(text: str) -> Iterator[tuple[str, tuple[int, int], tuple[int, int]]]:
    """The name of each part, and the spans of its head and content. A last part without its boundary counts."""
    opening = OPENING.match(text)
    if not opening:
        raise ValueError("no boundary")
    boundary = re.compile(rf"\r?\n--{re.escape(opening[1])}(--)?[ \t]*(?:\r?\n|\Z)")
    start = opening.end()
    if preamble := len(text[: opening.start(1) - 2].rstrip()):
        yield "#preamble", (0, 0), (0, preamble)
    while True:
        closing = boundary.search(text, start)
        end = closing.start() if closing else len(text)
        blank = _BLANK_LINE.search(text[start:end])
        head, content = (start + blank.start(), start + blank.end()) if blank else (start, start)
        name = _NAME.search(text, start, head)
        yield (name[1] or name[2] or "" if name else "part"), (start, head), (content, end)
        if not closing:
            yield "#unclosed", (end, end), (end, end)
            return
        start = closing.end()
        if closing[1]:
            if text[start:].strip():
                yield "#epilogue", (start, start), (start, len(text))
            return


def fields(text: str) -> list[Field]:
    return [field for name, head, content in _parts(text) for field in (Field((), *head), Field((name,), *content))]


def tree(text: str) -> Tree:
    members: list[tuple[str, Tree]] = []
    for name, head, content in _parts(text):
        lines = (line.partition(":") for line in text[slice(*head)].splitlines())
        members.append((f"{name}#headers", gather((key.lower(), value.strip()) for key, _, value in lines)))
        members.append((name, text[slice(*content)]))
    return gather(members)
