"""Finds what a replay never tried, of an OpenAPI description and of the catalogues that protocols publish."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from samewire.capture import Reader
from samewire.events import Message, Request
from samewire.model.results import Coverage, Result
from samewire.protocols import PLUGINS, labels_of, message_labels
from samewire.reports.openapi import ApiOperation
from samewire.rules import Subject


def coverage(result: Result, descriptions: Mapping[str, Sequence[ApiOperation]]) -> list[Coverage]:
    """Lists the untried operations of each OpenAPI file in `descriptions`, and of each catalogue in the capture."""
    if not descriptions and not _may_hold_a_catalogue(result):
        return []
    unsent = {step.number for step in result.steps if step.outcome in ("skipped", "blocked")}
    steps: dict[int, int] = {}  # the number of each exchange that is a step
    requests: set[Subject] = set()
    tried: set[str] = set()
    catalogues: defaultdict[str, set[str]] = defaultdict(set)
    for event in Reader(Path(result.capture)):
        if isinstance(event, Request) and event.sender == "peer":
            steps[event.exchange] = len(steps) + 1
        if event.exchange not in steps:
            continue  # a call: what a dependency offers is not the service's
        for plugin in PLUGINS:
            if offered := plugin.catalogue(event):
                catalogues[plugin.catalogue_name].update(offered)
        if event.sender != "peer" or steps[event.exchange] in unsent:
            continue
        if isinstance(event, Request):
            requests.add(Subject(event.method, event.path))
            tried.update(labels_of(event))
        elif isinstance(event, Message):
            tried.update(message_labels(event))
    found = [_of_operations(source, operations, requests) for source, operations in descriptions.items()]
    return found + [Coverage(name, len(labels), tuple(sorted(labels - tried))) for name, labels in catalogues.items()]


def _may_hold_a_catalogue(result: Result) -> bool:
    """Says whether some step speaks a protocol in which a service can list what it offers."""
    kinds = {form.split()[0] for plugin in PLUGINS if plugin.catalogue_name for form in plugin.headings}
    return any(label.partition(" ")[0] in kinds for label in {step.label for step in result.steps})


def _of_operations(source: str, operations: Sequence[ApiOperation], requests: set[Subject]) -> Coverage:
    """Finds the operations that no request fits. As OpenAPI says, `/users/me` wins over `/users/{id}`."""
    by_shape = defaultdict(list)
    for operation in sorted(operations, key=lambda each: each.name.count("{")):
        for shape in {(heading.method, len(heading.segments)) for heading in operation.headings}:
            by_shape[shape].append(operation)
    tried = set()
    for request in requests:
        candidates = by_shape[request.method.upper(), request.path.count("/") + 1]
        tried.add(next((operation.name for operation in candidates if operation.covers(request)), ""))
    return Coverage(source, len(operations), tuple(each.name for each in operations if each.name not in tried))
