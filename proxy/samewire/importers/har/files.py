"""Opens a HAR file. Playwright can keep each body in a file of its own: beside the HAR, or with it in a zip file."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable
from typing import Any

from samewire.events import Request, Response
from samewire.importers.har.entries import EntryReader
from samewire.importers.traffic import MAX_FILE, Traffic
from samewire.model.errors import Unverified
from samewire.model.text import to_text

# Only such a name is opened, so that a HAR cannot have any other file of its folder sent as a body.
_ATTACHMENT_NAME = re.compile(r"[0-9a-f]{32,64}\.\w{1,20}")


def read(data: bytes, traffic: Traffic) -> None:
    """Reads a plain HAR file."""

    def read_beside(name: str) -> bytes:
        path = traffic.path.with_name(name)
        if path.is_symlink() or not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(MAX_FILE)

    _read_entries(_entries(data, traffic), read_beside, traffic)


def read_zip(data: bytes, traffic: Traffic) -> None:
    """Reads a zip file that holds a HAR file and its bodies."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE:
                raise Unverified(f"{traffic.path} opens to more than {MAX_FILE >> 20} MB, the most that import takes")
            members = {name: archive.read(name) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError):
        raise Unverified(f"{traffic.path}: the zip file is cut, damaged or encrypted") from None
    names = [name for name in members if name.lower().endswith(".har")]
    if len(names) != 1:
        raise Unverified(f"{traffic.path}: a zip file must hold one HAR file, and this one holds {len(names)}")
    _read_entries(_entries(members[names[0]], traffic), lambda name: members.get(name, b""), traffic)


def _entries(data: bytes, traffic: Traffic) -> list[Any]:
    try:
        return list(json.loads(to_text(data).removeprefix("\ufeff"), strict=False)["log"]["entries"])
    except json.JSONDecodeError as error:
        raise Unverified(f"{traffic.path}:{error.lineno}: not a HAR file: its JSON is cut or damaged") from None
    except (LookupError, TypeError, ValueError, RecursionError):
        raise Unverified(f"{traffic.path}: not a HAR file: it has no list at log.entries") from None


def _read_entries(entries: list[Any], read_file: Callable[[str], bytes], traffic: Traffic) -> None:
    # A browser's timings are rounded, and may put a request before the answer that gave it its cookie.
    traffic.clock_error = 1.0
    reader = EntryReader(traffic, lambda name: read_file(name) if _ATTACHMENT_NAME.fullmatch(name) else b"")
    for number, entry in enumerate(entries, 1):
        reader.read(number, entry)
    reader.note_odd_entries()
    if traffic.exchanges and not any(event.header("set-cookie") for events in traffic.exchanges for event in events):
        _mark_cookies_as_stripped(traffic)


def _mark_cookies_as_stripped(traffic: Traffic) -> None:
    for exchange in traffic.exchanges:
        for index, event in enumerate(exchange):
            if isinstance(event, Request | Response):
                exchange[index] = event.replace(lacks=(*event.lacks, "cookies"))
    note = "Not compared: cookies, which browsers strip from an export; steps send those that the candidate sets"
    traffic.notes[note] = len(traffic.exchanges)
