"""The HTML report: one file that loads nothing.

Every value is escaped, and the page's policy lets only its own script run. Steps travel as data and are drawn a page
at a time, so their number hardly matters.
"""

import base64
import hashlib
import re
from collections import defaultdict
from difflib import SequenceMatcher
from pathlib import Path

import jinja2
from markupsafe import Markup

from samewire.model.results import Result
from samewire.reports import wording
from samewire.rules import editor

_PAGE = Path(__file__).with_name("page")
_TOKEN = re.compile(r"\w+|.", re.S)
_MAX_ALIGNED = 300  # tokens; aligning takes quadratic time, so a longer change is marked as a whole

Pieces = list[tuple[str, bool]]


def render(result: Result) -> str:
    script, style, template = ((_PAGE / f"report.{kind}").read_text("utf-8") for kind in ("js", "css", "html"))
    labels = {step.label for step in result.steps}.union(*[found.labels for found in result.differences])
    positions = {label: at for at, label in enumerate(sorted(labels))}
    shown = defaultdict(list)
    for difference in result.differences:
        for number in difference.steps:
            shown[number].append(difference.number)
    steps = [
        [step.number, positions[step.label], step.outcome, *map(_milliseconds, timings), shown.get(step.number, [])]
        for step in result.steps
        for timings in [(step.started, step.recorded_seconds, step.live_seconds)]
    ]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    return environment.from_string(template).render(
        result=result,
        wording=wording,
        marked=marked,
        remedy=lambda difference: editor.render(difference.remedy).splitlines(),
        positions=positions,
        steps=steps,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _shown(value: object) -> object:
    return wording.visible(value) if type(value) is str else value


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1000, 1)


def marked(recorded: str, candidate: str) -> tuple[Pieces, Pieces]:
    """Both values in pieces, each with whether the other value lacks it."""
    old, new = _TOKEN.findall(recorded), _TOKEN.findall(candidate)
    head = wording.shared(old, new)
    tail = wording.shared(old[head:][::-1], new[head:][::-1])
    before, after = ("".join(old[:head]), False), ("".join(old[len(old) - tail :]), False)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > _MAX_ALIGNED:
        old, new = ["".join(old)], ["".join(new)]
    edits = SequenceMatcher(None, old, new).get_opcodes()
    return (
        [before, *[("".join(old[start:end]), kind != "equal") for kind, start, end, _, _ in edits], after],
        [before, *[("".join(new[start:end]), kind != "equal") for kind, _, _, start, end in edits], after],
    )
