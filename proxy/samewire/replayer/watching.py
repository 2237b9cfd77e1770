"""Gives one run its copies of the data, and looks at them after each of the candidate's answers."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain

from samewire.events import Event, Redacted
from samewire.events.rows import AT_START_UP, Row
from samewire.model.errors import Unverified
from samewire.replayer.clock import Clock
from samewire.state import Copy, Source
from samewire.state.looks import Looks
from samewire.vault import Vault

NO_SOURCES: Mapping[str, Source] = {}
_PAUSE = 0.05  # seconds between two looks at the end of a run
_QUIET_SHARE = 0.2  # of `--settle`: after so long a time without a write, no more is expected


@contextmanager
def copies_of(sources: Mapping[str, Source]) -> Iterator[dict[str, Copy]]:
    with ExitStack() as stack:
        yield {name: stack.enter_context(source.copy()) for name, source in sources.items()}


def _tally(events: Iterable[Event]) -> Counter[tuple[str, str]]:
    """Counts the changes of each sort in each table, so that more of one do not make up for a lack of another."""
    return Counter((each.table, each.change) for each in events if isinstance(each, Row) and not each.passing)


class Watcher:
    def __init__(self, copies: Mapping[str, Copy], clock: Clock) -> None:
        self._copies, self._clock, self._looks = copies, clock, Looks()
        self._has_begun = False
        self._exchange = AT_START_UP  # of the last answer
        self._statements = 0

    async def begin(self) -> None:
        """Notes the tables, and what start-up has done to their rows. Call it once the build is ready."""
        if self._copies and not self._has_begun:
            self._has_begun = True
            await asyncio.to_thread(self._begin)  # it can take seconds, in which the build may make calls
            self.statements()

    def _begin(self) -> None:
        now = self._clock.now()
        changes = chain.from_iterable(copy.watch() for copy in self._copies.values())
        self._looks.look(changes, AT_START_UP, now)
        self._note_tables(AT_START_UP)

    def _note_tables(self, exchange: int) -> None:
        for copy in self._copies.values():
            for table in copy.tables():
                self._looks.note_table(table, exchange, self._clock.now())

    def statements(self) -> int:
        """Returns how many statements the build has sent since this was last asked."""
        if not self._has_begun:
            return 0
        earlier, self._statements = self._statements, sum(copy.statements() for copy in self._copies.values())
        return self._statements - earlier

    def look(self, exchange: int) -> bool:
        """Puts down to a step all that was written since the last look, and says whether that was anything."""
        if not self._has_begun:
            return False
        self._exchange = exchange
        changes = chain.from_iterable(copy.changes() for copy in self._copies.values())
        return self._looks.look(changes, exchange, self._clock.now())

    async def finish(self, settle: float, expected: Iterable[Event]) -> None:
        """Waits for late writes until the data is quiet and has had those expected, or for `settle` seconds."""
        if not self._copies:
            return
        await self.begin()
        began = last_write = self._clock.monotonic()
        wanted = _tally(expected)
        while True:
            now = self._clock.monotonic()
            if self.look(self._exchange):
                last_write = now
            is_quiet = now - last_write >= settle * _QUIET_SHARE
            if now - began >= settle or (is_quiet and _tally(self._looks.events) >= wanted):
                break
            await self._clock.sleep(_PAUSE)
        self._note_tables(self._exchange)
        for name, copy in self._copies.items():
            if not copy.was_opened():
                raise Unverified(
                    f"the build never opened its copy of the data, so it is using some other: make it read ${name}"
                )

    def redacted(self, vault: Vault) -> list[Redacted]:
        """Returns the events. The vault knows the secrets of all answers by now, and learns those of all rows."""
        events = [vault.redact(event) for event in self._looks.events]
        events = [vault.redact_again(event) if vault.holds_secret(event.body) else event for event in events]
        return [event.replace(time=round(event.time, 6)) for event in events]  # as the trace holds them, for `diff`
