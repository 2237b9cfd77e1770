"""Writes some steps of a capture as a capture of their own."""

from collections.abc import Collection, Iterator
from pathlib import Path

from samewire.baseline import joined_header, step_id, write_capture
from samewire.capture import Reader, replacing
from samewire.events import Redacted, Request
from samewire.events.rows import AT_START_UP, Row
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
        """Writes exactly these steps, with their calls and all gaps. `links.with_needs` completes a choice."""
        if out.exists() and out.samefile(self.reader.path):
            raise Unverified(f"{out}: the slice would replace the capture that it is cut from")
        header = joined_header(self.reader.headers, self.reader.origins)
        with replacing(out) as temporary:
            write_capture(temporary, header, self._events(set(steps)), self.reader.gaps)
            if self.reader.digest != self._digest:
                raise Unverified(f"{self.reader.path} changed while it was read; stop its recorder, or slice a copy")

    def _events(self, steps: set[int]) -> Iterator[Redacted]:
        """Returns the events of the steps and of their calls, and the rows that those steps and start-up wrote."""
        numbers = {self.plan.step(step).exchange: step for step in steps}
        kept = set(numbers)
        # A call that came before the first step belongs to the daemon's start, and so to every slice.
        kept.update(call for call, callers in self.links.callers.items() if not callers or steps.intersection(callers))
        for event in self.reader:
            if isinstance(event, Request) and event.exchange in numbers and not event.id:
                yield event.replace(id=step_id("slice", numbers[event.exchange]))  # for the rules that name steps
            elif event.exchange in kept:
                yield event
        yield from self._rows(kept | {AT_START_UP})

    def _rows(self, kept: set[int]) -> Iterator[Redacted]:
        """A row that a step has written comes with the way in which it was found, even if another step found it."""
        rows = [each for each in self.reader.rows if isinstance(each, Row) and each.exchange in kept]
        first_writes = {row.row: row.exchange for row in reversed(rows)}
        for each in self.reader.rows:
            if each.exchange in kept:
                yield each
            elif isinstance(each, Row) and each.change == "found" and each.row in first_writes:
                yield each.replace(exchange=first_writes[each.row])
