"""Finds what a replay never tried, of an OpenAPI description and of the catalogues that protocols publish."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from samewire.capture import Reader
from samewire.events import Event, Message, Request
from samewire.model.results import Coverage, Result
from samewire.protocols import PLUGINS, labels_of, message_labels
from samewire.reports.openapi import ApiOperation
from samewire.rules import Subject


def coverage(result: Result, descriptions: Mapping[str, Sequence[ApiOperation]]) -> list[Coverage]:
    """Lists the untried operations of each OpenAPI file in `descriptions`, and of each catalogue in the capture."""
    if not descriptions and not _may_hold_a_catalogue(result):
        return []
    traffic = _Reached({step.number for step in result.steps if step.outcome in ("skipped", "blocked")})
    for event in Reader(Path(result.capture)):
        traffic.add(event)
    found = [_of_operations(source, operations, traffic.requests) for source, operations in descriptions.items()]
    for source, labels in traffic.catalogues.items():
        found.append(Coverage(source, len(labels), tuple(sorted(labels - traffic.labels))))
    return found


def _may_hold_a_catalogue(result: Result) -> bool:
    """Says whether some step speaks a protocol in which a service can list what it offers."""
    kinds = {form.split()[0] for plugin in PLUGINS if plugin.catalogue_name for form in plugin.headings}
    return any(label.partition(" ")[0] in kinds for label in {step.label for step in result.steps})


class _Reached:
    """Collects what the steps that were sent asked for, and what the service said that it offers."""

    def __init__(self, unsent: set[int]) -> None:
        self.requests: set[Subject] = set()
        self.labels: set[str] = set()
        self.catalogues: defaultdict[str, set[str]] = defaultdict(set)
        self._unsent = unsent
        self._steps: dict[int, int] = {}  # the number of each exchange that is a step

    def add(self, event: Event) -> None:
        if isinstance(event, Request) and event.sender == "peer":
            self._steps[event.exchange] = len(self._steps) + 1
        if event.exchange not in self._steps:
            return  # a call: what a dependency offers is not the service's
        for plugin in PLUGINS:
            if offered := plugin.catalogue(event):
                self.catalogues[plugin.catalogue_name].update(offered)
        if event.sender != "peer" or self._steps[event.exchange] in self._unsent:
            return
        if isinstance(event, Request):
            self.requests.add(Subject(event.method, event.path))
            self.labels.update(labels_of(event))
        elif isinstance(event, Message):
            self.labels.update(message_labels(event))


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
