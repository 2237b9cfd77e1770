"""The settings of `samewire record` and of `addons/record.py`."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from samewire.settings.declaring import Settings, setting, switch
from samewire.settings.parsers import (
    Dependency,
    parse_address,
    parse_dependency,
    parse_log_format,
    parse_seconds,
    parse_size,
    parse_url,
)


@dataclass(frozen=True, kw_only=True)
class RecordSettings(Settings):
    prefix: ClassVar[str] = "record_"

    capture: Path | None = setting(None, "FILE", Path, "Append the traffic to this file.", variable="SAMEWIRE_RECORD")
    upstream: str = setting("", "URL", parse_url, "The daemon to stand in front of.", native=True)
    transparent: bool = switch("Record traffic that a firewall rule redirects here.", native=True)
    listen: tuple[str, int] = setting(
        ("127.0.0.1", 8080), "HOST:PORT", parse_address, "Where clients connect (127.0.0.1:8080).", native=True
    )
    keep_host: bool = switch("Pass on the client's Host header, instead of the daemon's own name.")
    redact: tuple[Path, ...] = setting((), "FILE", Path, "More redaction rules.")
    proto: tuple[Path, ...] = setting((), "FILE", Path, "A protobuf descriptor set, for a daemon without reflection.")
    filter: str = setting("", "EXPRESSION", str, "Store only requests that match this mitmproxy filter.")
    cap: int = setting(1 << 30, "SIZE", parse_size, "Stop recording at this file size, and go on proxying (1GB).")
    body_limit: int = setting(16 << 20, "SIZE", parse_size, "The longest body to store, decompressed (16MB).")
    ca: Path | None = setting(None, "FILE", Path, "Trust this CA for the daemon's TLS.")
    cert: str = setting("", "[DOMAIN=]FILE", str, "Show clients this PEM certificate and key.", native=True)
    dependency: tuple[Dependency, ...] = setting(
        (), "HOST:PORT[=URL]", parse_dependency, "Record the daemon's calls to URL here; without URL, as an HTTP proxy."
    )
    status_every: float = setting(60.0, "SECONDS", parse_seconds, "Log the counts this often; 0 for never (60).")
    log_format: Literal["text", "json"] = setting("text", "text|json", parse_log_format, "How to log on stderr.")
    set: tuple[str, ...] = setting((), "NAME=VALUE", str, "Set one of mitmproxy's own options.", native=True)
