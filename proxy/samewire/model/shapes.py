"""What a value looks like: an id, a random string, or words.

`is_opaque` is part of the capture format: a capture and its trace must have been redacted by the same rule.
"""

import re
from functools import lru_cache

_HEX = "[0-9a-fA-F]"
UUID_PATTERN = rf"{_HEX}{{8}}-{_HEX}{{4}}-{_HEX}{{4}}-{_HEX}{{4}}-{_HEX}{{12}}"
ULID_PATTERN = r"[0-7][0-9A-HJKMNP-TV-Z]{25}"
ID_PATTERN = rf"(?:{UUID_PATTERN}|(?<![0-9A-Za-z])(?![0-9]{{26}}){ULID_PATTERN}(?![0-9A-Za-z]))"
JWT_PATTERN = r"eyJ[\w-]{8,}+\.[\w-]*+\.[\w-]*+(?:\.[\w-]{8,}+\.[\w-]{8,}+)?"
UUID = re.compile(UUID_PATTERN)
ID = re.compile(ID_PATTERN)
JWT = re.compile(JWT_PATTERN, re.ASCII)
NIL_UUID = "00000000-0000-0000-0000-000000000000"

_LONG_HEX = re.compile(rf"{_HEX}{{32}}")
_OBJECT_ID = re.compile(r"(?<![0-9A-Za-z])[0-9a-f]{24}(?![0-9A-Za-z])")
_SYLLABLES = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{8}")
_ID_ALPHABET = re.compile(r"[A-Za-z0-9_-]{6,64}")
_PLAIN_WORDS = re.compile(r"(?:[A-Z]?[a-z]++|[A-Z]++)(?:[_-](?:[A-Z]?[a-z]++|[A-Z]++))*+")
_PART = r"(?:[A-Z]?[a-z]++|[A-Z]++|[0-9]++|[A-Za-z0-9]{1,3})"
_COMPOSED = re.compile(rf"(?:(?>{_PART}[_-]))++{_PART}")  # such as `gpt-4o-mini`
# For each letter, those that commonly follow it in English and in identifiers.
_FOLLOWERS = {
    "a": "bcdgilmnprstuvy", "b": "aeilou", "c": "acehiklortu", "d": "aeiosu", "e": "acdefglmnpqrstvwx", "f": "aefioru",
    "g": "aehiru", "h": "aeiot", "i": "acdefglmnoprstvz", "j": "eos", "k": "ei", "l": "adeilostuy", "m": "abeimopu",
    "n": "acdefginostu", "o": "bcdfgklmnoprstuvw", "p": "adehiloprtu", "q": "u", "r": "acdeimnorstuvy",
    "s": "acehiopstuy", "t": "aehioprstuy", "u": "abcelmnprst", "v": "aei", "w": "aehio", "x": "pt",
    "y": "ps", "z": "e",
}  # fmt: skip
_COMMON_PAIRS = frozenset(first + second for first, followers in _FOLLOWERS.items() for second in followers)


def reads_like_words(text: str) -> bool:
    """Do at least half of its letters begin a common pair? In random text about one in six does."""
    syllables = [syllable.lower() for syllable in _SYLLABLES.findall(text[:512])]
    common = sum(word[at : at + 2] in _COMMON_PAIRS for word in syllables for at in range(len(word) - 1))
    return 2 * common >= sum(map(len, syllables))


def is_opaque(run: str) -> bool:
    """32 hex digits in a row, or 22 characters that do not read like words. UUIDs, ULIDs and ObjectIds do not count."""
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
    """Such as `undefined` or `not_found`."""
    return bool(_PLAIN_WORDS.fullmatch(text)) and reads_like_words(text)


def looks_random(text: str) -> bool:
    """Could it be a generated id: six or more characters that mix letters with digits or capitals, or twelve digits?"""
    if not _ID_ALPHABET.fullmatch(text):
        return False
    if text.isdigit():
        return len(text) >= 12
    if any(map(str.isdigit, text)):
        return any(map(str.isalpha, text))
    return not reads_like_words(text) and not _PLAIN_WORDS.fullmatch(text)


def drawn_alike(old: str, new: str) -> bool:
    """Could one generator have drawn both? Neighbours in a sequence could not: that would hide an off-by-one."""
    if not (_ID_ALPHABET.fullmatch(old) and _ID_ALPHABET.fullmatch(new)) or abs(len(old) - len(new)) > len(old) // 5:
        return False
    by_chance = len(old) == len(new) >= 14 and (old + new).isalnum()  # one draw in a thousand reads like a word
    wordy = not by_chance and (is_plain_words(old) or is_plain_words(new))
    if wordy or not (looks_random(old) or looks_random(new)):
        return False
    if old.isdigit() and new.isdigit():
        return abs(int(old) - int(new)) > 9999
    if _COMPOSED.fullmatch(old) and _COMPOSED.fullmatch(new) and re.split(r"\d{5,}", old) != re.split(r"\d{5,}", new):
        return False  # a name, of which only a long number can have been drawn
    prefixes = {
        match[0][:-6] for text in (old, new) if (match := re.match(r"(?:[a-z]{2,12}|[A-Z]{2,12})[_-].{6}", text))
    }
    renamed = len(prefixes) == 2  # `cus_...` became `sub_...`
    return not renamed and sum(a != b for a, b in zip(old, new, strict=False)) >= 4


def shape_of(secret: str) -> str:
    """As much as a tag tells about a secret: enough to make a stand-in that a server will take."""
    if JWT.fullmatch(secret):
        return "jwt"
    if secret.isascii() and secret.isdigit():
        return "number"
    if UUID.fullmatch(secret):
        return "uuid"
    if len(secret) in (32, 40, 64, 128) and re.fullmatch("[0-9a-f]+", secret):
        return f"hex{len(secret)}"
    return "long" if len(secret) >= 20 else "short"
