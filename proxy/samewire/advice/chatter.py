"""Writes rules for chatter: messages that come in some runs of a build and not in others, such as heartbeats."""

from collections.abc import Iterable

from samewire.bodies.values import ABSENT, Tree, literal
from samewire.judge.comparison import Mismatch
from samewire.judge.values import ID_OR_TAG
from samewire.model.places import STREAM
from samewire.model.shapes import looks_random
from samewire.model.times import parse_time
from samewire.protocols import pairing_keys


def is_chatter(mismatch: Mismatch) -> bool:
    """Says whether a message that only one side has may be chatter.

    A request, an answer and an error never are, since somebody waits for those.
    """
    message = _message(mismatch)
    if mismatch.place != STREAM or mismatch.change not in ("added", "removed") or not isinstance(message, dict):
        return False
    return not pairing_keys(message) and "error" not in literal(message).lower()


def verbs_for(mismatches: Iterable[Mismatch]) -> list[str]:
    """Returns one verb for each group of messages with the same keys. It names the words that all of them have."""
    groups: dict[tuple[str, ...], list[Tree]] = {}
    for message in map(_message, mismatches):
        groups.setdefault(tuple(sorted(message)), []).append(message)
    common = (_words_in_common(messages) for messages in groups.values())
    return [f"ignore messages with {literal(words)}" for words in common if words]


def _message(mismatch: Mismatch) -> Tree:
    return mismatch.new if mismatch.old is ABSENT else mismatch.old


def _words_in_common(values: list[Tree]) -> Tree:
    """Returns the strings that all the values have in the same places, but for ids and times. None if none."""
    first = values[0]
    if all(isinstance(value, dict) for value in values):
        members = {key: _words_in_common([value.get(key) for value in values]) for key in first}
        return {key: member for key, member in members.items() if member}
    if not isinstance(first, str) or any(value != first for value in values):
        return None
    if ID_OR_TAG.search(first) or parse_time(first) or looks_random(first):
        return None
    return first
