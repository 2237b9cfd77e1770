"""Lifts a run of an old file to today's format, where it is read. No other module knows an old version.

Each version has one class here, which lifts it to the next, and a run goes through all of them from its own version on.
To change the format, raise `VERSION` and add a class to `_LIFTS`. A lift keeps every event and its text, because a
trace counts the events of its capture and repeats their requests.
"""

from dataclasses import replace
from typing import Any

from samewire.capture.records import Header
from samewire.events import Redacted, Request
from samewire.events.contents import may_be_packed

_MARK_OF_VERSION_2 = "edition: 2"  # it stood among the redaction rules
_ERROR_DETAILS = '"@type": "type.googleapis.com/google.rpc.'


class _FromVersion1:
    """Version 1 holds protobuf as bytes. They cannot be decoded now: a tag in them has changed a field's length."""

    def __init__(self, header: Header) -> None:
        self.header = header

    def event(self, event: Redacted) -> Redacted:
        return event.replace(raw=True) if isinstance(event, Request) else event

    def end(self) -> None:
        pass


class _FromVersion2:
    """Version 2 named the steps of a baseline by their numbers, and copied the evidence into each trace.

    It also held the standard details of a gRPC error by number, and MessagePack and CBOR as bytes. Those stay bytes,
    since a tag in them has changed the length of a string.
    """

    def __init__(self, header: Header) -> None:
        self._name, self._steps = f"{int(header.started * 1e6) % 16**6:06x}", 0
        self._steps_when_saved = header.evidence.get("steps", 0)
        trace = {key: value for key, value in header.trace.items() if key != "evidence"}
        if "secrets" in (header.trace.get("evidence") or ()):
            trace["same_key"] = True
        redaction = [line for line in header.redaction if line != _MARK_OF_VERSION_2]
        self.header = replace(header, redaction=redaction, trace=trace, evidence=self._evidence(header.evidence))

    def _evidence(self, old: dict[str, Any]) -> dict[str, Any]:
        if not old:
            return {}
        new = old | {"runs": {self._name: old.get("runs", 0)}, "secrets": old.get("secrets") or []}
        try:
            for key in ("lost", "unstable"):
                new[key] = {f"{self._name}-{step}": value for step, value in old.get(key, {}).items()}
            first_lost = min(map(int, old.get("lost", ())), default=0)
            new["causes"] = {f"{self._name}-{first_lost}": old.get("causes", [])}
            for limit in old.get("limits", ()):
                if limit.get("steps") is not None:
                    limit["steps"] = [f"{self._name}-{step}" for step in limit["steps"]]
        except (AttributeError, TypeError, ValueError):
            return old  # it is damaged, and will be refused as that
        return new

    def event(self, event: Redacted) -> Redacted:
        if may_be_packed(event):
            event = event.replace(packed=True)
        if event.trailers or _ERROR_DETAILS in event.body:
            trailers = tuple((name, _with_names(value)) for name, value in event.trailers)
            event = event.replace(body=_with_names(event.body), trailers=trailers)
        if not (self.header.evidence and isinstance(event, Request) and event.sender == "peer"):
            return event
        self._steps += 1
        return event.replace(id=f"{self._name}-{self._steps}")

    def end(self) -> None:
        """If somebody has added or removed steps by hand, the numbers in the evidence mean nothing."""
        evidence = self.header.evidence
        if self._steps != self._steps_when_saved and isinstance(evidence.get("runs"), dict):
            evidence.update(lost={}, unstable={})
            for limit in evidence.get("limits", ()):
                if limit.get("steps") is not None:
                    limit["steps"] = []


def _with_names(text: str) -> str:
    if _ERROR_DETAILS not in text:
        return text
    from samewire.protocols.protobuf.packed import with_named_error_details  # only gRPC pays for importing protobuf

    return with_named_error_details(text)


_LIFTS: dict[int, type[_FromVersion1 | _FromVersion2]] = {1: _FromVersion1, 2: _FromVersion2}


class Migration:
    """Lifts one run: `header` at once, then each event as it is read. Call `end` after the last."""

    def __init__(self, header: Header, version: int) -> None:
        if version == 2 and header.redaction and _MARK_OF_VERSION_2 not in header.redaction:
            version = 1  # release 0.2.0 wrote 2 on a trace of version 1, and on the capture that it made of one
        self._lifts = []
        for old_version, lift in _LIFTS.items():
            if old_version >= version:
                self._lifts.append(lift(header))
                header = self._lifts[-1].header
        self.header = header

    def event(self, event: Redacted) -> Redacted:
        for lift in self._lifts:
            event = lift.event(event)
        return event

    def end(self) -> None:
        for lift in self._lifts:
            lift.end()
