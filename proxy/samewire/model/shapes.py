"""Tells what a value looks like: an id, a random string, or words.

`is_opaque` is part of the capture format: a capture and its trace must have been redacted by the same rule.
"""

import re
from functools import lru_cache
from itertools import pairwise

from samewire.model.lazy import regex
from samewire.model.randomness import has_degenerated, has_other_prefix, is_english, prefix_of

_HEX = "[0-9a-fA-F]"
UUID_PATTERN = rf"{_HEX}{{8}}-{_HEX}{{4}}-{_HEX}{{4}}-{_HEX}{{4}}-{_HEX}{{12}}"
ULID_PATTERN = r"(?<![0-9A-Za-z])(?![0-9]{26})[0-7][0-9A-HJKMNP-TV-Z]{25}(?![0-9A-Za-z])"
ID_PATTERN = rf"(?:{UUID_PATTERN}|{ULID_PATTERN})"
JWT_PATTERN = r"eyJ[\w-]{8,}+\.[\w-]*+\.[\w-]*+(?:\.[\w-]{8,}+\.[\w-]{8,}+)?"
UUID = regex(UUID_PATTERN)
ID = regex(ID_PATTERN)
JWT = regex(JWT_PATTERN, re.ASCII)
NIL_UUID = "00000000-0000-0000-0000-000000000000"

_LONG_HEX = regex(rf"{_HEX}{{32}}")
_LOWER_HEX = regex("[0-9a-f]+")
_OBJECT_ID = regex(r"(?<![0-9A-Za-z])[0-9a-f]{24}(?![0-9A-Za-z])")
_SYLLABLES = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_UNBROKEN = regex(r"[A-Za-z0-9]{8}")
_ID_ALPHABET = regex(r"[A-Za-z0-9_-]{6,64}")
_PLAIN_WORDS = regex(r"(?:[A-Z]?[a-z]++|[A-Z]++)(?:[_-](?:[A-Z]?[a-z]++|[A-Z]++))*+")
_JOINED_WORDS = regex(r"[A-Z]?[a-z]{2,}+(?:[A-Z][a-z]++)++")  # such as `NotCreated`
_WORDS_AND_NUMBERS = regex(r"(?:[A-Z]?[a-z]{3,}+|[0-9]{1,4}+|[_-])++")
_ONE_CASE = regex("[a-z]+|[A-Z]+")
_LONG_NUMBER = regex(r"\d{5,}")
_FIRST_WORD = regex(r"((?:[a-z]{2,12}|[A-Z]{2,12})[_-]).{6}")  # as in `cus_...`
_PART = r"(?:[A-Z]?[a-z]++|[A-Z]++|[0-9]++|[A-Za-z0-9]{1,3})"
_COMPOSED = regex(rf"(?:(?>{_PART}[_-]))++{_PART}")  # such as `gpt-4o-mini`
# For each letter, those that commonly follow it in English and in identifiers.
_FOLLOWERS = {
    "a": "bcdgilmnprstuvy", "b": "aeilou", "c": "acehiklortu", "d": "aeiosu", "e": "acdefglmnpqrstvwx", "f": "aefioru",
    "g": "aehiru", "h": "aeiot", "i": "acdefglmnoprstvz", "j": "eos", "k": "ei", "l": "adeilostuy", "m": "abeimopu",
    "n": "acdefginostu", "o": "bcdfgklmnoprstuvw", "p": "adehiloprtu", "q": "u", "r": "acdeimnorstuvy",
    "s": "acehiopstuy", "t": "aehioprstuy", "u": "abcelmnprst", "v": "aei", "w": "aehio", "x": "pt",
    "y": "ps", "z": "e",
}  # fmt: skip
_COMMON_PAIRS = frozenset((first, second) for first, followers in _FOLLOWERS.items() for second in followers)


def reads_like_words(text: str) -> bool:
    """Says that at least half of the letters begin a common pair. In random text about one in six does."""
    syllables = _SYLLABLES.findall(text[:512])
    spaced = " ".join(syllables).lower()
    common = sum(map(_COMMON_PAIRS.__contains__, pairwise(spaced)))
    return 2 * common >= sum(map(len, syllables))


def is_opaque(run: str) -> bool:
    """Says that a run has 32 hex digits in a row, or 22 characters that do not read like words.

    UUIDs, ULIDs and ObjectIds do not count, because they are ids.
    """
    if len(run) < 22 or UUID.fullmatch(run):
        return False
    return _is_opaque(run[:512])


@lru_cache(maxsize=4096)
def _is_opaque(run: str) -> bool:
    if _LONG_HEX.search(run) and not run.isdigit():
        return True
    rest = _OBJECT_ID.sub("", ID.sub("", run))
    letters = sum(map(str.isalpha, rest))
    return len(rest) >= 22 and letters >= 6 and bool(_UNBROKEN.search(rest)) and not reads_like_words(rest)


