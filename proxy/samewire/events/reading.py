"""Turns a head and the bytes that follow it into events. Every version of HTTP is read through this, at both ends."""

import time
from collections.abc import Iterable, Iterator

from samewire.events.framing import BODY_LIMIT, BodyReader, Content, stream_of
from samewire.events.kinds import End, Event, Headers, Message, Request, Response

Head = Request | Response


class EventReader:
    """Reads one request or one answer. Its methods raise Undecodable. A protocol with binary messages has a subclass.

    A head with `stream` set comes at the beginning, and its messages as they are complete. Any other comes at the end.
    """

    warning = ""  # what whoever records should be told about this kind of body

    def __init__(self, head: Head, limit: int = BODY_LIMIT, *, has_body: bool = True) -> None:
        if has_body and isinstance(head, Response) and (stream := stream_of(head)):
            head = head.replace(stream=stream)
        self.head = head
        self._body = BodyReader(head, limit)

    def begin(self) -> list[Event]:
        """Returns the events that the head alone completes."""
        return [self.head] if self.head.stream else []

    def feed(self, data: bytes) -> Iterator[Event]:
        """Yields the events that the data completes, one at a time: a few compressed bytes can hold millions."""
        return self._messages(self._body.feed(data))

    def finish(self, trailers: Headers) -> Iterator[Event]:
        """Yields the last events, after a clean end."""
        rest = self._body.finish()
        if self.head.stream:
            yield from self._messages(rest)
            yield End(self.head.exchange, time.time(), self.head.sender, trailers=trailers)
        else:
            yield rest[0].into(self.head.replace(time=time.time(), trailers=trailers))

    def unfinished(self) -> Iterator[Event]:
        """Yields the message that a stream was in the middle of when it broke off."""
        if self.head.stream:
            yield from self._messages(self._body.finish())

    def _messages(self, contents: Iterable[Content]) -> Iterator[Event]:
        for content in contents:
            yield content.into(Message(self.head.exchange, time.time(), self.head.sender))
