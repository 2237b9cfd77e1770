"""Compares the status, headers, trailers and cookies of two events."""

from typing import NamedTuple

from samewire.bodies import forms
from samewire.bodies.headers import comparable, one_form
from samewire.bodies.values import ABSENT, Tree, gather
from samewire.events import Event, Headers, Message, Response
from samewire.judge.carrying.origins import Origins
from samewire.judge.comparison.mismatch import Mismatch
from samewire.judge.comparison.trees import Comparer
from samewire.model.lazy import regex
from samewire.model.places import STATUS, Place

# How a server marks an answer as a stream. They do not count where a protocol lets it choose.
FRAMING_HEADERS = frozenset(("content-type", "cache-control", "x-accel-buffering", "etag"))
# What a message lacks that was made from a whole body: the fields that say where a stream can resume.
POSITION = "position"

_DOCUMENT = regex("json|html|xml")


def compare_heads(comparer: Comparer, unheeded: frozenset[str]) -> list[Mismatch]:
    old, new = comparer.context.old, comparer.context.new
    found = []
    if isinstance(old, Response) and isinstance(new, Response) and "status" not in old.lacks:
        changed = comparer.values(STATUS, b"%d" % old.status, b"%d" % new.status) if old.status != new.status else []
        found += [each._replace(change="status") for each in changed]
    if "headers" in old.lacks:
        return found
    if isinstance(old, Message):
        return _compare_event_fields(comparer, old, new)
    found += compare_headers(comparer, "header", old.headers + old.trailers, new.headers + new.trailers, unheeded)
    if "cookies" not in old.lacks and (old.header("set-cookie") or new.header("set-cookie")):
        found += _compare_cookies(comparer, old, new)
    if comparer.context.operation.method == "HEAD":
        found += _compare_lengths(comparer, old, new)
    return found


def compare_headers(
    comparer: Comparer, part: str, old: Headers, new: Headers, unheeded: frozenset[str] = frozenset()
) -> list[Mismatch]:
    """A trailer counts as a header: a server may send the same field as either."""
    ours, theirs = comparable(old), comparable(new)
    found = []
    for name in ours | theirs:
        before, after = ours.get(name, ABSENT), theirs.get(name, ABSENT)
        if name == "etag" and before == after:  # even an equal one may be stale
            if not comparer.scalar((part, name), ours[name], theirs[name]):
                found += comparer.part((part, name), before, after)
        elif name not in unheeded and (before != after or comparer.visits_equal):
            found += _compare_header(comparer, (part, name), before, after)
    return found


def _compare_header(comparer: Comparer, place: tuple[str, str], old: Tree, new: Tree) -> list[Mismatch]:
    """Equivalent spellings match. Values that differ are reported, and shown to rules, as they were spelled."""
    if old != new and old is not ABSENT and new is not ABSENT:
        plain = one_form(place[1], old), one_form(place[1], new)
        if plain != (old, new) and comparer.fits(place, *plain):
            return comparer.values(place, *plain)
    return comparer.values(place, old, new)


def _compare_event_fields(comparer: Comparer, old: Event, new: Event) -> list[Mismatch]:
    """Compares what a message has beside its data, such as the type of a server-sent event."""
    ours, theirs = dict(old.headers), dict(new.headers)
    uncompared = set()
    if POSITION in old.lacks + new.lacks:
        uncompared |= {"id", "retry"}
    # Only an event with no data says this. If just one does, their data differs, or the capture is of version 1.
    if "dispatched" not in ours or "dispatched" not in theirs:
        uncompared.add("dispatched")
    found = []
    for name in ours | theirs:
        if name not in uncompared:
            found += comparer.values(("event", name), ours.get(name, ABSENT), theirs.get(name, ABSENT))
    return found


def _compare_lengths(comparer: Comparer, old: Event, new: Event) -> list[Mismatch]:
    """The length is all that HEAD tells of a file's content. That of a document depends on its ids and times."""
    if not all(isinstance(each, Response) and each.status == 200 for each in (old, new)):
        return []
    if old.header("content-encoding") or new.header("content-encoding"):
        return []
    lengths = old.header("content-length"), new.header("content-length")
    if not all(lengths) or _DOCUMENT.search(old.header("content-type").lower()):
        return []
    return comparer.values(("header", "content-length"), *lengths)


class _Cookie(NamedTuple):
    name: str
    value: str
    attributes: dict[str, Tree]

    def live_name(self, origins: Origins) -> str:
        return origins.cookie_name(self.name)

    def scope(self) -> tuple[str, str]:
        """A browser keeps one cookie for each name, domain and path."""
        return str(self.attributes.get("domain", "")).lstrip("."), str(self.attributes.get("path", ""))


def _cookies(event: Event) -> list[_Cookie]:
    cookies = []
    for key, header in event.headers:
        if key.lower() == "set-cookie" and (pairs := forms.cookie_pairs(header)):
            (name, value), *attributes = pairs
            cookies.append(_Cookie(name, value, gather(_attribute(*pair) for pair in attributes)))
    return cookies


def _attribute(name: str, value: str) -> tuple[str, Tree]:
    if not name:  # a switch, such as `Secure`
        return value.lower(), True
    return name.lower(), value.lower() if name.lower() in ("samesite", "domain") else value


def _paired_cookies(
    old: list[_Cookie], new: list[_Cookie], origins: Origins
) -> list[tuple[_Cookie | None, _Cookie | None]]:
    """Pairs cookies of one name and scope, and then those of one name, whose domain or path has changed."""
    partners: dict[int, int] = {}
    for same_scope in (True, False):
        for a, recorded in enumerate(old):
            for b, live in enumerate(new):
                if a in partners or b in partners.values() or recorded.live_name(origins) != live.live_name(origins):
                    continue
                if not same_scope or recorded.scope() == live.scope():
                    partners[a] = b
    pairs: list[tuple[_Cookie | None, _Cookie | None]] = []
    pairs += [(cookie, new[partners[a]] if a in partners else None) for a, cookie in enumerate(old)]
    return pairs + [(None, cookie) for b, cookie in enumerate(new) if b not in partners.values()]


def _compare_cookies(comparer: Comparer, old: Event, new: Event) -> list[Mismatch]:
    found = []
    for recorded, live in _paired_cookies(_cookies(old), _cookies(new), comparer.context.target.origins):
        if recorded and live:
            place = ("cookie", recorded.name)
            found += comparer.values(place, recorded.value, live.value)
            found += _unless_ignored(comparer, place, _compare_attributes(comparer, place, recorded, live))
        elif recorded:
            found += comparer.values(("cookie", recorded.name), recorded.value, ABSENT)
        elif live:
            found += comparer.values(("cookie", live.name), ABSENT, live.value)
    return _unless_ignored(comparer, ("header", "set-cookie"), found)


def _compare_attributes(comparer: Comparer, place: Place, old: _Cookie, new: _Cookie) -> list[Mismatch]:
    found = []
    for name in old.attributes | new.attributes:
        found += comparer.values((*place, name), old.attributes.get(name, ABSENT), new.attributes.get(name, ABSENT))
    return found


def _unless_ignored(comparer: Comparer, place: Place, found: list[Mismatch]) -> list[Mismatch]:
    """`ignore` on a cookie covers its attributes, and on `Set-Cookie` every cookie."""
    rule = comparer.context.rule_at(place) if found else None
    if rule and rule.verb("ignore"):
        comparer.credit(rule, found[0].place, found[0].old, found[0].new)
        return []
    return found
