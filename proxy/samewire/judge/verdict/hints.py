"""Tells the user what the replay itself, and not the candidate, may have caused or left untested."""

import re
from collections.abc import Iterable

from samewire.events import Event
from samewire.judge.comparison import Mismatch
from samewire.judge.operation import Operation
from samewire.judge.plan import Plan, PlannedStep
from samewire.judge.terms import Terms
from samewire.judge.verdict.additions import is_a_strangers
from samewire.model.needs import Need, how_to_supply
from samewire.model.phrases import shortened, some
from samewire.model.places import BODY, STATUS, STREAM
from samewire.model.tags import PATTERN, tags_in, variable
from samewire.protocols import PLUGINS

_NOTABLE_PAUSE = 1.0  # seconds
_OF_SHAPE = ("added", "removed", "order")
_SESSION_HEADERS = {name.lower(): name for plugin in PLUGINS for name in plugin.session_headers}
_VARYING = re.compile(rf"{PATTERN}|[A-Za-z0-9]*[0-9][A-Za-z0-9]*")  # a name may hold a port, or the id of one login
_DELETES = re.compile(r"(?i)^[^=;]*=(?:\"\")?(?:;|$)|;\s*max-age=(?:0+|-\d+)\s*(?:;|$)|;\s*expires=[^;]*1970")


class Hints:
    """Follows a replay, and tells each operation what may go wrong with it."""

    def __init__(self, plan: Plan, terms: Terms) -> None:
        self._terms = terms
        # By tag id: the credentials that are sent as stand-ins, and have not yet worked.
        self._untried = {need.tag_id: need for need in plan.needs if not need.is_met_by(terms.supplied)}
        self._dropped_pause, self._has_written = ("", False), False

    def note_pause(self, seconds: float, step: int) -> None:
        """Notes how long the recording was silent before a step."""
        if seconds >= _NOTABLE_PAUSE and seconds > self._terms.pace:
            hint = f"a pause of {seconds:.0f} s before step {step} was dropped; --pace keeps it"
            self._dropped_pause = hint, self._has_written

    def note_supplied(self, operation: Operation, tag_ids: Iterable[str]) -> None:
        """Notes that these tags were sent with real values after all, which a script gave, for example."""
        for tag_id in tag_ids:
            self._untried.pop(tag_id, None)
        operation.stand_ins = [need for need in operation.stand_ins if need.tag_id in self._untried]

    def note_success(self, operation: Operation) -> None:
        """Notes that a step was answered as recorded. Unless it was refused, its stand-ins work."""
        if not operation.live_refusal:
            for need in operation.stand_ins:
                self._untried.pop(need.tag_id, None)

    def attach(self, operation: Operation, sent: Event, planned: PlannedStep, *, first_to_fail: bool) -> None:
        """Gives an operation its stand-ins, and the hints for any difference in its answer.

        `first_to_fail` says that no step has failed yet.
        """
        if self._untried:
            carried = [self._untried[tag.id] for tag in tags_in(sent.text()) if tag.id in self._untried]
            operation.stand_ins = list(dict.fromkeys([*operation.stand_ins, *carried]))
        hints = []
        # The pauses of a baseline are replay's own, and its builds are spared the same ones.
        operation.pause = self._dropped_pause if first_to_fail and not planned.id else ("", False)
        self._has_written |= not planned.reads or sent.kind == "message"
        if planned.raced and not planned.id:  # the old build's answers came one at a time
            hints.append(
                "in the recording it overlapped a write, so its answer may depend on which came first; "
                "`samewire compare` judges it against the old build in the same order"
            )
        operation.hints[:] = hints  # the messages of a step share its list


