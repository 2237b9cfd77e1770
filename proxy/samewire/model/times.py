"""The ways of writing a time that samewire reads. `docs/reference/comparison.md` has the same table for people.

To add a format, give it a row in `_FORMATS`. Its pattern names its groups as the others do.
"""

import re
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import NamedTuple

from samewire.model.lazy import regex

DAY = 86400
MILLISECOND = 0.001

_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month_name>Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?"
    rf"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?|{'|'.join(_MONTH_NAMES).upper()})\.?"
)
_WEEKDAY = r"(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? {1,2})?"
_AM_PM = r"(?:[ \u202f\xa0]?(?P<am_pm>[ap]\.m\.|[AP]M\b|[ap]m\b))?"
_ZONE = r"(?P<zone>Z| ?[+-]\d\d:?\d\d(?!\d)| (?:GMT|UTC)(?:[+-]\d{4})?)?"
_ZONE_OR_ITS_NAME = r"(?P<zone>Z| ?[+-]\d\d:?\d\d| (?:GMT|UTC)(?:[+-]\d\d:?\d\d)?| [A-Z]{3,4})?"
# A comma begins no fraction, since the next column of a CSV file may follow it.
_SECONDS = r"(?::(?P<second>\d\d)(?P<fraction>\.\d{1,9})?)"
_CLOCK = rf"(?P<hour>\d\d?):(?P<minute>\d\d){_SECONDS}?"
_SPOKEN_CLOCK = rf"(?:(?P<word>noon|midnight)|(?P<hour>\d\d?)(?=:\d|.?[apAP]\.?[mM])(?::(?P<minute>\d\d){_SECONDS}?)?)"
_AT_A_TIME = rf"(?:(?:,| at|, at)?[ :]{_SPOKEN_CLOCK}{_AM_PM}{_ZONE})?"
_SHORT_YEAR = r"\d\d(?=,? \d\d?:\d\d)"  # only a time after it tells such a date from a version number

_FORMATS = {  # a script may write a slash as `\/`
    "ISO": rf"(?P<year>\d{{4}})\\?(?P<mark>[-/])(?P<month>\d\d)\\?[-/](?P<day>\d\d)"
    rf"(?:(?P<joint>[T ]){_CLOCK}{_AM_PM}{_ZONE})?",
    "compact": r"(?P<year>20\d\d)(?P<month>\d\d)(?P<day>\d\d)"
    r"[T_-](?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?P<zone>Z)?",
    "year first": r"(?P<year>20\d\d)\\?(?P<mark>[-/.年])(?P<month>\d\d?)\\?[-/.月](?P<day>\d\d?)"
    rf"(?:日 ?| ){_CLOCK}{_AM_PM}{_ZONE}",
    "file name": r"(?P<year>20\d\d)-(?P<month>\d\d)-(?P<day>\d\d)"
    r"(?P<joint>[T_-])(?P<hour>\d\d)[-_.]?(?P<minute>\d\d)[-_.]?(?P<second>\d\d)(?P<zone>Z)?",
    "day first": rf"{_WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th)?[ /-]{_MONTH},?[ /-](?P<year>\d{{4}}|{_SHORT_YEAR})"
    rf"{_AT_A_TIME}",
    "month first": rf"{_WEEKDAY}{_MONTH} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}}){_AT_A_TIME}",
    "numbers": rf"(?P<day>\d\d?)\\?(?P<mark>[-/.])(?P<month>\d\d?)\\?[-/.](?P<year>20\d\d|{_SHORT_YEAR}){_AT_A_TIME}",
    "year last": rf"{_WEEKDAY}{_MONTH} {{1,2}}(?P<day>\d\d?) {_CLOCK}{_ZONE_OR_ITS_NAME} (?P<year>\d{{4}})",
    ".NET": r"/Date\((?P<milliseconds>\d{13})(?P<zone>[+-]\d{4})?\)/",
    "time of day": rf"(?P<hour>\d\d?):(?P<minute>\d\d){_SECONDS}{_AM_PM}",
}
_COMPILED = {name: regex(pattern, re.ASCII) for name, pattern in _FORMATS.items()}


