"""Selectors, which say where in an event a rule applies.

Whatever `places.selector_for` prints parses here, and selects that place. A simple JSONPath, of names, indexes,
`*` and `..`, is matched on a place alone. Only filters, slices and unions go to the library, which needs the body.
"""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from samewire.bodies.values import Tree
from samewire.model.errors import closest, did_you_mean
from samewire.model.lazy import regex
from samewire.model.places import NAMED_HEADERS, TABLE, WHOLE, Nth, Place, is_in_table
from samewire.rules.patterns import glob

_SEGMENT = regex(
    r"""(?P<deep>\.\.)?(?:(?(deep)|\.)(?:(?P<name>[^\W\d]\w*)|\*)"""
    r"""|\[(?:\*|(?P<index>0|[1-9][0-9]{0,14})|(?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))\])"""
)
_AS_IN_JSON = {"\\'": "'", '"': '\\"'}

PARTS = ("header", "cookie", "query", "claim", "event")  # the parts of an event whose values have a name
WHOLE_CALL = "whole call"  # for `any count` beside other rules of the same call
_WHOLE_PARTS = {text: str(place[0]) for place, text in WHOLE.items()}
_NAMED_HEADERS = {text: str(place[1]) for place, text in NAMED_HEADERS.items()}
_AMBIGUOUS = {"status": "http status", "body": "whole body"}
# The last four are of an event with no data, with a stray line, or with no end, and of a close.
_EVENT_FIELDS = ("id", "type", "retry", "dispatched", "line", "cut", "reason")


class Segment(NamedTuple):
    """One step of a simple JSONPath: `$..items[0]` has two."""

    deep: bool  # it stands after `..`, so any keys may come before it
    key: str | int | None  # None for `*`


@dataclass(frozen=True)
class Selector:
    """A parsed selector. Two spellings of one selector are equal."""

    part: str  # the first item of its places; `name` for a bare name, which is a key of the body at any depth
    names: tuple[str, ...] = ()  # globs
    segments: tuple[Segment, ...] = ()  # of a simple JSONPath
    filtered: str = ""  # a JSONPath that needs the body
    request: bool = False
    query: Any = field(default=None, compare=False)  # `filtered`, compiled

    @property
    def last_key(self) -> str | None:
        """A key that each of its places must have, in lower case and without `@`. None if it names no such key."""
        keys = [segment.key for segment in self.segments] or list(self.names)
        key = keys[-1] if keys else None
        return key.lower().removeprefix("@") if isinstance(key, str) and "*" not in key else None

    def selects(self, place: Place) -> bool:
        """Says that it selects a place. A filtered one may select any place in a body: `find` knows which."""
        if self.part == "name":
            return self._matches_last_name(place)
        if self.part != place[0]:
            return False
        if self.part == "body" and is_in_table(place) and not self._may_reach_a_row():
            return False
        if self.part == "body":
            return bool(self.filtered) or _leads_to(self.segments, place)
        # A cookie's attribute is a place of its own. What lies within a header or a parameter is printed as it.
        depth = 2 if self.part == "cookie" else len(self.names)
        keys = place[1 : 1 + depth]
        if len(keys) != len(self.names):
            return False
        return all(glob(name).match(str(key)) for name, key in zip(self.names, keys, strict=True))

    def _may_reach_a_row(self) -> bool:
        """`table orders.tax` and `$..tax` do. `$.*` and `$..*` are meant for an answer."""
        first = self.segments[0] if self.segments else Segment(False, None)
        return first.key == TABLE[1] or (first.deep and any(segment.key for segment in self.segments))

    def _matches_last_name(self, place: Place) -> bool:
        """In an answer, a bare name means a key of the body or a claim of a JWT. In a request it may stand anywhere."""
        if not self.request and place[0] not in ("body", "claim"):
            return False
        keys = [key for key in place[1:] if not isinstance(key, Nth) and key != "#segment"]
        name = keys[-1] if keys else None
        if not isinstance(name, str):
            return False
        wanted = glob(self.names[0].lower() if place[0] == "header" else self.names[0])
        return bool(wanted.match(name) or wanted.match(name.removeprefix("@")))

    def find(self, trees: list[Tree]) -> set[Place]:
        """Returns the places that a filtered selector picks in any of these bodies."""
        import jsonpath_rfc9535

        try:
            return {("body", *node.location) for tree in trees for node in self.query.find(tree)}
        except (jsonpath_rfc9535.JSONPathError, RecursionError, UnicodeError):  # too deep, or no text: forgive nothing
            return set()


def parse_selector(text: str) -> Selector:
    """Reads one selector. Raises ValueError, in words for the file's author."""
    first, _, rest = text.partition(" ")
    if first.lower() == "request" and rest:
        return replace(_parse(rest.strip()), request=True)
    if text.lower() in _AMBIGUOUS:
        raise ValueError(f"'{text}' has two readings: write '{_AMBIGUOUS[text.lower()]}', or '$..{text}' for the key")
    return _parse(text)


