"""How a setting is declared as a field of a dataclass, and how its text becomes a value."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, TypeVar

from samewire.model.errors import Unverified


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of each command's settings."""

    prefix: ClassVar[str]  # of the names of its mitmproxy options


S = TypeVar("S", bound=Settings)


class Setting(NamedTuple):
    """Describes one field of a `Settings` class."""

    metavar: str  # what stands for the value in `--help`; empty for a switch
    parse: Callable[[str], Any]
    help: str
    variable: str = ""  # the environment variable that gives it, if the flag does not
    native: bool = False  # under mitmdump, one of mitmproxy's own options does this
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


def declared(kind: type[Settings]) -> Iterator[Setting]:
    """Yields the description of each field, in order."""
    for each in fields(kind):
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
    return kind(**values)


def _parse(described: Setting, text: Any, name: str) -> Any:
    try:
        if described.repeats:
            return tuple(described.parse(item) for item in text if item)
        return described.parse(text)
    except ValueError as error:
        raise Unverified(f"{name} must be {error}") from None
