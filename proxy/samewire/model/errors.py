"""The two ways in which a run does not pass."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from samewire.model.results import Result


class Unverified(Exception):
    """No judgement could be made. The message names the cause, and never holds a secret."""


class NotStarted(Unverified):
    """A build could not be set up, or did not get ready."""


class Diverged(AssertionError):
    """The candidate did not answer as recorded. The message is the report."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result


def closest(word: str, choices: Iterable[str]) -> str:
    """Returns the choice that a misspelt word most likely stands for, whatever its letter case, or an empty text."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), list(by_lower_case), cutoff=0.6)
    close.sort(key=lambda choice: sorted(choice) != sorted(word.lower()))  # `strat` is `start` rather than `state`
    return by_lower_case[close[0]] if close else ""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Returns a suggestion to append to a message, or an empty text."""
    choice = closest(word, choices)
    return f"; did you mean '{choice}'?" if choice else ""