def _parse(text: str) -> Selector:
    """Reads a selector that does not begin with `request`."""
    if not text:
        raise ValueError("a rule needs a selector")
    if re.match(r"\$(?:[.\[]|$)", text):
        return _jsonpath(text)
    words = " ".join(text.lower().split())
    if words in _WHOLE_PARTS:
        return Selector(_WHOLE_PARTS[words])
    if words in _NAMED_HEADERS:
        return Selector("header", (_NAMED_HEADERS[words],))
    first, _, rest = text.partition(" ")
    rest = rest.strip()
    if first.lower() in PARTS and rest:
        return Selector(first.lower(), _names_in(first.lower(), rest))
    if first.lower() == "table" and rest:
        return _table(rest)
    if re.search(r"[“”‘’„]", text):  # noqa: RUF001
        raise ValueError(f'{text} has curly quotes; use straight ones (")')
    if rest:
        raise ValueError(f"unknown selector '{text}'{_suggestion(text, first, rest)}")
    return Selector("name", (text,))


def _names_in(part: str, text: str) -> tuple[str, ...]:
    """Reads what follows one of `PARTS`. Only the names of parameters, claims and cookies keep their letter case."""
    if part in ("query", "claim"):
        return (text,)
    if part == "cookie":
        name, _, attribute = text.partition(" ")
        return (name, attribute.strip().lower()) if attribute else (name,)
    if part == "event" and text.lower() not in _EVENT_FIELDS:
        raise ValueError(f"an event's fields are {', '.join(_EVENT_FIELDS)}; its data is the body")
    if " " in text:
        raise ValueError(f"a {part}'s name has no space: '{text}'")
    return (text.lower(),)


def _table(text: str) -> Selector:
    """Reads `orders`, `orders.tax` or `outbox.payload.amount`, which are paths within the body of a row."""
    path = f"${text}" if text.startswith(("[", "..")) else f"$.{text}"
    segments = _parse_simple(path)
    if segments is None:
        mended = _with_quoted_names(path)[1:].removeprefix(".")
        hint = f"did you mean table {mended}?" if _parse_simple(_with_quoted_names(path)) else "write table NAME.COLUMN"
        raise ValueError(f"bad selector 'table {text}'; {hint}")
    return Selector("body", segments=(Segment(False, TABLE[1]), *segments))


def _jsonpath(path: str) -> Selector:
    segments = _parse_simple(path)
    if segments is not None:
        return Selector("body", segments=segments)
    import jsonpath_rfc9535

    try:
        return Selector("body", filtered=path, query=jsonpath_rfc9535.compile(path))
    except (jsonpath_rfc9535.JSONPathError, RecursionError, OverflowError, ValueError) as error:
        mended = _with_quoted_names(path)
        hint = f"; did you mean {mended}?" if _parse_simple(mended) else f": {str(error).splitlines()[0]}"
        raise ValueError(f"bad JSONPath '{path}'{hint}") from None


def _suggestion(text: str, first: str, rest: str) -> str:
    """Guesses what a selector of several words meant: a misspelt first word, or else a key with a space in it."""
    known = [*_WHOLE_PARTS, *_NAMED_HEADERS, *(f"{part} {rest}" for part in (*PARTS, "table", "request"))]
    hint = did_you_mean(text, known) if closest(first, [each.split()[0] for each in known]) else ""
    return hint or f"; a key with a space is $..['{text}']"


def _parse_simple(path: str) -> tuple[Segment, ...] | None:
    """Returns the segments after `$`, or None if the path is not a simple one."""
    segments, position = [], 1
    while found := _SEGMENT.match(path, position):
        key = int(found["index"]) if found["index"] else found["name"]
        if found["quoted"]:
            try:
                key = _unquoted(found["quoted"])
            except ValueError:
                return None
        segments.append(Segment(bool(found["deep"]), key))
        position = found.end()
    return tuple(segments) if position == len(path) else None


def _unquoted(quoted: str) -> str:
    """Reads a name in single or double quotes. Apart from the quotes, its escapes are those of JSON."""
    inner = re.sub(r"""\\.|\"""", lambda found: _AS_IN_JSON.get(found[0], found[0]), quoted[1:-1])
    return str(json.loads(f'"{inner}"'))


def _leads_to(segments: tuple[Segment, ...], place: Place) -> bool:
    """Says that a path selects this place in a body."""
    used = {0}  # every number of segments that the keys so far can have used up
    for key in place[1:]:
        waiting = [(count, segments[count]) for count in used if count < len(segments)]
        advanced = {count + 1 for count, segment in waiting if segment.key in (None, key)}
        # A path may pass over the index of a repeated element, and after `..` over any key.
        stayed = used if isinstance(key, Nth) else {count for count, segment in waiting if segment.deep}
        used = advanced | stayed
    return len(segments) in used


def _with_quoted_names(path: str) -> str:
    """Mends the commonest slip: `$.a-b` becomes `$['a-b']`."""

    def quoted(found: re.Match[str]) -> str:
        name = found[1]
        return found[0] if name.isidentifier() or name == "*" else f"['{name}']"

    return re.sub(r"\.([^.\[]+)", quoted, path)
