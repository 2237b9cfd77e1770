"""Shows one result in many forms.

A report reads a `Result`, and judges nothing. `wording` has the phrases about a difference and `sections` the tables
that follow the differences, so that all forms say the same. Recorded text is never trusted: each form shows it as text,
with its invisible characters spelled out.

Each setting that is declared with `report(...)`, such as `junit`, has a module here, `as_junit`, with `render(result)`.
That module, and so its libraries, are imported only when the form is asked for.
"""

from functools import partial
from importlib import import_module

from samewire.model.results import Result
from samewire.reports.inspection import inspect
from samewire.reports.latency import slowdowns
from samewire.reports.terminal import text
from samewire.settings import REPORTS

__all__ = ["FORMATS", "inspect", "slowdowns", "text"]


def _render(form: str, result: Result) -> str:
    return str(import_module(f"{__name__}.as_{form}").render(result))


FORMATS = {form: partial(_render, form) for form in REPORTS}
