"""Keeps traffic out of mitmproxy's own log, which quotes malformed lines, pings and the messages of exceptions.

What mitmproxy says about a connection, or with an exception, never reaches its handlers. Chatter is dropped. A warning
is logged by us, cut where quoting can begin, and once a minute at most.
"""

import asyncio
import logging
import re
import time

from samewire.logs import Logger

_OWN_WORDS = re.compile(r"(?:Certificate verify failed: [\w ,-]*|(?<=[a-z]{2})'(?=s )|HTTP/|[\w .,-]){0,200}")
_PERIOD = 60.0  # seconds
_MAX_WARNINGS = 20  # in one period


class LogFilter(logging.Filter):
    """Takes the records that may quote traffic away from mitmproxy's handlers."""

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
