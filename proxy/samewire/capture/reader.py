"""Reads a capture a line at a time, and says what is wrong with it.

What a crash can leave behind (a torn line, no footer) is a gap. What no recorder would have written is refused.
"""

import codecs
import gzip
import hashlib
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

from samewire.capture import lines
from samewire.capture.early_cookies import issuers_first
from samewire.capture.files import reading
from samewire.capture.lines import EventLine, Malformed, NotJson
from samewire.capture.migrate import Migration
from samewire.capture.records import Footer, Gap, Header
from samewire.capture.repeats import BodyFinder
from samewire.events import End, Event, Redacted, Request
from samewire.events.rows import AT_START_UP
from samewire.model.errors import Unverified


class Reader:
    """Iterating yields the events of the traffic. The attributes after `path` are set by a full pass.

    Pass `as_capture` if the events are to be sent. What a trace did not send is then left out, and is a gap.
    """

    def __init__(self, path: Path, *, as_capture: bool = False) -> None:
        self._as_capture = as_capture
        self.path = Path(path)
        self.headers: list[Header] = []
        self.origins: list[set[str]] = []  # of the steps of each run
        self.gaps: list[str] = []
        self.schemas: list[str] = []  # that its requests carry
        self.rows: list[Redacted] = []  # the tables and rows that `--state` has shown
        self.filtered = 0
        self.digest = ""

    @cached_property
    def header(self) -> Header:
        """The first header, which is read without a pass."""
        with reading(self.path) as file:
            for number, _, line in self._lines(file):
                try:
                    header = lines.decode_header(line)
                except Malformed as error:
                    raise Unverified(f"{self.path}:{number}: {error}") from None
                if header is None:
                    raise self._not_a_capture(number, line)
                return Migration(header, lines.version_in(line)).header
        raise Unverified(f"{self.path} is empty: nothing was recorded")

    def __iter__(self) -> Iterator[Redacted]:
        return self._events() if self.header.trace else issuers_first(self._events())

    def _events(self) -> Iterator[Redacted]:
        digest = hashlib.sha256()
        with (
            reading(self.path) as file,
            closing(BodyFinder(file, compressed=isinstance(file, gzip.GzipFile))) as bodies,
        ):
            runs = _Runs(self.path, bodies, self._as_capture)
            for number, offset, line in self._lines(file):
                digest.update(line)
                try:
                    event = runs.read(number, offset, line)
                except Malformed as error:
                    raise Unverified(f"{self.path}:{number}: {error}") from None
                if event is not None:
                    yield event
        runs.finish()
        self.headers, self.gaps, self.schemas = runs.headers, runs.gaps, list(runs.schemas)
        self.origins = []
        for header, origins in zip(runs.headers, runs.origins, strict=True):
            self.origins += [origins.intersection(run) for run in header.run_origins] or [origins]
        self.rows, self.filtered, self.digest = runs.rows, runs.filtered, digest.hexdigest()

    def _lines(self, file: BinaryIO) -> Iterator[tuple[int, int, bytes]]:
        """Yields each line that is not blank, with its number and offset, and without what git or an editor adds."""
        end = 0
        for number, raw in enumerate(iter(partial(file.readline, lines.MAX_LINE + 1), b""), 1):
            if len(raw) > lines.MAX_LINE:
                raise Unverified(f"{self.path}:{number}: a line is longer than {lines.MAX_LINE >> 20} MB")
            end += len(raw)
            rest = raw.removeprefix(codecs.BOM_UTF8).lstrip()
            if rest:
                yield number, end - len(rest), rest.rstrip()

    def _not_a_capture(self, number: int, line: bytes) -> Unverified:
        if line.startswith(b"version https://git-lfs"):
            return Unverified(f"{self.path} is a Git LFS pointer, not the capture; run `git lfs pull`")
        if line.startswith(_CONFLICT_MARKERS):
            return Unverified(f"{self.path}:{number}: {_CONFLICT}")
        return Unverified(
            f"{self.path}:{number}: not a samewire capture: it does not begin with a whole header "
            "(`samewire import` reads HAR and other formats)"
        )


_CONFLICT_MARKERS = (b"<<<<<<<", b"=======", b">>>>>>>")
_CONFLICT = "a merge conflict marker; take one side whole"


