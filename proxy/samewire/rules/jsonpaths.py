"""Simple JSONPaths: names, indexes, `*` and `..`. They are matched on a place alone, without the body.

The library for the whole language is slow to import, and needs the body, so only filters, slices and unions go to it.
"""

import json
import re
from typing import NamedTuple

from samewire.model.lazy import regex
from samewire.model.places import Nth, Place

_SEGMENT = regex(
    r"""(?P<deep>\.\.)?(?:(?(deep)|\.)(?:(?P<name>[^\W\d]\w*)|\*)"""
    r"""|\[(?:\*|(?P<index>0|[1-9][0-9]{0,14})|(?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))\])"""
)
_AS_IN_JSON = {"\\'": "'", '"': '\\"'}


class Segment(NamedTuple):
    deep: bool  # it stands after `..`, so any keys may come before it
    key: str | int | None  # None for `*`


def parse_simple(path: str) -> tuple[Segment, ...] | None:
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


def leads_to(segments: tuple[Segment, ...], place: Place) -> bool:
    """Says that a path selects this place in a body."""
    used = {0}  # every number of segments that the keys so far can have used up
    for key in place[1:]:
        waiting = [(count, segments[count]) for count in used if count < len(segments)]
        advanced = {count + 1 for count, segment in waiting if segment.key in (None, key)}
        # A path may pass over the index of a repeated element, and after `..` over any key.
        stayed = used if isinstance(key, Nth) else {count for count, segment in waiting if segment.deep}
        used = advanced | stayed
    return len(segments) in used


def with_quoted_names(path: str) -> str:
    """Mends the commonest slip: `$.a-b` becomes `$['a-b']`."""

    def quoted(found: re.Match[str]) -> str:
        name = found[1]
        return found[0] if name.isidentifier() or name == "*" else f"['{name}']"

    return re.sub(r"\.([^.\[]+)", quoted, path)
