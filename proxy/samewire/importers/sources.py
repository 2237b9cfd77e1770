"""Opens a file to import, and knows its format by its content."""

import codecs
import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from samewire.capture import Header, Reader
from samewire.capture.files import reading
from samewire.events import Redacted, Request
from samewire.importers import flows, goreplay, har, relay
from samewire.importers.traffic import MAX_FILE, Traffic
from samewire.model.errors import Unverified
from samewire.model.tags import is_keyed, tags_in
from samewire.vault import Vault

_CAPTURE = re.compile(rb'\s*\{\s*"kind"|version https://git-lfs')
# How each foreign format begins, and the function that reads it. The first that fits is taken.
_FORMATS: tuple[tuple[re.Pattern[bytes], Callable[[bytes, Traffic], None]], ...] = (
    (re.compile(rb"\d{1,12}:"), flows.read),
    (re.compile(rb'\s*\{\s*"(?:ts|tool|args|response|transport|source_ip)"'), relay.read),
    (re.compile(rb"\s*\{"), har.read),
    (re.compile(rb"PK\x03\x04"), har.read_zip),
)


class Source(ABC):
    """One file to import."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.digest = ""
        self.headers: list[Header] = []
        self.origins: list[set[str]] = []  # of the steps of each run
        self.gaps: list[str] = []
        self.notes: list[str] = []
        self.filtered = 0
        self.placeholders: dict[str, str] = {}  # by name: what stands for a secret that the file had already lost
        self.keyed_tags: set[str] = set()  # the ids of its tags that only its own recorder could have made

    @abstractmethod
    def show_to(self, vault: Vault) -> None:
        """Lets the vault learn the file's secrets. Call this before `events`."""

    @abstractmethod
    def events(self) -> Iterable[Redacted]:
        """Returns the events in order. They may still hold a value that proved secret later."""


class _Capture(Source):
    """A capture, which is streamed and so may be of any size."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._reader = reader = Reader(path)
        if reader.header.trace:
            raise Unverified(f"{path} is a trace; make it a capture first, with `samewire promote`")
        for event in reader:
            self.keyed_tags.update(tag.id for tag in tags_in(event.text()) if is_keyed(tag.id))
        self.digest, self.headers, self.origins = reader.digest, reader.headers, reader.origins
        self.gaps, self.filtered = reader.gaps, reader.filtered

    def show_to(self, vault: Vault) -> None:
        for event in self.events():
            vault.redact_again(event)

    def events(self) -> Iterable[Redacted]:
        yield from self._reader
        yield from self._reader.rows


class _ForeignFile(Source):
    """A file of another format. It is held whole, since its entries come in any order."""

    def __init__(self, traffic: Traffic, digest: str) -> None:
        super().__init__(traffic.path)
        self._plain = traffic.events()
        self._redacted: list[Redacted] = []
        self.digest = digest
        self.headers = [Header(machine="imported", started=self._plain[0].time if self._plain else 0)]
        self.gaps, self.placeholders = traffic.gaps, traffic.placeholders
        self.notes = [*(f"{note} ({count:,})" for note, count in traffic.notes.items()), *traffic.remarks]

    def show_to(self, vault: Vault) -> None:
        self._redacted = [vault.redact(event) for event in self._plain]
        self._plain = []
        self.origins = [{event.origin for event in self._redacted if isinstance(event, Request)}]

    def events(self) -> Iterable[Redacted]:
        return self._redacted


def open_sources(paths: Sequence[Path]) -> list[Source]:
    """Returns a source for each file, but one for all of GoReplay's, since an exchange may span two of them."""
    parts = dict.fromkeys(filter(goreplay.recognises, paths))
    sources = [_open_source(path) for path in paths if path not in parts]
    return [*sources, _ForeignFile(goreplay.read(list(parts)), digest="")] if parts else sources


def _open_source(path: Path) -> Source:
    if _CAPTURE.match(_start_of(path, 4096)):
        return _Capture(path)
    data = _start_of(path, MAX_FILE + 4)
    return _ForeignFile(_traffic_in(path, data), hashlib.sha256(data).hexdigest())


def _start_of(path: Path, size: int) -> bytes:
    with reading(path) as file:
        return file.read(size).removeprefix(codecs.BOM_UTF8)


def _traffic_in(path: Path, data: bytes) -> Traffic:
    if len(data) > MAX_FILE:
        raise Unverified(f"{path} is larger than {MAX_FILE >> 20} MB, the most that import takes")
    if not data or data.isspace():
        raise Unverified(f"{path} is empty")
    for opening, read in _FORMATS:
        if opening.match(data):
            traffic = Traffic(path)
            read(data, traffic)
            return traffic
    raise Unverified(f"{path} is not a HAR file, mitmproxy flows, GoReplay's file, a relay's log or a capture")
