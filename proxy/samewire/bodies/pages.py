"""HTML, as a browser reads it.

The tree is a flat `Page` of tags and texts, so that a changed wrapper reads as one changed tag, and not as a replaced
subtree. The order of attributes and classes does not count, nor do quotes, or space that a browser would not show.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from samewire.bodies import markup
from samewire.bodies.escapes import decode
from samewire.bodies.markup import TEXT, Token
from samewire.bodies.values import MAX_DEPTH, FieldSpan, Format
from samewire.model.lazy import regex
from samewire.model.places import PAGE, Place

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VOID = _names("area base br col embed hr img input link meta source track wbr")
_MAY_BE_EMPTY = _VOID | _names("circle ellipse line path polygon polyline rect stop use")  # SVG writes `<path/>`
_END_IS_OPTIONAL = _names("dd dt li option p td th tr")
NEEDS_NO_END = _MAY_BE_EMPTY | _END_IS_OPTIONAL
_START_IS_OPTIONAL = ("html", "head", "body", "tbody", "colgroup")
_KEEPS_SPACE = _names("listing pre script style textarea xmp")
_SHOWN_AS_A_WORD = _names("audio button canvas embed iframe img input meter object progress select svg textarea video")
_BREAKS_THE_LINE = _names(
    "address article aside blockquote body br caption center col colgroup dd details dialog div dl dt fieldset"
    " figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hgroup hr html legend li main menu nav ol optgroup"
    " option p pre search section summary table tbody td tfoot th thead title tr ul"
)

_PAGE_TAG = regex(r"(?i)<(?:!doctype html|html|body|form|input|meta)\b")
_XML_OPENING = regex(r"[\ufeff\s]*+<(?:\?xml|[A-Z][a-z]|[^>]{0,200}\sxmlns)")
_TABLE_PART = regex(r"(?i)(?:\s++|<!--.*?-->)*+<(?:caption|col|colgroup|tbody|td|tfoot|th|thead|tr)[\s>]")
_ROW_OR_CELL = regex(r"(?i)<t[rdh][\s>]")
_WHOLE_PAGE_OR_TABLE = regex(r"(?i)<(?:!doctype|html|body|table|template)\b")
_TAG_NAME = regex(r"<(/?)([A-Za-z][\w-]*+)")
_WHITE_SPACE = regex(r"[ \t\r\n\f]{2,}|[\t\r\n\f]")
_DEEPEST_NESTING = 5000  # the time that lexbor takes grows with the square of the depth

# Lexbor would drop bytes that are no UTF-8, so they pass through it as private characters.
_TO_PRIVATE = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_FROM_PRIVATE = {private: surrogate for surrogate, private in _TO_PRIVATE.items()}

# What stands between a word and the one before it. It is empty at the start of a line, and for what is no word.
Spacing = Literal["", "space", "nothing"]


class Piece(NamedTuple):
    """A tag, a text or a comment of a page."""

    place: Place
    tag: str  # such as `a` or `/a`; it is empty for a text and a comment
    attributes: dict[str, str]
    text: str  # without white space round it; of a form control's tag, the name that its value goes by
    spacing: Spacing = ""
    comment: bool = False  # a doctype counts as one

    def __str__(self) -> str:
        attributes = "".join(f' {name}="{value}"' for name, value in self.attributes.items())
        return f"<{self.tag}{attributes}>" if self.tag else self.text

    def is_laid_out_like(self, other: Piece) -> bool:
        """Says that two pieces which read the same have not gained or lost an escape, or a space before them."""
        if (self.tag, self.comment) != (other.tag, other.comment):
            return False
        return self.spacing == other.spacing or not self.spacing or not other.spacing

    def source(self) -> str:
        """Writes the piece for a report on its layout: with a space before it, if it has one, and with `<` escaped."""
        written = str(self) if self.tag or self.comment else self.text.replace("<", "&lt;")
        return f" {written}" if self.spacing == "space" else written


class Page(list[Piece]):
    """The pieces of a page, in order."""


def recognises(text: str, media_type: str) -> bool:
    if not markup.begins_with_markup(text):
        return "html" in media_type and "</" in text
    has_page_tag = bool(_PAGE_TAG.search(text, 0, 1000))
    if "html" in media_type:
        return has_page_tag or not _XML_OPENING.match(text)  # servers label any text as HTML
    return has_page_tag and "xml" not in media_type


def key_of(element: str, attribute: str, control: str) -> str:
    """Returns the last key of an attribute's place. The value of a form control goes by the control's name."""
    holds_the_value = attribute == ("content" if element == "meta" else "value")
    return control if control and holds_the_value else f"@{attribute}"


def _control_name(attributes: dict[str, str]) -> str:
    """Returns the name that a form control's value goes by. That of a password field always says `password`."""
    name = attributes.get("name") or attributes.get("id", "")
    if attributes.get("type", "").lower() == "password" and "password" not in name.lower():
        return "password"
    return name


