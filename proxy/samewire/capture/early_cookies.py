"""Puts an answer before the requests that already carried its cookie.

A browser takes a cookie from the head of a page, and uses it for its images while the rest still loads. An answer is
stored once it is whole, so those requests stand before it in the file. Replay could not give them the live cookie.
"""

from collections.abc import Iterable, Iterator

from samewire.events import Event, Redacted, Request, Response
from samewire.model.tags import tags_in

_MAX_HELD = 1000  # events that wait for an answer which may have issued a cookie


def issuers_first(events: Iterable[Redacted]) -> Iterator[Redacted]:
    """Yields the events in their order, but for an answer whose new cookie was used before the answer ended."""
    waiting: set[int] = set()  # the exchanges of the steps that have no answer yet
    known: set[str] = set()  # the tags that cookies have held
    held: list[Redacted] = []
    unexplained: set[str] = set()  # the new tags in the cookies of held requests
    suspects: set[int] = set()  # the exchanges that were waiting when one of those came
    for event in events:
        cookies = _tags_in_cookies(event)
        if isinstance(event, Request) and event.sender == "peer":
            if waiting and not cookies <= known:
                unexplained |= cookies - known
                suspects |= waiting
            waiting.add(event.exchange)
        elif event.sender == "daemon" or event.is_last:
            waiting.discard(event.exchange)
        known |= cookies
        if not suspects:
            yield event
            continue
        if isinstance(event, Response) and event.exchange in suspects and cookies & unexplained:
            first = next(index for index, each in enumerate(held) if _tags_in_cookies(each) & cookies & unexplained)
            # The rest of its request moves with it.
            held[first:] = sorted([*held[first:], event], key=lambda each: each.exchange != event.exchange)
            unexplained -= cookies
        else:
            held.append(event)
        suspects &= waiting
        if not (suspects and unexplained) or len(held) > _MAX_HELD:
            yield from held
            held, unexplained, suspects = [], set(), set()
    yield from held


def _tags_in_cookies(event: Event) -> set[str]:
    wanted = "set-cookie" if isinstance(event, Response) else "cookie"
    return {tag.id for value in event.header_values(wanted) for tag in tags_in(value)}
