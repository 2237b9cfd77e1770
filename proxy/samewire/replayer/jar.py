"""Cookies for steps whose own an imported file lacks: those that the candidate set, as one browser keeps them.

It holds tags, like the trace. Domains and `Secure` do not count, since every step goes to the one candidate.
"""

import re

from samewire.bodies.forms import cookie_pairs
from samewire.model.events import Redacted
from samewire.model.times import parse_time


class Jar:
    def __init__(self) -> None:
        self._cookies: dict[tuple[str, str], str] = {}  # `name=value`, by path and name

    def keep(self, response: Redacted, path: str) -> None:
        """The cookies in an answer to a request for `path`."""
        for header in (value for name, value in response.headers if name.lower() == "set-cookie"):
            cookie, _, rest = header.partition(";")
            attributes = {name.lower(): value for name, value in cookie_pairs(rest)}
            key = attributes.get("path") or path.rpartition("/")[0] or "/", cookie.partition("=")[0].strip()
            self._cookies[key] = cookie.strip()
            if _expired(attributes, response.time):
                del self._cookies[key]

    def added_to(self, request: Redacted) -> Redacted:
        """A cookie that the request still has stays, unless the candidate set one of that name."""
        fitting = [key for key in self._cookies if f"{request.path}/".startswith(f"{key[0].rstrip('/')}/")]
        if not fitting:
            return request
        names = {name for _, name in fitting}
        own = [each.strip() for name, value in request.headers if name.lower() == "cookie" for each in value.split(";")]
        cookies = [self._cookies[key] for key in sorted(fitting, key=lambda key: -len(key[0]))]
        cookies += [cookie for cookie in own if cookie.partition("=")[0] not in names]
        sent = request.copy()
        sent.headers = [
            *[pair for pair in request.headers if pair[0].lower() != "cookie"],
            ("Cookie", "; ".join(cookies)),
        ]
        return Redacted(sent)


def _expired(attributes: dict[str, str], now: float) -> bool:
    if "max-age" in attributes:
        return bool(re.fullmatch(r"0+|-\d+", attributes["max-age"]))
    expires = parse_time(attributes.get("expires", ""))
    return expires is not None and expires.seconds <= now
