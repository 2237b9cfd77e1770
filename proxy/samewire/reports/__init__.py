"""One result in many forms.

A report only reads a `Result`, and judges nothing. Recorded text is never trusted: each form shows it as text, with its
invisible characters spelled out. A form's libraries are imported when that form is asked for.
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from samewire.model.results import Result
from samewire.reports.latency import slowdowns
from samewire.reports.terminal import text

__all__ = ["FORMATS", "inspect", "slowdowns", "text"]


def _lazy(module: str) -> Callable[[Result], str]:
    return lambda result: str(import_module(f"{__name__}.{module}").render(result))


FORMATS = {name: _lazy(f"as_{name}") for name in ("json", "junit", "html", "markdown")}


def inspect(path: Path, step: int | None = None) -> str:
    """What is in a capture and what replay will need, or one step in full."""
    from samewire.reports import inspection

    return inspection.render(path, step)
