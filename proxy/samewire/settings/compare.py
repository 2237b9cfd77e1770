"""The settings of `compare`, which `addons/replay.py` takes too."""

import re
from dataclasses import dataclass
from pathlib import Path

from samewire.settings.declaring import setting
from samewire.settings.parsers import number_parser, parse_url
from samewire.settings.replay import ReplaySettings

_MAX_RUNS = 20


def is_url(build: str) -> bool:
    """Says whether a build is given as a running instance. Any other text is a command."""
    return bool(re.match(r"[A-Za-z][\w+.-]*://", build))


def _parse_build(text: str) -> str:
    text = text.strip()
    if not text or re.fullmatch(r"[\w.-]+:[0-9]+/?", text):
        raise ValueError("a command, or a whole URL such as http://127.0.0.1:8000")
    return parse_url(text) if is_url(text) else text


def _parse_runs(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,2}", text) or not 1 <= int(text) <= _MAX_RUNS:
        raise ValueError(f"a number from 1 to {_MAX_RUNS}")
    return int(text)


def _parse_percent(text: str) -> float:
    return number_parser(lambda n: 0 <= n <= 100, "a percentage from 0 to 100")(text.removesuffix("%"))


@dataclass(frozen=True, kw_only=True)
class CompareSettings(ReplaySettings):
    """Adds the two builds, and what to keep of the old one's runs."""

    old: tuple[str, ...] = setting(
        (), "BUILD", _parse_build, "The old build: a running instance's URL, or a command that starts one at --target."
    )
    new: str = setting("", "BUILD", _parse_build, "The new build, as a URL or a command.")
    runs: int = setting(3, "N", _parse_runs, "How often an old build's command is run (3).")
    min_reproduced: float = setting(
        90.0, "PERCENT", _parse_percent, "Exit 2 if the old build reproduces fewer of the recorded steps (90)."
    )
    save_rules: Path | None = setting(None, "FILE", Path, "Keep the rules that were inferred for noise.")
    save_capture: Path | None = setting(None, "FILE", Path, "Keep the old build's answers, as a capture.")
