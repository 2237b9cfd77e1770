"""Reads a capture a line at a time, and says what is wrong with it.

What a crash can leave behind (a torn line, no footer) is an escape. What no recorder would have written is refused.
"""

import codecs
import gzip
import hashlib
import json
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from samewire.capture import lines
from samewire.capture.lines import Header, Malformed
from samewire.model.errors import Unverified
from samewire.model.events import Redacted

_parse = json.JSONDecoder().decode


class Reader:
    """Iterating yields the events. The attributes after `path` are set by a full pass."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self.headers: list[Header] = []
        self.origins: list[set[str]] = []  # of the steps of each run
        self.escapes: list[str] = []
        self.filtered = 0
        self.digest = ""

    @cached_property
    def header(self) -> Header:
        """The first header, without a pass."""
        with closing(self._lines()) as numbered:
            for number, line in numbered:
                record = self._record(number, line, first=True)
                if not isinstance(record, dict) or record.get("kind") != "header":
                    raise self._foreign(number, line)
                try:
                    return lines.header_of(record)
                except Malformed as error:
                    raise Unverified(f"{self.path}:{number}: {error}") from None
        raise Unverified(f"{self.path} is empty: nothing was recorded")

    def __iter__(self) -> Iterator[Redacted]:
        self.header  # noqa: B018 - refuses a foreign file
        headers: list[Header] = []
        origins: list[set[str]] = []
        escapes: list[str] = []
        digest = hashlib.sha256()
        requested: set[int] = set()
        offset = highest = filtered = events = number = 0
        noted: dict[str, int] = {}  # this run's reasons, each with its index in `escapes`
        running = False  # between a header and its footer

        def escape(reason: str) -> None:
            escapes.append(f"{reason} ({self.path}:{number})")

        for number, line in self._lines():
            digest.update(line)
            if (record := self._record(number, line)) is None:
                escape("a torn line")
                continue
            try:
                if isinstance(record, dict) and record.get("kind") == "header":
                    headers.append(lines.header_of(record))
                    origins.append(set())
                    if running:
                        escape("a run has no footer: the recorder did not stop cleanly")
                    running, offset, events, noted = True, highest, 0, {}
                    continue
                kind = lines.checked(record)["kind"]
                if not running:
                    raise Malformed("only a header may follow a footer")
                if kind == "escape":
                    noted[record["reason"]] = len(escapes)
                    escape(" ".join(record["reason"].split()))
                    continue
                if kind == "footer":
                    for reason, count in record.get("escapes", {}).items():
                        if reason not in noted:
                            escape(" ".join(reason.split()))
                        elif count > 1:
                            escapes[noted[reason]] = f"{count} times: {escapes[noted[reason]]}"
                    if record["events"] != events:
                        escape(f"the footer counts {record['events']} events, but the run has {events}")
                    running, filtered = False, filtered + record.get("filtered", 0)
                    continue
                event = lines.event_of(record)
            except Malformed as error:
                raise Unverified(f"{self.path}:{number}: {error}") from None
            events += 1
            event.line = number
            event.exchange += offset
            highest = max(highest, event.exchange)
            if kind == "request":
                requested.add(event.exchange)
                if event.sender == "peer":
                    origins[-1].add(event.origin)
            elif escapes and event.exchange not in requested and not headers[-1].trace:
                continue  # its request is among what was lost
            elif kind == "end" or (kind == "response" and not event.stream):
                requested.discard(event.exchange)
            yield event
        if running:
            escape("a run has no footer: the recorder did not stop cleanly, or is still running")
        self.headers, self.escapes, self.filtered, self.digest = headers, escapes, filtered, digest.hexdigest()
        self.origins = origins

    def _lines(self) -> Generator[tuple[int, bytes], None, None]:
        """Those that are not blank, without what git or an editor may add."""
        try:
            with self.path.open("rb") as raw:
                file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
                for number, line in enumerate(iter(partial(file.readline, lines.MAX_LINE + 1), b""), 1):
                    if len(line) > lines.MAX_LINE:
                        raise Unverified(f"{self.path}:{number}: a line is longer than {lines.MAX_LINE >> 20} MB")
                    if line := line.removeprefix(codecs.BOM_UTF8).strip():
                        yield number, line
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise Unverified(f"cannot read {self.path}: the gzip file is cut or damaged") from None
        except OSError as error:
            raise Unverified(f"cannot read {self.path}: {error.strerror}") from None

    def _record(self, number: int, line: bytes, first: bool = False) -> Any:
        """The line's JSON, or None if it is torn."""
        try:
            return _parse(line.decode()) or {}
        except (ValueError, RecursionError):
            if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>")):
                raise Unverified(f"{self.path}:{number}: a merge conflict marker; take one side whole") from None
            # After a power cut, a file system may show zeros where a write was under way.
            if first or line.startswith((b"{", b"\0")):
                return None
            raise Unverified(f"{self.path}:{number}: this line is not JSON") from None

    def _foreign(self, number: int, line: bytes) -> Unverified:
        if line.startswith(b"version https://git-lfs"):
            return Unverified(f"{self.path} is a Git LFS pointer, not the capture; run `git lfs pull`")
        return Unverified(
            f"{self.path}:{number}: not a samewire capture: it does not begin with a whole header "
            "(`samewire import` reads HAR and other formats)"
        )
