"""Spells out the command that repeats a replay. Reports are published, so credentials in it are left out."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any
from urllib.parse import urlsplit

from samewire.judge import Terms
from samewire.settings import REPORTS, CompareSettings, Dependency, DiffSettings, ReplaySettings
from samewire.settings.declaring import Setting, declared
from samewire.vault.find.formats import with_stars

_NOT_REPEATED = {"capture", "trace", "until", "confdir", "log_format", "fail_on_unused_rules", "openapi", *REPORTS}
_NOT_REPEATED |= {"save_capture", "save_rules", "cache"}  # a rerun is cut short, so it must not replace them
_COMMAND_FLAGS = ("--setup", "--start", "--stop", "--old", "--new")
_DATABASE_PASSWORD = re.compile(r"(://[^/:]*:)[^/?]+(?=@)|(password=)[^&]+")  # it may hold a space, or begin with `$`
_CREDENTIAL = re.compile(
    r"""(?ix)
    ( ://[^/\s:@]*: ) [^/\s]+ (?=@)                  # the password in a URL
    | ( (?:secret|token|passw|key)[\w-]*=            # or after NAME=
      | (?:_pwd|_pass|_pat|_auth|credentials?)=
      | --[\w-]*(?:secret|token|passw|key)[\w-]*\s+  # or after --flag,
      ) (?!["']?\$) (?: "[^"]*" | '[^']*' | \S+ )    # a value that is not a variable
    | ( (?:secret|token|key|cookie):\ +              # the value of a header, up to its closing quote
      | authorization:\ *+(?:\w+\ +)?+ ) [^"'$]+ (?=["'])
    """
)


def replay_command(settings: ReplaySettings, environ: Mapping[str, str]) -> list[str]:
    """Returns the words of the command, with `--target` as its first flag."""
    return _command("replay", ReplaySettings, settings, environ)


def compare_command(settings: CompareSettings, environ: Mapping[str, str]) -> list[str]:
    """Does the same for `compare`."""
    return _command("compare", CompareSettings, settings, environ)


def _command(name: str, kind: type[ReplaySettings], settings: ReplaySettings, environ: Mapping[str, str]) -> list[str]:
    words = ["samewire", name, str(settings.capture)]
    for setting in sorted(declared(kind), key=lambda each: each.name != "target"):
        value = getattr(settings, setting.name)
        is_needed = value != setting.default
        if settings.config and setting.name != "config":  # the file says the rest, and each commit's file its commands
            value, is_needed = settings.given.get(setting.name), setting.name in settings.given
        if is_needed and setting.name not in _NOT_REPEATED:
            words += _flag_words(setting, value)
    for variable, secret in environ.items():
        if variable.startswith("SAMEWIRE_SECRET_") and secret:
            words = [word.replace(secret, f"${variable}") for word in words]
    return [with_stars(word) if flag in _COMMAND_FLAGS else word for flag, word in pairwise(["", *words])]


def command_of_trace(settings: DiffSettings, terms: Terms) -> list[str]:
    """Returns the command that repeats the replay of a trace, as far as its header tells.

    A trace holds no command, script or header, because nothing in a file may get a reader to run code. So there
    is none for a candidate that samewire started.
    """
    if terms.started or not terms.target.startswith(("http://", "https://")):
        return []
    listeners = {url: urlsplit(listener) for url, listener in terms.listeners.items()}
    replayed = ReplaySettings(
        capture=settings.capture,
        rules=settings.rules,
        allow_best_effort=settings.allow_best_effort,
        allow_additions=settings.allow_additions,
        target=terms.target,
        pace=terms.pace,
        dependency=tuple(Dependency(each.hostname or "", each.port or 80, url) for url, each in listeners.items()),
    )
    return replay_command(replayed, {})


def _flag_words(setting: Setting, value: Any) -> list[str]:
    if setting.is_switch:
        return [setting.flag]
    words = []
    for item in value if setting.repeats else [value]:
        if setting.name == "state":
            text = f"{item[0]}=" + _value_text(_DATABASE_PASSWORD.sub(r"\1\2***", item[1]))
        else:
            text = _header_text(*item) if setting.name == "header" else _value_text(item)
        words += [setting.flag, text]
    return words


def _value_text(value: object) -> str:
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return _CREDENTIAL.sub(r"\1\2\3***", text)


def _header_text(name: str, value: str) -> str:
    """Any header but Host may hold a credential, whatever its name."""
    return f"{name}: {value}" if name.lower() == "host" or not value else f"{name}: ***"
