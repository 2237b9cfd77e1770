"""Loads a script as mitmproxy does, and blames it for its errors.

The message of a script's exception is never shown: the script holds live secrets, and may quote one.
"""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from samewire.model.errors import Unverified


class Hook(NamedTuple):
    """One function of a script, such as `request`."""

    path: Path
    name: str
    function: Callable[..., Any]

    def call(self, *arguments: object) -> object:
        with blaming(self.path, f"in {self.name}()"):
            return self.function(*arguments)

    def error(self, what: str) -> Unverified:
        return Unverified(f"{self.path}: {self.name}() {what}")


class Script:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            source = path.read_bytes()
        except OSError as error:
            raise Unverified(f"{path}: cannot read the script: {error.strerror}") from None
        self._module = ModuleType(f"__samewire_script__.{path.stem}")
        self._module.__file__ = str(path.absolute())
        with blaming(path, "while it was loaded"), _importable(self._module, path.absolute().parent):
            exec(compile(source, self._module.__file__, "exec", dont_inherit=True), self._module.__dict__)

    def hooks(self, name: str) -> list[Hook]:
        """Returns the script's own function of that name, then those of the objects in its `addons`."""
        with blaming(self._path, "while it was loaded"):
            functions = [getattr(addon, name, None) for addon in _with_addons(self._module)]
        return [Hook(self._path, name, function) for function in functions if callable(function)]


class OptionLoader:
    """What a script's `load` hook is given. Under mitmdump, `--set` gives its options their values."""

    def __init__(self, options: Any) -> None:
        self._options = options

    def add_option(self, name: str, typespec: type, default: object, help: str, choices: Any = None) -> None:
        if name not in self._options or self._options.default(name) != default:  # an earlier run may have added it
            self._options.add_option(name, typespec, default, help, choices)
        self._options.process_deferred()

    def add_command(self, path: str, func: object) -> None:
        """Does nothing, since a replay has no console to run a command from."""


def mitmproxy_options() -> Any:
    """Returns `ctx.options`, which scripts read. Outside mitmdump it is made here."""
    from mitmproxy import ctx

    if not hasattr(ctx, "options"):
        from mitmproxy import log, options

        ctx.options, ctx.log = options.Options(), log.Log(None)
    return ctx.options


@contextmanager
def blaming(path: Path, when: str) -> Iterator[None]:
    """Turns an exception into `Unverified`, with the last line of the script that it passed through."""
    try:
        yield
    except (Exception, SystemExit) as error:
        file = str(path.absolute())
        lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
        if isinstance(error, SyntaxError) and error.filename == file and error.lineno:
            lines.append(error.lineno)
        where = f"{path}:{lines[-1]}" if lines else str(path)
        raise Unverified(f"{where}: the script raised {type(error).__name__} {when}") from None


@contextmanager
def _importable(module: ModuleType, folder: Path) -> Iterator[None]:
    """Lets a script import its neighbours while it loads. A dataclass in it needs the module to be registered."""
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        with suppress(ValueError):  # the script may have changed the list
            sys.path.remove(str(folder))


def _with_addons(addon: object) -> Iterator[object]:
    yield addon
    for child in getattr(addon, "addons", ()):
        yield from _with_addons(child)
