"""What a report opens with: the index of its differences, and the statuses that each endpoint gave."""

from collections import Counter

from samewire.model.results import Difference, Kind, Result


def index(result: Result) -> dict[Kind, dict[str, list[Difference]]]:
    """Returns the differences by kind, the gravest first, and then under each endpoint that shows them."""
    found: dict[Kind, dict[str, list[Difference]]] = {}
    for difference in result.differences:
        for label in difference.labels:
            found.setdefault(difference.kind, {}).setdefault(label, []).append(difference)
    return found


def statuses(result: Result) -> dict[str, Counter[int]]:
    """Counts the candidate's answers to the recorded steps, by endpoint and status."""
    found: dict[str, Counter[int]] = {}
    for step in result.steps:
        if step.live_status and not step.probe:
            found.setdefault(step.label, Counter())[step.live_status] += 1
    return found
