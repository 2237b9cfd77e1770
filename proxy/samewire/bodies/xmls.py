"""XML, as expat reads it. No entity is ever defined or fetched.

An element is a dict: `@name` is an attribute, `#text` its text, and any other key a child. An element with nothing but
text is a string. Prefixes do not count, but the namespaces that they stand for do.
"""

import re
from typing import NamedTuple
from xml.parsers import expat

from samewire.bodies import markup
from samewire.bodies.markup import TEXT
from samewire.bodies.values import MAX_DEPTH, ORDER, FieldSpan, Format, Tree, gather
from samewire.model.lazy import regex
from samewire.model.places import Place
from samewire.model.text import to_bytes

_DECLARATION = regex(r"[\ufeff\s]*+<\?xml")
_PROLOG = regex(r"(?:\s++|<!--.*?-->)*+<(?:\?|!DOCTYPE)", re.S)
_UNKNOWN_ENTITY = regex(r"&(?!amp;|lt;|gt;|quot;|apos;)\w++;")
_WHITE_SPACE = " \t\r\n"
# A snippet of HTML is often well-formed XML. In it, the space between two words shows even if each has its own element.
_HTML_TEXT_HOLDERS = frozenset(("p", "div", "span", "li", "td", "th", "h1", "h2", "h3", "h4", "h5", "h6"))
_HTML_WORD_HOLDERS = frozenset(("a", "b", "i", "u", "em", "strong", "span", "code", "small", "mark"))

Members = list[tuple[str, Tree]]


def recognises(text: str, media_type: str) -> bool:
    return markup.begins_with_markup(text)


def is_declared(text: str, media_type: str) -> bool:
    """Says that a text calls itself XML, so that clients give it to a strict parser."""
    return bool(_DECLARATION.match(text)) or ("xml" in media_type and markup.begins_with_markup(text))


def tree(text: str) -> Tree:
    """Parses a document, or several elements with no root, as a string inside JSON may hold them."""
    text = text.removeprefix("\ufeff")
    if _PROLOG.match(text):
        return _parse(text)
    elements = _parse(f"<root>{text}</root>")["root"]
    if not isinstance(elements, dict) or TEXT in elements:
        raise ValueError("text stands outside every element")
    return elements


def syntax_error(text: str) -> str:
    """Returns why a standard parser refuses a document, or an empty text if it does not."""
    try:
        _feed(expat.ParserCreate(), text.removeprefix("\ufeff"))
    except ValueError as error:
        return str(error)
    return ""


def _parse(text: str) -> Tree:
    builder = _TreeBuilder(text)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.buffer_size = 4 * len(text) + 1  # so a long text comes in one piece
    parser.XmlDeclHandler = builder.declaration
    parser.StartDoctypeDeclHandler = builder.doctype
    parser.ProcessingInstructionHandler = builder.instruction
    parser.StartElementHandler = builder.open
    parser.EndElementHandler = builder.close
    parser.CharacterDataHandler = builder.text
    _feed(parser, text)
    return builder.result()


