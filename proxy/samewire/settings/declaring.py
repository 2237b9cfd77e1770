"""How a setting is declared as a field of a dataclass, and how a flag, an option or a variable gives it its value."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from samewire.model.errors import Unverified, did_you_mean


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of each command's settings."""

    prefix: ClassVar[str]  # of the names of its mitmproxy options

    # The values that a flag, an option or a variable gave, as against a default or samewire.yaml.
    given: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)


S = TypeVar("S", bound=Settings)


class Setting(NamedTuple):
    """Describes one field of a `Settings` class."""

    metavar: str  # what stands for the value in `--help`; empty for a switch
    parse: Callable[[str], Any]
    help: str
    variable: str = ""  # the environment variable that gives it, if the flag does not
    native: bool = False  # under mitmdump, one of mitmproxy's own options does this
    is_report: bool = False
    name: str = ""
    default: Any = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def is_switch(self) -> bool:
        return not self.metavar

    @property
    def repeats(self) -> bool:
        """Whether it may be given several times, which a default of `()` declares."""
        return isinstance(self.default, tuple) and not self.default


def setting(default: Any, metavar: str, parse: Callable[[str], Any], help: str, **more: Any) -> Any:
    """Declares a field whose flag takes a value. `more` holds other attributes of `Setting`."""
    return field(default=default, metadata={"setting": Setting(metavar, parse, help, **more)})


def switch(help: str, **more: Any) -> Any:
    """Declares a field that is false unless its flag is given."""
    return setting(False, "", bool, help, **more)


def report(help: str) -> Any:
    """Declares the file of a report. For a field named `junit`, `reports/as_junit.py` renders it."""
    return setting(None, "FILE", Path, help, is_report=True)


def declared(kind: type[Settings]) -> Iterator[Setting]:
    """Yields the description of each field, in order."""
    for each in fields(kind):
        if each.metadata:
            yield each.metadata["setting"]._replace(name=each.name, default=each.default)


def build(kind: type[S], given: Mapping[str, Any], environ: Mapping[str, str], *, options: bool = False) -> S:
    """Makes settings from the text that was given for each field, or else from its variable.

    An error names the flag, or with `options` the mitmproxy option.
    """
    values: dict[str, Any] = {}
    for each in declared(kind):
        name = kind.prefix + each.name if options else each.flag
        text = given.get(each.name)
        if not text and environ.get(each.variable):
            name, text = each.variable, environ[each.variable]
            if each.repeats:
                text = text.split(os.pathsep)
        if text:
            values[each.name] = _parse(each, text, name)
    return kind(**values, given=values)


def _parse(described: Setting, text: Any, name: str) -> Any:
    try:
        if described.repeats:
            return tuple(described.parse(item) for item in text if item)
        return described.parse(text)
    except ValueError as error:
        raise Unverified(f"{name} must be {error}") from None


def add_options(loader: Any, kind: type[Settings]) -> None:
    """Declares the mitmproxy options. Numbers are text, because mitmproxy has no float options."""
    for setting in declared(kind):
        if setting.native:
            continue
        name = kind.prefix + setting.name
        if setting.repeats:
            loader.add_option(name, Sequence[str], [], setting.help)
        elif setting.is_switch:
            loader.add_option(name, bool, False, setting.help)
        else:
            loader.add_option(name, str, "", setting.help)


def from_options(options: Any, kind: type[S], environ: Mapping[str, str]) -> S:
    """Makes settings from the options that `add_options` declared."""
    names = {setting.name: kind.prefix + setting.name for setting in declared(kind) if not setting.native}
    mistakes = _apply_deferred(options, names.values(), kind.prefix)
    if mistakes:
        raise Unverified(mistakes[0])
    given = {field: getattr(options, option) for field, option in names.items()}
    return build(kind, given, environ, options=True)


def _apply_deferred(options: Any, ours: Collection[str], prefix: str) -> list[str]:
    """Sets those of our options that were given before they were declared, and returns the mistakes in them.

    Left to itself, mitmproxy ignores a misspelt name, and drops the script on a bad value.
    """
    deferred, mistakes = dict(options.deferred), []
    for name, value in deferred.items():
        options.deferred.clear()
        options.deferred[name] = value  # one at a time: a bad value would keep all the others from being set
        if name in ours:
            try:
                options.process_deferred()
            except Exception:
                expected = "true or false" if options.default(name) is False else "text"
                mistakes.append(f"{name} must be {expected}, given once")
        elif name.replace("-", "_").startswith((prefix, "samewire")):
            mistakes.append(f"unknown option '{name}'{did_you_mean(name, ours)}")
    options.deferred.clear()
    options.deferred.update({name: value for name, value in deferred.items() if name not in ours})  # other addons'
    return mistakes
