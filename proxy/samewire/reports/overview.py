"""What a report opens with: the index of its differences, and the statuses that each endpoint gave."""

from collections import Counter

from samewire.model.phrases import plural
from samewire.model.results import KINDS, Difference, Kind, Result


def index(result: Result) -> dict[Kind, dict[str, list[Difference]]]:
    """Returns the differences by kind, the gravest first, and then under each endpoint that shows them."""
    found: dict[Kind, dict[str, list[Difference]]] = {}
    for difference in sorted(result.differences, key=lambda each: KINDS.index(each.kind)):
        for label in difference.labels:
            found.setdefault(difference.kind, {}).setdefault(label, []).append(difference)
    return found


def headline(result: Result) -> str:
    """Counts the differences by their harm, as in `2 breaking changes, 1 addition (allowed)`."""
    counts = Counter(each.harm for each in result.differences)
    parts = [plural(counts["breaking"], "breaking change")]
    if counts["addition"]:
        fate = "allowed" if result.allows_additions else "--allow-additions would let that pass"
        is_decisive = result.allows_additions or not counts["breaking"]
        parts.append(plural(counts["addition"], "addition") + (f" ({fate})" if is_decisive else ""))
    return ", ".join(parts)


def statuses(result: Result) -> dict[str, Counter[int]]:
    """Counts the candidate's answers to the recorded steps, by endpoint and status. Those with no success lead."""
    found: dict[str, Counter[int]] = {}
    for step in result.steps:
        if step.live_status and not step.probe:
            found.setdefault(step.label, Counter())[step.live_status] += 1
    return dict(sorted(found.items(), key=lambda entry: any(map(is_success, entry[1]))))


def is_success(status: int) -> bool:
    return status < 300 or status == 304


def counted(counts: Counter[int]) -> str:
    """Writes, say, `401 (45), 200 (2)`."""
    return ", ".join(f"{status} ({count:,})" for status, count in counts.most_common())
