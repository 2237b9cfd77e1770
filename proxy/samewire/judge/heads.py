"""Status, headers and cookies, with what the standards say has no meaning taken out."""

import re
from functools import lru_cache

from samewire.bodies import forms
from samewire.bodies.values import ABSENT, Tree, gather
from samewire.judge.compare import Comparison
from samewire.judge.mismatch import Mismatch
from samewire.judge.origins import Origins
from samewire.model.events import Event
from samewire.model.places import STATUS, Place

_TRANSPORT = frozenset((
    "connection", "keep-alive", "proxy-connection", "transfer-encoding", "te", "trailer", "upgrade", "expect", "host",
    "content-length", "content-encoding", "accept-encoding", "alt-svc",
    "sec-websocket-accept", "sec-websocket-extensions",
))  # fmt: skip
# How a server marks an answer as a stream. They do not count where JSON-RPC lets it choose.
FRAMING = frozenset(("content-type", "cache-control", "x-accel-buffering", "etag"))
_SETS = frozenset((
    "allow", "vary", "cache-control",
    "access-control-allow-methods", "access-control-allow-headers", "access-control-expose-headers",
))  # fmt: skip


@lru_cache(maxsize=1024)
def _normal(name: str, value: str) -> str:
    if name in _SETS:
        words = {
            word.strip() if "allow" in name and "headers" not in name else word.strip().lower()
            for word in value.split(",")
        }
        return ", ".join(sorted(words - {""}))
    if name == "content-type":
        media_type, *parameters = (part.strip() for part in value.split(";"))
        kept = (p.lower().replace('"', "") if re.match("(?i)charset=", p) else p for p in parameters if p)
        return "; ".join([media_type.lower(), *(p for p in kept if not p.lower().startswith("boundary="))])
    return value


def _headers(event: Event) -> dict[str, str]:
    joined: dict[str, str] = {}
    for key, value in event.headers:
        if (name := key.lower()) not in _TRANSPORT and name != "set-cookie":
            joined[name] = f"{joined[name]}, {value.strip()}" if name in joined else value.strip()
    return {
        name: _normal(name, value) if name in _SETS or name == "content-type" else value
        for name, value in joined.items()
    }


def length_of_head(comparison: Comparison, old: Event, new: Event) -> list[Mismatch]:
    """All that HEAD tells of a file's content. The length of a page or a document depends on its ids and times."""
    lengths = [each.header("content-length") for each in (old, new) if not each.header("content-encoding")]
    if len(lengths) < 2 or not all(lengths) or re.search("json|html|xml", old.header("content-type").lower()):
        return []
    return comparison.values(("header", "content-length"), *lengths)


def _cookies(event: Event, origins: Origins) -> dict[tuple[str, int], tuple[str, dict[str, Tree]]]:
    """The value and attributes of each, by name and by which of that name it is."""
    cookies: dict[tuple[str, int], tuple[str, dict[str, Tree]]] = {}
    for key, header in event.headers:
        if key.lower() == "set-cookie" and (pairs := forms.cookie_pairs(header)):
            (name, value), *rest = pairs
            attributes = gather(
                (key.lower(), text.lower() if key.lower() in ("samesite", "domain") else text)
                if key
                else (text.lower(), True)
                for key, text in rest
            )
            name = origins.cookie_name(name)
            cookies[name, sum(known == name for known, _ in cookies)] = value, attributes
    return cookies


def heads(comparison: Comparison, old: Event, new: Event, origins: Origins, unheeded: frozenset[str]) -> list[Mismatch]:
    found = []
    if old.status != new.status and "status" not in old.lacks:
        changed = comparison.values(STATUS, b"%d" % old.status, b"%d" % new.status)
        found += [each._replace(change="status") for each in changed]
    if "headers" in old.lacks:
        return found
    part = "event" if old.kind == "message" else "header"
    if old.headers == new.headers and not comparison.thorough and not old.header("etag"):
        return found
    ours, theirs = _headers(old), _headers(new)
    for name in ours | theirs:
        before, after = ours.get(name, ABSENT), theirs.get(name, ABSENT)
        if name == "etag" and before == after:
            if not comparison.scalar((part, name), ours[name], theirs[name]):  # a stale one may be equal
                found += comparison.part((part, name), before, after)
        elif (before != after or comparison.thorough) and name not in unheeded:
            found += comparison.values((part, name), before, after)
    if "cookies" not in old.lacks and (old.header("set-cookie") or new.header("set-cookie")):
        found += _set_cookies(comparison, old, new, origins)
    return found


def _set_cookies(comparison: Comparison, old: Event, new: Event, origins: Origins) -> list[Mismatch]:
    ours, theirs = _cookies(old, origins), _cookies(new, origins)
    recorded_names = {
        origins.cookie_name(name): name
        for key, value in old.headers
        if key.lower() == "set-cookie"
        for name, _ in forms.cookie_pairs(value)[:1]
    }
    found = []
    for key in ours | theirs:
        place: Place = ("cookie", recorded_names.get(key[0], key[0]))
        (before, attributes), (after, others) = ours.get(key, (ABSENT, {})), theirs.get(key, (ABSENT, {}))
        found += comparison.values(place, before, after)
        changed = []
        for name in attributes | others if key in ours and key in theirs else ():
            changed += comparison.values((*place, name), attributes.get(name, ABSENT), others.get(name, ABSENT))
        found += [] if changed and _ignored(comparison, place) else changed
    return [] if found and _ignored(comparison, ("header", "set-cookie")) else found


def _ignored(comparison: Comparison, place: Place) -> bool:
    rule = comparison.rule_at(place)
    return bool(rule and rule.verb("ignore") and comparison.bindings.credit(rule))
