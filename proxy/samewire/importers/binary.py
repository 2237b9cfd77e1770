"""Turns the binary messages of an imported exchange into text, as the recorder would have."""

from samewire.events import End, Event, Request, Response
from samewire.events.framing import Head
from samewire.model.text import to_bytes
from samewire.protocols.codecs import NO_SCHEMAS, is_binary

BY_NUMBER = "Not redacted by name: protobuf messages, whose fields a foreign file gives only by number"


def has_binary_messages(exchange: list[Event]) -> bool:
    return any(is_binary(event) for event in exchange if isinstance(event, Request | Response))


def translated(exchange: list[Event]) -> list[Event]:
    """Raises Undecodable."""
    request = exchange[0]
    assert isinstance(request, Request)
    result: list[Event] = []
    for event in exchange:
        if isinstance(event, Request | Response) and is_binary(event) and not event.digest:
            result += _read(request, event)
        else:
            result.append(event)
    return result


def _read(request: Request, whole: Head) -> list[Event]:
    """The body has been decompressed already. A stream that the file does not hold is one that its client left."""
    coding = tuple(pair for pair in whole.headers if pair[0].lower() == "content-encoding")
    plain = whole.replace(headers=tuple(pair for pair in whole.headers if pair not in coding), body="", trailers=())
    reader = NO_SCHEMAS.reader(request, plain, has_body=bool(whole.body) or isinstance(whole, Request))
    events = [*reader.begin(), *reader.feed(to_bytes(whole.body, whole.charset)), *reader.finish(whole.trailers)]
    if "body" in whole.lacks and reader.head.stream:
        events = [End(0, whole.time, "peer")]
    elif coding:
        events[0] = events[0].replace(headers=events[0].headers + coding)
    return [event.replace(time=whole.time) for event in events]
