"""One call from the candidate, between the listener that took it and whoever answers it."""

import asyncio
import time
from collections.abc import Iterable

from samewire.events import End, Event, Request, Response


class Call:
    def __init__(self, request: Request) -> None:
        self.request = request
        self._answer: asyncio.Queue[Event] = asyncio.Queue()

    def answer(self, events: Iterable[Event]) -> None:
        """Sends a response, or more of a stream. An `End` with an error, or with no response, drops the connection."""
        for event in events:
            self._answer.put_nowait(event)

    def refuse(self) -> None:
        headers, body = (("Content-Type", "text/plain"),), "samewire: the capture has no answer to this call\n"
        self.answer([Response(0, time.time(), "peer", status=502, headers=headers, body=body)])

    def drop(self) -> None:
        self.answer([End(0, time.time(), "peer", error="dropped")])

    async def next_event(self) -> Event:
        """Waits for the next event of the answer."""
        return await self._answer.get()
