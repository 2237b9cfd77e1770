"""JSON behind a prefix or between separators, and commands with headers, as protocols on a WebSocket frame them.

`42["join", {}]` is read as the frame `42`, the JSON, and an empty frame. The frames are compared as they stand.
"""

from collections.abc import Iterator

from samewire.bodies import jsons
from samewire.bodies.values import FieldSpan, Format, Tree, gather
from samewire.model.lazy import regex

# Digits, marks, one or two letters, and a channel such as `/chat,`. A longer word may be the name of a secret, as in
# `password:Tulip[1]`, and must stay in one text with its value.
_CODE = r'(?:/[^\s,\[{"]{1,200}+,|[^\sA-Za-z\[{"<=]|[A-Za-z]{1,2}+(?![A-Za-z])){0,60}+'
_SCRIPT = r'[^\[{"<\n\x1e]{1,200}+(?<=[(;])'  # `callback(` or `while(1);`
_BINARY = r'(?s:[\0-\x08].{0,200}?)\0\w{0,30}(?=\{")'  # lengths or offsets, in which any byte may stand, and a name
_PREFIX = rf"(?:{_BINARY}|{_SCRIPT}|{_CODE}|[A-Z]{{3,10}} )\s{{0,9}}+(?=[\[{{])"
_OPENING = regex(rf'\s*+(?:{_PREFIX}|{_CODE}["\r\n\x1e])')
_UP_TO_JSON = regex(rf"(?:[^\n\x1e]*+[\n\x1e])*?{_PREFIX}")
_AFTER_JSON = regex(rf" *+{_CODE} *+(?:[\r\n\x1e\[{{]|\Z)")

_COMMAND = regex(
    r"(?s)[\r\n]*+(?P<command>[A-Z]{3,12}+)\r?\n(?P<headers>(?:[^:\r\n]++:[^\r\n]*+\r?\n)*+)\r?\n"
    r"(?P<body>[^\0]*+)\0(?P<rest>.*)"
)
_HEADER = regex(r"(?P<name>[^:\r\n]++):(?P<value>[^\r\n]*+)")
# A command may do without this header. A line ends in an escape where the command stands in a JSON string.
COMMAND_LENGTH = regex(r"((?:\A|\[\"|\",\")[A-Z]{3,12}+(?:(?:\n|\\n)[^\n\\]++)*?)(?:\n|\\n)content-length:\d++")


def recognises(text: str, media_type: str) -> bool:
    return ("{" in text or "[" in text) and bool(_OPENING.match(text))


def _pieces(text: str) -> Iterator[tuple[FieldSpan, Tree]]:
    """Yields frames and JSON in turn. A line or a record that holds no JSON is part of a frame."""
    position = 0
    while frame := _UP_TO_JSON.match(text, position):
        value, end = jsons.tree_at(text, frame.end())
        if not _AFTER_JSON.match(text, end):
            raise ValueError("brackets within other text")
        yield FieldSpan(("#frame",), *frame.span()), frame[0]
        yield FieldSpan(("json",), frame.end(), end), value
        position = end
    if not position:
        raise ValueError("no JSON")
    yield FieldSpan(("#frame",), position, len(text)), text[position:]


def _tree(text: str) -> Tree:
    return gather((str(span.place[0]), value) for span, value in _pieces(text))


def is_command(text: str, media_type: str) -> bool:
    """Says that a text is a word in capitals, headers, an empty line, a body and a NUL."""
    return bool(_COMMAND.match(text))


def _command_fields(text: str) -> list[FieldSpan]:
    found = _COMMAND.match(text)
    assert found, "the table asks `is_command` first"
    command, *rest = (FieldSpan((f"#{part}",), *found.span(part)) for part in ("command", "body", "rest"))
    headers = _HEADER.finditer(text, *found.span("headers"))
    return [command, *(FieldSpan((header["name"],), *header.span("value")) for header in headers), *rest]


def _command_tree(text: str) -> Tree:
    """The header `content-length` is left out, as it is in HTTP."""
    spans = (span for span in _command_fields(text) if span.place != ("content-length",))
    return gather((str(span.place[0]), text[span.start : span.end]) for span in spans)


FRAMED_JSON = Format("framed JSON", _tree, lambda text: [span for span, _ in _pieces(text)])
COMMAND = Format("command", _command_tree, _command_fields)
