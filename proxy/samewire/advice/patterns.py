"""Writes a pattern for some values and their like.

It is as narrow as can be expected to hold on the next run: digits stay digits, and of two words, one stays.
"""

import re
from collections.abc import Collection

from samewire.model import tags
from samewire.model.shapes import ID, is_plain_words
from samewire.model.times import parse_time

NUMBER = r"[0-9]+(?:[.,:][0-9]+)*"

_OPEN_SET = 3  # after this many different words in one place, expect another
_ALPHABETS = (r"[\w+/=-]", r"[\w+/=.:~-]")


def escaped(text: str) -> str:
    """Escapes only what must be, since people read these patterns."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def pattern_for(values: Collection[str], *, alone: bool, few: bool) -> str:
    """Returns the pattern, or an empty text if none fits.

    A value that stands `alone` also keeps its length. If only `few` were drawn, the next may well be another word, or
    be a character longer or shorter.
    """
    if any(map(tags.TAG.search, values)):
        return _for_secrets(values)
    if all(map(ID.fullmatch, values)):
        return "[0-9A-Za-z-]{26,36}"
    if all(map(parse_time, values)):
        return _either({_form_of_time(value) for value in values})
    if _all_match(f"-?{NUMBER}", values):
        signs = "".join(sign for sign in ".,:-" if sign in "".join(values))
        return f"[0-9{signs}]+"
    if all(map(is_plain_words, values)):
        return _either(values) if len(values) < _OPEN_SET and not few else "[A-Za-z_-]+"
    return _for_generated(values, _count(set(map(len, values)), few) if alone else "+")


def _all_match(pattern: str, values: Collection[str]) -> bool:
    return all(re.fullmatch(pattern, value, re.ASCII) for value in values)


def _either(patterns: Collection[str]) -> str:
    return f"({'|'.join(sorted(patterns))})" if len(patterns) > 1 else min(patterns)


def _form_of_time(time: str) -> str:
    return re.sub("[0-9]+", "[0-9]+", re.sub("[A-Za-z]{3,}", "[A-Za-z]+", escaped(time)))


def _for_secrets(values: Collection[str]) -> str:
    if _all_match(rf"{tags.PATTERN}|[^<]{{16,}}", values):
        return r"(<REDACTED:[^>]+>|[\w+/=-]{16,})"  # the next draw may fall short of opaque, and stand as it is
    return r"(<REDACTED:[^>]+>|[\w+/=-])+"  # a stand-in's echo, where the secret was too short to be looked for


def _for_generated(values: Collection[str], count: str) -> str:
    """Covers names with a number, such as `worker7`, and random strings."""
    is_hex = _all_match("[0-9a-f]{6,}", values)
    stem = re.match("[A-Za-z]{2,}(?=[0-9])", min(values))
    if stem and _all_match(f"{stem[0]}[0-9]+", values):
        return f"{stem[0]}[0-9]+"
    if is_hex:
        return f"[0-9a-f]{count}"
    return next((alphabet + count for alphabet in _ALPHABETS if _all_match(f"{alphabet}+", values)), "")


def _count(lengths: set[int], few: bool) -> str:
    shortest = min(lengths)
    if len(lengths) > 1:
        return f"{{{(shortest + 1) // 2},}}"
    return f"{{{max(shortest - 1, 1)},{shortest + 1}}}" if few else f"{{{shortest}}}"
