"""Every setting of `record`, `replay`, `diff` and `compare`, declared once.

One field in one of these classes gives the flag (`--body-limit`), the mitmproxy option (`record_body_limit`), the
keyword argument of the Python API and, for a few, a variable. All of them hand their text to `declaring.build`, so they
accept the same values and refuse the same mistakes. `--help` imports this package, so it imports nothing heavy.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from samewire.settings import parsers
from samewire.settings.declaring import Settings, declared, report, setting, switch
from samewire.settings.parsers import Dependency as Dependency

COMMANDS = ("setup", "start", "stop")


@dataclass(frozen=True, kw_only=True)
class RecordSettings(Settings):
    """What it takes to record traffic."""

    prefix: ClassVar[str] = "record_"

    capture: Path | None = setting(None, "FILE", Path, "Append the traffic to this file.", variable="SAMEWIRE_RECORD")
    upstream: str = setting("", "URL", parsers.url, "The daemon to stand in front of.", native=True)
    transparent: bool = switch("Record traffic that a firewall rule redirects here.", native=True)
    listen: tuple[str, int] = setting(
        ("127.0.0.1", 8080), "HOST:PORT", parsers.address, "Where clients connect (127.0.0.1:8080).", native=True
    )
    keep_host: bool = switch("Pass on the client's Host header, instead of the daemon's own name.")
    redact: tuple[Path, ...] = setting((), "FILE", Path, "More redaction rules.")
    proto: tuple[Path, ...] = setting((), "FILE", Path, "A protobuf descriptor set, for a daemon without reflection.")
    filter: str = setting("", "EXPRESSION", str, "Store only requests that match this mitmproxy filter.")
    cap: int = setting(1 << 30, "SIZE", parsers.size, "Stop recording at this file size, and go on proxying (1GB).")
    body_limit: int = setting(16 << 20, "SIZE", parsers.size, "The longest body to store, decompressed (16MB).")
    ca: Path | None = setting(None, "FILE", Path, "Trust this CA for the daemon's TLS.")
    client_cert: Path | None = setting(None, "FILE", Path, "Show the daemon this PEM certificate and key.")
    cert: str = setting("", "[DOMAIN=]FILE", str, "Show clients this PEM certificate and key.", native=True)
    dependency: tuple[Dependency, ...] = setting(
        (),
        "HOST:PORT[=URL]",
        parsers.dependency,
        "Record the daemon's calls to URL here; without URL, as an HTTP proxy.",
    )
    status_every: float = setting(60.0, "SECONDS", parsers.seconds, "Log the counts this often; 0 for never (60).")
    log_format: Literal["text", "json"] = setting("text", "text|json", parsers.log_format, "How to log on stderr.")
    set: tuple[str, ...] = setting((), "NAME=VALUE", str, "Set one of mitmproxy's own options.", native=True)


@dataclass(frozen=True, kw_only=True)
class DiffSettings(Settings):
    """What it takes to judge answers and report on them."""

    prefix: ClassVar[str] = "replay_"

    capture: Path | None = setting(None, "FILE", Path, "The capture to replay.", variable="SAMEWIRE_CAPTURE")
    rules: tuple[Path, ...] = setting((), "FILE", Path, "Rules, after the default ones.", variable="SAMEWIRE_RULES")
    allow_best_effort: bool = switch("Accept a capture that has gaps.")
    allow_additions: bool = switch("Let new keys and headers in answers pass. They are still listed.")
    fail_on_unused_rules: bool = switch("Exit 2 if one of your rules forgave nothing.")
    fail_on_slowdown: float = setting(0.0, "FACTOR", parsers.factor, "Exit 1 if an endpoint became this much slower.")
    fail_on_queries: float = setting(
        0.0, "FACTOR", parsers.growth, "Exit 1 if an endpoint sends PostgreSQL this many times the statements."
    )
    openapi: Path | None = setting(None, "FILE", Path, "Report which of this file's operations were never tried.")
    json: Path | None = report("Write the result as JSON.")
    junit: Path | None = report("Write the result as JUnit XML.")
    html: Path | None = report("Write the result as one HTML page.")
    markdown: Path | None = report("Write the result as Markdown.")


@dataclass(frozen=True, kw_only=True)
class ReplaySettings(DiffSettings):
    """Adds what it takes to get the answers from a candidate."""

    target: str = setting("", "URL", parsers.url, "Where the candidate listens.", variable="SAMEWIRE_TARGET")
    config: Path | None = setting(None, "FILE", Path, "Read more flags from this file (samewire.yaml, here or above).")
    setup: str = setting("", "COMMAND", str, "Run this shell command once in a build's folder, before it first starts.")
    start: str = setting("", "COMMAND", str, "Run the candidate with this shell command, at --target or else $PORT.")
    stop: str = setting("", "COMMAND", str, "Run this shell command after each run of --start, however it ended.")
    ready: str = setting("", "PATH", parsers.path, "Wait until a GET of this path answers 2xx.")
    state: tuple[tuple[str, str], ...] = setting(
        (), "NAME=SOURCE", parsers.state, "Give each run a copy of this database or folder, with its address in NAME."
    )
    trace: Path | None = setting(None, "FILE", Path, "Keep what was sent and answered, for diff, learn and accept.")
    pace: float = setting(0.0, "SECONDS", parsers.seconds, "Keep recorded pauses, up to this long each (0).")
    jobs: int = setting(1, "N", parsers.jobs, "Send up to this many neighbouring reads at once (1).")
    wait: float | None = setting(None, "SECONDS", parsers.seconds, "How long to wait for a build (120; for a URL, 10).")
    timeout: float = setting(30.0, "SECONDS", parsers.timeout, "How long an answer may take (30).")
    until: int = setting(0, "STEP", parsers.step, "Stop after this step.")
    header: tuple[tuple[str, str], ...] = setting(
        (), "'NAME: VALUE'", parsers.header, "Send this header with every request; without a value, leave it out."
    )
    script: tuple[Path, ...] = setting((), "FILE", Path, "A mitmproxy script that edits requests or gives secrets.")
    origin: str = setting("", "NAME", str, "Which of the capture's origins the target stands for.")
    proto: tuple[Path, ...] = setting((), "FILE", Path, "The candidate's protobuf descriptor set, to name new fields.")
    ca: Path | None = setting(None, "FILE", Path, "Trust this CA for the candidate's TLS.")
    client_cert: Path | None = setting(None, "FILE", Path, "Show the candidate this PEM certificate and key.")
    dependency: tuple[Dependency, ...] = setting(
        (), "HOST:PORT[=URL]", parsers.dependency, "Answer the candidate's calls to URL here; without URL, as a proxy."
    )
    settle: float = setting(5.0, "SECONDS", parsers.seconds, "How early or late one of its calls may come (5).")
    confdir: Path | None = setting(None, "FOLDER", Path, "Where mitmproxy's CA is (~/.mitmproxy).", native=True)
    log_format: Literal["text", "json"] = setting("text", "text|json", parsers.log_format, "How to log on stderr.")

    @property
    def folder(self) -> Path:
        """Where commands run: beside samewire.yaml if that gives any of them, and else here."""
        from_file = any(getattr(self, name, "") and name not in self.given for name in (*COMMANDS, "old", "new"))
        return self.config.parent if self.config and from_file else Path()


@dataclass(frozen=True, kw_only=True)
class CompareSettings(ReplaySettings):
    """Adds the two builds, and what to keep of the old one's runs."""

    old: tuple[str, ...] = setting(
        (), "BUILD", parsers.build, "The old build: git:REF, a command or a URL (where HEAD left the default branch)."
    )
    new: str = setting("", "BUILD", parsers.build, "The new build: git:REF, a command or a URL (the working tree).")
    runs: int = setting(3, "N", parsers.runs, "How often an old build's command is run (3).")
    confirm: int = setting(
        40, "N", parsers.confirm, "Confirm a difference with up to this many old runs in all; 0 for no more runs (40)."
    )
    probe: bool = switch("Also try requests that nobody recorded: other users, missing fields, wrong values.")
    cache: Path | None = setting(None, "FOLDER", Path, "Keep what the old commit's runs showed here, and use it again.")
    min_reproduced: float = setting(
        90.0, "PERCENT", parsers.percent, "Exit 2 if the old build reproduces fewer of the recorded steps (90)."
    )
    save_rules: Path | None = setting(None, "FILE", Path, "Keep the rules that were inferred for noise.")
    save_capture: Path | None = setting(None, "FILE", Path, "Keep the old build's answers, as a capture.")


REPORTS = tuple(each.name for each in declared(DiffSettings) if each.is_report)
