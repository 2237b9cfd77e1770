"""Writes the baseline: a capture of what the old build was sent, and what it answered.

It has the steps of the recording under the same numbers. One that could not be sent is there as a request that never
reached the server, which replay skips.
"""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from samewire.capture import Reader, Writer, lines, replacing
from samewire.events import UNREACHED, End, Redacted, Request, Response
from samewire.judge.evidence import Evidence
from samewire.vault.trusted import bare_end


def write_baseline(capture: Path, trace: Path, out: Path, escapes: Sequence[str]) -> None:
    """Makes the baseline from the trace of a replay of the capture. What the capture lacks, the baseline lacks too."""
    reader = Reader(trace)
    numbers: dict[int, int] = {}  # a trace numbers its calls after all its steps, and a capture as they come
    with Writer(out, replace(reader.header, trace={})) as writer:
        for reason in escapes:
            writer.escape(reason)
        for event in _with_unsent_steps(reader, capture):
            number = numbers.setdefault(event.exchange, len(numbers) + 1)
            writer.write(_as_recorded(event, number))


def write_with_evidence(baseline: Path, evidence: Evidence, out: Path) -> None:
    """Copies a baseline, with the evidence in its header."""
    header = replace(Reader(baseline).header, evidence=evidence.stored())
    with replacing(out) as temporary, baseline.open("rb") as source, temporary.open("wb") as copy:
        source.readline()
        copy.write(lines.encode(header))
        shutil.copyfileobj(source, copy)


def _with_unsent_steps(trace: Reader, capture: Path) -> Iterator[Redacted]:
    recorded = (event for event in Reader(capture, as_capture=True) if isinstance(event, Request))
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


def _as_recorded(event: Redacted, exchange: int) -> Redacted:
    """Takes out what only a trace holds. A call that the recording lacks stays marked, to be refused again."""
    if isinstance(event, Request):
        was_refused = event.sender == "daemon" and not event.pairs
        return event.replace(exchange=exchange, walked=0, pairs=0, extra=was_refused)
    if isinstance(event, Response):
        return event.replace(exchange=exchange, walked=0, retries=0)
    return event.replace(exchange=exchange, walked=0)
