"""The settings of the commands that give a verdict, and of `addons/replay.py`."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from samewire.settings.declaring import Settings, setting, switch
from samewire.settings.parsers import (
    Dependency,
    parse_dependency,
    parse_factor,
    parse_header,
    parse_jobs,
    parse_log_format,
    parse_seconds,
    parse_step,
    parse_timeout,
    parse_url,
)

REPORTS = ("json", "junit", "html", "markdown")  # the settings that name a report file


@dataclass(frozen=True, kw_only=True)
class DiffSettings(Settings):
    """What it takes to judge answers and report on them."""

    prefix: ClassVar[str] = "replay_"

    capture: Path | None = setting(None, "FILE", Path, "The capture to replay.", variable="SAMEWIRE_CAPTURE")
    rules: tuple[Path, ...] = setting((), "FILE", Path, "Rules, after the default ones.", variable="SAMEWIRE_RULES")
    allow_best_effort: bool = switch("Accept a capture that has escapes.")
    fail_on_unused_rules: bool = switch("Exit 2 if one of your rules forgave nothing.")
    fail_on_slowdown: float = setting(0.0, "FACTOR", parse_factor, "Exit 1 if an endpoint became this much slower.")
    openapi: Path | None = setting(None, "FILE", Path, "Report which of this file's operations were never tried.")
    json: Path | None = setting(None, "FILE", Path, "Write the result as JSON.")
    junit: Path | None = setting(None, "FILE", Path, "Write the result as JUnit XML.")
    html: Path | None = setting(None, "FILE", Path, "Write the result as one HTML page.")
    markdown: Path | None = setting(None, "FILE", Path, "Write the result as Markdown.")


@dataclass(frozen=True, kw_only=True)
class ReplaySettings(DiffSettings):
    """Adds what it takes to get the answers from a candidate."""

    target: str = setting("", "URL", parse_url, "Where the candidate listens.", variable="SAMEWIRE_TARGET")
    start: str = setting("", "COMMAND", str, "Run the candidate with this shell command, and end it afterwards.")
    trace: Path | None = setting(None, "FILE", Path, "Keep what was sent and answered, for diff, learn and accept.")
    pace: float = setting(0.0, "SECONDS", parse_seconds, "Keep recorded pauses, up to this long each (0).")
    jobs: int = setting(1, "N", parse_jobs, "Send up to this many neighbouring reads at once (1).")
    wait: float = setting(10.0, "SECONDS", parse_seconds, "How long the target may take to listen (10).")
    timeout: float = setting(30.0, "SECONDS", parse_timeout, "How long an answer may take (30).")
    until: int = setting(0, "STEP", parse_step, "Stop after this step.")
    header: tuple[tuple[str, str], ...] = setting(
        (), "'NAME: VALUE'", parse_header, "Send this header with every request; without a value, leave it out."
    )
    script: tuple[Path, ...] = setting((), "FILE", Path, "A mitmproxy script that edits requests or gives secrets.")
    origin: str = setting("", "NAME", str, "Which of the capture's origins the target stands for.")
    proto: tuple[Path, ...] = setting((), "FILE", Path, "The candidate's protobuf descriptor set, to name new fields.")
    ca: Path | None = setting(None, "FILE", Path, "Trust this CA for the candidate's TLS.")
    dependency: tuple[Dependency, ...] = setting(
        (), "HOST:PORT[=URL]", parse_dependency, "Answer the candidate's calls to URL here; without URL, as a proxy."
    )
    settle: float = setting(5.0, "SECONDS", parse_seconds, "How early or late one of its calls may come (5).")
    confdir: Path | None = setting(None, "FOLDER", Path, "Where mitmproxy's CA is (~/.mitmproxy).", native=True)
    log_format: Literal["text", "json"] = setting("text", "text|json", parse_log_format, "How to log on stderr.")
