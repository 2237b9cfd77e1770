"""Calls the hooks of the scripts of one run.

A plain function runs in the caller's thread, where it may block, as to log in, and where a signal can end it. A
coroutine is awaited on the replay's loop. A script changes requests only: an answer is judged as the candidate gave it.
"""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from samewire.events import Request, Response
from samewire.replayer.scripts.loading import Hook, OptionLoader, Script, blaming, mitmproxy_options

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


class Scripts:
    def __init__(self, paths: Sequence[Path], in_caller: InCaller) -> None:
        """Loads the scripts. This runs their code, so it belongs in the caller's thread."""
        self._in_caller = in_caller
        options: Any = mitmproxy_options() if paths else None
        self._scripts = [Script(path) for path in paths]
        for hook in self._hooks("load"):
            hook.call(OptionLoader(options))
        for hook in self._hooks("configure"):
            hook.call(options.keys())
        self._on_request = self._hooks("requestheaders", "request")
        self._on_response = self._hooks("responseheaders", "response")
        self._on_secret = self._hooks("secret")
        self._flows: dict[int, HTTPFlow] = {}  # by exchange, until the response is shown
        self.warnings: list[str] = []

    @property
    def see_requests(self) -> bool:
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
        from samewire.replayer.scripts import flows  # mitmproxy is slow to import

        flow, result = flows.flow_of(request), request
        for hook in self._on_request:
            await self._call(hook, flow)
            if flow.response or flow.error:
                raise hook.error(f"answered or killed {request.label}; to leave a step out, write a `skip` rule")
            with blaming(hook.path, "by leaving a request that cannot be sent"):
                result = flows.edited(request, flow)
        if self._on_response:
            self._flows[request.exchange] = flow
        return result

    async def show(self, response: Response) -> None:
        """Lets the scripts read a response, as for a token that later requests need. Of a stream they see the head."""
        flow = self._flows.pop(response.exchange, None)
        if flow is None:
            return
        from samewire.replayer.scripts import flows

        flow.response = flows.response_of(response)
        for hook in self._on_response:
            before = flow.response.get_state() if flow.response else None
            await self._call(hook, flow)
            warning = f"{hook.path}: {hook.name}() changed an answer, but answers are judged as the candidate gave them"
            if (flow.response and flow.response.get_state()) != before and warning not in self.warnings:
                self.warnings.append(warning)

    def _hooks(self, *names: str) -> list[Hook]:
        return [hook for name in names for script in self._scripts for hook in script.hooks(name)]

    async def _call(self, hook: Hook, *arguments: object) -> object:
        result = await self._in_caller(partial(hook.call, *arguments))
        if inspect.isawaitable(result):
            with blaming(hook.path, f"in {hook.name}()"):
                return await result
        return result
