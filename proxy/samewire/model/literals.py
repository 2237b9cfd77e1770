"""Quick ways with a long body: to find a fixed text in it, and to know it again. Python's own are slow on one."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

LONG = 8 << 10  # characters, from which the library takes a fifth of Python's time


class CacheKey(NamedTuple):
    """A long text as the key of a cache with few entries. Comparing it with those is much quicker than hashing it."""

    text: str

    def __hash__(self) -> int:
        return len(self.text)


def as_ascii(text: str) -> bytes:
    """Returns one byte for each character, so that positions stay the same. What is not ASCII becomes `?`."""
    return text.encode("ascii", "replace") if len(text) < LONG else _long_as_ascii(CacheKey(text))


@lru_cache(maxsize=2)  # one body is searched many times in a row
def _long_as_ascii(key: CacheKey) -> bytes:
    return key.text.encode("ascii", "replace")


def sha256_of(text: str) -> bytes:
    return _sha256_of(CacheKey(text))


@lru_cache(maxsize=4)
def _sha256_of(key: CacheKey) -> bytes:
    return hashlib.sha256(key.text.encode("utf-8", "surrogatepass")).digest()


def holds(text: str, literal: str) -> bool:
    return literal in text if len(text) < LONG else bool(starts_of(text, literal))


def starts_of(text: str, literal: str) -> list[int]:
    """Returns where each occurrence begins. Like `str.count`, it takes none that overlaps the one before."""
    if len(text) >= LONG and literal.isascii() and "?" not in literal:
        return [start for _, start, _ in _searcher(literal).find_matches_as_indexes(as_ascii(text))]
    starts, start = [], text.find(literal)
    while start >= 0:
        starts.append(start)
        start = text.find(literal, start + len(literal))
    return starts


@lru_cache(maxsize=256)
def _searcher(literal: str) -> BytesAhoCorasick:
    return BytesAhoCorasick([literal.encode()])