def _feed(parser: expat.XMLParserType, text: str) -> None:
    parser.EntityDeclHandler = _refuse_entity
    shielded = markup.shield_tags(text)
    try:
        # Bytes that are no UTF-8 are in the encoding that the document declares, and expat knows how to read that.
        parser.Parse(to_bytes(shielded) if markup.UNDECODED_BYTE.search(shielded) else shielded, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(str(error)) from None


def _refuse_entity(*_: object) -> None:
    raise ValueError("it defines an entity")


class _OpenElement(NamedTuple):
    namespace: str
    prefixes: dict[str, str]  # the namespace of each prefix; the default one has the empty prefix
    keeps_space: bool  # by `xml:space`
    members: Members


class _TreeBuilder:
    """Makes a tree from what expat reports."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._stack = [_OpenElement("", {"": "", "xml": "http://www.w3.org/XML/1998/namespace"}, False, [])]

    def result(self) -> Tree:
        return gather(self._stack[0].members)

    def declaration(self, version: str, encoding: str | None, standalone: int) -> None:
        """Notes an encoding that changes how a client reads the document."""
        name = (encoding or "utf-8").lower()
        if name != "utf-8" and not self._source.isascii():
            self._stack[0].members.append(("#encoding", name))

    def doctype(self, name: str, system_id: str | None, public_id: str | None, has_subset: bool) -> None:
        if _UNKNOWN_ENTITY.search(self._source):  # after a doctype, expat would drop it without a word
            raise ValueError("it uses an entity that is defined elsewhere")
        self._stack[0].members.append(("#doctype", " ".join(filter(None, (name, public_id, system_id)))))

    def instruction(self, target: str, content: str) -> None:
        self._stack[-1].members.append((f"#{target}", markup.unshield_tags(content)))

    def open(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._stack) > MAX_DEPTH:
            raise ValueError("nested too deep")
        parent = self._stack[-1]
        prefixes, keeps_space = parent.prefixes, parent.keeps_space
        members: Members = []
        if attributes:
            declared = {key[len("xmlns:") :]: value for key, value in attributes.items() if _declares_prefix(key)}
            prefixes = prefixes | declared if declared else prefixes
            members = _attribute_members(attributes, prefixes)
            if "xml:space" in attributes:
                keeps_space = attributes["xml:space"] == "preserve"
        namespace = _namespace(name, prefixes)
        if namespace != parent.namespace:
            members.append(("@xmlns", namespace))
        self._stack.append(_OpenElement(namespace, prefixes, keeps_space, members))

    def close(self, name: str) -> None:
        element, local_name = self._stack.pop(), _local_name(name)
        self._stack[-1].members.append((local_name, _element_value(local_name, element)))

    def text(self, content: str) -> None:
        members = self._stack[-1].members
        if members and members[-1][0] == TEXT:
            content = members.pop()[1] + content
        members.append((TEXT, markup.unshield_tags(content)))


def _declares_prefix(attribute: str) -> bool:
    return attribute == "xmlns" or attribute.startswith("xmlns:")


def _local_name(name: str) -> str:
    return name.rpartition(":")[2] or name


def _namespace(name: str, prefixes: dict[str, str]) -> str:
    prefix = name.rpartition(":")[0]
    return markup.unshield_tags(prefixes[prefix]) if prefix in prefixes else f"the undeclared prefix {prefix}"


def _attribute_members(attributes: dict[str, str], prefixes: dict[str, str]) -> Members:
    """Turns `a:id="7"` into `@id`, and into `@xmlns:id` with the namespace that the prefix stands for."""
    members: Members = []
    for name, value in attributes.items():
        if _declares_prefix(name):
            continue
        value = markup.unshield_tags(value)
        if name.endswith(":type") and (namespace := prefixes.get(value.rpartition(":")[0])):
            value = f"{{{namespace}}}{_local_name(value)}"  # the value of `xsi:type` has a prefix too
        members.append((f"@{_local_name(name)}", value))
        if ":" in name:
            members.append((f"@xmlns:{_local_name(name)}", _namespace(name, prefixes)))
    return members


def _element_value(name: str, element: _OpenElement) -> Tree:
    """Returns a finished element: a string if it holds only text, and otherwise a dict."""
    members = element.members
    if not members:
        return ""
    if len(members) == 1 and members[0][0] == TEXT:
        return members[0][1]
    if not element.keeps_space:
        members = _without_indentation(name, members)
    value = gather(members)
    order = tuple(key for key, _ in members if key[0] != "@")
    if len(set(order)) > 1:
        value[ORDER] = order
    return value


def _without_indentation(name: str, members: Members) -> Members:
    """Drops the white space between child elements, but not the spaces in a sentence that has elements in it."""
    children = {key for key, _ in members if key[0] not in "@#"}
    if not children:
        return members
    is_sentence = _is_sentence(name, children, members)
    kept: Members = []
    for index, (key, value) in enumerate(members):
        if key != TEXT or value.strip(_WHITE_SPACE):
            kept.append((key, value))
        elif is_sentence and kept and kept[-1][0] in children and index + 1 < len(members):
            kept.append((TEXT, " "))
    return kept


def _is_sentence(name: str, children: set[str], members: Members) -> bool:
    """Says that an element mixes words and elements, as `<p>Hello <b>you</b></p>` does."""
    if name in _HTML_TEXT_HOLDERS and children <= _HTML_WORD_HOLDERS:
        return True
    return any(key == TEXT and value.strip(_WHITE_SPACE) for key, value in members)


def fields(text: str) -> list[FieldSpan]:
    """Finds attribute values, texts and comments. The tags need only balance, so that broken XML is redacted too."""
    found = []
    place: Place = ()
    open_tags: list[markup.Token] = []
    for token in markup.scan(text, html=False):
        if token.kind == "open":
            if len(open_tags) >= MAX_DEPTH:
                raise ValueError("nested too deep")
            open_tags.append(token)
            place = (*place, _local_name(token.name))
            for name, start, end in markup.attribute_spans(text, token.start, token.end):
                found.append(FieldSpan((*place, f"@{_local_name(name)}"), start, end, "html", token.start))
        elif token.kind == "close":
            if not open_tags or open_tags.pop().name != token.name:
                raise ValueError("the tags do not balance")
            place = place[:-1]
        elif span := markup.content_span(text, token):
            if token.kind == "text" and not open_tags and text[slice(*span)] != "\ufeff":
                raise ValueError("text stands outside every element")
            # An element's text is a member of that element's parent, as a key's value is of its object.
            owner = open_tags[-2].start if len(open_tags) > 1 else -1
            found.append(FieldSpan(place if token.kind == "text" else (), *span, token.codec, owner))
    if open_tags or not found:
        raise ValueError("the tags do not balance, or there is no value")
    return found


XML = Format("XML", tree, fields)
