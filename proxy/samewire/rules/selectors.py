"""Where a rule applies. Whatever `places.selector_for` prints parses here, and selects that place.

A JSONPath of names, indexes, `*` and `..` is matched on the place alone. Only one with a filter, slice or union needs
the body, and the library that is slow to import.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from samewire.bodies.values import Tree
from samewire.model.errors import did_you_mean
from samewire.model.places import WHOLE, Nth, Place
from samewire.rules.patterns import glob

PARTS = ("header", "cookie", "query", "event")
WHOLE_CALL = "whole call"  # for `any count` beside other rules of the same call
_WHOLE_PARTS = {text: str(place[0]) for place, text in WHOLE.items()}
_AMBIGUOUS = {"status": "http status", "body": "whole body"}
_EVENT_FIELDS = ("id", "type", "retry", "cut", "reason")  # the last two: of an unfinished event, and of a close
_SEGMENT = re.compile(
    r"""(?P<deep>\.\.)?(?:(?(deep)|\.)(?:(?P<name>[^\W\d]\w*)|\*)"""
    r"""|\[(?:\*|(?P<index>0|[1-9][0-9]{0,14})|(?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))\])"""
)


class Segment(NamedTuple):
    deep: bool  # after `..`
    key: str | int | None  # None for `*`


@dataclass(frozen=True)
class Selector:
    """Two spellings of one selector are equal."""

    part: str  # the first item of its places; `name` for a bare name, which is a key of the body at any depth
    names: tuple[str, ...] = ()  # globs
    segments: tuple[Segment, ...] = ()
    filtered: str = ""  # a JSONPath that needs the body
    request: bool = False
    query: Any = field(default=None, compare=False)

    @property
    def last_key(self) -> str | None:
        """One that every place it selects must have, in lower case and without `@`. None if it names none."""
        key = self.segments[-1].key if self.segments else self.names[-1] if self.names else None
        return key.lower().removeprefix("@") if isinstance(key, str) and "*" not in key else None

    def selects(self, place: Place) -> bool:
        """For a filtered one: might it?"""
        if self.part == "name":
            return self._names(place)
        if self.part != place[0]:
            return False
        if self.part == "body":
            return bool(self.filtered) or _follows(self.segments, place)
        # A cookie's attribute is a place of its own. What lies within a header or a parameter is printed as it.
        keys = [str(key) for key in place[1 : 3 if self.part == "cookie" else len(self.names) + 1]]
        return len(keys) == len(self.names) and all(glob(a).match(b) for a, b in zip(self.names, keys, strict=True))

    def _names(self, place: Place) -> bool:
        keys = [key for key in place[1:] if not isinstance(key, Nth) and key != "#segment"]
        if not keys or not isinstance(name := keys[-1], str) or not (self.request or place[0] == "body"):
            return False
        wanted = glob(self.names[0].lower() if place[0] == "header" else self.names[0])
        return bool(wanted.match(name) or wanted.match(name.removeprefix("@")))

    def find(self, trees: list[Tree]) -> set[Place]:
        """The places that a filtered selector picks in any of these bodies."""
        import jsonpath_rfc9535

        try:
            return {("body", *node.location) for tree in trees for node in self.query.find(tree)}
        except (jsonpath_rfc9535.JSONPathError, RecursionError, UnicodeError):  # too deep, or no text: forgive nothing
            return set()


def _follows(segments: tuple[Segment, ...], place: Place) -> bool:
    matched = {0}  # each count of segments that the keys so far can have used up
    for key in place[1:]:
        ahead = [(count, segments[count]) for count in matched if count < len(segments)]
        optional = matched if isinstance(key, Nth) else {count for count, segment in ahead if segment.deep}
        matched = optional | {count + 1 for count, segment in ahead if segment.key in (None, key)}
    return len(segments) in matched


def _segments(path: str) -> tuple[Segment, ...] | None:
    segments, position = [], 1
    while found := _SEGMENT.match(path, position):
        key = int(found["index"]) if found["index"] else found["name"]
        if found["quoted"]:
            inner = re.sub(r"""\\.|\"""", lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), found["quoted"][1:-1])
            try:
                key = json.loads(f'"{inner}"')
            except ValueError:
                return None
        segments.append(Segment(bool(found["deep"]), key))
        position = found.end()
    return tuple(segments) if position == len(path) else None


def _jsonpath(path: str, request: bool) -> Selector:
    if (segments := _segments(path)) is not None:
        return Selector("body", segments=segments, request=request)
    import jsonpath_rfc9535

    try:
        return Selector("body", filtered=path, request=request, query=jsonpath_rfc9535.compile(path))
    except (jsonpath_rfc9535.JSONPathError, RecursionError, OverflowError, ValueError) as error:
        quoted = re.sub(r"\.([^.\[]+)", lambda m: m[0] if m[1].isidentifier() or m[1] == "*" else f"['{m[1]}']", path)
        hint = f"; did you mean {quoted}?" if _segments(quoted) else f": {str(error).splitlines()[0]}"
        raise ValueError(f"bad JSONPath '{path}'{hint}") from None


def parse_selector(text: str) -> Selector:
    """Raises ValueError, in words for the file's author."""
    first, _, rest = text.partition(" ")
    request = first.lower() == "request" and bool(rest)
    if request:
        text = rest.strip()
        first, _, rest = text.partition(" ")
    part, rest, spaced = first.lower(), rest.strip(), " ".join(text.lower().split())
    if re.match(r"\$(?:[.\[]|$)", text):
        return _jsonpath(text, request)
    if spaced in _WHOLE_PARTS:
        return Selector(_WHOLE_PARTS[spaced], request=request)
    if part in PARTS and rest:
        names = [rest if part == "query" else rest.lower()]
        if part == "cookie":
            name, _, attribute = rest.partition(" ")
            names = [name, attribute.strip().lower()] if attribute else [name]
        if part == "event" and names[0] not in _EVENT_FIELDS:
            raise ValueError(f"an event's fields are {', '.join(_EVENT_FIELDS)}; its data is the body")
        if part == "header" and " " in rest:
            raise ValueError(f"a header's name has no space: '{rest}'")
        return Selector(part, tuple(names), request=request)
    if spaced in _AMBIGUOUS and not request:
        raise ValueError(f"'{text}' has two readings: write '{_AMBIGUOUS[spaced]}', or '$..{text}' for the key")
    if not text or re.search(r"[“”‘’„]", text):  # noqa: RUF001
        raise ValueError(f'{text} has curly quotes; use straight ones (")' if text else "a rule needs a selector")
    if rest:
        known = did_you_mean(text, [*_WHOLE_PARTS, *(f"{name} {rest}" for name in (*PARTS, "request"))])
        near = did_you_mean(first, [*PARTS, "request", "whole", "http", "close"])
        raise ValueError(f"unknown selector '{text}'" + ((near and known) or f"; a key with a space is $..['{text}']"))
    return Selector("name", (text,), request=request)
