"""What the scheduler asks of any way to reach a candidate.

A transport deals in plain events, with live secrets in them, and knows nothing of the judge or the vault. It keeps
these promises:

- It connects to the candidate, and to nothing else.
- It repeats a request only if the candidate did not take it, or could not read it.
- A whole answer is one `Response`. A stream is a `Response`, `Message`s and an `End`. Trailers go on the last event.
- A failure of the candidate raises nothing. It is an `End` whose error is a fixed text, so it can quote no secret.
- It sets no time limit on an answer. The scheduler does, and then calls `Pending.close`.
"""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable

from samewire.events import End, Event, Message, Request

UNREAD_LIMIT = 32 << 20
_EVENT_SIZE = 400  # what an event costs beside its body, in bytes

# Why an `End` came in place of an answer. `samewire.events` has those that the judge must know.
NO_ANSWER = "the connection closed without an answer"
CUT_SHORT = "the connection closed before the answer was complete"


class Pending:
    """A request that has been sent, and the events of its answer that the scheduler has not taken yet.

    A transport calls `deliver` for each event that arrives, and overrides `send`, `_hang_up` and `_resume` as needed.
    """

    def __init__(self) -> None:
        self.events: deque[Event] = deque()
        self.answered = False  # the first event has arrived
        self.closed = False  # no more will arrive
        self.changes = asyncio.Event()  # set by each delivery
        self._unread = 0

    @property
    def is_full(self) -> bool:
        """Whether so much is unread that the transport should stop reading, until `_resume` is called."""
        return self._unread > UNREAD_LIMIT

    def deliver(self, event: Event) -> None:
        """Adds an event from the candidate. One that comes after the last, or after `close`, is dropped."""
        if self.closed:
            return
        self.events.append(event)
        self._unread += len(event.body) + _EVENT_SIZE
        self.answered = True
        self.closed = event.is_last
        self.changes.set()

    def take(self) -> Event:
        """Removes and returns the oldest of the `events`."""
        was_full = self.is_full
        event = self.events.popleft()
        self._unread -= len(event.body) + _EVENT_SIZE
        if was_full and not self.is_full and not self.closed:
            self._resume()
        return event

    def send(self, message: Message) -> None:
        """Sends a client's message, on a WebSocket or in a request that streams. Any other exchange drops it."""

    def close(self, end: End | None = None) -> None:
        """Leaves an exchange that is still open: as the client did, if its `end` is given, or else abruptly."""
        if not self.closed:
            self.closed = True
            self._hang_up(end)

    def _hang_up(self, end: End | None) -> None:
        """Tells the candidate that the client has left."""

    def _resume(self) -> None:
        """Reads on, now that there is room again."""


class Transport(ABC):
    """All connections to one candidate."""

    origin: str  # scheme://host[:port], which takes the place of the recorded origin in requests
    runs_command = False  # whether it runs `--start` itself

    @abstractmethod
    async def is_ready(self) -> bool:
        """Whether the candidate takes requests by now. Raises `Unverified` if it is clear that it never will."""

    @abstractmethod
    async def send(self, request: Request) -> Pending:
        """Sends a request, and returns without waiting for the answer. Several may be pending at once.

        Requests with the same `connection` share a state, such as one process. If `request.stream` is set, its messages
        follow through `Pending.send`.
        """

    def deaths(self, hide: Callable[[str], str]) -> list[str]:
        """Describes each process that it ran, and that died with a request unanswered. Ask once all is sent.

        Raises `Unverified` if the candidate never worked. Its output is shown only through `hide`.
        """
        return []

    @abstractmethod
    async def close(self) -> None:
        """Ends every connection and process that it began."""
