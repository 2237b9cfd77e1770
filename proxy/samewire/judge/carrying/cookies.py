"""Says what a browser would send in place of a cookie that a skipped step set.

A client sends a cookie with every request, whether the server needs it or not, and many servers renew theirs in every
answer. If each of those steps were skipped too, one `skip` rule would leave the rest of a session untested.
"""

from samewire.events import Event
from samewire.model.tags import tags_in


class SkippedCookies:
    def __init__(self) -> None:
        self._earlier: dict[str, str] = {}  # by tag id: the recorded value that the cookie had before, if any

    def note(self, request: Event, answer: Event, *, may_log_in: bool) -> None:
        """Takes a skipped step. A new cookie from what may be a login is not noted: later steps do need that one."""
        sent = dict(_name_and_value(each) for header in _headers(request, "cookie") for each in header.split(";"))
        for header in _headers(answer, "set-cookie"):
            name, value = _name_and_value(header.partition(";")[0])
            earlier = sent.get(name)
            if earlier is None and may_log_in:
                continue
            earlier = self.earlier_value(earlier or "")
            for tag in tags_in(value):
                self._earlier.setdefault(tag.id, earlier)

    def earlier_value(self, value: str) -> str:
        """Returns what a cookie held before skipped steps set this value. That is empty if it did not exist."""
        return next((self._earlier[tag.id] for tag in tags_in(value) if tag.id in self._earlier), value)


def _name_and_value(cookie: str) -> tuple[str, str]:
    name, _, value = cookie.partition("=")
    return name.strip(), value.strip()


def _headers(event: Event, wanted: str) -> list[str]:
    return [value for name, value in event.headers if name.lower() == wanted]
