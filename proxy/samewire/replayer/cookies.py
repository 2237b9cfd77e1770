"""Cookies for steps whose own an imported file lacks: those that the candidate set, as one browser keeps them.

The jar holds tags, like the trace. Domains and `Secure` do not count, since every step goes to the one candidate.
"""

import re

from samewire.bodies.forms import cookie_pairs
from samewire.events import Redacted
from samewire.model.times import parse_time


class CookieJar:
    def __init__(self) -> None:
        self._cookies: dict[tuple[str, str], str] = {}  # `name=value`, by path and name

    def keep(self, response: Redacted, path: str) -> None:
        """Stores the cookies that were set in the answer to a request for `path`."""
        for header in _values(response, "set-cookie"):
            cookie, _, rest = header.partition(";")
            attributes = {name.lower(): value for name, value in cookie_pairs(rest)}
            scope = attributes.get("path") or path.rpartition("/")[0] or "/"
            key = scope, cookie.partition("=")[0].strip()
            self._cookies[key] = cookie.strip()
            if _has_expired(attributes, response.time):
                del self._cookies[key]

    def added_to(self, request: Redacted, path: str) -> Redacted:
        """Adds the cookies for `path`. One that the request still has stays, unless the candidate set its name."""
        fitting = [(scope, name) for scope, name in self._cookies if f"{path}/".startswith(f"{scope.rstrip('/')}/")]
        if not fitting:
            return request
        fitting.sort(key=lambda key: -len(key[0]))  # the longest path first, as a browser sends them
        names = {name for _, name in fitting}
        own = [each.strip() for header in _values(request, "cookie") for each in header.split(";")]
        cookies = [self._cookies[key] for key in fitting] + [each for each in own if each.split("=")[0] not in names]
        others = [pair for pair in request.headers if pair[0].lower() != "cookie"]
        return request.replace(headers=(*others, ("Cookie", "; ".join(cookies))))


def _values(event: Redacted, wanted: str) -> list[str]:
    return [value for name, value in event.headers if name.lower() == wanted]


def _has_expired(attributes: dict[str, str], now: float) -> bool:
    if "max-age" in attributes:
        return bool(re.fullmatch(r"0+|-\d+", attributes["max-age"]))
    expires = parse_time(attributes.get("expires", ""))
    return expires is not None and expires.seconds <= now
