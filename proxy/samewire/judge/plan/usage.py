"""Which values the peers send, and in which exchanges.

A value that a later request uses can be carried, and one that a peer sent first cannot be new. A value is looked up by
its runs of letters and digits, so it does not matter how a request encodes it. Every distinct run stays in memory.
"""

from functools import lru_cache
from math import inf
from urllib.parse import unquote

from samewire.events import Event, Request
from samewire.judge.values import runs_in
from samewire.model.lazy import regex
from samewire.model.shapes import UUID, looks_random
from samewire.model.tags import MARK, TAG, tags_in

_CONSTANT_HEADERS = frozenset(
    ("host", "accept", "accept-encoding", "user-agent", "content-type", "content-length", "connection")
)
_SEARCHED = 1 << 16  # of a longer body, only this much of each end is read
_LINE_END = regex(r"\\[nrt]")


def sent_text(event: Event) -> str:
    """Returns the parts of a request or a message in which a peer may send a value back."""
    body = event.body
    if len(body) > 2 * _SEARCHED:
        body = f"{body[:_SEARCHED]} {body[-_SEARCHED:]} {' '.join(TAG.findall(body))}"
    parts = [value for name, value in event.headers if name.lower() not in _CONSTANT_HEADERS]
    if isinstance(event, Request):
        parts.append(event.target)
    return _LINE_END.sub(" ", unquote(" ".join([*parts, body])))


def keys_in(text: str) -> set[str]:
    """Returns what a text is indexed by: the ids of its tags, its UUIDs, and the runs of the rest."""
    keys: set[str] = set()
    if MARK in text:
        keys.update(tag.id for tag in tags_in(text))
        text = TAG.sub(" ", text)
    if "-" in text:
        keys.update(uuid.lower() for uuid in UUID.findall(text))
        text = UUID.sub(" ", text)
    keys.update(runs_in(text))
    return keys


class Usage:
    def __init__(self) -> None:
        self._first: dict[str, int] = {}  # by key: the first exchange that sends it
        self._last: dict[str, int] = {}
        # A stream's messages are all one exchange, so only their times say whether one came before an answer.
        self._first_message: dict[str, float] = {}  # by key, unless a request sent it earlier
        self._last_message: dict[str, float] = {}
        self.random_runs: set[str] = set()  # those that may be generated ids

    def note(self, text: str, *, first: int, last: int, echoed: set[str] | None = None, time: float = 0) -> None:
        """Notes that a peer sent a text, and counts it as sent in each exchange from `first` to `last`.

        The keys in `echoed` came from the daemon, so the peer was not the first to send them. A message has a `time`.
        """
        keys = keys_in(text)
        if time:
            self._first_message.update(dict.fromkeys((key for key in keys if key not in self._first), time))
            self._last_message.update(dict.fromkeys(keys, time))
        for key in keys:
            if key not in self._last and key.isalnum() and looks_random(key) and f"{MARK}{key}:" not in text:
                self.random_runs.add(key)
            if key not in self._first and not (echoed and key in echoed):
                self._first[key] = first
            self._last[key] = last

    def used_after(self, value: str, exchange: int, time: float = inf) -> bool:
        """Says whether a peer sends a value or a secret's id from this exchange on, or in a message after `time`."""
        keys, messages = self._keys_of(value), self._last_message
        return bool(keys) and all(self._last.get(key, 0) >= exchange or messages.get(key, 0) > time for key in keys)

    def sent_by(self, value: str, exchange: int, time: float = inf) -> bool:
        """Says whether a peer had sent the value in this exchange or an earlier one. Messages count up to `time`."""
        keys, messages = self._keys_of(value), self._first_message
        return bool(keys) and all(
            self._first.get(key, inf) <= exchange and messages.get(key, 0) <= time for key in keys
        )

    def first_sent_after(self, keys: set[str], exchange: int) -> list[str]:
        """Picks the keys that peers send, but not before the end of this exchange."""
        return [key for key in self._first.keys() & keys if self._first[key] > exchange]

    def _keys_of(self, value: str) -> set[str]:
        return {value} if value in self._last else _keys_of_value(value)


_keys_of_value = lru_cache(maxsize=64)(keys_in)  # the answers of one second all have the same date