def tree(text: str) -> Page:
    """Parses a page, or a snippet of one. Raises ValueError where the parser would lose some of it."""
    from selectolax.lexbor import LexborHTMLParser

    _refuse_deep_nesting(text)
    source = markup.shield_tags(text.removeprefix("\ufeff"))
    builder = _PageBuilder(source)
    if builder.has_undecoded_bytes:
        source = source.translate(_TO_PRIVATE)
    if _TABLE_PART.match(source):  # in a whole document, rows outside a table would be dropped
        builder.add_all(LexborHTMLParser(source, is_fragment=True, fragment_tag="template").root)
    elif not _WHOLE_PAGE_OR_TABLE.search(source) and _ROW_OR_CELL.search(source):
        raise ValueError("a snippet has rows that the parser would drop, though a script may place them")
    else:
        root = LexborHTMLParser(source).root
        assert root and root.parent, "every document gets an html element"
        builder.add_all(root.parent.first_child)
    return builder.page


def _refuse_deep_nesting(text: str) -> None:
    """Raises ValueError for a page that would take the parser too long."""
    if text.count("<") <= _DEEPEST_NESTING:
        return
    depth = 0
    for slash, name in _TAG_NAME.findall(text):
        if name.lower() not in NEEDS_NO_END:
            depth = max(depth - 1, 0) if slash else depth + 1
            if depth > _DEEPEST_NESTING:
                raise ValueError("nested too deep")


class _Element(NamedTuple):
    """An element that the builder is inside of."""

    name: str
    place: Place
    control: str  # the name of the `select` or `textarea` that it is, or is in
    keeps_space: bool
    next_node: LexborNode | None  # where to go on after it


class _PageBuilder:
    """Flattens lexbor's nodes into a page."""

    def __init__(self, source: str) -> None:
        self.page = Page()
        self.has_undecoded_bytes = not source.isascii() and bool(markup.UNDECODED_BYTE.search(source))
        lower_case = source.lower()
        # The parser adds these. They stay out of places, because the author of a rule does not see them in the page.
        self._implied = {name for name in _START_IS_OPTIONAL if f"<{name}" not in lower_case}
        self._stack = [_Element("", (PAGE,), "", False, None)]
        self._spacing: Spacing = ""  # what the next word will have before it

    def add_all(self, node: LexborNode | None) -> None:
        """Adds a node, what it holds and what follows it. It does not recurse, since pages can be deep."""
        while node is not None or len(self._stack) > 1:
            if node is None:
                node = self._close()
            elif node.is_element_node:
                node = self._open(node)
            else:
                self._add_content(node)
                node = node.next

    def _open(self, node: LexborNode) -> LexborNode | None:
        """Adds an opening tag, and returns the node to go on with."""
        parent, name = self._stack[-1], (node.tag or "").lower()
        attributes, control = self._attributes(node, name)
        place = parent.place
        if name not in self._implied and len(place) <= MAX_DEPTH:
            place = (*place, name)
        self.page.append(Piece(place, name, attributes, control, self._pass_opening_tag(name, attributes)))
        child = _template_content(node) if name == "template" else node.first_child
        if child is None and name in _MAY_BE_EMPTY:
            return node.next
        if name in _SHOWN_AS_A_WORD:
            self._spacing = ""
        inner_control = control if name in ("select", "textarea") else parent.control
        self._stack.append(_Element(name, place, inner_control, parent.keeps_space or name in _KEEPS_SPACE, node.next))
        return child

    def _attributes(self, node: LexborNode, name: str) -> tuple[dict[str, str], str]:
        """Returns an element's attributes, and the name that its value goes by."""
        given = node.attributes
        if not given:
            return {}, ""
        attributes = {self._restore(key).lower(): self._restore(given[key] or "") for key in sorted(given)}
        if " " in attributes.get("class", ""):
            attributes["class"] = " ".join(sorted(attributes["class"].split()))
        return attributes, self._stack[-1].control if name == "option" else _control_name(attributes)

    def _pass_opening_tag(self, name: str, attributes: dict[str, str]) -> Spacing:
        """Notes whether a tag breaks the line. For an inline one such as `img`, returns the spacing before it."""
        spacing = self._spacing
        if name in _BREAKS_THE_LINE:
            self._spacing = ""
        elif name in _SHOWN_AS_A_WORD and attributes.get("type", "").lower() != "hidden":
            self._spacing = "nothing"
            return spacing
        return ""

    def _close(self) -> LexborNode | None:
        """Adds the closing tag of the innermost open element, and returns the node to go on with."""
        element = self._stack.pop()
        self.page.append(Piece(element.place, f"/{element.name}", {}, ""))
        if element.name in _BREAKS_THE_LINE:
            self._spacing = ""
        elif element.name in _SHOWN_AS_A_WORD:
            self._spacing = "nothing"
        return element.next_node

    def _add_content(self, node: LexborNode) -> None:
        """Adds a text or a comment. Runs of white space become one space, but not inside `pre` and its like."""
        parent = self._stack[-1]
        place = (*parent.place, parent.control if parent.name == "textarea" and parent.control else TEXT)
        is_text = node.is_text_node
        content = self._restore((node.text_content if is_text else node.html) or "")
        if not parent.keeps_space:
            content = _WHITE_SPACE.sub(" ", content)
        if not is_text:
            self.page.append(Piece(place, "", {}, content, comment=True))
        elif parent.keeps_space:
            self.page.append(Piece(place, "", {}, content))
        else:
            self._add_words(place, content)

    def _add_words(self, place: Place, content: str) -> None:
        if content.startswith(" ") and self._spacing:
            self._spacing = "space"
        if words := content.strip(" "):
            self.page.append(Piece(place, "", {}, words, self._spacing))
            self._spacing = "space" if content.endswith(" ") else "nothing"

    def _restore(self, value: str) -> str:
        """Undoes what was done to get the source through the parser."""
        return markup.unshield_tags(value.translate(_FROM_PRIVATE) if self.has_undecoded_bytes else value)


