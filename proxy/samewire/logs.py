"""Log lines on stderr, for a person or as JSON. Nothing global is configured: samewire may be a guest in a process.

No traceback is ever rendered, since its message and its local variables can hold a secret.
"""

import sys
from contextlib import suppress

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor

Logger = FilteringBoundLogger


class _Stderr:
    """Writes to whatever stderr is at that moment. A closed pipe or a full disk there stops nothing."""

    def info(self, line: str) -> None:
        with suppress(OSError, ValueError):
            sys.stderr.write(line + "\n")
            sys.stderr.flush()

    debug = warning = error = critical = info


def _text(_: object, level: str, entry: EventDict) -> str:
    prefix = "samewire:" if level == "info" else f"samewire: {level}:"
    return " ".join([prefix, entry.pop("event"), *(f"{name}={value}" for name, value in entry.items())])


def get(format: str = "text") -> Logger:
    """Makes a logger that writes `text` or `json`."""
    as_json: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.JSONRenderer(),
    ]
    logger: Logger = structlog.wrap_logger(
        _Stderr(),
        processors=as_json if format == "json" else [_text],
        wrapper_class=structlog.make_filtering_bound_logger(0),
        context_class=dict,
    ).bind()
    return logger
