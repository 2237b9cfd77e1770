"""Decides from repeated runs which symptoms are noise, and whether more runs could tell. It starts nothing itself.

The first runs of the old build showed none of the symptoms that the new build has. If a value flips with probability
p in both, the new build's first run shows it and N old runs do not with probability p(1-p)^N. For N = 40 that is under
1% whatever p is; for N = 20 it reaches 1.8%.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from samewire.model.results import Symptom

_ROUNDS = 2  # in which both builds run again
_MANY_VALUES = 3  # a place that took this many other values in the old build may take any

Run = Callable[[], Sequence[Symptom]]


class Doubts:
    """The symptoms of each run since the new build's first."""

    def __init__(self, first: Sequence[Symptom], old_runs: int, *, is_cached: bool = False) -> None:
        """`old_runs` is how many made the baseline. `is_cached` says that they ran some time ago."""
        self._earlier, self._is_cached = old_runs, is_cached
        self.new: list[Sequence[Symptom]] = []
        self.old: list[Sequence[Symptom]] = []
        self._in_new: Counter[str] = Counter()  # how many runs have each key and each spot
        self._in_old: Counter[str] = Counter()
        self._old_values: Counter[str] = Counter()  # how many runs gave each spot a value that none before had
        self._add_new(first)

    @property
    def old_runs(self) -> int:
        return self._earlier + len(self.old)

    def settle(self, run_old: Run, run_new: Run | None, limit: int) -> None:
        """Runs both builds in turn, and then the old one for as long as that could tell, up to `limit` runs in all."""
        for _ in range(_ROUNDS):
            self._add_old(run_old())
            if run_new:
                self._add_new(run_new())
        while self.old_runs < limit and not all(map(self._is_settled, self.remaining())):
            self._add_old(run_old())

    def _add_new(self, run: Sequence[Symptom]) -> None:
        self.new.append(run)
        self._in_new.update({name for each in run for name in (each.key, each.spot)})

    def _add_old(self, run: Sequence[Symptom]) -> None:
        # After a failure of its own, such as a login that timed out, an old run shows nothing about later steps.
        failures = [each.step for each in run if each.change in ("status", "errored") and not self._in_new[each.key]]
        last = min(failures, default=math.inf)
        run = [each for each in run if each.step <= last]
        self.old.append(run)
        self._old_values.update({each.spot for each in run if not self._in_old[each.key]})
        self._in_old.update({name for each in run for name in (each.key, each.spot)})

    def remaining(self) -> list[Symptom]:
        """Returns the symptoms of the new build that are not known as noise."""
        return [each for run in self.new for each in run if not self.noise_name(each)]

    def noise_name(self, symptom: Symptom) -> str:
        """Returns the symptom's key if it is noise, its spot if any value there is, and else an empty text."""
        is_steady = self._in_new[symptom.key] == len(self.new)
        if symptom.is_pinned or (is_steady and symptom.change == "blocked"):  # that step was never tried
            return ""
        # What the old build shows ever since the new one ran may come from data that the new one left behind.
        if self._in_old[symptom.key] and (self._is_cached or not self.has_moved(symptom)):
            return symptom.key
        has_many_values = symptom.change in ("changed", "order") and self._old_values[symptom.spot] >= _MANY_VALUES
        return symptom.spot if has_many_values and not is_steady else ""

    def has_moved(self, symptom: Symptom) -> bool:
        """Says that the old build no longer gives the baseline's value there, in any run."""
        return 0 < len(self.old) == self._in_old[symptom.spot]

    def has_aged(self) -> bool:
        """Says that a cached baseline has a value which neither build gives any more, such as today's date."""
        return self._is_cached and any(self.has_moved(each) for run in self.new for each in run)

    def _is_settled(self, symptom: Symptom) -> bool:
        """Says that the new build shows it every time, and that the old one gives no reason for doubt."""
        if symptom.is_pinned or (self._is_cached and self.has_moved(symptom)):
            return True
        if self._in_new[symptom.key] == len(self.new):
            return not self._in_old[symptom.key]
        return self._in_new[symptom.spot] == len(self.new) and not self._in_old[symptom.spot]
