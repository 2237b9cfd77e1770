"""From the pages that changed to the rows that may have. A table is a tree of pages, with its rows in rowid order."""

import os
import struct
from array import array
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import BinaryIO

from samewire.state.sqlite.mirror import page_size

_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13  # a table WITHOUT ROWID is stored as an index
_MAX_SPANS = 50_000


class Pages:
    """A database file that nobody is writing."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file.fileno()
        header = os.pread(self._file, 100, 0)
        self.size = page_size(header)
        self.count = os.fstat(self._file).st_size // self.size
        self._usable = self.size - int.from_bytes(header[20:21])

    def walk(self, root: int, skipped: set[int], only: set[int] | None = None) -> Iterator[tuple[int, bytes]]:
        """Yields the number and bytes of each page of a tree. It enters no page in `skipped`, or outside `only`."""

        def wanted(numbers: Iterable[int]) -> set[int]:
            return set(numbers) - skipped if only is None else only.intersection(numbers) - skipped

        waiting, seen = list(wanted([root] if root and self.count else [])), 0
        while waiting:
            number = waiting.pop()
            if (seen := seen + 1) > self.count or not 0 < number <= self.count:
                raise ValueError("a table's pages do not form a tree")
            page = os.pread(self._file, self.size, (number - 1) * self.size)
            yield number, page
            waiting += wanted(children(page))

    def overflow(self, page: bytes) -> Iterator[int]:
        """Yields the pages that hold the rest of this page's long rows."""
        kind, cells = _cells(page)
        if kind == _TABLE_BRANCH:
            return
        least = (self._usable - 12) * 32 // 255 - 23
        most = self._usable - 35 if kind == _TABLE_LEAF else (self._usable - 12) * 64 // 255 - 23
        skip, short = 4 if kind == _INDEX_BRANCH else 0, min(most, 127)  # a row's first byte tells if it is short
        for cell in [cell for cell in cells if page[cell + skip] > short]:
            length, start = _varint(page, cell + skip)
            if length > most:
                if kind == _TABLE_LEAF:
                    _, start = _varint(page, start)
                here = least + (length - least) % (self._usable - 4)
                here = here if here <= most else least
                number = int.from_bytes(page[start + here : start + here + 4])
                for _ in range(here, length, self._usable - 4):
                    yield number
                    number = int.from_bytes(os.pread(self._file, 4, (number - 1) * self.size))


class Trees:
    """Knows the parent of each page of each table. A freed page keeps its old one, which only costs a comparison."""

    def __init__(self, parents: Iterable[int] = ()) -> None:
        self.parents = array("I", parents)  # by the number of the page; 0 for none

    def above(self, changed: Iterable[int]) -> set[int]:
        """Returns these pages and all above them, up to the roots of their tables."""
        dirty: set[int] = set()
        for number in changed:
            while number and number not in dirty:
                dirty.add(number)
                number = self.parents[number] if number < len(self.parents) else 0
        return dirty

    def learn(self, pages: Pages, root: int, unchanged: set[int]) -> Iterator[bytes]:
        """Notes the pages of a tree, and yields them."""
        parents = self.parents
        parents.extend([0] * (pages.count + 1 - len(parents)))
        for number, page in pages.walk(root, unchanged):
            for below in (*children(page), *pages.overflow(page)):
                parents[below] = number
            yield page

    def follow(self, old: Pages, old_root: int, new: Pages, new_root: int, dirty: set[int]) -> list[list[int]] | None:
        """Learns a table's new tree. Returns the ranges of rowids that may have changed, or None if they are many."""
        unchanged = {old_root} - dirty
        for _, page in old.walk(old_root, set(), dirty):
            unchanged |= set(children(page)) - dirty
        kept, spans = {new_root} & unchanged, list[tuple[int, int]]()
        for page in self.learn(new, new_root, unchanged):
            kept |= unchanged.intersection(children(page))
            if len(spans) <= _MAX_SPANS:
                spans += _span(page)
        for _, page in old.walk(old_root, kept):
            spans += _span(page)
            if len(spans) > _MAX_SPANS:
                break
        if len(spans) > _MAX_SPANS:
            return None
        merged: list[list[int]] = []
        for first, last in sorted(spans):
            if merged and first <= merged[-1][1] + 1:
                merged[-1][1] = max(last, merged[-1][1])
            else:
                merged.append([first, last])
        return merged


@lru_cache(maxsize=64)
def children(page: bytes) -> tuple[int, ...]:
    kind, cells = _cells(page)
    if kind in (_TABLE_LEAF, _INDEX_LEAF):
        return ()
    pointers = b"".join([page[cell : cell + 4] for cell in (*cells, _start(page) + 8)])
    return struct.unpack(f">{len(cells) + 1}I", pointers)


def _start(page: bytes) -> int:
    return 100 if page.startswith(b"SQLite") else 0


def _cells(page: bytes) -> tuple[int, tuple[int, ...]]:
    """Returns the kind of a page, and where each of its entries begins."""
    start = _start(page)
    kind, count = struct.unpack_from(">BxxH", page, start)
    if kind not in (_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF):
        raise ValueError("a table's page is damaged")
    return kind, struct.unpack_from(f">{count}H", page, start + (8 if kind >= _INDEX_LEAF else 12))


def _span(page: bytes) -> list[tuple[int, int]]:
    """Returns the first and last rowid of a page, if it has any."""
    kind, cells = _cells(page)
    if kind != _TABLE_LEAF or not cells:
        return []
    first, last = (_varint(page, _varint(page, cell)[1])[0] for cell in (cells[0], cells[-1]))
    return [(first, last)]


def _varint(page: bytes, start: int) -> tuple[int, int]:
    """Returns the signed number that begins here, and where it ends."""
    value = 0
    for index in range(start, start + 8):
        value = value << 7 | page[index] & 127
        if page[index] < 128:
            return value, index + 1
    return int.from_bytes((value << 8 | page[start + 8]).to_bytes(8), signed=True), start + 9
