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
_AGAIN_AFTER = 60.0  # seconds


class Muffler(logging.Filter):
    """Stays installed after the recorder is done: mitmproxy still logs while it closes the last connections."""

    def __init__(self, log: Logger) -> None:
        super().__init__()
        self._log = log
        self._said: set[str] = set()
        self._since = time.monotonic()
        logging.getLogger("mitmproxy.proxy.server").setLevel(logging.WARNING)
        for handler in logging.getLogger().handlers:
            handler.addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.exc_info and not hasattr(record, "client") and record.name != "mitmproxy.master":
            return True
        stopping = record.exc_info and record.exc_info[0] is asyncio.CancelledError  # Python 3.11 logs each connection
        if record.levelno >= logging.WARNING and not stopping:
            self._say(harmless(record))
        return False

    def _say(self, message: str) -> None:
        if time.monotonic() - self._since > _AGAIN_AFTER:
            self._said, self._since = set(), time.monotonic()
        if message not in self._said and len(self._said) < 20:
            self._said.add(message)
            self._log.warning(f"mitmproxy: {message}")


def harmless(record: logging.LogRecord) -> str:
    words = _OWN_WORDS.match(record.getMessage())
    message = words[0].removesuffix(" b").strip() if words else ""
    return f"{message} ({record.exc_info[0].__name__})" if record.exc_info and record.exc_info[0] else message
