"""Headings, which say which steps and calls a rule is for."""

import re
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from samewire.model.errors import closest, did_you_mean
from samewire.model.lazy import regex
from samewire.protocols import PLUGINS
from samewire.protocols.base import UNNAMED
from samewire.rules.patterns import glob

EVERYWHERE = "everywhere"
ACCEPTED = "accepted"  # before a label as reports write it, or before `everywhere`
START_UP = "start-up"  # for the rows that a build writes before its first step
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
_LABEL_FORMS = [form for plugin in PLUGINS for form in plugin.headings]
LABEL_KINDS = tuple(form.split()[0] for form in _LABEL_FORMS)  # the first words of the protocols' own headings
FORMS = f"{EVERYWHERE}, {START_UP}, METHOD /path, {', '.join(_LABEL_FORMS)} or call METHOD /path"

_HEADING = regex(
    rf"(?i)(?:{EVERYWHERE}|(?P<kind>{'|'.join(LABEL_KINDS)}) (?P<name>\S+)"
    r"|(?P<call>call )?(?P<method>[a-z][\w-]*) (?P<path>/\S*|\*))(?: ?-> ?(?P<status>[1-5][0-9][0-9]))?"
)
_PARAMETER = regex(r"\{[^{}/]*\}")
_ANY_SEGMENT = "{}"


class Subject(NamedTuple):
    """A step or a call, as far as headings can tell them apart."""

    method: str
    path: str
    labels: tuple[str, ...] = ()  # its names in a protocol
    status: int = 0  # as recorded; 0 if unknown
    call: bool = False


@dataclass(frozen=True)
class Heading:
    """A parsed heading. It has a label, or a method and a path, or neither. Two spellings of one heading are equal."""

    label: str = ""  # a glob
    method: str = ""
    segments: tuple[str, ...] = ()  # of the path, each a glob
    status: int = 0
    call: bool = False
    accepted: str = ""  # what follows that word. Its rules are in no scope: they are looked up after the comparison

    @property
    def everywhere(self) -> bool:
        return self == Heading()

    def covers(self, subject: Subject) -> bool:
        if self.status and self.status != subject.status:
            return False
        if self.label:
            return any(glob(self.label).match(label) for label in subject.labels)
        if not self.method:
            return True
        return self.method == subject.method.upper() and self.call == subject.call and self._covers_path(subject.path)

    def may_cover(self, subject: Subject) -> bool:
        """Says that the subject asks for something of this heading's kind, whose name cannot be read."""
        kind = self.label.partition(" ")[0]
        return f"{kind} {UNNAMED}" in subject.labels and self.status in (0, subject.status)

    def _covers_path(self, path: str) -> bool:
        takes_the_rest = self.segments[-1] == "*"
        segments = path.split("/", len(self.segments) - 1) if takes_the_rest else path.split("/")
        return len(segments) == len(self.segments) and all(map(_segment_fits, self.segments, segments))


def _segment_fits(wanted: str, segment: str) -> bool:
    if wanted == _ANY_SEGMENT:
        return bool(segment)
    return bool(glob(wanted.replace(_ANY_SEGMENT, "*")).match(unquote(segment)))


def path_segments(path: str) -> tuple[str, ...]:
    """Splits a path such as `/orders/{id}` as `Heading` holds it."""
    return tuple(unquote(segment) for segment in _PARAMETER.sub(_ANY_SEGMENT, path).split("/"))


def parse_heading(text: str) -> Heading:
    """Reads one heading. Raises ValueError, in words for the file's author."""
    if text.strip().lower() == START_UP:
        return Heading(label=START_UP)
    if accepted := re.fullmatch(rf"(?is){ACCEPTED} +([^/*].*)", text.strip()):
        return Heading(accepted=accepted[1])
    found = _HEADING.fullmatch(" ".join(text.split()))
    if not found:
        raise ValueError(f"unknown heading '{text}'{_suggestion(text)}")
    status = int(found["status"] or 0)
    if found["kind"]:
        return Heading(label=f"{found['kind'].lower()} {found['name']}", status=status)
    if not found["method"]:
        return Heading(status=status)
    method, path = found["method"].upper(), found["path"]
    _refuse_slips(method, path)
    return Heading(method=method, segments=path_segments(path), status=status, call=bool(found["call"]))


def _refuse_slips(method: str, path: str) -> None:
    if "?" in path:
        raise ValueError(f"a heading has no query; did you mean '{method} {path.partition('?')[0]}'?")
    if method == "CALL":
        raise ValueError(f"a call needs its method, as in 'call GET {path}'")
    # Any word may be a method, but one with the letters of a common method in another order is a slip.
    for known in METHODS:
        if method != known and sorted(method) == sorted(known):
            raise ValueError(f"unknown method '{method}'; did you mean '{known}'?")


def _suggestion(text: str) -> str:
    first, _, rest = text.partition(" ")
    kind = closest(first, {*LABEL_KINDS, "call"} - {first.lower()})
    if rest and kind:
        return f"; did you mean '{kind} {rest}'?"
    return did_you_mean(text, (EVERYWHERE, START_UP, "include")) or f"; a rule is indented under {FORMS}"
