"""Messages that come in some runs of a build and not in others, such as heartbeats and start-up notices."""

from collections.abc import Iterable

from samewire.bodies.values import ABSENT, Tree, literal
from samewire.judge.bindings import IDENTITY
from samewire.judge.mismatch import Mismatch
from samewire.model.places import STREAM
from samewire.model.shapes import looks_random
from samewire.model.times import parse_time


def is_chatter(mismatch: Mismatch) -> bool:
    """Never a JSON-RPC request or answer, nor an error: somebody waits for those."""
    message = _message(mismatch)
    if mismatch.place != STREAM or mismatch.change not in ("added", "removed") or not isinstance(message, dict):
        return False
    return not ("jsonrpc" in message and "id" in message) and "error" not in literal(message).lower()


def verbs_for(mismatches: Iterable[Mismatch]) -> list[str]:
    """One rule for each set of messages with the same keys, naming the words that all of them have."""
    alike: dict[tuple[str, ...], list[Tree]] = {}
    for message in map(_message, mismatches):
        alike.setdefault(tuple(sorted(message)), []).append(message)
    return [f"ignore messages with {literal(words)}" for each in alike.values() if (words := _common(each))]


def _message(mismatch: Mismatch) -> Tree:
    return mismatch.new if mismatch.old is ABSENT else mismatch.old


def _common(values: list[Tree]) -> Tree:
    first = values[0]
    if all(isinstance(value, dict) for value in values):
        members = ((key, _common([value.get(key) for value in values])) for key in first)
        return {key: member for key, member in members if member}
    if not isinstance(first, str) or any(value != first for value in values):
        return None
    return None if IDENTITY.search(first) or parse_time(first) or looks_random(first) else first
