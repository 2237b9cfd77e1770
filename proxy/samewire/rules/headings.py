"""Which steps and calls a rule is for."""

import re
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from samewire.model.errors import did_you_mean
from samewire.rules.patterns import glob

EVERYWHERE = "everywhere"
LABELS = ("tool", "rpc", "graphql")
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
FORMS = "everywhere, METHOD /path, tool NAME, rpc METHOD, graphql OPERATION or call METHOD /path"
_HEADING = re.compile(
    rf"(?i)(?:{EVERYWHERE}|(?P<kind>{'|'.join(LABELS)}) (?P<name>\S+)"
    r"|(?P<call>call )?(?P<method>[a-z][\w-]*) (?P<path>/\S*|\*))(?: ?-> ?(?P<status>[1-5][0-9][0-9]))?"
)
_PARAMETER = re.compile(r"\{[^{}/]*\}")


class Subject(NamedTuple):
    """A step or a call, as far as headings can tell them apart."""

    method: str
    path: str
    labels: tuple[str, ...] = ()
    status: int = 0  # as recorded; 0 if unknown
    call: bool = False


@dataclass(frozen=True)
class Heading:
    """Two spellings of one heading are equal."""

    label: str = ""
    method: str = ""
    segments: tuple[str, ...] = ()
    status: int = 0
    call: bool = False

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
        if (self.method, self.call) != (subject.method.upper(), subject.call):
            return False
        # A last segment `*` takes the rest of the path.
        segments = subject.path.split("/", len(self.segments) - 1 if self.segments[-1] == "*" else -1)
        return len(segments) == len(self.segments) and all(map(_fits, self.segments, segments))


def _fits(wanted: str, segment: str) -> bool:
    if wanted == "{}":
        return bool(segment)
    return bool(glob(wanted.replace("{}", "*")).match(unquote(segment)))


def parse_heading(text: str) -> Heading:
    """Raises ValueError, in words for the file's author."""
    found = _HEADING.fullmatch(" ".join(text.split()))
    if not found:
        hint = did_you_mean(text, (EVERYWHERE, "include"))
        first, _, rest = text.partition(" ")
        if rest and (kind := did_you_mean(first, {*LABELS, "call"} - {first.lower()})):
            hint = f"{kind[:-2]} {rest}'?"
        raise ValueError(f"unknown heading '{text}'" + (hint or f"; a rule is indented under {FORMS}"))
    method, path = (found["method"] or "").upper(), found["path"] or ""
    if "?" in path:
        raise ValueError(f"a heading has no query; did you mean '{method} {path.partition('?')[0]}'?")
    if method == "CALL":
        raise ValueError(f"a call needs its method, as in 'call GET {path}'")
    if sorted(method) in [sorted(known) for known in METHODS if known != method]:
        raise ValueError(f"unknown method '{method}'" + did_you_mean(method, map(str.lower, METHODS)))
    return Heading(
        f"{found['kind'].lower()} {found['name']}" if found["kind"] else "",
        method,
        tuple(map(unquote, _PARAMETER.sub("{}", path).split("/"))) if path else (),
        int(found["status"] or 0),
        bool(found["call"]),
    )
