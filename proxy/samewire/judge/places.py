"""Lists the places of a recorded event as the comparison would meet them, for those who ask what rules cover."""

from collections.abc import Iterator
from typing import Any

from samewire.bodies import forms
from samewire.bodies.document import Document
from samewire.bodies.headers import comparable
from samewire.bodies.pages import Page, key_of
from samewire.bodies.values import MAX_DEPTH, ORDER, Repeated, Tree
from samewire.events import End, Event, Message, Request, Response
from samewire.model.places import CLOSE, STATUS, Nth, Place
from samewire.model.tags import tags_in

Placed = tuple[Place, Tree]

_LONGEST_PLAIN_STRING = 36  # the length of a UUID


def head_values(event: Event) -> Iterator[Placed]:
    """Yields the values of an event that stand outside its body."""
    if isinstance(event, Response) and "status" not in event.lacks:
        yield STATUS, b"%d" % event.status
    elif isinstance(event, End) and event.status:
        yield CLOSE, b"%d" % event.status
        yield ("event", "reason"), event.body
    elif isinstance(event, Request):
        yield ("query", "(path)"), event.path
        yield from ((("query", name), value) for name, value in forms.pairs(event.query))
    part = "event" if isinstance(event, Message) else "header"
    yield from (((part, name), value) for name, value in comparable(event.headers + event.trailers).items())
    for name, header in event.headers:
        if name.lower() == "set-cookie":
            yield from _cookie(header)
        yield from ((("claim", claim), value) for claim, value in claims_in(header, event).items())


def _cookie(header: str) -> Iterator[Placed]:
    pairs = forms.cookie_pairs(header)
    if pairs:
        (name, value), *attributes = pairs
        yield ("cookie", name), value
        yield from ((("cookie", name, (key or text).lower()), text) for key, text in attributes)


def claims_in(text: str, event: Event) -> dict[str, Tree]:
    """Returns the header and the claims of the JWTs whose tags stand in a text of this event."""
    found: dict[str, Tree] = {}
    for tag in tags_in(text) if event.claims else ():
        contents = Document(event.claims.get(tag.id, "")).tree
        for part in contents.values() if isinstance(contents, dict) else ():
            found.update(part if isinstance(part, dict) else {})
    return found


def members(place: Place, value: Tree, event: Event) -> list[Placed]:
    """Returns the values directly within a value of an event's body. A string may hold a document, or a JWT."""
    if isinstance(value, str) and value is not event.document.tree and may_be_a_document(value):
        value = event.document.nested(value).tree
    if isinstance(value, str):
        value = claims_in(value, event)
    if len(place) > MAX_DEPTH:
        return []
    if isinstance(value, Page):
        return list(_page_values(place, value))
    if isinstance(value, dict):
        return [((*place, key), member) for key, member in value.items() if key != ORDER]
    if isinstance(value, list):
        index = Nth if isinstance(value, Repeated) else int
        return [((*place, index(position)), item) for position, item in enumerate(value)]
    return []


def may_be_a_document(text: str) -> bool:
    """Says whether a string in a body is worth parsing. A short one is only if it has a bracket."""
    return len(text) > _LONGEST_PLAIN_STRING or "{" in text or "[" in text


def _page_values(place: Place, page: Page) -> Iterator[Placed]:
    for piece in page:
        if not piece.tag:
            yield (*place, *piece.place), piece.text
        for name, value in piece.attributes.items():
            yield (*place, *piece.place, key_of(piece.tag, name, piece.text)), value


def plain_tree(tree: Tree, document: Document, depth: int = 0) -> Any:
    """Returns a tree as the JSONPath library wants it, with nested layers opened."""
    if isinstance(tree, str) and 0 < depth <= MAX_DEPTH:
        inner = document.nested(tree).tree
        return tree if isinstance(inner, str | Page) else plain_tree(inner, document, depth + 1)
    if isinstance(tree, bytes):
        is_integer = len(tree) < 4000 and tree.lstrip(b"-").isdigit()  # Python refuses to read a longer one
        return int(tree) if is_integer else float(tree)
    if isinstance(tree, dict):
        return {key: plain_tree(value, document, depth + 1) for key, value in tree.items() if key != ORDER}
    if isinstance(tree, list) and not isinstance(tree, Page):
        return [plain_tree(item, document, depth + 1) for item in tree]
    return tree
