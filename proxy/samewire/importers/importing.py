"""Redacts the events of one or more files, merges them by time, and writes them as one capture.

All events pass through one vault, twice, before a byte is written: a value may prove secret long after it first
appears. A complaint names a line or an entry, never what stands there.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, count
from pathlib import Path

from samewire.capture import VERSION, Header, Reader, Writer, replacing
from samewire.capture.files import refuse_if_in_use
from samewire.events import Redacted, Request
from samewire.importers.sources import Source, open_source
from samewire.importers.summary import summary
from samewire.judge import make_plan
from samewire.model.errors import Unverified
from samewire.model.phrases import some
from samewire.protocols import label_of
from samewire.rules import Redaction, load_redaction
from samewire.vault import Vault, supplied_secrets


def import_files(paths: Sequence[Path], out: Path, redact_files: Sequence[Path], environ: Mapping[str, str]) -> str:
    """Writes the capture, and returns what to tell the user. `out` stays as it was if anything fails."""
    refuse_if_in_use(out)
    given_rules, supplied = load_redaction(redact_files), supplied_secrets(environ)
    sources = [open_source(path) for path in paths]
    _refuse_duplicates(sources)
    redaction = _joined_rules(sources, given_rules)
    vault = _informed_vault(sources, redaction, supplied)
    with replacing(out) as temporary:
        with Writer(temporary, _header(sources, redaction)) as writer:
            escapes = _write_sources(sources, vault, writer)
        plan = make_plan(Reader(temporary))
        if not plan.steps:
            notes = [note for source in sources for note in source.notes]
            raise Unverified("; ".join([f"{some(paths)} holds no request that can be replayed", *notes, *escapes[:1]]))
    return summary(sources, out, plan, escapes)


def _write_sources(sources: Sequence[Source], vault: Vault, writer: Writer) -> list[str]:
    """Writes the events of all sources in the order of their times, and then the escapes, which it returns."""
    escapes = [reason for source in sources for reason in source.escapes]
    writer.filtered = sum(source.filtered for source in sources)
    for event in _merged(sources):
        writer.write(_labelled(vault.redact_again(event)))
    if vault.forgotten:
        escapes.append("there were more secrets than the vault holds")
    for reason in escapes:
        writer.escape(reason)
    return escapes


def _informed_vault(sources: Sequence[Source], redaction: Redaction, supplied: Mapping[str, str]) -> Vault:
    """Returns a vault that knows the secrets of all sources."""
    for source in sources:
        supplied = {**supplied, **source.placeholders}
    vault = Vault(redaction, supplied)
    for source in sources:
        source.show_to(vault)
    if sum(len(source.headers) for source in sources) > 1:
        vault.recognise(lambda: (event.text() for source in sources for event in source.events()))
    return vault


def _refuse_duplicates(sources: Sequence[Source]) -> None:
    """Refuses a file that is given twice, or beside a copy of itself: each of its writes would be sent twice."""
    for one, other in combinations(sources, 2):
        if one.digest == other.digest:
            raise Unverified(f"{one.path} and {other.path} hold the same traffic: name only one of them")


def _joined_rules(sources: Sequence[Source], given: Redaction) -> Redaction:
    """Returns today's shipped rules, then those that the captures added to them, then the new ones. The later wins."""
    shipped = load_redaction([]).lines
    recorded = [line for source in sources for header in source.headers for line in header.redaction]
    added = [line for line in recorded if line not in shipped]
    added_once = reversed(dict.fromkeys(reversed(added)))  # each at its last place
    return Redaction.from_lines([*shipped, *added_once, *given.lines[len(shipped) :]])


def _header(sources: Sequence[Source], redaction: Redaction) -> Header:
    headers = [header for source in sources for header in source.headers]
    machines = {header.machine for header in headers}
    run_origins = [sorted(origins) for source in sources for origins in source.origins]
    return Header(
        redaction.lines,
        machine=machines.pop() if len(machines) == 1 else "several",
        started=min(header.started for header in headers),
        version=min((header.version for header in headers), default=VERSION),
        run_origins=run_origins if len(run_origins) > 1 else [],
    )


def _merged(sources: Sequence[Source]) -> Iterator[Redacted]:
    """Yields the events of all sources by time, with the exchanges numbered anew. Each source keeps its own order."""
    numbers: dict[tuple[int, int], int] = {}  # by the source and its own number
    unused_numbers = count(1)
    timelines = [_marked(index, source.events()) for index, source in enumerate(sources)]
    for index, event in heapq.merge(*timelines, key=lambda pair: pair[1].time):
        key = (index, event.exchange)
        if key not in numbers:
            numbers[key] = next(unused_numbers)
        yield event.replace(exchange=numbers.pop(key) if event.is_last else numbers[key])


def _marked(index: int, events: Iterable[Redacted]) -> Iterator[tuple[int, Redacted]]:
    return ((index, event) for event in events)


def _labelled(event: Redacted) -> Redacted:
    """Labels a request. A label can quote the path, so it is made after the redaction."""
    return event.replace(label=label_of(event)) if isinstance(event, Request) else event
