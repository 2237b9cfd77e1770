"""How mitmproxy calls its addons, what it checks, and what it logs."""

import asyncio
import inspect
import logging
import re
import time
from collections.abc import Callable
from typing import Any

from mitmproxy import exceptions
from mitmproxy.addonmanager import AddonManager, safecall, traverse
from mitmproxy.hooks import Hook
from mitmproxy.http import MessageData
from mitmproxy.master import Master

from samewire.logs import Logger

# The start of a log message, as far as it is surely mitmproxy's own text.
_OWN_WORDS = re.compile(r"(?:Certificate verify failed: [\w ,-]*|(?<=[a-z]{2})'(?=s )|HTTP/|[\w .,-]){0,200}")
_PERIOD = 60.0  # seconds in which a warning is not repeated
_MAX_WARNINGS = 20  # in one period


def apply() -> None:
    """Spares each message the check of its fields' types, which mitmproxy itself leaves out under `python -O`."""
    MessageData.__post_init__ = lambda _: None  # type: ignore[method-assign]


class FixedAddons(AddonManager):
    """Remembers which functions serve each hook. Add every addon before the proxy starts.

    A request fires eight hooks, and mitmproxy's own manager asks every addon anew about each.
    """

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


class LogFilter(logging.Filter):
    """Keeps traffic out of mitmproxy's log, which quotes malformed lines, pings and the messages of exceptions.

    What mitmproxy says about a connection, or with an exception, never reaches its handlers. If it is a warning, we
    log it, cut where quoting can begin, and once a minute at most.
    """

    def __init__(self, log: Logger) -> None:
        super().__init__()
        self._log = log
        self._warned: set[str] = set()
        self._period_began = time.monotonic()

    def install(self) -> None:
        """Adds the filter for good: mitmproxy still logs after the recorder is done, while it closes connections."""
        logging.getLogger("mitmproxy.proxy.server").setLevel(logging.WARNING)
        for handler in logging.getLogger().handlers:
            handler.addFilter(self)
        if logging.lastResort:  # it prints the records once mitmdump has removed its own handlers
            logging.lastResort.addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.exc_info and not hasattr(record, "client") and record.name != "mitmproxy.master":
            return True
        stopping = record.exc_info and record.exc_info[0] is asyncio.CancelledError  # Python 3.11 logs each connection
        if record.levelno >= logging.WARNING and not stopping:
            self._warn(_without_quotes(record))
        return False

    def _warn(self, message: str) -> None:
        if time.monotonic() - self._period_began > _PERIOD:
            self._warned, self._period_began = set(), time.monotonic()
        if message not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(message)
            self._log.warning(f"mitmproxy: {message}")


def _without_quotes(record: logging.LogRecord) -> str:
    """Returns the start of a message, up to where it may quote traffic, and the type of its exception."""
    words = _OWN_WORDS.match(record.getMessage())
    message = words[0].removesuffix(" b").strip() if words else ""
    if record.exc_info and record.exc_info[0]:
        return f"{message} ({record.exc_info[0].__name__})"
    return message
