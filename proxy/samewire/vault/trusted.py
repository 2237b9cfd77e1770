"""The two kinds of event that are redacted without being searched."""

from typing import Literal, cast

from samewire.events import End, Event, Redacted, Sender


def stored(event: Event) -> Redacted:
    """Vouches for an event that was read from a capture. It went through a vault before it was written."""
    return cast(Redacted, event)


def bare_end(
    exchange: int, time: float, sender: Sender, *, error: str = "", unsent: Literal["", "skipped", "blocked"] = ""
) -> Redacted:
    """Makes an `End` that holds nothing from the wire. `error` must be a fixed text of our own."""
    return cast(Redacted, End(exchange, time, sender, error=error, unsent=unsent))
