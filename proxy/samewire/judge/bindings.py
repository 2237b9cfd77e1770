"""Recorded value -> live value.

Two values bind only if both are new, so the map is one to one. Every change is journalled, because aligning a list
tries a pairing and may take it back.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from samewire.model import tags
from samewire.model.shapes import ID_PATTERN, NIL_UUID

# A tag, or an id that needs no name to be recognised. Either is the same text in every encoding.
IDENTITY = re.compile(rf"{tags.PATTERN}|{ID_PATTERN}")
_UUID_MIDDLE = re.compile(r"-(?<=[0-9a-fA-F]{8}-)(?:[0-9a-fA-F]{4}-){3}[0-9a-fA-F]{12}")  # a literal first is fast
_ULID_START = re.compile(r"0[0-9A-HJKMNP-TV-Z]{25}")
_WORD_START = re.compile(r"(?<![A-Za-z0-9])(?=(.{6}))", re.S)
SHORTEST_WORD = 6
_UNSET = object()
_Change = tuple[dict[Any, Any], Any, Any]  # a table, a key and its value


def identity(token: str) -> str:
    return tags.parse_tag(token).id if token[0] == "<" else token


def identities(text: str) -> list[str]:
    if tags.MARK in text or _ULID_START.search(text):
        return [identity(token) for token in IDENTITY.findall(text)]
    return [text[found.start() - 8 : found.end()] for found in _UUID_MIDDLE.finditer(text)]


class Bindings:
    def __init__(self) -> None:
        self.forward: dict[str, str] = {NIL_UUID: NIL_UUID}
        self.reverse: dict[str, str] = {NIL_UUID: NIL_UUID}
        self.owed: dict[str, int] = {}  # the daemon gave it at this step, and the candidate has not matched it
        self.echoes: dict[str, str] = {}  # ETags and times: rewritten in requests, but not one to one
        self.explained: Counter[Any] = Counter()  # by a description, or by the rule
        self.words = 0  # how often `look_for` took a value
        self._lengths: dict[str, set[int]] = {}  # of the values to look for in text, by their first characters
        self._journal: list[_Change] = []

    def put(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        self._journal.append((table, key, table.get(key, _UNSET)))
        table[key] = value

    def credit(self, explanation: Any) -> bool:
        self.put(self.explained, explanation, self.explained[explanation] + 1)
        return True

    def pair(self, old: str, new: str) -> bool:
        """Whether the two are bound to each other, which they become if both are new."""
        if old in self.forward or new in self.reverse:
            return self.forward.get(old) == new
        self.put(self.forward, old, new)
        self.put(self.reverse, new, old)
        return True

    def mark(self) -> int:
        return len(self._journal)

    def undo(self, mark: int) -> list[_Change]:
        undone = []
        while len(self._journal) > mark:
            table, key, value = self._journal.pop()
            undone.append((table, key, table[key]))
            if value is _UNSET:
                del table[key]
            else:
                table[key] = value
        return undone

    def redo(self, undone: list[_Change]) -> None:
        for change in reversed(undone):
            self.put(*change)

    def commit(self) -> None:
        for table, key, _ in self._journal:
            if table is self.forward:
                self.owed.pop(key, None)
        self._journal.clear()

    def look_for(self, value: str) -> None:
        """Makes a value that has no pattern of its own findable inside longer text."""
        if len(value) >= SHORTEST_WORD:
            self._lengths.setdefault(value[:SHORTEST_WORD], set()).add(len(value))
            self.words += 1

    def words_in(self, text: str) -> Iterator[tuple[int, int]]:
        reached = 0
        for found in _WORD_START.finditer(text) if self._lengths else ():
            start = found.start()
            for length in sorted(self._lengths.get(found[1], ()), reverse=True) if start >= reached else ():
                word = text[start : start + length]
                known = word in self.forward or word in self.echoes or word in self.owed
                if known and len(word) == length and not text[start + length : start + length + 1].isalnum():
                    reached = start + length
                    yield start, reached
                    break

    def with_live_words(self, text: str) -> str:
        pieces, position = [], 0
        for start, end in self.words_in(text):
            pieces += [text[position:start], self.forward.get(text[start:end], text[start:end])]
            position = end
        return "".join([*pieces, text[position:]])
