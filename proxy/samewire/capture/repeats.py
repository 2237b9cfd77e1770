"""Stores a large body once in a run, however often it repeats. A browser asks for the same script on every page.

The first line with a large body gives it a number, and later lines hold only that number. The number is a count, not a
digest: the body may later prove to hold a secret, and a digest would let a guess at it be checked. A request's
schema is stored once in the same way.
"""

import os
import tempfile
from collections import OrderedDict
from typing import BinaryIO

from samewire.capture import lines
from samewire.capture.lines import EventLine
from samewire.events import Event, Redacted, Request
from samewire.model.literals import sha256_of

LARGE_BODY = 16 << 10  # characters
CACHED = 32 << 20  # characters of repeated bodies that a reader keeps at hand


class EventEncoder:
    """Encodes the events of one run, in the order in which they are written."""

    def __init__(self) -> None:
        self._ids: dict[bytes, int] = {}  # by the digest of the body
        self._schema_ids: dict[str, int] = {}
        self._last_id = 0

    def encode(self, event: Redacted) -> bytes:
        """Returns the event's line. If that line is then not written, call `forget_bodies`."""
        return lines.encode(self._with_schema_once(self._with_body_once(event)))

    def forget_bodies(self) -> None:
        """Makes later lines hold their bodies and schemas again, since a line that held one may have been lost."""
        self._ids.clear()
        self._schema_ids.clear()

    def _with_body_once(self, event: Redacted) -> EventLine:
        if len(event.body) < LARGE_BODY:
            return EventLine(event)
        digest = sha256_of(event.body)
        if earlier := self._ids.get(digest):
            return EventLine(event, same_body=earlier)
        self._last_id += 1
        self._ids[digest] = self._last_id
        return EventLine(event, body_id=self._last_id)

    def _with_schema_once(self, line: EventLine) -> EventLine:
        event: Event = line.event
        if not isinstance(event, Request) or not event.schema:
            return line
        if earlier := self._schema_ids.get(event.schema):
            return line._replace(event=line.event.replace(schema=""), schema_id=earlier)
        self._last_id += 1
        self._schema_ids[event.schema] = self._last_id
        return line._replace(schema_id=self._last_id)


class BodyFinder:
    """Gives a reader the bodies that later lines refer to.

    No line says whether its body will repeat. So only the place of each is kept, and the line is read again if needed.
    """

    def __init__(self, file: BinaryIO, *, compressed: bool) -> None:
        self._file = file
        self._compressed = compressed
        self._copies: BinaryIO | None = None  # a compressed file has no quick way back, so its lines are copied
        self._places: dict[int, tuple[int, int]] = {}  # by id: the offset and the length of the line
        self._cache: OrderedDict[tuple[int, int], str] = OrderedDict()
        self._cached = 0

    def start_run(self) -> None:
        """Forgets all numbers, since each run counts from 1."""
        self._places.clear()

    def note(self, body_id: int, line: bytes, offset: int) -> None:
        """Remembers the line at `offset`, which holds a body."""
        if self._compressed:
            self._copies = self._copies or tempfile.TemporaryFile()  # noqa: SIM115 - `close` closes it
            offset = self._copies.tell()
            self._copies.write(line)
            self._copies.flush()
        self._places[body_id] = (offset, len(line))

    def find(self, body_id: int) -> str | None:
        """Returns a body, or None if the line that held it is lost."""
        place = self._places.get(body_id)
        if place is None:
            return None
        if place not in self._cache:
            offset, length = place
            record = lines.decode(os.pread((self._copies or self._file).fileno(), length, offset))
            if not isinstance(record, EventLine):  # the file was changed while it was read
                return None
            self._keep(place, record.event.body)
        self._cache.move_to_end(place)
        return self._cache[place]

    def close(self) -> None:
        if self._copies:
            self._copies.close()

    def _keep(self, place: tuple[int, int], body: str) -> None:
        while self._cache and self._cached + len(body) > CACHED:
            self._cached -= len(self._cache.popitem(last=False)[1])
        self._cache[place] = body
        self._cached += len(body)