def _pattern_for_searching() -> str:
    """Joins all formats into a pattern without groups, which finds a time inside a text."""
    # ISO also matches a date alone, so the formats that begin like it must be tried before it.
    ordered = sorted(_FORMATS, key=lambda name: name not in ("year first", "file name"))
    any_format = "|".join(re.sub(r"\(\?P<\w+>", "(?:", _FORMATS[name]) for name in ordered)
    # Few positions in a text pass this test, which is much cheaper than trying each format.
    may_begin = r"(?=\d{1,4}[-/.:年\\]|\d\d?(?:[a-z]{2})? [A-Z]|20\d{6}|[ADFJMNOSTW][a-zA-Z]{2}|/Date)"
    return rf"(?a:(?=[0-9ADFJMNOSTW/])(?<![0-9]){may_begin}(?:{any_format})(?![0-9]))"


TIME_PATTERN = _pattern_for_searching()
EPOCH_PATTERN = r"(?a:(?<![0-9A-Za-z])(?<![0-9]\.)[1-3]\d{9}(?:\d{3}){0,3}(?:\.\d{1,9})?(?![0-9A-Za-z]))"  # in a text

_EPOCH = regex(r"[1-3]\d{9}(?P<finer_digits>(?:\d{3}){0,3})(?P<fraction>\.\d{1,9})?", re.ASCII)
_TIME_NAME = regex(
    r"time|date|stamp|expir|modif|(?:^|_)(?:at|on|ts|exp|iat|nbf|now|since|until|before|after|from|created|updated"
    r"|seen|started|start|end|deadline|epoch|reset|issued|login|activity|clock|due)(?:_|$)"
    r"|(?:publish|post|finish|complet|end|edit|delet|generat|join|add|us|access|chang|clos|open|schedul)ed$"
)
_UNIX_DAY = date(1970, 1, 1).toordinal()

Parts = dict[str, str]  # the groups of a format's pattern that matched


class Moment(NamedTuple):
    """A time that was read from a text."""

    seconds: float  # since 1970; for a time of day, since midnight. A time without a zone is read as UTC.
    precision: float  # in seconds
    format: str  # two times are written alike if this is equal
    zone: str = ""


def parse_time(text: str) -> Moment | None:
    """Returns the likeliest reading of a text that is a time and nothing else."""
    moments = readings(text)
    return moments[0] if moments else None


@lru_cache(maxsize=1024)
def readings(text: str) -> tuple[Moment, ...]:
    """Returns each time that a text can mean. `05/03/2027` has two readings, which differ in their `format`."""
    for name, pattern in _COMPILED.items():
        if found := pattern.fullmatch(text):
            parts = {group: value for group, value in found.groupdict().items() if value}
            format_name = name + parts.get("mark", "") + parts.get("joint", "")
            orders = _orders_of_numbers(parts) if name == "numbers" else {"": parts}
            moments = (_moment(format_name + order, ordered) for order, ordered in orders.items())
            return tuple(filter(None, moments))
    return ()


def http_date(seconds: float) -> str:
    from email.utils import formatdate  # it is slow to import, and few replays write a date

    return formatdate(seconds, usegmt=True)


def _orders_of_numbers(parts: Parts) -> dict[str, Parts]:
    """Returns the ways in which countries read a date of three numbers, the likeliest first."""
    orders = {" day first": parts}
    if parts["mark"] != ".":
        month_first = {" month first": parts | {"day": parts["month"], "month": parts["day"]}}
        orders = month_first | orders if "am_pm" in parts else orders | month_first
    if len(parts["year"]) == 2:
        orders[" year first"] = parts | {"day": parts["year"], "year": parts["day"]}
    return orders


