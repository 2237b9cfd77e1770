"""Encodes and decodes one line of a capture. See docs/reference/capture-format.md.

Every line is one JSON object in valid UTF-8, with `kind` first. The layout of an event's line is derived from the
event's class, so a new field needs no change here. What is decoded has been checked, so no later part meets a value of
the wrong type. A complaint names a field, and never its value.
"""

import base64
import dataclasses
import json
import re
from collections.abc import Callable
from functools import lru_cache, reduce
from operator import attrgetter, or_
from typing import Any, NamedTuple

import msgspec

from samewire.capture.records import FEATURES, FORMAT, VERSION, Footer, Gap, Header, Time
from samewire.events import End, Event, Message, Redacted, Request, Response
from samewire.events.rows import Row, Table
from samewire.model.text import PACKINGS, to_bytes, to_text
from samewire.vault.trusted import stored

MAX_LINE = 128 << 20  # a body of 16 MB fits, even if JSON spends six bytes on each of its own

_FIRST_FIELDS = ("exchange", "time", "sender")
_REQUIRED_FIELDS = {"request": ("method", "target"), "response": ("status",)}


class NotJson(ValueError):
    """A line cannot be parsed, for instance because a crash cut it short."""


class Malformed(ValueError):
    """A line is JSON, but not what this format allows."""


class EventLine(NamedTuple):
    """An event as one line holds it. A large body that repeats is held only by the first line that has it."""

    event: Redacted
    body_id: int = 0  # the number by which later lines refer to this line's body
    same_body: int = 0  # the `body_id` of the earlier line that holds this event's body
    schema_id: int = 0  # the number of a request's schema, which only the first line with that number holds


Record = Header | Gap | Footer | EventLine


class _HeaderMark(msgspec.Struct, tag_field="kind", tag="header"):
    """Only recognizes a header. Its version must be judged before its other fields, which a later one may change."""


class _Layout(NamedTuple):
    """How one kind of event is stored."""

    event_type: type[Event]
    line_type: Any  # a struct with the event's fields, and with those that only a line has
    copy_fields: Callable[[Any], tuple[Any, ...]]  # reads a line's fields in the order of the event's


def _layout_of(event_type: type[Event]) -> _Layout:
    """Derives the struct for a line. What tells most about an event comes first, and its body comes last."""
    required = (*_FIRST_FIELDS, *_REQUIRED_FIELDS.get(event_type.kind, ()))
    fields: list[Any] = []
    last = [name for name in Event.__struct_fields__ if name not in _FIRST_FIELDS]
    for each in sorted(msgspec.structs.fields(event_type), key=lambda each: each.name in last):
        if each.name in required:
            fields.append((each.name, Time if each.name == "time" else each.type))
        else:
            default = msgspec.field(default=each.default, default_factory=each.default_factory)  # type: ignore[call-overload]
            fields.append((each.name, each.type, default))
    fields += [("base64", str, ""), ("body_id", int, 0), ("same_body", int, 0), ("schema_id", int, 0)]
    line_type = msgspec.defstruct(
        event_type.__name__, fields, tag_field="kind", tag=event_type.kind, omit_defaults=True, kw_only=True, gc=False
    )
    return _Layout(event_type, line_type, attrgetter(*event_type.__struct_fields__))


_LAYOUTS = {each.kind: _layout_of(each) for each in (Request, Response, Message, End, Table, Row)}
_LAYOUT_OF_LINE = {layout.line_type: layout for layout in _LAYOUTS.values()}
_ANY_LINE: Any = reduce(or_, _LAYOUT_OF_LINE, _HeaderMark | Gap | Footer)
_decoder = msgspec.json.Decoder(_ANY_LINE)
_encoder = msgspec.json.Encoder()


def encode(record: Record) -> bytes:
    """Returns the line for a record, with its line end."""
    value: Any = record
    if isinstance(record, EventLine):
        value = _event_fields(record)
    elif isinstance(record, Header):
        value = _header_fields(record)
    try:
        return _encoder.encode_lines([value])
    except UnicodeEncodeError:
        # msgspec refuses a lone surrogate. Python's backslash escape for one is also JSON's.
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return f"{text}\n".encode("utf-8", "backslashreplace")


def _header_fields(header: Header) -> dict[str, Any]:
    fields = {"kind": "header", "format": FORMAT, "version": VERSION, "features": sorted(FEATURES)}
    fields |= dataclasses.asdict(header)
    for optional in ("trace", "run_origins", "evidence"):
        if not fields[optional]:
            del fields[optional]
    return fields