class _Runs:
    """Follows one pass through the runs of a file. It numbers their exchanges in one row, and collects the gaps."""

    def __init__(self, path: Path, bodies: BodyFinder, as_capture: bool) -> None:
        self.headers: list[Header] = []
        self.origins: list[set[str]] = []
        self.gaps: list[str] = []
        self.schemas: dict[str, None] = {}  # an ordered set
        self.rows: list[Redacted] = []
        self.filtered = 0
        self._path, self._bodies, self._as_capture = path, bodies, as_capture
        self._line_number = 0
        self._open_exchanges: set[int] = set()
        self._highest_exchange = 0
        self._unsent: list[int] = []  # the lines at which a trace did not send something
        # These belong to the current run:
        self._migration: Migration | None = None
        self._running = False  # between a header and its footer
        self._earlier_exchanges = 0
        self._events = 0
        self._schema_by_id: dict[int, str] = {}
        self._reasons: dict[str, int] = {}  # the reason of each gap line, with its index in `gaps`

    def read(self, number: int, offset: int, line: bytes) -> Redacted | None:
        """Takes the next line, and returns its event if it has one that can be used."""
        self._line_number = number
        try:
            record = lines.decode(line)
        except NotJson:
            self._not_json(line)
            return None
        if isinstance(record, Header):
            self._start_run(Migration(record, lines.version_in(line)))
        elif not self._running:
            raise Malformed("only a header may follow a footer")
        elif isinstance(record, EventLine):
            if record.body_id:
                self._bodies.note(record.body_id, line, offset)
            return self._event(record)
        elif isinstance(record, Gap):
            self._reasons[record.reason] = len(self.gaps)
            self._note_gap(record.reason)
        else:
            self._end_run(record)
        return None

    def finish(self) -> None:
        """Notes what shows only at the end of the file."""
        self._end_migration()
        if self._running:
            self._note_gap("a run has no footer: the recorder did not stop cleanly, or is still running")
        if not self._as_capture:
            return
        if until := self.headers[0].trace.get("until"):
            self._note_gap(f"it is the trace of a replay that --until cut after step {until}")
        if self._unsent:
            self._line_number = self._unsent[0]
            self._note_gap(f"it is a trace in which {len(self._unsent):,} of the steps or messages were not sent")

    def _note_gap(self, reason: str) -> None:
        self.gaps.append(f"{' '.join(reason.split())} ({self._path}:{self._line_number})")

    def _not_json(self, line: bytes) -> None:
        if line.startswith(_CONFLICT_MARKERS):
            raise Malformed(_CONFLICT)
        # After a power cut, a file system may show zeros where a write was under way.
        if not line.startswith((b"{", b"\0")):
            raise Malformed("this line is not JSON")
        self._note_gap("a torn line")

    def _start_run(self, migration: Migration) -> None:
        if self._running:
            self._note_gap("a run has no footer: the recorder did not stop cleanly")
        self._end_migration()
        self._migration = migration
        self.headers.append(migration.header)
        self.origins.append(set())
        self._bodies.start_run()
        self._schema_by_id.clear()
        self._running, self._earlier_exchanges, self._events, self._reasons = True, self._highest_exchange, 0, {}

    def _end_migration(self) -> None:
        if self._migration:
            self._migration.end()

    def _end_run(self, footer: Footer) -> None:
        for reason, count in footer.gaps.items():
            if reason not in self._reasons:
                self._note_gap(reason)
            elif count > 1:
                index = self._reasons[reason]
                self.gaps[index] = f"{count} times: {self.gaps[index]}"
        if footer.events != self._events:
            self._note_gap(f"the footer counts {footer.events} events, but the run has {self._events}")
        self.filtered += footer.filtered
        self._running = False

    def _event(self, record: EventLine) -> Redacted | None:
        self._events += 1
        exchange = record.event.exchange + self._earlier_exchanges
        self._highest_exchange = max(self._highest_exchange, exchange)
        body = self._bodies.find(record.same_body) if record.same_body else record.event.body
        if body is None:
            self._note_gap("the earlier line that held this event's body is missing")
            return None
        event = record.event.replace(line=self._line_number, exchange=exchange, body=body)
        if event.kind in ("row", "table"):
            self.rows.append(event if record.event.exchange else event.replace(exchange=AT_START_UP))
            return None
        if isinstance(event, Request) and (record.schema_id or event.schema):
            schema = self._schema(record.schema_id, event.schema)
            if not schema:
                self._note_gap("the earlier line that held this request's schema is missing")
                return None
            event = event.replace(schema=schema)
        if self._migration:
            event = self._migration.event(event)
        return event if self._follow_exchange(event) else None

    def _schema(self, schema_id: int, held: str) -> str:
        """Returns a request's schema, which its own line holds or an earlier one did."""
        if held:
            self._schema_by_id[schema_id] = held
            self.schemas[held] = None
        return self._schema_by_id.get(schema_id, "")

    def _follow_exchange(self, event: Event) -> bool:
        """Keeps track of the open exchanges, and returns whether the event can be used."""
        if isinstance(event, Request):
            self._open_exchanges.add(event.exchange)
            if event.sender == "peer":
                self.origins[-1].add(event.origin)
            return True
        if self._as_capture and isinstance(event, End) and event.unsent:
            self._unsent.append(event.line)
        if event.exchange not in self._open_exchanges:
            return not self._requests_may_be_missing()
        if event.is_last:
            self._open_exchanges.discard(event.exchange)
        return True

    def _requests_may_be_missing(self) -> bool:
        """Says whether a gap may have taken an event's request. In a trace, such an event stands for an unsent step."""
        if self.headers[-1].trace and not self._as_capture:
            return False
        return bool(self.gaps or self._unsent)
