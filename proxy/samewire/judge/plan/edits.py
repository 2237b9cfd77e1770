"""Finds the edits that moved a time in whole seconds, such as `Last-Modified`.

Replay would send them within the second of the earlier time, where a build that leaves it alone looks like any other.
So it waits before the first write since that time was shown. Whichever write then moves it must give another second.
"""

from collections import Counter, deque
from typing import NamedTuple

from samewire.events import Request, Response
from samewire.judge.plan.resources import created_by, keys_in_path
from samewire.model.lazy import regex
from samewire.model.times import DAY, TIME_PATTERN, parse_epoch, parse_time
from samewire.protocols import endpoint_of

WAIT = 1.1  # seconds after which a clock surely shows another second

_MAX_ENDPOINTS, _RECENT_STEPS, _SAMPLED_ANSWERS, _SAMPLED_TEXT = 4, 200, 40, 1 << 13
_DONE = (200, 204, 302, 303)  # the statuses of a write that made nothing new, and left nothing for later
_TIME = regex(rf"{TIME_PATTERN}|\b[12]\d{{9}}(?:000)?\b")


class _Step(NamedTuple):
    target: str
    sent: float
    reads: bool
    answer: Response


class Move(NamedTuple):
    earlier: int  # the exchange that last showed the thing before its edit
    write: int  # the exchange of the first write after that
    sent: float  # when that write was recorded
    times: set[str]  # those that are new since, as they are written


class EditSurvey:
    def __init__(self) -> None:
        self.moves: dict[int, Move] = {}  # by the exchange that shows the new times
        self._recent: deque[_Step] = deque(maxlen=_RECENT_STEPS)
        self._edit: Request | None = None  # the latest write, if it is to be looked at and no read has followed it yet
        self._endpoints: set[str] = set()  # those that have moved a time
        self._sampled = Counter[str]()

    def add(self, request: Request, answer: Response, *, reads: bool) -> None:
        if len(answer.body) > _SAMPLED_TEXT:
            answer = answer.replace(body=answer.body[:_SAMPLED_TEXT])
        self._recent.append(_Step(request.target, request.time, reads, answer))
        if not reads:
            self._edit = request if answer.status in _DONE and self._is_wanted(request) else None
        if self._edit and self._edit.target == request.target:
            self._note_move(self._edit, answer)
            self._edit = None if reads else self._edit

    def _is_wanted(self, write: Request) -> bool:
        endpoint = endpoint_of(write)
        is_edit = write.method in ("PUT", "PATCH") or "{id}" in endpoint
        is_first = endpoint not in self._endpoints and len(self._endpoints) < _MAX_ENDPOINTS
        return is_edit and is_first and self._sampled[endpoint] < _SAMPLED_ANSWERS

    def _note_move(self, edit: Request, answer: Response) -> None:
        """Compares the times of a thing with those from before its edit, if it has been known for a second."""
        self._sampled[endpoint_of(edit)] += 1
        after = {text: time for text, time in _whole_seconds(answer).items() if text not in edit.body}
        shown = [step.answer for step in self._recent if after and step.sent < edit.time and _shows(step, edit.target)]
        if not shown or answer.time - shown[0].time < 1:
            return
        earlier = next(filter(_whole_seconds, reversed(shown[-3:])), shown[-1])
        write = next((step for step in self._recent if not step.reads and step.answer.time > earlier.time), None)
        if write is None or write.sent < earlier.time:  # it may have stamped before the thing was shown
            return
        before, least = _whole_seconds(earlier), max(edit.time - earlier.time - 2, 0)
        moved = {text for text in after if any(least < after[text] - time < DAY for time in before.values())}
        if moved := moved - before.keys():
            self.moves[answer.exchange] = Move(earlier.exchange, write.answer.exchange, write.sent, moved)
            self._endpoints.add(endpoint_of(edit))


def _shows(step: _Step, target: str) -> bool:
    """Says whether a step was for the thing at a target, or made it."""
    collection, _, member = target.rstrip("/").rpartition("/")
    if step.reads or step.target.rstrip("/") != collection or member not in step.answer.text():
        return step.target == target
    is_named = any(key in created_by(step.target, step.answer) for key in keys_in_path(target)[-1:])
    return is_named or step.answer.header("location").endswith(target)


def _whole_seconds(answer: Response) -> dict[str, float]:
    """Returns the times in whole seconds that an answer shows beside its `Date`, by their text."""
    text = "\n".join([*(value for name, value in answer.headers if name.lower() != "date"), answer.body])
    moments = {each: parse_epoch(each) or parse_time(each) for each in _TIME.findall(text)}
    return {each: moment.seconds for each, moment in moments.items() if moment and moment.precision == 1}
