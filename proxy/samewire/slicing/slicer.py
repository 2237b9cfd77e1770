"""Writes some steps of a capture as a capture of their own."""

import dataclasses
from collections.abc import Collection, Iterator
from pathlib import Path

from samewire.capture import Header, Reader, Writer, replacing
from samewire.events import Redacted
from samewire.judge.evidence import Evidence
from samewire.judge.plan import link_steps, make_plan
from samewire.model.errors import Unverified


class Slicer:
    """Studies a capture once, and can then write any number of slices. Steps are known by their numbers in it."""

    def __init__(self, capture: Path) -> None:
        self.reader = Reader(capture)
        if self.reader.header.trace:
            raise Unverified(f"{capture} is a trace; make it a capture first, with `samewire promote`")
        self.plan = make_plan(self.reader)
        self._digest = self.reader.digest
        self.links = link_steps(self.reader, self.plan)

    def write(self, steps: Collection[int], out: Path) -> None:
        """Writes exactly these steps, with their calls and all escapes. `links.with_needs` completes a choice."""
        if out.exists() and out.samefile(self.reader.path):
            raise Unverified(f"{out}: the slice would replace the capture that it is cut from")
        with replacing(out) as temporary, Writer(temporary, self._header(steps)) as writer:
            for event in self._events(set(steps)):
                writer.write(event)
            if self.reader.digest != self._digest:
                raise Unverified(f"{self.reader.path} changed while it was read; stop its recorder, or slice a copy")
            for reason in self.reader.escapes:
                writer.escape(reason)

    def _header(self, steps: Collection[int]) -> Header:
        """Returns one header for all runs. Replay goes by that of the last run."""
        origins = [sorted(run) for run in self.reader.origins]
        last = self.reader.headers[-1]
        evidence = Evidence.read(last.evidence, self.plan.steps).of_steps(sorted(steps))
        return dataclasses.replace(
            last,
            evidence=evidence.stored() if last.evidence else {},
            started=self.reader.header.started,
            version=self.reader.version,
            run_origins=origins if len(origins) > 1 else [],
        )

    def _events(self, steps: set[int]) -> Iterator[Redacted]:
        """Yields the events of the steps and of their calls, with the exchanges numbered anew."""
        kept = {self.plan.step(step).exchange for step in steps}
        # A call that came before the first step belongs to the daemon's start, and so to every slice.
        kept.update(call for call, callers in self.links.callers.items() if not callers or steps.intersection(callers))
        numbers: dict[int, int] = {}
        for event in self.reader:
            if event.exchange in kept:
                yield event.replace(exchange=numbers.setdefault(event.exchange, len(numbers) + 1))
