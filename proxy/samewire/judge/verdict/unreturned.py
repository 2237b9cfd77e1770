"""Finds the cookies and session headers that the candidate issues and the recording never had.

Real clients would send those back, and a capture cannot. So a build that then refuses them would pass.
"""

import re

from samewire.events import Event
from samewire.model.phrases import shortened, some
from samewire.model.tags import PATTERN
from samewire.protocols import PLUGINS

_SESSION_HEADERS = {name.lower(): name for plugin in PLUGINS for name in plugin.session_headers}
_VARYING = re.compile(rf"{PATTERN}|[A-Za-z0-9]*[0-9][A-Za-z0-9]*")  # a name may hold a port, or the id of one login
_DELETES = re.compile(r"(?i)^[^=;]*=(?:\"\")?(?:;|$)|;\s*max-age=(?:0+|-\d+)\s*(?:;|$)|;\s*expires=[^;]*1970")


class Unreturned:
    def __init__(self) -> None:
        self._recorded: set[str] = set()
        self._issued: dict[str, tuple[str, int]] = {}  # its description, and the first step that issued it

    def note(self, recorded: Event, live: Event, step: int) -> None:
        """Takes the two responses of a step."""
        self._recorded.update(map(_general, _state_in(recorded)))
        if "headers" not in recorded.lacks and "cookies" not in recorded.lacks:  # or nobody knows what it had
            for description in _state_in(live):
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


def _state_in(response: Event) -> list[str]:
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
    return _VARYING.sub("*", description)
