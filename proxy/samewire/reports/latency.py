"""Finds the endpoints and tools that became slower, or send their database more statements.

A slowdown has to be both certain and large. Certain: a rank test, which a few stalls cannot sway, corrected for the
number of labels tested. Large: a busy machine slows whole runs by amounts that a test alone would call certain.

Probes do not count. Most are refused at once, and would outweigh the steps that do the work.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from statistics import NormalDist, median, median_low

from samewire.model.results import QueryGrowth, Result, Slowdown, Step

MIN_SAMPLES = 5
MIN_RATIO = 2.0
MIN_SECONDS = 0.010  # about what a busy scheduler adds to a request, however quick
FALSE_ALARMS = 0.01  # the chance that noise passes the rank test, for any label of a run
STRAY_STATEMENTS = 3  # a new connection or a worker adds so many to a step by chance


def slowdowns(result: Result) -> list[Slowdown]:
    """Returns the labels that became slower, the worst first. A step counts only if both runs gave the same answer."""
    timings: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for step in result.steps:
        # An imported log may hold no durations, which read as zero.
        if step.outcome == "identical" and not step.probe and step.recorded_seconds and step.live_seconds is not None:
            timings[step.label].append((step.recorded_seconds, step.live_seconds))
    tested = {label: pairs for label, pairs in timings.items() if len(pairs) >= MIN_SAMPLES}
    found = []
    for label, pairs in tested.items():
        recorded, live = sorted(old for old, _ in pairs), [new for _, new in pairs]
        large = median_low(new - max(old * MIN_RATIO, old + MIN_SECONDS) for old, new in pairs) >= 0
        if large and _chance(recorded, live) < FALSE_ALARMS / len(tested):
            found.append(Slowdown(label, len(pairs), median(recorded), median(live)))
    return sorted(found, key=lambda slowdown: slowdown.recorded_seconds - slowdown.live_seconds)


def _chance(recorded: list[float], live: list[float]) -> float:
    """Returns how likely chance is to rank `live` this far above the sorted `recorded` (Mann-Whitney, one-sided)."""
    size = len(recorded)
    wins = sum(bisect_left(recorded, seconds) + bisect_right(recorded, seconds) for seconds in live) / 2
    return 1 - NormalDist(size * size / 2, size * ((2 * size + 1) / 12) ** 0.5).cdf(wins)


def query_growth(steps: list[Step]) -> list[QueryGrowth]:
    """Returns the labels whose steps send more statements than chance explains, the worst first."""
    if not any(step.recorded_statements for step in steps):
        return []
    by_label: defaultdict[str, list[Step]] = defaultdict(list)
    for step in steps:
        if step.outcome in ("identical", "divergent") and not step.probe:
            by_label[step.label].append(step)
    found = []
    for label, alike in by_label.items():
        recorded, live = sum(each.recorded_statements for each in alike), sum(each.live_statements for each in alike)
        all_grew = len(alike) >= MIN_SAMPLES and all(each.live_statements > each.recorded_statements for each in alike)
        if all_grew or live - recorded > max(STRAY_STATEMENTS, len(alike), recorded / 10):
            found.append(QueryGrowth(label, len(alike), recorded, live))
    return sorted(found, key=lambda each: each.recorded - each.live)
