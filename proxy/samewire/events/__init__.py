"""What passes over the wire, as events: their kinds, how bytes become them, and the values inside them."""

from samewire.events.kinds import (
    KINDS,
    TIMED_OUT,
    UNREACHED,
    End,
    Event,
    Headers,
    Kind,
    Message,
    Redacted,
    Request,
    Response,
    Sender,
    Stream,
)

__all__ = [
    "KINDS",
    "TIMED_OUT",
    "UNREACHED",
    "End",
    "Event",
    "Headers",
    "Kind",
    "Message",
    "Redacted",
    "Request",
    "Response",
    "Sender",
    "Stream",
]
