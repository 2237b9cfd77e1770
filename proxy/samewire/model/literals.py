"""Finds a fixed text in a body. Every body is searched for a dozen, and Python's own search is slow on a long one."""

from functools import lru_cache

from ahocorasick_rs import BytesAhoCorasick

LONG = 8 << 10  # characters, from which the library takes a fifth of Python's time


def holds(text: str, literal: str) -> bool:
    return literal in text if len(text) < LONG else bool(starts_of(text, literal))


def starts_of(text: str, literal: str) -> list[int]:
    """Returns where each occurrence begins. Like `str.count`, it takes none that overlaps the one before."""
    if len(text) >= LONG and literal.isascii() and "?" not in literal:
        data = text.encode("ascii", "replace")  # any other character becomes one `?`, so positions stay the same
        return [start for _, start, _ in _searcher(literal).find_matches_as_indexes(data)]
    starts, start = [], text.find(literal)
    while start >= 0:
        starts.append(start)
        start = text.find(literal, start + len(literal))
    return starts


@lru_cache(maxsize=256)
def _searcher(literal: str) -> BytesAhoCorasick:
    return BytesAhoCorasick([literal.encode()])