def is_plain_words(text: str) -> bool:
    """Says that a text is nothing but words, such as `undefined` or `not_found`."""
    return bool(_PLAIN_WORDS.fullmatch(text)) and reads_like_words(text)


def looks_random(text: str) -> bool:
    """Says that a text could be a generated id.

    That takes twelve digits, or six characters that mix letters with digits or capitals.
    """
    if not _ID_ALPHABET.fullmatch(text):
        return False
    if text.isdigit():
        return len(text) >= 12
    if any(map(str.isdigit, text)):
        return any(map(str.isalpha, text))
    return not reads_like_words(text) and not _PLAIN_WORDS.fullmatch(text)


def are_generated_ids(old: str, new: str) -> bool:
    """Says that one generator of random ids could have drawn both values.

    Neighbours in a sequence do not count, because that would hide an off-by-one.
    """
    if not (_ID_ALPHABET.fullmatch(old) and _ID_ALPHABET.fullmatch(new)) or abs(len(old) - len(new)) > len(old) // 5:
        return False
    if _either_is_a_word(old, new) or not (looks_random(old) or looks_random(new)):
        return False
    if has_degenerated(old, new) or (_is_a_name(old) and _is_a_name(new)):
        return False
    if old.isdigit() and new.isdigit():
        return abs(int(old) - int(new)) > 9999
    return not _are_named_differently(old, new) and sum(a != b for a, b in zip(old, new, strict=False)) >= 4


def are_drawn_letters(old: str, new: str) -> bool:
    """Says that two values may be ids of letters in one case. One such id in six reads like a word by chance."""
    if len(old) != len(new) or len(old) < 8 or not _ONE_CASE.fullmatch(old + new):
        return False
    return not (reads_like_words(old) and reads_like_words(new))


def is_still_an_id(old: str, new: str) -> bool:
    """Takes a value that is known to be an id, and says whether another may stand for it.

    It may not if it has degenerated, has become words, or has another prefix, as when `cus_...` becomes `sub_...`.
    """
    if has_degenerated(old, new) or has_become_words(old, new):
        return False
    return old.count("-") > 1 or not _has_other_prefix(old, new)  # the words of `calm-river-x7k2p9` are drawn too


def has_become_words(old: str, new: str) -> bool:
    """Says that only the new value is words. One that the old value's generator may have drawn must be plainly so."""
    if _is_joined_words(new):
        return not _is_joined_words(old)
    if not _PLAIN_WORDS.fullmatch(new) or (is_plain_words(old) and ("-" in old or "_" in old or is_english(old))):
        return False
    has_lost_a_case = len(old) >= 8 and old not in (old.lower(), old.upper())
    may_be_drawn = len(old) == len(new) and (old + new).isalnum() and not has_lost_a_case
    if may_be_drawn:
        return is_english(new, lost_its_digits=not old.isalpha())
    return not is_plain_words(old) and reads_like_words(new)


def _is_joined_words(text: str) -> bool:
    return len(text) >= 8 and bool(_JOINED_WORDS.fullmatch(text)) and is_english(" ".join(_SYLLABLES.findall(text)))


def _has_other_prefix(old: str, new: str) -> bool:
    return has_other_prefix(prefix_of(old), len(old), prefix_of(new), len(new))


def _either_is_a_word(old: str, new: str) -> bool:
    if len(old) == len(new) >= 14 and (old + new).isalnum():
        return has_become_words(old, new)  # one draw in a thousand reads like a word
    return is_plain_words(old) or is_plain_words(new) or _is_joined_words(new)


def _is_a_name(text: str) -> bool:
    """Says that a text is made of words and short numbers, as `step2payment` is."""
    is_hex = not text.strip("0123456789abcdef")
    has_letters = sum(map(str.isalpha, text)) >= 7
    return has_letters and not is_hex and bool(_WORDS_AND_NUMBERS.fullmatch(text)) and reads_like_words(text)


def _are_named_differently(old: str, new: str) -> bool:
    """Says that two values differ in a part that no generator draws, as when `cus_...` becomes `sub_...`."""
    if _COMPOSED.fullmatch(old) and _COMPOSED.fullmatch(new) and _LONG_NUMBER.split(old) != _LONG_NUMBER.split(new):
        return True  # in a name, only a long number can have been drawn
    old_word, new_word = _FIRST_WORD.match(old), _FIRST_WORD.match(new)
    return bool(old_word and new_word and old_word[1] != new_word[1]) or _has_other_prefix(old, new)


def shape_of(secret: str) -> str:
    """Returns the shape that a secret's tag names."""
    if JWT.fullmatch(secret):
        return "jwt"
    if secret.isascii() and secret.isdigit():
        return "number"
    if UUID.fullmatch(secret):
        return "uuid"
    if len(secret) in (32, 40, 64, 128) and _LOWER_HEX.fullmatch(secret):
        return f"hex{len(secret)}"
    return "long" if len(secret) >= 20 else "short"