def hints_for(operation: Operation, mismatch: Mismatch) -> list[str]:
    """Returns the hints to show with one difference, the likeliest cause first."""
    hints = []
    if operation.stand_ins and stand_in_may_explain(operation, mismatch):
        hints.append(f"it carried a stand-in; {how_to_supply(operation.stand_ins)}")
    if operation.request.sender == "daemon" and (advice := _signature_advice(mismatch)):
        hints.append(advice)
    if mismatch.change == "added" and mismatch.place[:1] == BODY and is_a_strangers(operation.step):
        hints.append("a probe got this without its owner's credentials, so it does not count as an addition")
    pause, follows_a_write = operation.pause
    # In a pause, a limit is lifted, or what a write began ends or expires. No header, key or order changes by it.
    is_content = mismatch.place[:1] in ((), BODY, STREAM) and (mismatch.part or mismatch.change not in _OF_SHAPE)
    is_limited = mismatch.place == STATUS and mismatch.new in (b"429", b"503")
    if pause and ((follows_a_write and (is_content or mismatch.place == STATUS)) or is_limited):
        hints.append(pause)
    return hints + operation.hints


def refused_stand_in(operation: Operation, missing: list[Need], plan: Plan) -> str:
    """Returns why there is no judgement, if the first step to fail was refused with a stand-in."""
    advice = how_to_supply(missing, [plan.session_of(need.step) for need in missing])
    return f"step {operation.step.number} was refused with a stand-in for a secret; {advice}"


def stand_in_may_explain(operation: Operation, mismatch: Mismatch) -> bool:
    """Says whether a difference is one that a server shows to a client whom it does not know.

    It refuses or redirects such a client, or leaves something out. Only for an unknown cookie does it often say
    nothing, and serve an anonymous user's page.
    """
    if operation.live_refusal != operation.recorded_refusal:
        return True
    if mismatch.place == STATUS:
        recorded, live = (int(status) // 100 for status in (mismatch.old, mismatch.new))
        return recorded != live and live != 5
    if not mismatch.place or (mismatch.place[0] == "header" and mismatch.place[1:2] != ("location",)):
        return False
    if mismatch.change in ("removed", "type") or isinstance(mismatch.new, bool):
        return True
    return mismatch.place[0] == "header" or any(need.where.startswith("cookie") for need in operation.stand_ins)


def _signature_advice(mismatch: Mismatch) -> str:
    """Says which key is wanting, if the difference is in the signature of a call."""
    if mismatch.change != "changed" or mismatch.place[:1] != ("header",) or not isinstance(mismatch.old, str):
        return ""
    keys = [tag.id for tag in tags_in(mismatch.old) if tag.signature]
    if not keys:
        return ""
    return (
        f"the recorded call was signed with the key {variable(keys[0])}; "
        "set that to the key which the candidate signs with, and the signature is checked"
    )


class NewCookies:
    """Finds the cookies and session headers that the candidate issues and the recording never had.

    Real clients would send those back, and a capture cannot. So a build that then refuses them would pass.
    """

    def __init__(self) -> None:
        self._recorded: set[str] = set()
        self._issued: dict[str, tuple[str, int]] = {}  # its description, and the first step that issued it

    def note(self, recorded: Event, live: Event, step: int) -> None:
        """Takes the two responses of a step."""
        self._recorded.update(map(_general, _issued_by(recorded)))
        if "headers" not in recorded.lacks and "cookies" not in recorded.lacks:  # or nobody knows what it had
            for description in _issued_by(live):
                self._issued.setdefault(_general(description), (description, step))

    def warnings(self) -> list[str]:
        new = [
            f"{shortened(description, 80)} (step {step})"
            for key, (description, step) in self._issued.items()
            if key not in self._recorded
        ]
        if not new:
            return []
        return [
            f"the candidate issued {some(new)}, which the recording never had; real clients would send that back and "
            "this capture does not, so such sessions are untested: record the candidate with real clients"
        ]


def _issued_by(response: Event) -> list[str]:
    """Describes each cookie and session header that a response sets."""
    found = []
    for name, value in response.headers:
        key = name.lower()
        if key == "set-cookie" and not _DELETES.search(value):
            found.append(f"the cookie {value.partition('=')[0].strip()}")
        elif key in _SESSION_HEADERS:
            found.append(f"the header {_SESSION_HEADERS[key]}")
    return found


def _general(description: str) -> str:
    """Takes out the parts of a name that vary, so that `the cookie sid-8000` becomes `the cookie sid-*`."""
    return _VARYING.sub("*", description)
