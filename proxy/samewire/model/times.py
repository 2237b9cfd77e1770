"""The ways of writing a time that samewire reads. `docs/comparison.md` has the same table for people."""

import re
from datetime import UTC, date, datetime
from email.utils import formatdate
from functools import lru_cache
from typing import NamedTuple

DAY = 86400
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<name>Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? {1,2})?"
_HALF = r"[ \u202f\xa0]?(?P<half>[ap]\.m\.|[AP]M\b|[ap]m\b)"
_ZONE = r"(?P<zone>Z| ?[+-]\d\d:?\d\d(?!\d)| (?:GMT|UTC)(?:[+-]\d{4})?)?"
_SECONDS = r"(?::(?P<second>\d\d)(?P<fraction>\.\d{1,9})?)"  # after a comma comes the next column of a CSV file
_CLOCK = rf"(?P<hour>\d\d?):(?P<minute>\d\d){_SECONDS}?"
_SPOKEN = rf"(?:(?P<word>noon|midnight)|(?P<hour>\d\d?)(?=:\d|.?[apAP]\.?[mM])(?::(?P<minute>\d\d){_SECONDS}?)?)"
_AT = rf"(?:(?:,| at|, at)?[ :]{_SPOKEN}(?:{_HALF})?{_ZONE})?"
_FORMATS = {
    "ISO": rf"(?P<year>\d{{4}})[-/](?P<month>\d\d)[-/](?P<day>\d\d)(?:[T ]{_CLOCK}(?:{_HALF})?{_ZONE})?",
    "compact": r"(?P<year>20\d\d)(?P<month>\d\d)(?P<day>\d\d)"
    r"[T_-](?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?P<zone>Z)?",
    "day first": rf"{_WEEKDAY}(?P<day>\d\d?)[ /-]{_MONTH}[ /-](?P<year>\d{{4}}){_AT}",
    "month first": rf"{_WEEKDAY}{_MONTH} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}}){_AT}",
    "dotted": rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>20\d\d){_AT}",
    "slashed": rf"(?P<month>\d\d?)/(?P<day>\d\d?)/(?P<year>20\d\d),? {_CLOCK}{_HALF}",  # so month first
    "year last": rf"{_WEEKDAY}{_MONTH} {{1,2}}(?P<day>\d\d?) {_CLOCK}{_ZONE} (?P<year>\d{{4}})",
    "time of day": rf"(?P<hour>\d\d?):(?P<minute>\d\d){_SECONDS}(?:{_HALF})?",
}
_COMPILED = {name: re.compile(pattern, re.ASCII) for name, pattern in _FORMATS.items()}
_ANY_FORMAT = "|".join(re.sub(r"\(\?P<\w+>", "(?:", pattern) for pattern in _FORMATS.values())
TIME_PATTERN = rf"(?a:(?<![0-9])(?=[0-9ADFJMNOSTW])(?:{_ANY_FORMAT})(?![0-9]))"

_EPOCH = re.compile(r"([1-3]\d{9})((?:\d{3}){0,3})(\.\d{1,9})?", re.ASCII)
_TIME_NAME = re.compile(
    r"time|date|stamp|expir|modif|(?:^|_)(?:at|on|ts|exp|iat|nbf|now|since|until|before|after|from|created|updated"
    r"|seen|started|start|end|deadline|epoch|reset|issued|login|activity|clock|due)(?:_|$)"
    r"|(?:publish|post|finish|complet|end|edit|delet|generat|join|add|us|access|chang|clos|open|schedul)ed$"
)
_UNIX_DAY = date(1970, 1, 1).toordinal()


class Moment(NamedTuple):
    seconds: float  # since 1970; for a time of day, since midnight. A time without a zone is read as UTC.
    precision: float
    format: str
    zone: str = ""


@lru_cache(maxsize=1024)
def parse_time(text: str) -> Moment | None:
    for name, pattern in _COMPILED.items():
        if found := pattern.fullmatch(text):
            try:
                return _moment(f"ISO{text[4]}{text[10:11]}" if name == "ISO" else name, found.groupdict())
            except ValueError:
                return None
    return None


def _moment(name: str, part: dict[str, str]) -> Moment:
    seconds = 0.0
    if "year" in part:
        month = _MONTHS.index(part["name"][:3].lower()) + 1 if "name" in part else int(part["month"])
        seconds = (date(int(part["year"]), month, int(part["day"])).toordinal() - _UNIX_DAY) * DAY
    if not part["hour"] and not part.get("word"):
        return Moment(seconds, DAY, name)
    hour = int(part["hour"] or 12 * (part["word"] == "noon"))
    if half := part.get("half"):
        hour = hour % 12 + 12 * (half[0] in "pP")
    fraction, zone = part.get("fraction"), (part.get("zone") or "").strip()
    seconds += hour * 3600 + int(part["minute"] or 0) * 60 + int(part["second"] or 0) - zone_offset(zone)
    if fraction:
        return Moment(seconds + float("." + fraction[1:]), 10.0 ** (1 - len(fraction)), name, zone)
    return Moment(seconds, 1 if part["second"] else 60, name, zone)


def zone_offset(zone: str) -> int:
    if not zone[-1:].isdigit():
        return 0
    signed = zone.replace(":", "")[-5:]
    return int(signed[:3]) * 3600 + int(signed[0] + signed[3:]) * 60


def parse_epoch(text: str) -> Moment | None:
    """Seconds, or milli-, micro- or nanoseconds, from 2001 to 2096. Only a name can tell it from a count."""
    found = _EPOCH.fullmatch(text)
    if not found:
        return None
    unit = 10.0 ** -len(found[2])
    return Moment(float(text) * unit, unit / 1000 if found[3] else unit, f"epoch {len(found[2])}")


def is_time_name(words: str) -> bool:
    return bool(_TIME_NAME.search(words))


def written_like(text: str, seconds: float) -> str | None:
    """Another time in the format and zone of `text`, if that is one in which programs send their clock."""
    if epoch := _EPOCH.fullmatch(text):
        scaled = seconds * 10 ** len(epoch[2])
        return f"{scaled:.{len(epoch[3]) - 1}f}" if epoch[3] else str(int(scaled))
    if text.endswith(" GMT") and text[3:5] == ", ":
        return formatdate(seconds, usegmt=True)
    iso = _COMPILED["ISO"].fullmatch(text)
    if not iso or not iso["second"] or iso["half"]:
        return None
    local = datetime.fromtimestamp(seconds + zone_offset(iso["zone"] or ""), UTC)
    fraction = iso["fraction"] and iso["fraction"][0] + f"{local:%f}000"[: len(iso["fraction"]) - 1]
    return local.strftime(f"%Y{text[4]}%m{text[4]}%d{text[10]}%H:%M:%S") + (fraction or "") + (iso["zone"] or "")
