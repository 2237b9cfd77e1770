"""The way of every live event: into the trace, and then to the judge."""

from collections.abc import Callable

from samewire.events import Redacted
from samewire.judge import Judge
from samewire.vault import Vault


class Observer:
    """The part of a `Target` that needs no address, and is enough to answer the candidate's calls."""

    def __init__(self, judge: Judge, vault: Vault, trace: Callable[[Redacted], None]) -> None:
        self.judge, self.vault, self._trace = judge, vault, trace

    def observe(self, live: Redacted) -> list[Redacted]:
        """Writes a live event to the trace and shows it to the judge. For a call, returns the events that answer it."""
        live = live.replace(walked=self.judge.walked, time=round(live.time, 6))  # as the trace holds it, for `diff`
        self._trace(live)
        return self.judge.feed(live)
