"""Tells when the deadline of a call has passed.

Client and server then both end the call, and which of them is first is chance. So is the way in which a server does it.
"""

import time

from samewire.events import Event, Headers, Request
from samewire.model.lazy import regex

# What a client makes of a stream that is reset once its deadline has passed, as an answer would stand on the wire.
HEAD: Headers = ((":status", "200"), ("content-type", "application/grpc"))
EXCEEDED: Headers = (("grpc-status", "4"),)

_TIMEOUT = regex(r"([0-9]{1,8})([HMSmun])")
_SECONDS = {"H": 3600.0, "M": 60.0, "S": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9}
_ROUNDING = 0.02  # a server that rounds the timeout may be early by this share


class Deadline:
    """Begins to run when it is made. A request without a timeout has one that never passes."""

    def __init__(self, request: Request) -> None:
        found = _TIMEOUT.fullmatch(request.header("grpc-timeout"))
        seconds = int(found[1]) * _SECONDS[found[2]] if found else float("inf")
        self._end = time.monotonic() + seconds * (1 - _ROUNDING)

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._end

    def caused(self, trailers: Headers) -> bool:
        """Says that the deadline has passed, and that the status in these trailers tells no more than that."""
        return self.has_passed and dict(trailers).get("grpc-status") in ("CANCELLED", "DEADLINE_EXCEEDED")

    def in_plain_terms(self, event: Event) -> Event:
        """Gives every answer that the deadline ended the same trailers."""
        return event.replace(trailers=(("grpc-status", "DEADLINE_EXCEEDED"),)) if self.caused(event.trailers) else event
