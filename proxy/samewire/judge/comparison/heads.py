"""Compares the status, headers, trailers and cookies of two events."""

from typing import NamedTuple

from samewire.bodies import forms
from samewire.bodies.headers import comparable, one_form
from samewire.bodies.values import ABSENT, Tree, gather
from samewire.events import Event, Headers, Message, Response
from samewire.judge.comparison import ids
from samewire.judge.comparison.context import Mismatch, Position
from samewire.judge.comparison.trees import Comparer
from samewire.judge.comparison.validators import CONDITIONS
from samewire.model.lazy import regex
from samewire.model.places import STATUS, Place
from samewire.protocols.codecs import keeps_trailers_apart

# How a server marks an answer as a stream. They do not count where a protocol lets it choose.
FRAMING_HEADERS = frozenset(("content-type", "cache-control", "x-accel-buffering", "etag"))
# What a message lacks that was made from a whole body: the fields that say where a stream can resume.
POSITION = "position"

_DOCUMENT = regex("json|html|xml")
_LENGTH = regex("[1-9][0-9]{0,18}")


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
    if old.trailers and keeps_trailers_apart(old) and keeps_trailers_apart(new):
        found += compare_headers(comparer, "header", old.headers, new.headers, unheeded)
        found += compare_headers(comparer, "header", old.trailers, new.trailers, unheeded)
    else:  # in plain HTTP, a server may send a field as either
        found += compare_headers(comparer, "header", old.headers + old.trailers, new.headers + new.trailers, unheeded)
    if "cookies" not in old.lacks and (old.header("set-cookie") or new.header("set-cookie")):
        found += _compare_cookies(comparer, old, new)
    if comparer.context.operation.method == "HEAD":
        found += _compare_lengths(comparer, old, new)
    return found


def compare_headers(
    comparer: Comparer, part: str, old: Headers, new: Headers, unheeded: frozenset[str] = frozenset()
) -> list[Mismatch]:
    """Compares two sets of headers by name."""
    ours, theirs = comparable(old), comparable(new)
    found = []
    for name in ours | theirs:
        before, after = ours.get(name, ABSENT), theirs.get(name, ABSENT)
        if name in CONDITIONS and before == after:  # even an equal one may be stale
            if not comparer.scalar((part, name), ours[name], theirs[name]):
                found += comparer.part((part, name), before, after)
        elif name not in unheeded and (before != after or comparer.visits_equal):
            found += _compare_header(comparer, (part, name), before, after)
    return found


def _compare_header(comparer: Comparer, place: tuple[str, str], old: Tree, new: Tree) -> list[Mismatch]:
    """Compares one header, so that `Vary: a, b` matches `Vary: b,a`. A mismatch shows the values as they were sent."""
    if old != new and old is not ABSENT and new is not ABSENT:
        plain = one_form(place[1], old), one_form(place[1], new)
        if plain != (old, new) and comparer.fits(place, *plain):
            return comparer.values(place, *plain)
    return comparer.values(place, old, new)


def _compare_event_fields(comparer: Comparer, old: Event, new: Event) -> list[Mismatch]:
    """Compares what a message has beside its data, such as the type of a server-sent event."""
    ours, theirs = dict(old.headers), dict(new.headers)
    uncompared = set(old.lacks)
    if POSITION in old.lacks + new.lacks:
        uncompared |= {"id", "retry"}
    # Only an event with no data says this. If just one does, the comparison of their data decides.
    if "dispatched" not in ours or "dispatched" not in theirs:
        uncompared.add("dispatched")
    found = []
    for name in ours | theirs:
        if name not in uncompared:
            found += comparer.values(("event", name), ours.get(name, ABSENT), theirs.get(name, ABSENT))
    return found


def _compare_lengths(comparer: Comparer, old: Event, new: Event) -> list[Mismatch]:
    """Compares the lengths in two answers to HEAD, which are all that those say of the content."""
    if not all(isinstance(each, Response) and each.status in (200, 206) for each in (old, new)):
        return []
    lengths = old.header("content-length"), new.header("content-length")
    if not lengths[0] or _may_be_one_content(old, new):
        return []
    return comparer.values(("header", "content-length"), lengths[0], lengths[1] or ABSENT)


def _may_be_one_content(old: Event, new: Event) -> bool:
    """Says whether two lengths differ no more than compression explains, or the ids and times in JSON, HTML or XML."""
    lengths = [each.header("content-length") for each in (old, new)]
    coding = old.header("content-encoding")
    if coding != new.header("content-encoding"):
        return lengths[1] != "0"
    if not all(map(_LENGTH.fullmatch, lengths)):
        return False
    shorter, longer = sorted(map(int, lengths))
    return bool(coding or _DOCUMENT.search(old.header("content-type").lower())) and longer <= 1.5 * shorter


class _Cookie(NamedTuple):
    name: str
    value: str
    attributes: dict[str, Tree]

    def scope(self) -> tuple[str, str]:
        """Returns the domain and the path. A browser keeps one cookie of a name for each."""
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
    old: list[_Cookie], new: list[_Cookie], comparer: Comparer
) -> list[tuple[_Cookie | None, _Cookie | None]]:
    """Pairs cookies of one name and scope, then those of one name, and then those with drawn names, as `id_3f9a1c`."""
    unpaired, origins = list(new), comparer.context.target.origins
    partners: list[_Cookie | None] = [None] * len(old)
    for same_scope in (True, False):
        for index, recorded in enumerate(old):
            named = [live for live in unpaired if origins.cookie_name(live.name) == origins.cookie_name(recorded.name)]
            fitting = [live for live in named if not same_scope or live.scope() == recorded.scope()]
            if fitting and not partners[index]:
                if sum(each.name == recorded.name for each in old) < len(named):  # as when one is deleted and one set
                    place = ("cookie", recorded.name)
                    fitting.sort(key=lambda live: len(_compare_attributes(comparer.attempt(), place, recorded, live)))
                partners[index] = fitting[0]
                unpaired.remove(fitting[0])
    for index, recorded in enumerate(old):
        here, partner = Position(comparer.context, comparer.bindings, ("cookie", recorded.name)), partners[index]
        for live in [partner] if partner else unpaired:
            if ids.bind_names(here, recorded.name, live.name) and not partner:
                partners[index] = unpaired.pop(unpaired.index(live))
                break
    return [*zip(old, partners, strict=True), *((None, live) for live in unpaired)]


def _compare_cookies(comparer: Comparer, old: Event, new: Event) -> list[Mismatch]:
    found = []
    for recorded, live in _paired_cookies(_cookies(old), _cookies(new), comparer):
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
    """Drops the mismatches if the rule at `place` is `ignore`, which on a cookie covers its attributes too."""
    rule = comparer.context.rule_at(place) if found else None
    if rule and rule.verb("ignore"):
        comparer.credit(rule, found[0].place, found[0].old, found[0].new)
        return []
    return found
