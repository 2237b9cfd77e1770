"""What XML and HTML share: a scanner that keeps positions, and a way to get redaction tags past a real parser.

The scanner is written by hand only because redaction must know where a value stands, also in broken markup. It is
lenient, so it never decides whether two documents are equal: expat and lexbor make the trees for that.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from samewire.model import tags
from samewire.model.lazy import regex

TEXT = "#text"  # the key of an element's text
UNDECODED_BYTE = regex("[\udc80-\udcff]")  # a byte that was no UTF-8

_OPENING = regex(rf"[\ufeff\s]*+<(?!{tags.MARK}|\w++://)(?:[!?]|[^\W\d][\w:.-]*+[\s/>])")  # not `<https://...>`
_TOKEN = regex(
    r"<!\[CDATA\[(?P<data>.*?)(?:\]\]>|\Z)"
    r"|(?P<comment><!--.*?(?:-->|\Z)|<[!?][^<>]*+>)"
    rf"|<(?!{tags.MARK})(?P<slash>/?)(?P<name>[^\W\d][\w:.-]*+)"
    rf"""(?:[^<>"']++|"[^"]*+"|'[^']*+'|{tags.PATTERN}){{0,400}}+>""",
    re.S,
)
_ATTRIBUTE = regex(r"""([^\s=/"']++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S++)))?""")
# In HTML, no tag counts inside these elements until they end.
_END_OF_RAW_TEXT = {name: regex(f"(?i)</{name}|\\Z") for name in ("script", "style", "textarea")}
_SHIELDED_TAG = regex(rf"\{{({tags.PATTERN[1:-1]})\}}")


class Token(NamedTuple):
    """A stretch of markup. The span of an opening tag is that of its attributes."""

    kind: Literal["open", "close", "text", "comment"]  # a declaration counts as a comment
    name: str
    start: int
    end: int
    codec: str = "html"


def begins_with_markup(text: str) -> bool:
    return bool(_OPENING.match(text))


def scan(text: str, *, html: bool) -> Iterator[Token]:
    """Yields the tokens of a text. An empty XML element yields an opening and a closing one."""
    position = 0
    while found := _TOKEN.search(text, position):
        start, end = found.span()
        if start > position:
            yield Token("text", "", position, start)
        position = end
        slash, name = found.group("slash", "name")
        if not name:
            yield _comment_or_data(found)
            continue
        if html:
            name = name.lower()
        yield Token("close" if slash else "open", name, found.end("name"), end - 1)
        if slash:
            continue
        if not html and text[end - 2] == "/":
            yield Token("close", name, end, end)
        elif html and name in _END_OF_RAW_TEXT:
            raw_text = _raw_text(text, name, end)
            position = raw_text.end
            yield raw_text
    if position < len(text):
        yield Token("text", "", position, len(text))


def _comment_or_data(found: re.Match[str]) -> Token:
    """Returns the token of a comment or a CDATA section. It has no codec, since nothing is escaped in those."""
    return Token("comment", "", *found.span(), "") if found["comment"] else Token("text", "", *found.span("data"), "")


def _raw_text(text: str, element: str, start: int) -> Token:
    """Returns the whole content of an element such as `script` as one text."""
    closing = _END_OF_RAW_TEXT[element].search(text, start)
    assert closing, "the pattern also matches the end of the text"
    return Token("text", "", start, closing.start(), "html" if element == "textarea" else "")


def attribute_spans(text: str, start: int, end: int) -> Iterator[tuple[str, int, int]]:
    """Yields the name of each attribute in an opening tag, and the span of its value without quotes."""
    for found in _ATTRIBUTE.finditer(text, start, end):
        if found.lastindex in (2, 3, 4):
            yield found[1], *found.span(found.lastindex)
        else:
            yield found[1], found.end(), found.end()


def content_span(text: str, token: Token) -> tuple[int, int] | None:
    """Returns the span of a text or a comment without the white space round it, or None if it is blank."""
    start, content = token.start, text[token.start : token.end]
    if token.kind == "comment":  # with its marks, it would be read as markup again and again
        mark = len("<!--") if content.startswith("<!--") else len("<!")
        start, content = start + mark, content[mark:].removesuffix("-->")
    start += len(content) - len(content.lstrip())
    content = content.strip()
    return (start, start + len(content)) if content else None


def shield_tags(text: str) -> str:
    """Gives redaction tags curly brackets, so that a parser does not take them for elements."""
    return tags.TAG.sub(lambda tag: f"{{{tag[0][1:-1]}}}", text) if tags.MARK in text else text


def unshield_tags(value: str) -> str:
    return _SHIELDED_TAG.sub(r"<\1>", value) if tags.MARK in value else value
