"""`--script FILE`: ordinary mitmproxy scripts, which can change each request and supply credentials.

A plain function runs in the caller's thread, where it may block, as to log in, and where a signal can end it. A
coroutine is awaited on the replay's loop. A script changes requests only: an answer is judged as the candidate gave it.
The message of a script's exception is never shown: the script holds live secrets, and may quote one.
"""

import inspect
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from samewire.events import Request, Response
from samewire.model.errors import Unverified

if TYPE_CHECKING:
    from mitmproxy.http import HTTPFlow

InCaller = Callable[[Callable[[], object]], Awaitable[object]]


@dataclass(frozen=True)
class ScriptNeed:
    """What a script's `secret` hook is told of a credential that the capture never issued. All fields are public."""

    target: str  # the candidate's URL
    step: int  # the first that used it in the recording
    place: str  # such as `cookie sid` or `header authorization`
    variable: str  # the environment variable that could supply it instead
    claims: dict[str, Any] | None  # if it is a JWT


class Hook(NamedTuple):
    """One function of a script, such as `request`."""

    path: Path
    name: str
    function: Callable[..., Any]

    def call(self, *arguments: object) -> object:
        with _blaming(self.path, f"in {self.name}()"):
            return self.function(*arguments)

    def error(self, what: str) -> Unverified:
        return Unverified(f"{self.path}: {self.name}() {what}")


class Scripts:
    def __init__(self, paths: Sequence[Path], in_caller: InCaller) -> None:
        """Loads the scripts. This runs their code, so it belongs in the caller's thread."""
        self._in_caller = in_caller
        options: Any = _mitmproxy_options() if paths else None
        self._scripts = [(path, _load(path)) for path in paths]
        for hook in self._hooks("load"):
            hook.call(_OptionLoader(options))
        for hook in self._hooks("configure"):
            hook.call(options.keys())
        self._on_request = self._hooks("requestheaders", "request")
        self._on_response = self._hooks("responseheaders", "response")
        self._on_secret = self._hooks("secret")
        self._flows: dict[int, HTTPFlow] = {}  # by exchange, until the response is shown
        self.warnings: list[str] = []

    @property
    def watch_traffic(self) -> bool:
        return bool(self._on_request or self._on_response)

    async def announce(self, name: str) -> None:
        """Calls a hook that takes no argument: `running` or `done`."""
        for hook in self._hooks(name):
            await self._call(hook)

    async def secret(self, need: ScriptNeed) -> str | None:
        """Returns the first value that a script has for a credential."""
        for hook in self._on_secret:
            value = await self._call(hook, need)
            if isinstance(value, str) and value:
                return value
            if value is not None:
                kind = "an empty text" if value == "" else type(value).__name__
                raise hook.error(f"returned {kind} for {need.variable}; it must return the credential as text, or None")
        return None

    async def edit(self, request: Request) -> Request:
        """Returns the request as the scripts leave it."""
        from samewire.replayer import script_flows  # mitmproxy is slow to import

        flow, result = script_flows.flow_of(request), request
        for hook in self._on_request:
            await self._call(hook, flow)
            if flow.response or flow.error:
                raise hook.error(f"answered or killed {request.label}; to leave a step out, write a `skip` rule")
            with _blaming(hook.path, "by leaving a request that cannot be sent"):
                result = script_flows.edited(request, flow)
        if self._on_response:
            self._flows[request.exchange] = flow
        return result

    async def show(self, response: Response) -> None:
        """Lets the scripts read a response, as for a token that later requests need. Of a stream they see the head."""
        flow = self._flows.pop(response.exchange, None)
        if flow is None:
            return
        from samewire.replayer import script_flows

        flow.response = script_flows.response_of(response)
        for hook in self._on_response:
            before = flow.response.get_state() if flow.response else None
            await self._call(hook, flow)
            warning = f"{hook.path}: {hook.name}() changed an answer, but answers are judged as the candidate gave them"
            if (flow.response and flow.response.get_state()) != before and warning not in self.warnings:
                self.warnings.append(warning)

    def _hooks(self, *names: str) -> list[Hook]:
        return [hook for name in names for path, module in self._scripts for hook in _hooks_of(path, module, name)]

    async def _call(self, hook: Hook, *arguments: object) -> object:
        result = await self._in_caller(partial(hook.call, *arguments))
        if inspect.isawaitable(result):
            with _blaming(hook.path, f"in {hook.name}()"):
                return await result
        return result


def _load(path: Path) -> ModuleType:
    """Runs a script's code as mitmproxy does, so that it can import the files beside it."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise Unverified(f"{path}: cannot read the script: {error.strerror}") from None
    module, folder = ModuleType(f"__samewire_script__.{path.stem}"), str(path.absolute().parent)
    module.__file__ = str(path.absolute())
    sys.modules[module.__name__] = module  # a dataclass in the script needs this
    sys.path.insert(0, folder)
    try:
        with _blaming(path, "while it was loaded"):
            exec(compile(source, module.__file__, "exec", dont_inherit=True), module.__dict__)
    finally:
        with suppress(ValueError):  # the script may have changed the list
            sys.path.remove(folder)
    return module


def _hooks_of(path: Path, addon: object, name: str) -> Iterator[Hook]:
    """Yields a script's own function of that name, then those of the objects in its `addons`."""
    with _blaming(path, "while it was loaded"):
        function, children = getattr(addon, name, None), list(getattr(addon, "addons", ()))
    if callable(function):
        yield Hook(path, name, function)
    for child in children:
        yield from _hooks_of(path, child, name)


class _OptionLoader:
    """What a script's `load` hook is given. Under mitmdump, `--set` gives its options their values."""

    def __init__(self, options: Any) -> None:
        self._options = options

    def add_option(self, name: str, typespec: type, default: object, help: str, choices: Any = None) -> None:
        if name not in self._options or self._options.default(name) != default:  # an earlier run may have added it
            self._options.add_option(name, typespec, default, help, choices)
        self._options.process_deferred()

    def add_command(self, path: str, func: object) -> None:
        """Does nothing, since a replay has no console to run a command from."""


def _mitmproxy_options() -> Any:
    """Returns `ctx.options`, which scripts read. Outside mitmdump it is made here."""
    from mitmproxy import ctx

    if not hasattr(ctx, "options"):
        from mitmproxy import log, options

        ctx.options, ctx.log = options.Options(), log.Log(None)
    return ctx.options


@contextmanager
def _blaming(path: Path, when: str) -> Iterator[None]:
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
