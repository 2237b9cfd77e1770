"""The two ways in which a run does not pass."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from samewire.model.results import Result


class Unverified(Exception):
    """No judgement could be made. The message names the cause, and never holds a secret."""


class Diverged(AssertionError):
    """The candidate did not answer as recorded. The message is the report."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A suggestion to append to a message, or nothing."""
    close = difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=0.6)
    return f"; did you mean '{close[0]}'?" if close else ""
