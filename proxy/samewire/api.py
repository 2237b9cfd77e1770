"""The Python API. It keeps no state between calls, and leaves the caller's logging, signals and event loop alone."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

from samewire import runs
from samewire.model.errors import Diverged, Unverified, did_you_mean
from samewire.model.results import Result, Step
from samewire.runs import comparing
from samewire.settings import CompareSettings, DiffSettings, ReplaySettings
from samewire.settings.declaring import build, declared

__all__ = ["Diverged", "Result", "Step", "Unverified", "compare", "diff", "replay"]

File = str | os.PathLike[str]
Build = str | AbstractContextManager[str] | Callable[[], AbstractContextManager[str]]
S = TypeVar("S", bound=DiffSettings)


def replay(
    capture: File | None = None,
    target: str | AbstractContextManager[str] = "",
    rules: File | Iterable[File] = (),
    at: Callable[[Step], object] | None = None,
    allow_best_effort: bool = False,
    strict: bool = True,
    **flags: object,
) -> Result:
    """Replays a capture to a candidate, and judges the answers.

    `target` is a URL, or a context manager that starts the candidate and yields its URL. A capture that was made over
    stdio takes `start=COMMAND` instead. `at(step)` runs after each step; an exception from it ends the replay and
    reaches the caller. `flags` are the other flags of `samewire replay`, such as `timeout=5` or
    `dependency=["127.0.0.1:9001=https://api.example.com"]`.

    Raises `Diverged` if `strict` and the candidate differs, and `Unverified` whenever there is no judgement.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line and our report
    given = {"capture": capture, "rules": rules, "allow_best_effort": allow_best_effort, **flags}
    if isinstance(target, str):
        result = runs.replay(_settings(ReplaySettings, given | {"target": target}), os.environ, at=at)
    elif isinstance(target, AbstractContextManager):
        result = runs.replay(_settings(ReplaySettings, given), os.environ, at=at, start=lambda: target)
    else:
        raise TypeError(f"target must be a URL or a context manager that yields one, not {type(target).__name__}")
    return _raise_if_failed(result, strict)


def compare(
    capture: File | None = None,
    old: Build | Iterable[Build] = (),
    new: Build = "",
    rules: File | Iterable[File] = (),
    at: Callable[[Step], object] | None = None,
    allow_best_effort: bool = False,
    strict: bool = True,
    **flags: object,
) -> Result:
    """Sends a capture's requests to the old and the new build, and judges the new against the old.

    A build is the URL of a running instance, a command that starts one at `target=URL`, or a function that returns a
    context manager, which starts one and yields its URL. `old` may be a list of instances. `flags` are the other flags
    of `samewire compare`, such as `runs=5`. `at(step)` runs after each step of each run. It raises like `replay`.
    A build may also be `git:REF`. No samewire.yaml is read, unless `config=FILE` names one.
    """
    __tracebackhide__ = True
    olds = list(old) if isinstance(old, Iterable) and not isinstance(old, str) else [old]
    for each in (*olds, new):
        if not isinstance(each, str | AbstractContextManager) and not callable(each):
            wanted = "a URL, a command, or a function that returns a context manager"
            raise TypeError(f"a build must be {wanted}, not {type(each).__name__}")
    given = {"capture": capture, "rules": rules, "allow_best_effort": allow_best_effort, **flags}
    given["old"] = [each for each in olds if isinstance(each, str)]
    given["new"] = new if isinstance(new, str) else None
    old_starters = [each for each in olds if not isinstance(each, str)]
    new_starter = None if isinstance(new, str) else new
    result = comparing.compare(_settings(CompareSettings, given), os.environ, at=at, old=old_starters, new=new_starter)
    return _raise_if_failed(result, strict)


def diff(
    capture: File,
    trace: File,
    rules: File | Iterable[File] = (),
    allow_best_effort: bool = False,
    strict: bool = True,
    **flags: object,
) -> Result:
    """Judges the trace of an earlier replay, offline. `flags` are those of `samewire diff`; it raises like `replay`."""
    __tracebackhide__ = True
    given = {"capture": capture, "rules": rules, "allow_best_effort": allow_best_effort, **flags}
    return _raise_if_failed(runs.diff(_settings(DiffSettings, given), Path(trace)), strict)


def _settings(kind: type[S], given: Mapping[str, object]) -> S:
    """Checks arguments with the command line's parsers. Variables do not stand in for arguments here."""
    known = {setting.name: setting for setting in declared(kind)}
    texts: dict[str, object] = {}
    for name, value in given.items():
        if name not in known:
            raise TypeError(f"unexpected keyword argument '{name}'{did_you_mean(name, known)}")
        if value is None or (not value and value == known[name].default):
            continue
        if known[name].repeats:
            items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
            texts[name] = [_text(item) for item in items]
        else:
            texts[name] = value if known[name].is_switch else _text(value)
    try:
        settings = build(kind, texts, {})
    except Unverified as error:
        runs.abandon(texts, error)
        raise
    if isinstance(settings, ReplaySettings):
        return runs.configured(settings, settings.config, os.environ)
    return settings


def _text(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _raise_if_failed(result: Result, strict: bool) -> Result:
    __tracebackhide__ = True
    if result.verdict == "unverified":
        raise Unverified(result.report)
    if strict and result.verdict == "diverged":
        raise Diverged(result)
    return result
