"""Finds the one cause behind the many mismatches of an answer that turned from a success into an error, or back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from samewire.bodies.pages import Page
from samewire.bodies.values import Tree, literal
from samewire.events import Event, Message, Response
from samewire.judge.comparison import Mismatch
from samewire.judge.operation import Operation
from samewire.model.phrases import shortened
from samewire.model.places import BODY, name_of
from samewire.protocols import is_refusal

_QUOTED = 300  # characters of an error
_ERROR_KEY = re.compile(r"(?i)error|message|msg|detail|text|title|reason|description|code")
_UNSHOWN_ELEMENTS = ("script", "style")
_MAX_DEPTH = 8


@dataclass
class Answer:
    """What the comparisons found in the answer to one operation: in its head, its messages and its end."""

    operation: Operation
    mismatches: list[tuple[Mismatch, int]] = field(default_factory=list)  # each with its line in the capture
    recorded_error: Event | None = None  # the first event of that side which is an error
    live_error: Event | None = None
    unequal_statuses: tuple[Response, Response] | None = None  # the recorded and the live response, if so
    is_streamed: bool = False  # it has messages, so one place can stand in it many times

    def note_events(self, old: Event, new: Event) -> None:
        self.is_streamed |= isinstance(old, Message)
        if not self.recorded_error and is_error(old):
            self.recorded_error = old
        if not self.live_error and is_error(new):
            self.live_error = new
        if isinstance(old, Response) and isinstance(new, Response) and old.status != new.status:
            self.unequal_statuses = old, new

    def cause(self) -> tuple[Mismatch, int] | None:
        """Returns the mismatch that caused all the others, with its line in the capture.

        There is one only if the answer has turned into an error or a redirect, or has stopped being one, or an asset.
        """
        placed = [entry for entry in self.mismatches if entry[0].place]
        of_status = next((entry for entry in placed if entry[0].change == "status"), None)
        if of_status:
            return of_status if self.recorded_error or self.live_error or self._redirects_on_one_side() else None
        if lost := next((entry for entry in placed if entry[0].note and entry[0].place == BODY), None):
            return lost
        # If a rule forgave the new status, the reader wants to see what else has changed.
        if not placed or self.unequal_statuses or bool(self.recorded_error) == bool(self.live_error):
            return None
        return next((entry for entry in placed if _names_an_error(entry[0])), placed[0])

    def _redirects_on_one_side(self) -> bool:
        """Says whether just one of the two responses is a redirect. Many sites refuse by redirecting to a login."""
        return sum(response.status // 100 == 3 for response in self.unequal_statuses or ()) == 1

    def grave_change(self) -> str:
        """Says in words that the candidate crashed, or did what the old build had refused or sent to its login."""
        old, new = (each.status for each in self.unequal_statuses) if self.unequal_statuses else (0, 0)
        if new >= 500:
            return "server error"
        # A site refuses a visit with a redirect to its login, and a form by showing that form again.
        was_refused = self.recorded_error or (new if self.operation.method == "POST" else old) // 100 == 3
        return "no longer refused" if was_refused and not self.live_error else ""

    def what_the_error_says(self) -> str:
        """Quotes the candidate's error or redirect, or else the recorded error that has gone."""
        if self.live_error:
            return quote(self.live_error)
        if self.unequal_statuses and (location := self.unequal_statuses[1].header("location")):
            return f"it redirects to {shortened(location, _QUOTED)}"
        said = quote(self.recorded_error) if self.recorded_error else ""
        return f"the recording had: {said}" if said else ""


def is_error(answer: Event) -> bool:
    return (isinstance(answer, Response) and answer.status >= 400) or is_refusal(answer)


def _names_an_error(mismatch: Mismatch) -> bool:
    return any("error" in str(key).lower() or "status" in str(key).lower() for key in mismatch.place)


def is_new_error_text(mismatch: Mismatch) -> bool:
    """Says that a new key of an answer may say what its error is."""
    return (
        mismatch.change == "added" and mismatch.place[:1] == BODY and bool(_ERROR_KEY.search(name_of(mismatch.place)))
    )


def quote(error: Event) -> str:
    """Returns what an error says, on one short line."""
    tree = error.document.tree
    if isinstance(tree, Page):
        words = [piece.text for piece in tree if not piece.tag and not piece.comment and _is_shown(piece.place)]
    elif isinstance(tree, str):
        words = [tree]
    else:
        words = list(_error_texts(tree, "", 0)) or [literal(tree)]
    words += [value for _, value in error.trailers]
    return shortened(_joined(words[:50]), _QUOTED)


def _joined(texts: list[str]) -> str:
    """Joins texts on one line, and leaves out those that only repeat what has been said."""
    said: list[str] = []
    for text in (" ".join(each[: 10 * _QUOTED].split()) for each in texts):
        if text and not any(text in earlier for earlier in said):
            said.append(text)
    return ": ".join(said)


def _is_shown(place: tuple[str | int, ...]) -> bool:
    return not any(element in place for element in _UNSHOWN_ELEMENTS)


def _error_texts(value: Tree, key: str, depth: int) -> Iterator[str]:
    """Yields the strings and numbers under the keys with which services explain an error."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _error_texts(member, name, depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _error_texts(item, key, depth + 1)
    elif isinstance(value, str | bytes) and _ERROR_KEY.search(key):
        yield value if isinstance(value, str) else value.decode()
