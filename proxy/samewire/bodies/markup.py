"""XML and HTML, through one scanner that keeps positions. No entity is ever defined or fetched.

XML is a tree of objects: `@name` is an attribute, and an element with nothing but text is a string. HTML is a flat
`Page` of tags and texts, because a changed wrapper should read as one changed tag and not as a replaced subtree.
"""

import re
from collections.abc import Iterator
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
_SPACE = re.compile(r"[ \t\r\n\f]+")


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
        if token.start() > position:
            yield Token("text", "", position, token.start())
        position = token.end()
        if not token["name"]:
            yield Token("note", "", *token.span(), "") if token["note"] else Token("text", "", *token.span("data"), "")
            continue
        name = token["name"].lower() if html else token["name"]
        yield Token("close" if token["end"] else "open", name, *token.span("attributes"))
        if token["end"]:
            continue
        if not html and token["attributes"].endswith("/"):
            yield Token("close", name, position, position)
        elif html and name in _RAW_END and (raw := _RAW_END[name].search(text, position)):
            yield Token("text", "", position, raw.start(), "html" if name == "textarea" else "")
            position = raw.start()
    if position < len(text):
        yield Token("text", "", position, len(text))


def _attributes(text: str, token: Token) -> Iterator[tuple[str, int, int]]:
    for found in _ATTRIBUTE.finditer(text, token.start, token.end):
        group = found.lastindex or 1
        yield found[1], *(found.span(group) if group > 1 else (found.end(), found.end()))


def _local(name: str) -> str:
    return name.rpartition(":")[2]


def xml_fields(text: str) -> list[Field]:
    xml_tree(text)
    found = []
    place: Place = ()
    owners = [-1, -1]
    for token in _scan(text, html=False):
        if token.kind == "open":
            place = (*place, _local(token.name))
            owners.append(token.start)
            for name, start, end in _attributes(text, token):
                found.append(Field((*place, "@" + _local(name)), start, end, "html", token.start))
            label = next((field for field in found[-9:] if field.owner == token.start and _is_label(field)), None)
            if label:  # <entry key="password">...</entry>
                place = (*place[:-1], text[label.start : label.end])
        elif token.kind == "close":
            place = place[:-1]
            owners.pop()
        elif content := text[token.start : token.end].strip():
            start = text.index(content, token.start)
            named = place if token.kind == "text" else ()
            found.append(Field(named, start, start + len(content), token.codec, owners[-2]))
    return found


def _is_label(field: Field) -> bool:
    return str(field.place[-1]).lower() in ("@name", "@key")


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
            given = [(key, decode(source[start:end], "html")) for key, start, end in _attributes(source, token)]
            inner = spaces | {key[6:]: value for key, value in given if key.partition(":")[0] == "xmlns"}
            own: list[tuple[str, Tree]] = [("@" + _local(k), v) for k, v in given if k.partition(":")[0] != "xmlns"]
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


def _walk(text: str) -> Iterator[tuple[Token, Place, dict[str, tuple[str, int, int]]]]:
    """Each token of a page with its place, and for a tag its attributes: the key of each one's place, and its span."""
    place: Place = (PAGE,)
    control = ""  # the name of the `select` or `textarea` that we are in
    for token in _scan(text, html=True):
        if token.kind == "open":
            spans = {name.lower(): (start, end) for name, start, end in reversed(list(_attributes(text, token)))}
            said = {name: text[slice(*spans[name])] for name in ("name", "id", "type") if name in spans}
            name = said.get("name") or said.get("id", "")
            control = name if token.name in ("select", "textarea") else control
            if said.get("type", "").lower() == "password" and "pass" not in name.lower():
                name = "password"
            named = {"content" if token.name == "meta" else "value": control if token.name == "option" else name}
            inner = (*place, token.name)
            yield token, inner, {key: (named.get(key) or f"@{key}", *spans[key]) for key in sorted(spans)}
            if token.name not in _VOID and place[-1] != token.name and len(place) < MAX_DEPTH:
                place = inner
        elif token.kind == "close":
            yield token, place, {}
            if token.name in place:
                place = place[: len(place) - 1 - place[::-1].index(token.name)]
        else:
            yield token, (*place, control if place[-1] == "textarea" and control else TEXT), {}


def html_fields(text: str) -> list[Field]:
    found = []
    for token, place, attributes in _walk(text):
        found += [Field((*place, key), start, end, "html") for key, start, end in attributes.values()]
        if token.kind in ("text", "note") and (content := text[token.start : token.end].strip()):
            start = text.index(content, token.start)
            found.append(Field(place, start, start + len(content), token.codec))
    return found


def html_tree(text: str) -> Page:
    """The order and quoting of attributes do not count, nor does white space outside `pre` and `textarea`."""
    page = Page()
    for token, place, attributes in _walk(text):
        if token.kind == "open":
            values = {name: decode(text[start:end], "html") for name, (_, start, end) in attributes.items()}
            page.append(
                Piece(place, token.name, values, next((k for k, _, _ in attributes.values() if k[0] != "@"), ""))
            )
        elif token.kind == "close":
            page.append(Piece(place, f"/{token.name}", {}, ""))
        else:
            content = decode(text[token.start : token.end], token.codec)
            if not {"pre", "textarea", "script", "style"}.intersection(place):
                content = _SPACE.sub(" ", content).strip(" ")
            if content:
                page.append(Piece(place, "", {}, content))
    return page
