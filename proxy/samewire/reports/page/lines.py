"""Writes events out as lines for a person to read. Each line knows the place that it shows."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from samewire.bodies.document import Document
from samewire.bodies.values import MAX_DEPTH, ORDER, Tree, item_key, literal
from samewire.events import End, Event, Message, Request, Response
from samewire.events.contents import digest_of
from samewire.judge.places import claims_in
from samewire.model.places import BODY, STATUS, STREAM, Place, selector_for
from samewire.vault.find.assets import is_asset

MAX_LINES = 20_000  # of one side
MAX_LINES_WITH_A_CHANGE = 500_000
ANYWHERE_IN_THE_BODY = "$"
_BETWEEN_TAGS = re.compile(r"(?<=>)(?=<(?!/|REDACTED))|(?<=/>)(?=</)")
_SOURCE_MAP = re.compile(r'(?s)\{\s*"version": ?3,.*"mappings"')
_SMALL_ASSET = 200  # characters
_SENDERS = {"peer": "the client", "daemon": "the service"}


class Line(NamedTuple):
    text: str
    place: str = ""  # as a report prints it
    is_lone: bool = False  # it is in an item of a list, or a message, that the judge found on this side only


CUT = Line("the rest is not on this page")


def lines_of(events: Iterable[Event], lone: Collection[int] = (), limit: int = MAX_LINES) -> list[Line]:
    """Writes a request, or an answer with the messages and the end of its stream. `lone` holds keys of items."""
    lines = list(islice(_events(events, lone), limit + 1))
    if len(lines) > limit:
        lines[-1] = CUT
    return lines


def _events(events: Iterable[Event], lone: Collection[int]) -> Iterator[Line]:
    for event in events:
        is_lost = lone and isinstance(event, Message) and item_key((*STREAM, event.line), event.document.tree) in lone
        for line in _event(event, lone):
            yield line._replace(is_lone=True) if is_lost else line


def _event(event: Event, lone: Collection[int]) -> Iterator[Line]:
    yield _first_line(event)
    yield from _headers(event, event.headers, "event" if isinstance(event, Message) else "header")
    if event.digest:
        yield Line(f"(a body over the limit: {event.digest})", ANYWHERE_IN_THE_BODY)
    elif len(event.body) > _SMALL_ASSET and (is_asset(event) or _SOURCE_MAP.match(event.body)):
        yield Line(f"(an asset: {digest_of(event)})", ANYWHERE_IN_THE_BODY)
    elif event.body:
        if not isinstance(event, Message):
            yield Line("")
        yield from _body(event, lone)
    yield from _headers(event, event.trailers, "header")
    if event.lacks:
        yield Line(f"(the imported file lacked: {', '.join(event.lacks)})")


def _first_line(event: Event) -> Line:
    if isinstance(event, Request):
        return Line(f"{event.method} {event.target}", "query")
    if isinstance(event, Response):
        return Line(f"status {event.status}", selector_for(STATUS))
    if isinstance(event, End):
        return Line(f"--- {_ending(event)}", "close code")
    return Line(f"--- a message from {_SENDERS[event.sender]}", ANYWHERE_IN_THE_BODY)


def _ending(end: End) -> str:
    if end.unsent:
        return f"not sent: {end.unsent}"
    code = f" with close code {end.status}" if end.status else ""
    return end.error or f"ended by {_SENDERS[end.sender]}{code}"


def _headers(event: Event, headers: Iterable[tuple[str, str]], part: str) -> Iterator[Line]:
    """Sorts headers and writes their names in lower case, since neither order nor case is compared."""
    for name, value in sorted(((name.lower(), value) for name, value in headers), key=lambda header: header[0]):
        place = f"cookie {value.partition('=')[0].strip()}" if name == "set-cookie" else selector_for((part, name))
        yield Line(f"{name}: {value}", place)
        for claim, said in sorted(claims_in(value, event).items()):
            yield Line(f"  claim {claim}: {literal(said)}", f"claim {claim}")


def _body(event: Event, lone: Collection[int]) -> Iterator[Line]:
    """Shows markup and plain text as they came, and any other format as its values."""
    document = event.document
    is_markup = "XML" in document.format or "HTML" in document.format
    if not is_markup and not isinstance(document.tree, str):
        yield from _tree(event, document.tree, BODY, "", "", lone)
        return
    for line in document.text.removesuffix("\n").split("\n"):
        for piece in _BETWEEN_TAGS.split(line) if is_markup else [line]:
            yield Line(piece, ANYWHERE_IN_THE_BODY)


def _tree(event: Event, value: Tree, place: Place, indent: str, name: str, lone: Collection[int]) -> Iterator[Line]:
    """Writes a value as indented JSON. Its keys are sorted and it has no commas, so that equal values look equal."""
    selector = _selector(tuple(0 if isinstance(key, int) else key for key in place))  # the same for all items
    if isinstance(value, str) and (inner := _json_in(value)) is not None:
        value, name = inner, f"{name}(JSON in a string) "
    elif isinstance(value, str) and (claims := claims_in(value, event)):
        # The tag itself is another in each run. It has no place, so a changed claim does not mark it.
        yield Line(f"{indent}{name}{literal(value)}")
        value, indent, name = claims, f"{indent}  ", "(its header and claims) "
    if not (value and isinstance(value, dict | list)) or len(place) > MAX_DEPTH:
        yield Line(f"{indent}{name}{literal(value)}", selector)
        return
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    yield Line(f"{indent}{name}{opening}", selector)
    for key, member_name, member in _members(value):
        lines = _tree(event, member, (*place, key), f"{indent}  ", member_name, lone)
        if lone and isinstance(key, int) and item_key((*place, key), member) in lone:
            lines = (line._replace(is_lone=True) for line in lines)
        yield from lines
    yield Line(f"{indent}{closing}", selector)


@lru_cache(maxsize=4096)
def _selector(place: Place) -> str:
    return ANYWHERE_IN_THE_BODY if place == BODY else selector_for(place)


def _json_in(text: str) -> Tree | None:
    inner = Document(text)
    return inner.tree if text.startswith(("{", "[")) and inner.format == "JSON" else None


def _members(value: Tree) -> list[tuple[str | int, str, Tree]]:
    """Returns the members of an object or a list: the key or index, what its line begins with, and the value."""
    if isinstance(value, dict):
        return [(key, f"{literal(key)}: ", value[key]) for key in sorted(value.keys() - {ORDER})]
    return [(index, "", item) for index, item in enumerate(value)]
