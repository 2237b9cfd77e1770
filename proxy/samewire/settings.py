"""Every setting of `record`, `replay` and `diff`, declared once.

A field gives the flag (`--body-limit`), the mitmproxy option (`record_body_limit`) and, for a few, a variable.
Both ways in hand their text to `build`, so they accept the same values and refuse the same mistakes.
This module is on the path of `--help`: it imports nothing heavy.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar
from urllib.parse import urlsplit

from samewire.model.errors import Unverified, did_you_mean

REPORTS = ("json", "junit", "html", "markdown")
UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


class Dependency(NamedTuple):
    """A listener that stands between the daemon and something that it calls."""

    host: str
    port: int
    url: str = ""  # empty: an HTTP proxy for every origin

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" + (f"={self.url}" if self.url else "")


# A parser raises ValueError with what it expected. It does not quote the value: a URL may hold a password.


def parse_address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:(?:\[([^]]+)\]|([^:/\s]+)):)?([0-9]{1,5})", text)
    if not match or int(match[3]) > 65535:
        raise ValueError("HOST:PORT, such as 127.0.0.1:8080")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def parse_url(text: str) -> str:
    try:
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", text):
            return text
    except ValueError:
        pass
    raise ValueError("an http or https URL, such as http://127.0.0.1:8000")


def parse_dependency(text: str) -> Dependency:
    address, equals, url = text.partition("=")
    try:
        return Dependency(*parse_address(address), parse_url(url) if equals else "")
    except ValueError:
        raise ValueError("HOST:PORT=URL or HOST:PORT, such as 127.0.0.1:9001=https://api.example.com") from None


def parse_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?) ?([kmgt]?)(?:i?b)?", text.lower())
    if not match or not (size := int(float(match[1]) * UNITS[match[2]])):
        raise ValueError("a size, such as 64KB or 1GB")
    return size


def _number(fits: Callable[[float], bool], expected: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not (fits(number) and number <= 1e6):  # larger waits overflow the system's timers
            raise ValueError(expected)
        return number

    return parse


parse_seconds = _number(lambda n: n >= 0, "a number of seconds, such as 2.5")
parse_timeout = _number(lambda n: n > 0, "a number of seconds above 0")
parse_factor = _number(lambda n: n >= 2, "a factor of 2 or more")  # less is within the noise of a busy machine


def parse_step(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,17}", text):
        raise ValueError("the number of a step, from 1")
    return int(text)


def parse_log_format(text: str) -> str:
    if text not in ("text", "json"):
        raise ValueError("text or json")
    return text


class Setting(NamedTuple):
    """What a field says about itself. One without a metavar is a switch; one whose default is `()` repeats."""

    metavar: str
    parse: Callable[[str], Any]
    help: str
    variable: str = ""
    native: bool = False  # under mitmdump, one of mitmproxy's own options does this
    name: str = ""
    default: Any = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def repeats(self) -> bool:
        return isinstance(self.default, tuple) and not self.default


def _setting(default: Any, metavar: str, parse: Callable[[str], Any], help: str, **more: Any) -> Any:
    return field(default=default, metadata={"setting": Setting(metavar, parse, help, **more)})


def _switch(help: str, **more: Any) -> Any:
    return _setting(False, "", bool, help, **more)


@dataclass(frozen=True, kw_only=True)
class RecordSettings:
    prefix: ClassVar[str] = "record_"

    capture: Path | None = _setting(None, "FILE", Path, "Append the traffic to this file.", variable="SAMEWIRE_RECORD")
    upstream: str = _setting("", "URL", parse_url, "The daemon to stand in front of.", native=True)
    transparent: bool = _switch("Record traffic that a firewall rule redirects here.", native=True)
    listen: tuple[str, int] = _setting(
        ("127.0.0.1", 8080), "HOST:PORT", parse_address, "Where clients connect (127.0.0.1:8080).", native=True
    )
    redact: tuple[Path, ...] = _setting((), "FILE", Path, "More redaction rules.")
    filter: str = _setting("", "EXPRESSION", str, "Store only requests that match this mitmproxy filter.")
    cap: int = _setting(1 << 30, "SIZE", parse_size, "Stop recording at this file size, and go on proxying (1GB).")
    body_limit: int = _setting(16 << 20, "SIZE", parse_size, "The longest body to store, decompressed (16MB).")
    ca: Path | None = _setting(None, "FILE", Path, "Trust this CA for the daemon's TLS.")
    cert: str = _setting("", "[DOMAIN=]FILE", str, "Show clients this PEM certificate and key.", native=True)
    dependency: tuple[Dependency, ...] = _setting(
        (), "HOST:PORT[=URL]", parse_dependency, "Record the daemon's calls to URL here; without URL, as an HTTP proxy."
    )
    status_every: float = _setting(60.0, "SECONDS", parse_seconds, "Log the counts this often; 0 for never (60).")
    log_format: Literal["text", "json"] = _setting("text", "text|json", parse_log_format, "How to log on stderr.")
    set: tuple[str, ...] = _setting((), "NAME=VALUE", str, "Set one of mitmproxy's own options.", native=True)


@dataclass(frozen=True, kw_only=True)
class DiffSettings:
    prefix: ClassVar[str] = "replay_"

    capture: Path | None = _setting(None, "FILE", Path, "The capture to replay.", variable="SAMEWIRE_CAPTURE")
    rules: tuple[Path, ...] = _setting((), "FILE", Path, "Rules, after the default ones.", variable="SAMEWIRE_RULES")
    allow_best_effort: bool = _switch("Accept a capture that has escapes.")
    fail_on_unused_rules: bool = _switch("Exit 2 if one of your rules forgave nothing.")
    fail_on_slowdown: float = _setting(0.0, "FACTOR", parse_factor, "Exit 1 if an endpoint became this much slower.")
    json: Path | None = _setting(None, "FILE", Path, "Write the result as JSON.")
    junit: Path | None = _setting(None, "FILE", Path, "Write the result as JUnit XML.")
    html: Path | None = _setting(None, "FILE", Path, "Write the result as one HTML page.")
    markdown: Path | None = _setting(None, "FILE", Path, "Write the result as Markdown.")


@dataclass(frozen=True, kw_only=True)
class ReplaySettings(DiffSettings):
    target: str = _setting("", "URL", parse_url, "Where the candidate listens.", variable="SAMEWIRE_TARGET")
    start: str = _setting("", "COMMAND", str, "Run the candidate with this shell command, and end it afterwards.")
    trace: Path | None = _setting(None, "FILE", Path, "Keep what was sent and answered, for diff, learn and accept.")
    pace: float = _setting(0.0, "SECONDS", parse_seconds, "Keep recorded pauses, up to this long each (0).")
    wait: float = _setting(10.0, "SECONDS", parse_seconds, "How long the target may take to listen (10).")
    timeout: float = _setting(30.0, "SECONDS", parse_timeout, "How long an answer may take (30).")
    until: int = _setting(0, "STEP", parse_step, "Stop after this step.")
    origin: str = _setting("", "NAME", str, "Which of the capture's origins the target stands for.")
    ca: Path | None = _setting(None, "FILE", Path, "Trust this CA for the candidate's TLS.")
    dependency: tuple[Dependency, ...] = _setting(
        (), "HOST:PORT[=URL]", parse_dependency, "Answer the candidate's calls to URL here; without URL, as a proxy."
    )
    settle: float = _setting(5.0, "SECONDS", parse_seconds, "How early or late one of its calls may come (5).")
    confdir: Path | None = _setting(None, "FOLDER", Path, "Where mitmproxy's CA is (~/.mitmproxy).", native=True)
    log_format: Literal["text", "json"] = _setting("text", "text|json", parse_log_format, "How to log on stderr.")


S = TypeVar("S", bound=RecordSettings | DiffSettings)


def declared(kind: type[S]) -> Iterator[Setting]:
    for each in fields(kind):
        yield each.metadata["setting"]._replace(name=each.name, default=each.default)


def build(kind: type[S], given: Mapping[str, Any], environ: Mapping[str, str], *, options: bool = False) -> S:
    """Settings from text by field name, or else from variables. `options` says how an error spells the name."""
    values: dict[str, Any] = {}
    for setting in declared(kind):
        name, text = kind.prefix + setting.name if options else setting.flag, given.get(setting.name)
        if not text and setting.variable and (text := environ.get(setting.variable)):
            name, text = setting.variable, text.split(os.pathsep) if setting.repeats else text
        if not text:
            continue
        try:
            values[setting.name] = (
                tuple(setting.parse(item) for item in text if item) if setting.repeats else setting.parse(text)
            )
        except ValueError as error:
            raise Unverified(f"{name} must be {error}") from None
    return kind(**values)


def add_options(loader: Any, kind: type[S]) -> None:
    """Declares the mitmproxy options. Numbers are text, because mitmproxy has no float options."""
    for setting in declared(kind):
        if not setting.native:
            spec, default = (Sequence[str], []) if setting.repeats else (str, "") if setting.metavar else (bool, False)
            loader.add_option(kind.prefix + setting.name, spec, default, setting.help)


def from_options(options: Any, kind: type[S], environ: Mapping[str, str]) -> S:
    """Reads the options of `add_options`. mitmproxy ignores a misspelt name, and drops the script on a bad value."""
    names = {setting.name: kind.prefix + setting.name for setting in declared(kind) if not setting.native}
    waiting, mistakes = dict(options.deferred), []
    for name, value in waiting.items():
        options.deferred.clear()
        options.deferred[name] = value  # one at a time: a bad value would keep all the others from being set
        if name in names.values():
            try:
                options.process_deferred()
            except Exception:
                expected = "true or false" if options.default(name) is False else "text"
                mistakes.append(f"{name} must be {expected}, given once")
        elif name.replace("-", "_").startswith((kind.prefix, "samewire")):
            mistakes.append(f"unknown option '{name}'{did_you_mean(name, names.values())}")
    options.deferred.clear()
    options.deferred.update({name: waiting[name] for name in waiting.keys() - names.values()})  # other addons' options
    if mistakes:
        raise Unverified(mistakes[0])
    return build(kind, {short: getattr(options, name) for short, name in names.items()}, environ, options=True)
