"""One line of a capture <-> a header, an event, an escape or a footer. See docs/capture-format.md.

Every line is one JSON object in valid UTF-8, with `kind` first. A field that has its default is left out. What is
decoded has been checked, so no later part meets a value of the wrong type; a complaint names a field, never its value.
"""

import base64
import codecs
import dataclasses
import hashlib
import json
import math
import socket
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, get_args

from samewire.model.events import Event, Kind, Redacted, Sender, Stream, to_bytes, to_text

FORMAT, VERSION = "samewire", 1
FEATURES: frozenset[str] = frozenset()  # additions to this version that a reader must know, or refuse the file
MAX_LINE = 128 << 20  # a body of 16 MB fits, even if JSON spends six bytes on each of its own


class Malformed(ValueError):
    """A line is JSON, but not what this format allows."""


def this_machine() -> str:
    return hashlib.sha256(to_bytes(socket.gethostname())).hexdigest()[:12]


@dataclass
class Header:
    redaction: list[str] = field(default_factory=list)
    machine: str = field(default_factory=this_machine)
    started: float = field(default_factory=time.time)
    trace: dict[str, Any] = field(default_factory=dict)  # empty in a capture


_dumps = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_NAMES = [each.name for each in dataclasses.fields(Event) if each.name != "line"]
_ALWAYS = ("kind", "exchange", "time", "sender")
_values = attrgetter(*_NAMES)


def _line(record: dict[str, Any]) -> bytes:
    # Python's backslash escape for a lone surrogate is also JSON's.
    return (_dumps(record) + "\n").encode("utf-8", "backslashreplace")


def header_line(header: Header) -> bytes:
    own = {name: value for name, value in vars(header).items() if value or name != "trace"}
    return _line({"kind": "header", "format": FORMAT, "version": VERSION, "features": sorted(FEATURES), **own})


def escape_line(reason: str) -> bytes:
    return _line({"kind": "escape", "reason": reason})


def footer_line(events: int, filtered: int = 0, escapes: Mapping[str, int] | None = None) -> bytes:
    return _line({"kind": "footer", "events": events, "filtered": filtered, "escapes": escapes or {}})


def event_line(event: Redacted) -> bytes:
    record = {name: value for name, value in zip(_NAMES, _values(event), strict=True) if value or name in _ALWAYS}
    record["time"] = round(event.time, 6)
    if not event.body.isascii():
        try:
            event.body.encode()
        except UnicodeEncodeError:
            if to_text(data := to_bytes(event.body)) == event.body:
                del record["body"]
                record["base64"] = base64.b64encode(data).decode()
    return _line(record)


def _is_pairs(value: list[Any]) -> bool:
    return all(type(pair) is list and len(pair) == 2 and type(pair[0]) is type(pair[1]) is str for pair in value)


def _is_texts(value: list[Any]) -> bool:
    return all(type(item) is str for item in value)


def _is_charset(name: str) -> bool:
    try:
        return codecs.lookup(name) is not None and bool("a".encode(name, "surrogateescape"))
    except (LookupError, ValueError):
        return False


def _is_time(value: float) -> bool:
    return abs(value) < 1e11 and math.isfinite(value)


_BLANK = Event("end", 0, 0.0, "peer")
_TYPES: dict[str, tuple[type, ...]] = {
    **{name: (type(getattr(_BLANK, name)),) for name in _NAMES},
    **dict.fromkeys(("time", "started"), (float, int)),
    **dict.fromkeys(("base64", "format", "machine", "reason"), (str,)),
    **dict.fromkeys(("version", "events", "filtered"), (int,)),
    **dict.fromkeys(("features", "redaction"), (list,)),
    **dict.fromkeys(("trace", "escapes"), (dict,)),
}
_VALID: dict[str, Callable[[Any], bool]] = {
    "kind": {*get_args(Kind), "header", "escape", "footer"}.__contains__,
    "sender": get_args(Sender).__contains__,
    "stream": get_args(Stream).__contains__,
    "unsent": ("", "skipped", "blocked").__contains__,
    "headers": _is_pairs,
    "escapes": lambda counts: all(type(count) is int for count in counts.values()),
    "charset": lambda name: not name or _is_charset(name),
    **dict.fromkeys(("time", "started"), _is_time),
    **dict.fromkeys(("lacks", "features", "redaction"), _is_texts),
}
_REQUIRED = {
    "header": {"version"},
    "escape": {"reason"},
    "footer": {"events"},
    "request": {*_ALWAYS, "method", "target"},
    "response": {*_ALWAYS, "status"},
    "message": {*_ALWAYS},
    "end": {*_ALWAYS},
}
_EVENT_FIELDS = frozenset(_NAMES)


def checked(record: object) -> dict[str, Any]:
    """A parsed line whose known fields are all sound. Unknown ones pass: what must be understood is a feature."""
    if not isinstance(record, dict) or "kind" not in record:
        raise Malformed("this line is no part of a capture")
    for name, value in record.items():
        if (types := _TYPES.get(name)) and (type(value) not in types or (name in _VALID and not _VALID[name](value))):
            raise Malformed(f"the field '{name}' has a value that the format does not allow")
    if not record.keys() >= (required := _REQUIRED[record["kind"]]):
        raise Malformed(f"this {record['kind']} lacks the field '{min(required - record.keys())}'")
    return record


def header_of(record: dict[str, Any]) -> Header:
    """From a parsed line. The version is judged first, since a later one may change any other field."""
    if record.get("format") != FORMAT:
        raise Malformed("this is not a samewire header")
    if type(version := record.get("version")) is int and version > VERSION:
        raise Malformed(f"format version {version} is newer than this samewire reads ({VERSION}); upgrade samewire")
    if unknown := set(checked(record).get("features", ())) - FEATURES:
        raise Malformed(f"this capture needs the feature {min(unknown)[:40]!r} of a newer samewire; upgrade samewire")
    get = record.get
    return Header(get("redaction", []), get("machine", ""), get("started", 0.0), get("trace", {}))


def event_of(record: dict[str, Any]) -> Redacted:
    """From a checked line, which it takes apart."""
    if "base64" in record:
        try:
            record["body"] = to_text(base64.b64decode(record.pop("base64"), validate=True))
        except ValueError:
            raise Malformed("the field 'base64' is not base64") from None
    if "headers" in record:
        record["headers"] = list(map(tuple, record["headers"]))
    if not record.keys() <= _EVENT_FIELDS:
        record = {name: record[name] for name in record.keys() & _EVENT_FIELDS}
    return Redacted(Event(**record))