def _moment(format_name: str, parts: Parts) -> Moment | None:
    zone = parts.get("zone", "").strip()
    if "milliseconds" in parts:
        seconds = int(parts["milliseconds"]) / 1000
        return Moment(seconds, MILLISECOND if seconds % 1 else 1, format_name, zone)
    try:
        midnight = _midnight(parts) if "year" in parts else 0
    except ValueError:  # there is no such day
        return None
    if "hour" not in parts and "word" not in parts:
        return Moment(midnight, DAY, format_name)
    seconds = midnight + _seconds_since_midnight(parts) - zone_offset(zone)
    if parts.get("fraction", "").strip(".0"):  # servers that keep whole seconds, as S3 does, still write `.000`
        digits = parts["fraction"][1:]
        return Moment(seconds + float(f".{digits}"), 10.0 ** -len(digits), format_name, zone)
    return Moment(seconds, 1 if "second" in parts else 60, format_name, zone)


def _midnight(parts: Parts) -> int:
    year = int(parts["year"])
    if len(parts["year"]) <= 2:
        year += 2000 if year < 70 else 1900
    month = int(parts["month"]) if "month" in parts else _MONTH_NAMES.index(parts["month_name"][:3].lower()) + 1
    return (date(year, month, int(parts["day"])).toordinal() - _UNIX_DAY) * DAY


def _seconds_since_midnight(parts: Parts) -> int:
    hour = 12 if parts.get("word") == "noon" else int(parts.get("hour", 0))
    if "am_pm" in parts:
        hour %= 12
        if parts["am_pm"][0] in "pP":
            hour += 12
    return hour * 3600 + int(parts.get("minute", 0)) * 60 + int(parts.get("second", 0))


def zone_offset(zone: str) -> int:
    """Returns by how many seconds a zone such as `+02:00` is ahead of UTC. A zone's name counts as UTC."""
    if not zone[-1:].isdigit():
        return 0
    signed = zone.replace(":", "")[-5:]
    offset = int(signed[1:3]) * 3600 + int(signed[3:]) * 60
    return -offset if signed[0] == "-" else offset


def parse_epoch(text: str) -> Moment | None:
    """Reads seconds, or milli-, micro- or nanoseconds, from 2001 to 2096. It may as well be an id or a count."""
    found = _EPOCH.fullmatch(text)
    if not found:
        return None
    digits = len(found["finer_digits"])
    unit = 10.0**-digits
    if not text[10:].strip(".0"):  # a clock with whole seconds, whatever unit it is written in
        return Moment(float(text[:10]), 1, f"epoch {digits}")
    return Moment(float(text) * unit, unit / 1000 if found["fraction"] else unit, f"epoch {digits}")


def is_time_name(words: str) -> bool:
    """Says that a name, as `words_of` spells it, is one for a time."""
    return bool(_TIME_NAME.search(words))


def written_like(text: str, seconds: float) -> str | None:
    """Writes another time in the format and zone of `text`, if that is a format in which programs send their clock."""
    if epoch := _EPOCH.fullmatch(text):
        scaled = seconds * 10 ** len(epoch["finer_digits"])
        return f"{scaled:.{len(epoch['fraction']) - 1}f}" if epoch["fraction"] else str(int(scaled))
    if text.endswith(" GMT") and text[3:5] == ", ":
        return http_date(seconds)
    if dotnet := _COMPILED[".NET"].fullmatch(text):
        return text.replace(dotnet["milliseconds"], str(int(seconds * 1000)))
    iso = _COMPILED["ISO"].fullmatch(text)
    if iso and iso["second"] and not iso["am_pm"]:
        return _written_as_iso(iso, seconds)
    return None


def _written_as_iso(model: re.Match[str], seconds: float) -> str:
    mark, zone = model["mark"], model["zone"] or ""
    local = datetime.fromtimestamp(seconds + zone_offset(zone), UTC)
    fraction = f".{local:%f}000"[: len(model["fraction"] or "")]
    return local.strftime(f"%Y{mark}%m{mark}%d{model['joint']}%H:%M:%S") + fraction + zone
