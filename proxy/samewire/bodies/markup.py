"""XML and HTML, through one scanner that keeps positions. No entity is ever defined or fetched.

XML is a tree of objects: `@name` is an attribute, and an element with nothing but text is a string. HTML is a flat
`Page` of tags and texts, because a changed wrapper should read as one changed tag and not as a replaced subtree.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from samewire.bodies.escapes import decode
from samewire.bodies.values import MAX_DEPTH, ORDER, Field, Tree, gather
from samewire.model import tags
from samewire.model.places import PAGE, Place

TEXT = "#text"
_TOKEN = re.compile(
    r"<!\[CDATA\[(?P<data>.*?)(?:\]\]>|\Z)|(?P<note><!--.*?(?:-->|\Z)|<[!?][^<>]*+>)"
    rf"""|<(?!{tags.MARK})(?P<end>/?)(?P<name>[^\W\d][\w:.-]*+)"""
    rf"""(?P<attributes>(?:[^<>"']++|"[^"]*+"|'[^']*+'|{tags.PATTERN}){{0,400}}+)>""",
    re.S,
)
_ATTRIBUTE = re.compile(r"""([^\s=/"']++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S++)))?""")
_VOID = frozenset(
    ("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr")
)
_RAW_END = {name: re.compile(f"(?i)</{name}|\\Z") for name in ("script", "style", "textarea")}
_VERBATIM = frozenset(("pre", *_RAW_END))
_SPACE = re.compile(r"[ \t\r\n\f]{2,}|[\t\r\n\f]")


class Token(NamedTuple):
    kind: str  # open, close, text or note
    name: str
    start: int
    end: int
    codec: str = "html"


class Piece(NamedTuple):
    """A tag or a text of a page."""

    place: Place
    tag: str  # `a`, `/a`, or empty for text
    attributes: dict[str, str]
    text: str  # of a form control's tag: the name that its value goes by

    def __str__(self) -> str:
        attributes = "".join(f' {name}="{value}"' for name, value in self.attributes.items())
        return f"<{self.tag}{attributes}>" if self.tag else self.text


class Page(list[Piece]):
    pass


def _scan(text: str, html: bool) -> Iterator[Token]:
    """The span of an `open` token is that of its attributes."""
    position = 0
    while token := _TOKEN.search(text, position):
        start, end = token.span()
        if start > position:
            yield Token("text", "", position, start)
        position = end
        closing, name = token.group("end", "name")
        if not name:
            yield Token("note", "", start, end, "") if token["note"] else Token("text", "", *token.span("data"), "")
            continue
        start, name = token.end("name"), name.lower() if html else name
        yield Token("close" if closing else "open", name, start, end - 1)
        if closing:
            continue
        if not html and text[end - 2] == "/":
            yield Token("close", name, position, position)
        elif html and name in _RAW_END and (raw := _RAW_END[name].search(text, position)):
            yield Token("text", "", position, raw.start(), "html" if name == "textarea" else "")
            position = raw.start()
    if position < len(text):
        yield Token("text", "", position, len(text))


def _attributes(text: str, start: int, end: int) -> Iterator[tuple[str, int, int]]:
    for found in _ATTRIBUTE.finditer(text, start, end):
        group = found.lastindex or 1
        yield found[1], *(found.span(group) if group > 1 else (found.end(), found.end()))


def _local(name: str) -> str:
    return name.rpartition(":")[2] or name


def _qualified(name: str, spaces: dict[str, str]) -> str:
    """The value of `xsi:type` has a prefix too."""
    prefix, _, local = name.rpartition(":")
    return f"{{{spaces[prefix]}}}{local}" if prefix in spaces else name


def xml_fields(text: str) -> list[Field]:
    xml_tree(text)
    found = []
    place: Place = ()
    owners = [-1, -1]
    for token in _scan(text, html=False):
        if token.kind == "open":
            place = (*place, _local(token.name))
            owners.append(token.start)
            for name, start, end in _attributes(text, token.start, token.end):
                found.append(Field((*place, "@" + _local(name)), start, end, "html", token.start))
        elif token.kind == "close":
            place = place[:-1]
            owners.pop()
        elif span := _content(text, token):
            found.append(Field(place if token.kind == "text" else (), *span, token.codec, owners[-2]))
    return found


def _content(text: str, token: Token) -> tuple[int, int] | None:
    """Without white space around it. A comment loses its marks, or it would open to itself again and again."""
    start, content = token.start, text[token.start : token.end]
    if token.kind == "note":
        mark = 4 if content.startswith("<!--") else 2
        start, content = start + mark, content[mark:].removesuffix("-->")
    start += len(content) - len(content.lstrip())
    return (start, start + len(content)) if (content := content.strip()) else None


def xml_tree(text: str) -> Tree:
    """Prefixes do not count, but the namespaces that they stand for do."""
    stack: list[tuple[str, dict[str, str], list[tuple[str, Tree]]]] = [("", {}, [])]
    source = text.removeprefix("\ufeff")
    for token in _scan(source, html=False):
        name, spaces, members = stack[-1]
        if token.kind == "text":
            content = decode(source[token.start : token.end], token.codec)
            if members and members[-1][0] == TEXT:
                content = members.pop()[1] + content
            members.append((TEXT, content))
        elif token.kind == "open" and len(stack) <= MAX_DEPTH:
            given = [
                (key, decode(source[start:end], "html"))
                for key, start, end in _attributes(source, token.start, token.end)
            ]
            inner = spaces | {key[6:]: value for key, value in given if key.partition(":")[0] == "xmlns"}
            own: list[tuple[str, Tree]] = [
                ("@" + _local(key), _qualified(value, inner) if key.endswith(":type") else value)
                for key, value in given
                if key.partition(":")[0] != "xmlns"
            ]
            space = inner.get(token.name.rpartition(":")[0], "")
            if space != spaces.get(name.rpartition(":")[0], ""):
                own.append(("@xmlns", space))
            stack.append((token.name, inner, own))
        elif token.kind == "close" and token.name == name:
            stack.pop()
            stack[-1][2].append((_local(name), _element(members)))
        elif token.kind != "note":
            raise ValueError("not well-formed")
    root = _element(stack[0][2])
    if len(stack) > 1 or not isinstance(root, dict) or TEXT in root:
        raise ValueError("not well-formed")
    return root


def _element(members: list[tuple[str, Tree]]) -> Tree:
    if all(name == TEXT for name, _ in members):
        return members[0][1] if members else ""
    children = {name for name, _ in members if name[0] not in "@#"}
    members = [(name, value) for name, value in members if name != TEXT or not children or value.strip()]
    order = [name for name, _ in members if name[0] != "@"]
    return gather(members) | ({ORDER: tuple(order)} if len(set(order)) > 1 else {})


class _Tag(NamedTuple):
    spans: dict[str, tuple[int, int]]  # of its attributes' values
    values: dict[str, str]
    control: str  # the name that its value goes by


def _read_tag(attributes: str) -> _Tag:
    found = reversed(list(_attributes(attributes, 0, len(attributes))))  # of two with one name, the first counts
    spans = dict(sorted({name.lower(): (start, end) for name, start, end in found}.items()))
    values = {name: decode(attributes[start:end], "html") for name, (start, end) in spans.items()}
    control = values.get("name") or values.get("id", "")
    if values.get("type", "").lower() == "password" and "password" not in control.lower():
        control = "password"
    return _Tag(spans, values, control)


_read_short_tag = lru_cache(maxsize=8192)(_read_tag)  # pages repeat their tags, and each other's
_NO_TAG = _Tag({}, {}, "")


def _walk(text: str) -> Iterator[tuple[Token, Place, _Tag]]:
    place: Place = (PAGE,)
    control = ""  # the name of the `select` or `textarea` that we are in
    for token in _scan(text, html=True):
        kind, name, start, end, _ = token
        if kind == "open":
            tag = (_read_short_tag if end - start < 300 else _read_tag)(text[start:end])
            if name in ("select", "textarea"):
                control = tag.control
            inner = (*place, name)
            yield token, inner, tag._replace(control=control) if name == "option" else tag
            if name not in _VOID and place[-1] != name and len(place) < MAX_DEPTH:
                place = inner
        elif kind == "close":
            yield token, place, _NO_TAG
            if name == place[-1]:
                place = place[:-1]
            elif name in place:
                place = place[: len(place) - 1 - place[::-1].index(name)]
        else:
            yield token, (*place, control if place[-1] == "textarea" and control else TEXT), _NO_TAG


def key_of(element: str, attribute: str, control: str) -> str:
    """The last key of an attribute's place. The value of a form control goes by the control's name."""
    return control if control and attribute == ("content" if element == "meta" else "value") else f"@{attribute}"


def html_fields(text: str) -> list[Field]:
    found = []
    for token, place, tag in _walk(text):
        kind, name, start, _, codec = token
        for attribute, (first, last) in tag.spans.items():
            found.append(Field((*place, key_of(name, attribute, tag.control)), start + first, start + last, "html"))
        if kind in ("text", "note") and (span := _content(text, token)):
            found.append(Field(place, *span, codec))
    return found


def html_tree(text: str) -> Page:
    """The order and quoting of attributes do not count, nor does white space outside `pre` and `textarea`."""
    page = Page()
    for (kind, name, start, end, codec), place, tag in _walk(text):
        if name:
            page.append(Piece(place, name if kind == "open" else f"/{name}", tag.values, tag.control))
            continue
        content = decode(text[start:end], codec)
        if _VERBATIM.isdisjoint(place):
            content = _SPACE.sub(" ", content).strip(" ")
        if content:
            page.append(Piece(place, "", tag.values, content))
    return page
