"""Calls mitmproxy's hooks with less work. A request fires eight, and mitmproxy asks every addon anew about each."""

import inspect
from collections.abc import Callable
from typing import Any

from mitmproxy import exceptions
from mitmproxy.addonmanager import AddonManager, safecall, traverse
from mitmproxy.hooks import Hook
from mitmproxy.master import Master


class FixedAddons(AddonManager):
    """Remembers which functions serve each hook. Add every addon before the proxy starts."""

    def __init__(self, master: Master) -> None:
        super().__init__(master)  # type: ignore[no-untyped-call]
        self._functions: dict[str, list[Callable[..., Any]]] = {}

    async def trigger_event(self, event: Hook) -> None:
        if "scriptloader" in self.lookup:  # scripts come and go
            await super().trigger_event(event)
            return
        if event.name not in self._functions:
            found = (getattr(addon, event.name, None) for addon in traverse(self.chain))
            self._functions[event.name] = [function for function in found if callable(function)]
        for function in self._functions[event.name]:
            try:
                with safecall():
                    result = function(*event.args())
                    if result is not None and inspect.isawaitable(result):
                        await result
            except exceptions.AddonHalt:
                return
