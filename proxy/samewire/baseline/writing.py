"""Writes a capture that is made from others, or from a trace. Whatever those knew is in its header."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from samewire.baseline.evidence import Evidence
from samewire.capture import Header, Reader, Writer, lines, replacing
from samewire.events import UNREACHED, End, Redacted, Request, Response
from samewire.events.rows import AT_START_UP
from samewire.vault.trusted import bare_end


def joined_header(headers: Sequence[Header], origins: Sequence[set[str]]) -> Header:
    """Returns one header for the events of several runs. `origins` has those of the steps of each run."""
    machines = {header.machine for header in headers}
    return Header(
        headers[-1].redaction,
        machine=machines.pop() if len(machines) == 1 else "several",
        started=min(header.started for header in headers),
        run_origins=[sorted(run) for run in origins] if len(origins) > 1 else [],
        evidence=Evidence.of(headers).stored(),
    )


def write_capture(
    out: Path, header: Header, events: Iterable[Redacted], gaps: Iterable[str], filtered: int = 0
) -> None:
    """Writes events as one run, with their exchanges numbered from 1. `gaps` is read after the events."""
    numbers = {AT_START_UP: AT_START_UP}
    with Writer(out, replace(header, derived=True)) as writer:
        writer.filtered = filtered
        for event in events:
            writer.write(event.replace(exchange=numbers.setdefault(event.exchange, len(numbers))))
        for reason in gaps:
            writer.note_gap(reason)


def write_from_trace(
    capture: Path, trace: Path, out: Path, evidence: Evidence, gaps: Iterable[str] = (), ids: Sequence[str] = ()
) -> None:
    """Writes what a replay of the capture sent and got as a capture, with the same steps.

    `gaps` are those of the capture. The steps keep their ids, unless new `ids` are given.
    """
    reader = Reader(trace)
    events = map(_as_recorded, _with_unsent_steps(reader, Reader(capture, as_capture=True)))
    header = replace(reader.header, trace={}, evidence=evidence.stored())
    write_capture(out, header, _with_ids(events, iter(ids)) if ids else events, gaps)


def save_with_evidence(baseline: Path, evidence: Evidence, out: Path) -> None:
    """Copies a baseline that `write_from_trace` wrote, with other evidence in its header."""
    _copy_with_header(baseline, replace(Reader(baseline).header, evidence=evidence.stored()), out)


def save_as_trace_of(digest: str, trace: Path, out: Path) -> None:
    """Copies a trace, for the copy of its baseline that has other evidence, and so this digest."""
    header = Reader(trace).header
    _copy_with_header(trace, replace(header, trace=header.trace | {"capture": digest}), out)


def _copy_with_header(file: Path, header: Header, out: Path) -> None:
    with replacing(out) as temporary, file.open("rb") as source, temporary.open("wb") as copy:
        source.readline()
        copy.write(lines.encode(header))
        shutil.copyfileobj(source, copy)


def _with_unsent_steps(trace: Reader, capture: Reader) -> Iterator[Redacted]:
    """Yields the events of a trace. A step that was not sent becomes a request that never reached the daemon."""
    recorded = (event for event in capture if isinstance(event, Request))
    origin = trace.header.trace["target"]
    last_step = 0  # its exchange
    for event in trace:
        if not (isinstance(event, End) and event.unsent):
            if isinstance(event, Request) and event.sender == "peer":
                last_step = event.exchange
            yield event
        elif event.exchange > last_step:  # or else it stands for a message, which is simply left out
            request = next(each for each in recorded if each.exchange == event.exchange)
            last_step = event.exchange
            yield request.replace(time=event.time, origin=origin, stream="", line=0)
            yield bare_end(event.exchange, event.time, "daemon", error=UNREACHED)
    yield from trace.rows


def _as_recorded(event: Redacted) -> Redacted:
    """Takes out what only a trace holds. A call that the recording lacks stays marked, to be refused again."""
    if isinstance(event, Request):
        was_refused = event.sender == "daemon" and not event.pairs
        return event.replace(walked=0, supplied=(), pairs=0, extra=was_refused)
    if isinstance(event, Response):
        return event.replace(walked=0, retries=0)
    return event.replace(walked=0, supplied=())


def _with_ids(events: Iterable[Redacted], ids: Iterator[str]) -> Iterator[Redacted]:
    for event in events:
        is_step = isinstance(event, Request) and event.sender == "peer"
        yield event.replace(id=next(ids)) if is_step else event
