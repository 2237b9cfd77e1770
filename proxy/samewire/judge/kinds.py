"""Small integer ids, which bind only by a `carry` rule.

A 7 is an order's id only where an order's id stands: after `orders/` in a path, in a field named for an order, or where
a rule says so. Each kind has its own bindings.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from samewire.judge.bindings import Bindings
from samewire.model.places import Place, words_of

_ENVELOPES = frozenset(("body", "query", "data", "result", "item", "value", "object", "node", "edge", "text", "content",
                        "variable", "argument", "param", "entry", "row", "element", "filter", "where",
                        "record", "hit", "doc", "list", "payload", "response", "resource"))  # fmt: skip
_ID_WORDS = frozenset(("id", "pk", "number", "exact", "in"))
_NUMBERS = re.compile(r"(\d+)")
_IN_TEXT = re.compile(
    r"(?<![\w-])(?:([A-Za-z][\w-]{0,60}+)(?:/|\(\s*(?:id|pk): *\"?| #| (?:with )?(?:id|ID) [\"'“]?)"
    r"|([A-Za-z]\w{0,60}+)(?:: *\"?|=))(\d{1,18})(?![\w-]|\.\d)"
)


@lru_cache(maxsize=1024)
def singular(word: str) -> str:
    word = re.sub(r"(?<=..)ies\Z", "y", word.lower())
    return re.sub(r"(?:(?<=ss)|(?<=x)|(?<=ch)|(?<=sh)|(?<=tus))es\Z|(?<![su])s\Z", "", word)


@lru_cache(maxsize=1024)
def _noun(name: str) -> tuple[str, bool]:
    """What a name is about, and whether it says that it is an id: `parentOrderIds` is an order's."""
    words = [singular(word) for word in words_of(name).split("_")]
    nouns = words.copy()
    while nouns and nouns[-1] in _ID_WORDS:
        nouns.pop()
    return nouns[-1] if nouns else "", len(nouns) < len(words)


def kind_named(text: str) -> str:
    return _noun(text)[0] or text.lower()


def topic_of(label: str) -> str:
    """What a step is about: `order` for `GET /orders/{id}`, `tool create_order` and `graphql GetOrder`."""
    path = re.sub(r"\.(?:json|xml)\Z", "", label.rpartition(" ")[2])
    segments = [segment for segment in path.split("/") if segment and segment != "{id}" and not segment.isdigit()]
    action = label.startswith("POST ") and path.split("/")[-2:-1] == ["{id}"] and not path.endswith(("s", "}"))
    segments = segments[:-1] if action else segments  # `POST /orders/{id}/cancel` answers with the order
    return _noun(segments[-1])[0] if segments else ""


def kind_at(place: Place, topic: str) -> str:
    """The kind of id that a field is named for. A bare `id` is its parent's, or else the step's."""
    names = [key for key in place[1:] if isinstance(key, str) and key not in ("#segment", "#text", "*")]
    if not names:
        return ""
    noun, says_id = _noun(names[-1])
    if noun or not says_id:
        return noun
    parents = (_noun(name)[0] for name in reversed(names[:-1]))
    return next((parent for parent in parents if parent and parent not in _ENVELOPES), topic)


def is_count(place: Place) -> bool:
    """Of a JSON number: `"orders": 7` counts, where `"orders": [7]` and `"order": 7` name one."""
    if place[0] != "body" or not isinstance(name := place[-1], str):
        return False
    noun, says_id = _noun(name)
    return not says_id and not words_of(name).endswith(noun)


class Kinds:
    def __init__(self, bindings: Bindings) -> None:
        self._bindings = bindings

    @staticmethod
    def key(kind: str, value: str) -> str:
        return f"{kind}\0{value}"

    def pair(self, kind: str, old: str, new: str) -> bool:
        return self._bindings.pair(self.key(kind, old), self.key(kind, new))

    def live(self, kind: str, value: str) -> str | None:
        bound = self._bindings.forward.get(self.key(kind, value))
        return bound and bound.partition("\0")[2]

    @staticmethod
    def in_text(text: str) -> Iterator[tuple[tuple[int, int], str]]:
        """Numbers that a context names: `/orders/7`, `order_id: 7`, `order #7`, `order with id 7`, `order(id: 7)`."""
        for found in _IN_TEXT.finditer(text):
            name = found[1] or found[2]
            noun, says_id = _noun(name)
            if says_id or ":" not in found[0] or found[1] or singular(name) == name.lower():  # `Orders: 7` is a count
                yield found.span(3), noun

    def explain(self, old: str, new: str) -> bool:
        """`Order 7 not found`. Such a number may as well be part of a title, so it need not change."""
        olds, news = _NUMBERS.split(old), _NUMBERS.split(new)
        if olds[::2] != news[::2]:
            return False
        for before, ours, theirs in zip(olds[::2], olds[1::2], news[1::2], strict=False):
            if ours != theirs and all(self.live(word, ours) != theirs for word in words_of(before).split("_")[-3:]):
                return False
        return all(self.live(kind, old[slice(*span)]) is None for span, kind in self.in_text(old))

    def with_live_ids(self, text: str) -> str:
        pieces, position = [], 0
        for (start, end), kind in self.in_text(text):
            pieces += [text[position:start], self.live(kind, text[start:end]) or text[start:end]]
            position = end
        return "".join([*pieces, text[position:]])
