"""Files that people already have -> a capture.

Each format only makes plain events. They all pass through one vault here, twice, before a byte is written: a value
may prove secret long after it first appears. A complaint names a line or an entry, never what stands there.
"""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from samewire.capture import Header, Reader, Writer, replacing
from samewire.importers import flows, har, relay
from samewire.importers.traffic import Traffic
from samewire.judge import survey
from samewire.model.errors import Unverified
from samewire.model.events import Redacted
from samewire.protocols import label_of
from samewire.rules import Redaction, load_redaction
from samewire.vault import Vault, supplied_secrets

MAX_FILE = 512 << 20  # a foreign file is held whole, since its entries come in any order
_FORMATS = (
    (re.compile(rb"\d{1,12}:"), flows.read),
    (re.compile(rb'\s*\{\s*"(?:ts|tool|args|response|transport|source_ip)"'), relay.read),
    (re.compile(rb"\s*\{"), har.read),
)
_CAPTURE = re.compile(rb'\s*\{\s*"kind"|version https://git-lfs')


def import_file(path: Path, out: Path, redact_files: Sequence[Path], environ: Mapping[str, str]) -> str:
    """Write the capture, and return what to tell the user. `out` stays as it was if anything fails."""
    redaction, supplied = load_redaction(redact_files), supplied_secrets(environ)
    notes: list[str] = []
    events: Iterable[Redacted]
    if _CAPTURE.match(_content(path, 4096)):
        events = reader = Reader(path)
        redaction = _joined(reader.header.redaction, redaction)
        vault = Vault(redaction, supplied)
        for event in reader:
            vault.redact_again(event)
        header, escapes = replace(reader.header, redaction=redaction.lines), reader.escapes
        if header.trace:
            raise Unverified(f"{path} is a trace; make it a capture first, with `samewire promote`")
    else:
        traffic = _read(path)
        vault = Vault(redaction, supplied | traffic.placeholders)
        events = [vault.redact(event) for event in traffic.events()]
        header = Header(redaction.lines, machine="imported", started=events[0].time if events else 0)
        notes, escapes = traffic.told(), traffic.escapes
    with replacing(out) as temporary:
        with Writer(temporary, header) as writer:
            for event in map(vault.redact_again, events):
                if event.kind == "request":
                    event.label = label_of(event)
                writer.write(event)
            if vault.forgotten:
                escapes.append("there were more secrets than the vault holds")
            for reason in escapes:
                writer.escape(reason)
        found = survey(Reader(temporary))
        if not found.steps:
            raise Unverified("; ".join([f"{path} holds no request that can be replayed", *notes, *escapes[:1]]))
    lines = [f"Imported {found.steps:,} step{'s' * (found.steps != 1)} from {path} into {out}.", *notes]
    lines += [f"Escape, which makes the capture best-effort: {reason}" for reason in escapes[:20]]
    if len(found.origins) > 1:
        lines.append(f"There are {len(found.origins)} origins: replay needs --origin.")
    if found.needs:
        lines.append(
            "Clients used credentials that were never issued. Each gets a stand-in unless its variable is set:"
        )
        lines += [f"  {need.variable}  {need.where} of {need.label}" for need in found.needs[:20]]
    return "\n".join([*lines, f"See what is in it: samewire inspect {out}"])


def _joined(recorded: list[str], given: Redaction) -> Redaction:
    """The later line wins: today's shipped rules, then those that the capture added to them, then the new ones."""
    shipped = load_redaction([]).lines
    own = [line for line in recorded if line not in shipped]
    return Redaction.from_lines([*shipped, *own, *given.lines[len(shipped) :]])


def _content(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            return file.read(size).removeprefix(codecs.BOM_UTF8)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Unverified(f"cannot read {path}: the gzip file is cut or damaged") from None
    except OSError as error:
        raise Unverified(f"cannot read {path}: {error.strerror}") from None


def _read(path: Path) -> Traffic:
    data = _content(path, MAX_FILE + 4)
    if len(data) > MAX_FILE:
        raise Unverified(f"{path} is larger than {MAX_FILE >> 20} MB, the most that import takes")
    if not data or data.isspace():
        raise Unverified(f"{path} is empty")
    for opening, read in _FORMATS:
        if opening.match(data):
            traffic = Traffic(path)
            read(data, traffic)
            return traffic
    raise Unverified(f"{path} is not a HAR file, mitmproxy flows, a relay's log or a capture")
