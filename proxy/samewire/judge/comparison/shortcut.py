"""Passes two large bodies without parsing them, if they are the same text but for ids, tags and times.

It can only pass, and only what the full comparison would pass without a rule. In any doubt it gives up.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from samewire.judge.explanation import Reason
from samewire.judge.values import ID_OR_TAG
from samewire.model.lazy import regex
from samewire.model.literals import holds
from samewire.model.places import PAGE, Place
from samewire.model.times import TIME_PATTERN
from samewire.rules import Scope

if TYPE_CHECKING:
    from samewire.judge.comparison.trees import Comparer

LARGE = 8 << 10  # characters; a smaller body is parsed quickly enough, which also gives its places in full
_NEAR = 300  # how far from a difference its token and its name are looked for
_LONGEST_TIME = 64
_TIME = regex(TIME_PATTERN)
# Each matches the text before a value, and gives the keys that its place ends in.
_JSON_MEMBER = regex(r'"(?P<name>[\w -]++)"\s*+:\s*+"[^"\\]*+\Z')
_HTML_INPUT = regex(r'<(?P<element>input)\b[^<>]*?\sname="(?P<name>[\w-]++)"[^<>]*?\svalue="[^"]*+\Z')
_HTML_ATTRIBUTE = regex(r'<(?P<element>[a-z]\w*+)\b[^<>]*?\s(?!value|content)(?P<name>[\w-]++)="[^"]*+\Z')
_HTML_TEXT = regex(r"<(?P<element>(?!textarea)[a-z]\w*+)\b[^<>]*+>[^<>]*+\Z")


def passes_unparsed(comparer: Comparer) -> bool:
    """If this returns True, the comparer has learned the bindings in the two bodies."""
    old, new = comparer.context.documents
    if len(old.text) < LARGE or comparer.visits_equal or old.media_type != new.media_type:
        return False
    if comparer.context.old.claims or _may_hold_exact_value(comparer, old.text):
        return False
    attempt, ours, theirs = comparer.attempt(probing=True), 0, 0
    while True:
        common = _length_in_common(old.text, ours, new.text, theirs)
        if (ours + common, theirs + common) == (len(old.text), len(new.text)):
            break
        recorded, live = _token_at(old.text, ours, ours + common), _token_at(new.text, theirs, theirs + common)
        if not recorded or not live or recorded.start() - ours != live.start() - theirs:
            return False
        place = _place_before(old.text, recorded.start(), old.media_type)
        if not place or attempt.values(place, recorded[0], live[0]):
            return False
        ours, theirs = recorded.end(), live.end()
    if not all(isinstance(each.reason, Reason) for each in attempt.bindings.explanations):
        return False  # a rule was found by a place that is not whole, so it may be meant for another
    comparer.bindings.adopt(attempt.bindings)
    return True


def _may_hold_exact_value(comparer: Comparer, text: str) -> bool:
    lower_case = text.lower()
    return any(
        not key.isidentifier() or holds(lower_case, key) for key in _exact_keys(comparer.context.operation.scope)
    )


@lru_cache(maxsize=64)
def _exact_keys(scope: Scope) -> set[str]:
    selectors = [rule.where for rule in scope.all if rule.where and rule.verb("exact")]
    return {selector.last_key or "" for selector in selectors if selector.part in ("body", "name")}


def _length_in_common(old: str, ours: int, new: str, theirs: int) -> int:
    """Counts how many characters two texts share from these positions on, by comparing ever longer slices."""
    length, step, most = 0, 64, min(len(old) - ours, len(new) - theirs)
    growing = True
    while step and length < most:
        step = min(step, most - length)
        if new.startswith(old[ours + length : ours + length + step], theirs + length):
            length += step
            step = step * 2 if growing else step
        else:
            growing, step = False, step // 2
    return length


def _token_at(text: str, earliest: int, position: int) -> re.Match[str] | None:
    """Finds the tag, id or time that holds a position, and begins no sooner than `earliest`."""
    for pattern, longest in ((ID_OR_TAG, _NEAR // 2), (_TIME, _LONGEST_TIME)):
        for found in pattern.finditer(text, max(earliest, position - longest), position + longest):
            if found.end() > position:
                if found.start() <= position:
                    return found
                break
    return None


def _place_before(text: str, position: int, media_type: str) -> Place:
    """Returns the end of a value's place, from the text before it. A report prints it as `$..name`."""
    before = text[max(position - _NEAR, 0) : position]
    if "json" in media_type and (member := _JSON_MEMBER.search(before)):
        return "body", PAGE, member["name"]
    if "html" not in media_type:
        return ()
    if field := _HTML_INPUT.search(before):
        return "body", PAGE, field["element"], field["name"]
    if attribute := _HTML_ATTRIBUTE.search(before):
        return "body", PAGE, attribute["element"], f"@{attribute['name']}"
    if content := _HTML_TEXT.search(before):
        return "body", PAGE, content["element"], "#text"
    return ()
