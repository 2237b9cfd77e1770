"""One run, from settings to a finished result: what the API, the command and the addon have in common.

A report file never outlives its run: it is emptied first, and a run that ends without a judgement writes
`unverified` to it. No output replaces an input. Nothing here prints, or touches signals or logging.
"""

import contextlib
import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from samewire import replayer, reports
from samewire.capture import Reader
from samewire.exits import Interrupted
from samewire.judge import offline
from samewire.model.errors import Unverified
from samewire.model.results import EXIT_CODES, Result, Step
from samewire.rules import Rules, load_rules
from samewire.settings import REPORTS, DiffSettings, ReplaySettings, build, declared

NOT_REPEATED = {"capture", "trace", "until", "confdir", "log_format", "fail_on_unused_rules", *REPORTS}
CREDENTIAL = re.compile(
    r"""(?ix) ( ://[^/\s:@]*: ) [^/\s]+ (?=@)
    | ( (?:secret|token|passw|key)[\w-]*= | --[\w-]*(?:secret|token|passw|key)[\w-]*\s+ ) (?!["']?\$)
      (?: "[^"]*" | '[^']*' | \S+ )"""
)


def replay(
    settings: ReplaySettings,
    environ: Mapping[str, str],
    *,
    at: Callable[[Step], object] | None = None,
    progress: Callable[[int, int], None] | None = None,
    start: Callable[[], AbstractContextManager[str]] | None = None,
) -> Result:
    def judge(capture: Path, rules: Rules) -> Result:
        if not settings.target and not start:
            raise Unverified("no target: give --target, the option replay_target or SAMEWIRE_TARGET")
        if settings.trace:
            settings.trace.parent.mkdir(parents=True, exist_ok=True)
        result = replayer.replay(
            capture, settings.target, rules, settings, environ=environ, at=at, progress=progress, start=start
        )
        if settings.target:
            result.rerun = _command(settings, environ)
        return result

    return _run(settings, judge)


def diff(settings: DiffSettings, trace: Path) -> Result:
    def judge(capture: Path, rules: Rules) -> Result:
        return offline.diff(capture, trace, rules, allow_best_effort=settings.allow_best_effort)

    return _run(settings, judge)


def abandon(given: Mapping[str, Any], error: BaseException) -> None:
    """For settings that could not be read: marks the reports among them as unverified."""
    _abandon(build(DiffSettings, {name: given.get(name) for name in ("capture", "rules", *REPORTS)}, {}), error)


def _run(settings: DiffSettings, judge: Callable[[Path, Rules], Result]) -> Result:
    try:
        for path in _report_files(settings).values():
            _write(path, "", settings)  # also finds an unwritable place before the replay, not after it
        if not settings.capture:
            raise Unverified("no capture: give a file, the option replay_capture or SAMEWIRE_CAPTURE")
        result = judge(settings.capture, load_rules(settings.rules))
        result.rule_files = [str(path) for path in settings.rules]
        result.slowdowns = reports.slowdowns(result)
        _apply_thresholds(result, settings)
        result.report = reports.text(result)
        for form, path in _report_files(settings).items():
            _write(path, reports.FORMATS[form](result), settings)
    except BaseException as error:
        _abandon(settings, error)
        raise
    return result


def _apply_thresholds(result: Result, settings: DiffSettings) -> None:
    """Fails a run that would pass. One that has failed already keeps its own verdict."""
    if EXIT_CODES[result.verdict]:
        return
    factor, unused = settings.fail_on_slowdown, result.unused_rules()
    slower = [each.label for each in result.slowdowns if each.live_seconds >= factor * each.recorded_seconds]
    if factor and slower:
        result.verdict, result.reason = "diverged", f"at least {factor:g} times slower: {', '.join(slower)}"
    elif settings.fail_on_unused_rules and unused:
        sources = ", ".join(rule.source for rule in unused)
        result.verdict, result.reason = "unverified", f"unused rules, which forgave nothing: {sources}"


def _abandon(settings: DiffSettings, error: BaseException) -> None:
    known = isinstance(error, Unverified | Interrupted)
    reason = str(error) if known else f"the run ended with {type(error).__name__}"
    result = Result("unverified", str(settings.capture or ""), reason)
    for form, path in _report_files(settings).items():
        with contextlib.suppress(Exception):  # the first error is the one to tell
            _write(path, "", settings)
            result.report = reports.text(result)
            _write(path, reports.FORMATS[form](result), settings)


def _report_files(settings: DiffSettings) -> dict[str, Path]:
    return {form: path for form in REPORTS if (path := getattr(settings, form))}


def _write(path: Path, text: str, settings: DiffSettings) -> None:
    others = [settings.capture, getattr(settings, "trace", None), *settings.rules]
    try:
        if any(other and _same(path, other) for other in others) or _is_capture(path):
            raise Unverified(f"{path}: a report would replace this capture, trace or rule file")
        if not text and path.is_fifo():  # it holds nothing stale, and its reader would take a close for the end
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise Unverified(f"{path}: cannot write the report: {error.strerror}") from None


def _is_capture(path: Path) -> bool:
    """Guards against `samewire replay --json capture.jsonl`, typed as if `--json` were a switch."""
    try:
        return path.is_file() and Reader(path).header is not None
    except Unverified:
        return False


def _same(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def _command(settings: ReplaySettings, environ: Mapping[str, str]) -> list[str]:
    """The command that repeats a replay. Reports are published, so credentials in it are left out."""
    words = ["samewire", "replay", str(settings.capture)]
    for setting in sorted(declared(ReplaySettings), key=lambda each: each.name != "target"):
        value = getattr(settings, setting.name)
        if setting.name not in NOT_REPEATED and value != setting.default:
            for item in value if setting.repeats else [value]:
                text = f"{item:g}" if isinstance(item, float) else str(item)
                words += [setting.flag, CREDENTIAL.sub(r"\1\2***", text)] if setting.metavar else [setting.flag]
    for name, secret in environ.items():
        if name.startswith("SAMEWIRE_SECRET_") and secret:
            words = [word.replace(secret, f"${name}") for word in words]
    return words
