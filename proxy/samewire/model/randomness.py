"""Tells when a value that was generated, such as an id or a token, has become something that no generator draws.

Each test here must almost never fire on two random values, because it runs on every fresh value of every replay.
"""

from itertools import pairwise
from math import log2
from operator import sub
from string import ascii_lowercase

from samewire.model.lazy import regex

_MOST_READ = 128  # characters of a value
_BASE64_LENGTHS = (21, 22, 27, 32, 43, 64, 86)  # of the usual numbers of random bytes
_FEWEST_REPEATS = 5  # chance gives so many to fewer than one random value in 100,000

# What a program prints where it has no value. The short ones must stand alone, since `nil` can be drawn by chance.
_NO_VALUE = regex(
    r"(?i)undefined|unknown|invalid|missing|default|anonymous|unresolved|expired|failed"
    r"|not[ _-]?(?:found|set)|\[object |\{\{|\$\{|%[sdv]\Z"
    r"|(?<![a-z0-9])(?:null|nil|none|nan(?:m?s)?|n/a|infinity|true|false|error|empty|unset|todo)(?![a-z0-9])"
)
_ONE_TOKEN = regex(r"[\w+/=:-]+")
_DIGITS = regex(r"[0-9]+")
_LETTERS = regex(r"[a-z]+")
# Random base64 begins like `ab_` once in a hundred draws, so a short prefix counts only if no other `_` or `-` follows.
_PREFIX = regex(
    r"(?:[a-z]{2,12}|[A-Z]{3,12})[_-](?:(?:[a-z]{3,12}|[A-Z]{4,12})[_-]){0,2}"
    r"(?:(?=[A-Za-z0-9]{6,}\Z)|(?<=.{5})(?=[A-Za-z0-9]{16}[\w-]*\Z)"
    r"|(?=[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z))"  # or a UUID follows
)
# How many bits of surprise each letter from a to z is, in English, after the letter that names the row. The counts are
# those of the words in the documentation strings of Python's standard library.
_BITS_AFTER = {
    " ": "45344465497545548434565a88", "a": "d545a85a5a6344d5c34266776b", "b": "376639b845a27746b44639ba5b",
    "c": "3c5939b45c44882895635bac7c", "d": "4775189c28a58747b54648987c", "e": "484365688b855385733496757b",
    "f": "4b7633aa2ba4873784654abb6b", "g": "4a8a27543bb46358b43647bb98", "h": "2ab828bb3b96673bb5655bbb6b",
    "i": "5645555dad9442369544b5d7d6", "j": "57762777577776377757277777", "k": "5a96185a3aa484769737584a8a",
    "l": "3885279a3c939737c955589b4a", "m": "259729bc3ca75833c9575cbc7c", "n": "494336285b678657d933669d7a",
    "o": "7644866b6d644254d3444558aa", "p": "398637c74c839834a3545c8c6c", "q": "88878888678885888688088888",
    "r": "385527693d675647d544678c5c", "s": "5a5827753a66785498324a8a6c", "t": "3a6728a42bb67847d4455a7a59",
    "u": "5456465c5cc34364c333accbbc", "v": "298a1aa83a997959999aa98aa9", "w": "387536a33aa59439a34aa7aaaa",
    "x": "47393797399589829772899769", "y": "76554677399543438633975998", "z": "48781888388666488688888868",
}  # fmt: skip
_SURELY = 9  # bits, which is 500 times as likely


def is_english(text: str, *, lost_its_digits: bool = False) -> bool:
    """Says that the letters of a text are far likelier to be English than drawn: `UNASSIGNED`, but not `TORENASIQZ`.

    Of random texts of letters in one case, one in 3,000 passes. Where digits are drawn too, each letter is less likely.
    """
    words = _LETTERS.findall(text[:_MOST_READ].lower())
    pairs = [pair for word in words for pair in pairwise(f" {word}")]
    surprise = sum(int(_BITS_AFTER[first][ascii_lowercase.index(second)], 16) for first, second in pairs)
    return log2(36 if lost_its_digits else 26) * len(pairs) - surprise >= _SURELY


def prefix_of(value: str) -> str:
    """Returns the words that stand before the random part of an id or a token, such as `sk_live_`."""
    found = _PREFIX.match(value)
    return found[0] if found else ""


def has_other_prefix(old: str, old_length: int, new: str, new_length: int) -> bool:
    """Takes the prefixes and whole lengths of two values, and says whether a word was changed, lost or gained.

    A random part can itself begin like a word. So a longer prefix counts only if it made the value that much longer.
    And in what may be plain base64, a short prefix counts only beside one like it, as `sk_` is like `pk_`.
    """
    if not old.startswith(new) and not new.startswith(old):
        may_be_drawn = old_length == new_length in _BASE64_LENGTHS and min(len(old), len(new)) <= 5
        return not may_be_drawn or (len(old) == len(new) and sum(map(str.__eq__, old, new)) > 1)
    return old != new and old_length - len(old) == new_length - len(new)


def repeats_in(value: str) -> int:
    """Counts the characters that go on as earlier ones did. `00000000`, `abcdefgh` and `cafecafecafe` have many.

    A random value has none, or the one or two that chance gives, which count as none.
    """
    codes = value[:_MOST_READ].encode("ascii", "replace")
    steps = list(map(sub, codes[1:], codes))
    if len(codes) >= 6 and steps.count(steps[0]) == len(steps):
        return len(codes)
    repeats = len(steps) - 2 - len(set(zip(steps, steps[1:], steps[2:], strict=False)))
    return repeats if repeats > 2 else 0


def has_become_a_pattern(old_repeats: int, new_repeats: int, length: int) -> bool:
    """Says that a quarter of a value, or more, was random and now repeats itself."""
    return new_repeats - old_repeats >= max(_FEWEST_REPEATS, min(length, _MOST_READ) // 4)


def has_degenerated(old: str, new: str) -> bool:
    """Says that a value has become nothing, a word for nothing, a message or a pattern.

    So `aK3x9Zq1` has degenerated if it is now empty, `user_undefined`, `no such id` or `00000000`.
    """
    if not any(map(str.isalnum, new)):
        return any(map(str.isalnum, old))
    if _NO_VALUE.search(new) and not _NO_VALUE.search(old):
        return True
    if not _ONE_TOKEN.fullmatch(old):
        return False
    if " " in new:
        return True
    repeats = repeats_in(new)
    return bool(repeats) and has_become_a_pattern(repeats_in(old), repeats, len(new)) and not _are_counted(old, new)


def _are_counted(old: str, new: str) -> bool:
    """Says that two values may come from one counter, as `INV-0000048213` and `INV-0000000001` do."""
    digits = set("".join(_DIGITS.findall(new)))
    return len(digits) > 1 and _DIGITS.sub("0", old) == _DIGITS.sub("0", new)