def _event_fields(record: EventLine) -> Any:
    event = record.event
    line = _LAYOUTS[event.kind].line_type(**msgspec.structs.asdict(event))
    line.time, line.line = round(event.time, 6), 0
    line.body_id, line.same_body, line.schema_id = record.body_id, record.same_body, record.schema_id
    if record.same_body:
        line.body = ""
    elif data := _binary(event.body):
        line.body, line.base64 = "", base64.b64encode(data).decode()
    return line


def _binary(body: str) -> bytes:
    """Returns the bytes of a body that is not valid text, and nothing for any other."""
    if body.isascii():
        return b""
    try:
        body.encode()
    except UnicodeEncodeError:
        data = to_bytes(body)
        if to_text(data) == body:  # half a surrogate pair from a JSON escape does not come back from bytes
            return data
    return b""


def decode(line: bytes) -> Record:
    """Returns what a line holds. Unknown fields are ignored: what a reader must understand is a feature."""
    try:
        parsed = _decoder.decode(line)
    except (ValueError, RecursionError):
        # The standard parser takes the lone surrogates that msgspec refuses, and tells a torn line from a wrong one.
        parsed = _convert(_parse(line), _ANY_LINE)
    if layout := _LAYOUT_OF_LINE.get(type(parsed)):
        return _event_line(parsed, layout)
    if isinstance(parsed, Gap | Footer):
        return parsed
    return _header(_parse(line))


def decode_header(line: bytes) -> Header | None:
    """Returns the header that a line holds, or None if it holds anything else."""
    try:
        fields = _parse(line)
    except NotJson:
        return None
    return _header(fields) if isinstance(fields, dict) and fields.get("kind") == "header" else None


def version_in(header_line: bytes) -> int:
    """Returns the format version that a header names. The line must have been decoded without an error."""
    return int(_parse(header_line)["version"])


def _parse(line: bytes) -> Any:
    try:
        return json.loads(line.decode())
    except (ValueError, RecursionError):
        raise NotJson from None


def _convert(fields: Any, wanted: Any) -> Any:
    """Checks parsed JSON against a type. msgspec's own message can quote a value, so only the field's name is kept."""
    if not isinstance(fields, dict) or "kind" not in fields:
        raise Malformed("this line is no part of a capture")
    try:
        return msgspec.convert(fields, wanted)
    except ValueError as error:
        if missing := re.fullmatch(r"Object missing required field `(\w+)`", str(error)):
            raise Malformed(f"this {fields['kind']} lacks the field '{missing[1]}'") from None
        wrong = re.search(r" - at `\$\.(\w+)[^`]*`$", str(error))
        raise _wrong_value(f"the field '{wrong[1]}'" if wrong else "a field") from None


def _wrong_value(field: str) -> Malformed:
    return Malformed(f"{field} has a value that the format does not allow")


def _header(fields: dict[str, Any]) -> Header:
    if fields.get("format") != FORMAT:
        raise Malformed("this is not a samewire header")
    if "version" not in fields:
        raise Malformed("this header lacks the field 'version'")
    version, features = fields["version"], fields.get("features", [])
    if type(version) is not int:
        raise _wrong_value("the field 'version'")
    if version > VERSION:
        raise Malformed(f"format version {version} is newer than this samewire reads ({VERSION}); upgrade samewire")
    if not isinstance(features, list) or not all(isinstance(each, str) for each in features):
        raise _wrong_value("the field 'features'")
    if unknown := set(features) - FEATURES:
        raise Malformed(f"this capture needs the feature {min(unknown)[:40]!r} of a newer samewire; upgrade samewire")
    header: Header = _convert({"machine": "", "started": 0.0, **fields}, Header)
    return header


def _event_line(line: Any, layout: _Layout) -> EventLine:
    if line.base64:
        try:
            line.body = to_text(base64.b64decode(line.base64, validate=True))
        except ValueError:
            raise Malformed("the field 'base64' is not base64") from None
    if line.charset and line.charset not in PACKINGS and not _is_charset(line.charset):
        raise _wrong_value("the field 'charset'")
    event = stored(layout.event_type(*layout.copy_fields(line)))
    return EventLine(event, line.body_id, line.same_body, line.schema_id)


@lru_cache(maxsize=64)
def _is_charset(name: str) -> bool:
    try:
        return bool("a".encode(name, "surrogateescape"))
    except (LookupError, ValueError):
        return False
