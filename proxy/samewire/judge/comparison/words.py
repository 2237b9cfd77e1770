"""Binds the fresh ids inside two texts that no format opens, such as `start('aK3x9Zq1', 1999)` in a script.

A word that only the recorded text has is paired with the one that only the live text has, after the same shared word.
That proposes bindings and no more: the caller then compares the texts, so whatever else has changed is still found.
"""

import base64
import re
from collections import Counter
from collections.abc import Iterator

from samewire.judge.carrying.bindings import ESCAPE, SHORTEST_SEARCHED
from samewire.judge.comparison import ids
from samewire.judge.comparison.context import Position
from samewire.model import tags
from samewire.model.lazy import regex
from samewire.model.shapes import ID, are_generated_ids, is_plain_words

QUERY = rf"""\?[\w.%$\[\]-]++=(?:{tags.PATTERN}|[^\s"'<>])*+"""  # its values are compared one by one, by their names
_BASE64 = regex(r"[A-Za-z0-9+/_-]{10,512}+={0,2}")
_BASE64_WORD = regex(rf"{ESCAPE}|{QUERY}|{tags.PATTERN}|([A-Za-z0-9+/]++={{0,2}})")
_WORD = regex(rf"{ESCAPE}|{QUERY}|({tags.PATTERN}|[A-Za-z0-9_-]++)")
_IN_PROSE = regex(r"(?<!\S)[\w+/=-]++")
_AS_AN_ID = str.maketrans("+/", "-_", "=")
_LONGEST_STAMP = 8  # seconds in base 36, 62 or 64


def bind_within(here: Position, old: str, new: str) -> bool:
    """Binds the ids in two texts, and says whether it found any."""
    bound = False
    for ours, theirs in _counterparts(here, _BASE64_WORD, old, new):
        bound |= _are_drawn_base64(ours, theirs) and ids.bind_fresh(here, ours, theirs)
    if bound:
        old = here.bindings.with_live_values(old)
    for ours, theirs in _counterparts(here, _WORD, old, new):
        if ids.may_be_drawn(ours, theirs) or _is_time_of_signing(ours, theirs, old):
            bound |= ids.bind_fresh(here, ours, theirs)
    return bound


def _counterparts(here: Position, pattern: re.Pattern[str], old: str, new: str) -> Iterator[tuple[str, str]]:
    """Yields the words that stand for each other, or else their random parts, if there is a reason to bind them."""
    old_words, new_words = pattern.findall(old), pattern.findall(new)
    shared = set(old_words).intersection(new_words)
    in_prose = set(_IN_PROSE.findall(old)) if here.may_be_stored and not here.carried else ()  # unlike a link's
    live = _unshared(new_words, shared)
    for position, word in _unshared(old_words, shared).items():
        if position in live and word[0] != "<" and not ID.search(word) and word not in in_prose:
            ours, theirs = (word, live[position]) if here.may_be_fresh(word) else ids.random_parts(word, live[position])
            if here.may_be_fresh(ours) and here.bindings.with_live_values(ours) == ours:
                yield ours, theirs


def _unshared(words: list[str], shared: set[str]) -> dict[tuple[str, int], str]:
    """Returns the long words of one side only, each by the last shared word before it and a running number."""
    found: dict[tuple[str, int], str] = {}
    anchor, counts = "", Counter[str]()
    for word in filter(None, words):
        if word in shared:
            anchor = word
        elif len(word) >= SHORTEST_SEARCHED:
            counts[anchor] += 1
            found[anchor, counts[anchor]] = word
    return found


def _are_drawn_base64(old: str, new: str) -> bool:
    """Says that two values are random bytes in base64. Two paths are not: they have words, or a slash in one place."""
    if len(old) != len(new) or len(old) % 4 or (old + new).isalnum() or text_in_base64(old):
        return False
    if not (old.endswith("=") and new.endswith("=")):
        has_words = any(len(part) > 3 and is_plain_words(part) for part in f"{old}/{new}".split("/"))
        if has_words or ("/", "/") in zip(old, new, strict=True):
            return False
    return are_generated_ids(old.translate(_AS_AN_ID), new.translate(_AS_AN_ID))


def text_in_base64(value: str) -> str:
    """Returns the `kind:id` or the JSON that a value wraps, as `T3JkZXI6Nw==` does `Order:7`, or an empty text."""
    if not _BASE64.fullmatch(value) or len(value.rstrip("=")) % 4 == 1:
        return ""
    inner = base64.urlsafe_b64decode(value + "==").decode("latin-1")
    return inner if inner.isascii() and inner.isprintable() and ":" in inner else ""


def _is_time_of_signing(old: str, new: str, text: str) -> bool:
    """Says that a word stands between a payload and its signature, as `ZyQ3fA` does in `Nw.ZyQ3fA.<REDACTED:...>`."""
    if len(old) != len(new) or len(old) > _LONGEST_STAMP or old[0] != new[0] or old.isdigit() or is_plain_words(old):
        return False
    return bool(re.search(rf"([.:]){re.escape(old)}\1{tags.OPENING}", text))
