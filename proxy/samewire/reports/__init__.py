"""Shows one result in many forms.

A report reads a `Result`, and judges nothing. `wording` has the phrases about a difference and `sections` the tables
that follow the differences, so that all forms say the same. Recorded text is never trusted: each form shows it as text,
with its invisible characters spelled out. A form's libraries are imported when that form is asked for.
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from samewire.model.results import Result
from samewire.reports.latency import slowdowns
from samewire.reports.terminal import text
from samewire.settings import REPORTS

__all__ = ["FORMATS", "inspect", "slowdowns", "text"]


def _renderer(module: str) -> Callable[[Result], str]:
    return lambda result: str(import_module(f"{__name__}.{module}").render(result))


FORMATS = {name: _renderer(f"as_{name}") for name in REPORTS}


def inspect(path: Path, step: int | None = None) -> str:
    """Says what is in a capture and what replay will need, or shows one step in full."""
    from samewire.reports import inspection

    return inspection.render(path, step)