def _template_content(template: LexborNode) -> LexborNode | None:
    """Returns the first node in a `template`. The parser keeps those nodes in a fragment, and not as children."""
    fragments = template.template_fragments()
    return fragments[0].first_child if fragments else template.first_child


def fields(text: str) -> list[FieldSpan]:
    """Returns where each attribute value, text and comment of a page stands."""
    found: list[FieldSpan] = []
    control = ""  # the name of the latest `select` or `textarea`
    for token, place in _placed_tokens(text):
        if token.kind == "open":
            spans, name = _read_attributes(text[token.start : token.end])
            if token.name in ("select", "textarea"):
                control = name
            elif token.name == "option":
                name = control
            for attribute, (start, end) in spans.items():
                key = key_of(token.name, attribute, name)
                owner = token.start if key.startswith("@") else -1  # named controls go together, as a form sends them
                found.append(FieldSpan((*place, key), token.start + start, token.start + end, "html", owner))
        elif span := markup.content_span(text, token):
            key = control if place[-1] == "textarea" and control else TEXT
            found.append(FieldSpan((*place, key), *span, token.codec))
    return found


def _read_attributes(text: str) -> tuple[dict[str, tuple[int, int]], str]:
    """Returns where the value of each attribute stands, and the name that the tag's value goes by."""
    if not text:
        return {}, ""
    spans: dict[str, tuple[int, int]] = {}
    for name, start, end in markup.attribute_spans(text, 0, len(text)):
        spans.setdefault(name.lower(), (start, end))  # of two with one name, a browser takes the first
    naming = {key: decode(text[slice(*spans[key])], "html") for key in spans if key in ("name", "id", "type")}
    return dict(sorted(spans.items())), _control_name(naming)


def _placed_tokens(text: str) -> Iterator[tuple[Token, Place]]:
    """Yields opening tags with their own place, and texts and comments with the place of the element round them."""
    place: Place = (PAGE,)
    for token in markup.scan(text, html=True):
        kind, name = token.kind, token.name
        if kind == "open":
            inner = (*place, name)
            yield token, inner
            follows_its_like = name == place[-1] and name in _END_IS_OPTIONAL
            if name not in _VOID and not follows_its_like and len(place) < MAX_DEPTH:
                place = inner
        elif kind != "close":
            yield token, place
        elif name == place[-1]:
            place = place[:-1]
        elif name in place:  # it also closes the elements that were left open inside it
            place = place[: len(place) - 1 - place[::-1].index(name)]


HTML = Format("HTML", tree, fields)
ILL_FORMED_XML = Format("ill-formed XML", None, fields)  # its values can still be found, but only its text compared
