"""The HTML report: one file that loads nothing.

Every value is escaped, and the page's policy lets only its own script run. Steps and exchanges travel as data and are
drawn when they are wanted, so their number hardly matters.
"""

import base64
import hashlib
import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from rapidfuzz.distance import Indel

from samewire.model import phrases
from samewire.model.results import Result, RuleLine
from samewire.reports import commands, overview, sections, wording
from samewire.reports.page import columns, exchanges
from samewire.rules import editor

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("elements.js", "moved.js", "exchange.js", "tables.js", "ticks.js", "keys.js", "report.js")
_WORD = re.compile(r"\w+|.", re.DOTALL)
_SHORTEST_EQUAL_RUN = 4  # characters
_LONGEST_RULE = 20_000  # characters
_MAX_PAIRS = 5_000  # on the whole page; beyond them, a difference lists only its first few
_FEW_PAIRS = 10

Pieces = list[tuple[str, bool]]


def render(result: Result) -> str:
    script = "\n".join(_file(name) for name in _SCRIPTS)
    labels = sorted(
        {step.label for step, _ in wording.listed_steps(result)}.union(*[each.labels for each in result.differences])
    )
    positions = {label: position for position, label in enumerate(labels)}
    shown = exchanges.exchanges(result)
    many_pairs = sum(len(each.pairs) for each in result.differences) > _MAX_PAIRS
    by_label = overview.statuses(result)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_visible
    )
    return environment.from_string(_file("report.html")).render(
        result=result,
        wording=wording,
        phrases=phrases,
        commands=commands,
        overview=overview,
        pairs_at=lambda found, label: [pair for pair in found.pairs if label in pair.labels],
        status_rows=[(label, overview.counted(counts)) for label, counts in by_label.items()],
        unsuccessful=sum(not any(map(overview.is_success, counts)) for counts in by_label.values()),
        tables=sections.sections(result),
        marked=marked,
        rule_lines=_rule_lines,
        positions=positions,
        pair_limit=_FEW_PAIRS if many_pairs else _MAX_PAIRS,
        shown=shown,
        budget=exchanges,
        data=_as_script_data(_data(result, positions, shown)),
        style=Markup(_file("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _file(name: str) -> str:
    return (_PAGE / name).read_text("utf-8")


def _rule_lines(remedy: list[RuleLine]) -> list[str]:
    """Returns no line for a rule that quotes whole bodies, which would make the page as large as they are."""
    if sum(len(verb) for line in remedy for verb in line.verbs) > _LONGEST_RULE:
        return []
    return editor.render(remedy).splitlines()


def _visible(value: object) -> object:
    return phrases.visible(value) if type(value) is str else value


def _data(result: Result, positions: dict[str, int], shown: dict[int, exchanges.ShownStep]) -> dict[str, Any]:
    """Returns what the script draws. A step is a list, because 50,000 objects would repeat their keys."""
    steps = []
    for step, differences in wording.listed_steps(result):
        times = [_milliseconds(seconds) for seconds in (step.started, step.recorded_seconds, step.live_seconds)]
        numbers = [difference.number for difference in differences]
        steps.append([step.number, positions[step.label], step.outcome, *times, numbers])
    sides = (
        {"the recorded side": result.capture, "the candidate's side": result.trace}
        if exchanges.has_answers(result)
        else {}
    )
    return {
        "steps": steps,
        "exchanges": shown,
        "inspect": [(side, phrases.visible(commands.inspect(file))) for side, file in sides.items() if file],
        "accept": [phrases.visible(half) for half in commands.accept(result, "\0").split("'\0'")],  # round the ids
        "beside": _files_beside(result),
        "longestLine": columns.MAX_LINE,
    }


def _files_beside(result: Result) -> list[tuple[str, str, str]]:
    """Returns the files that move with the page: each as commands name it, its full path, and its path from the page.

    Those are the kept ones, and all in the page's folder unless that is the project itself.
    """
    folder = Path(os.path.abspath(result.page)).parent
    is_for_reports = not Path.cwd().is_relative_to(folder)
    found = []
    for file in (result.capture, result.trace, *result.rule_files) if result.page else ():
        path = Path(os.path.abspath(file))
        if folder in path.parents and (is_for_reports or str(Path(file).parent) == result.kept):
            found.append((shlex.quote(file), str(path), str(path.relative_to(folder))))
    return found


def _as_script_data(data: object) -> Markup:
    """Writes JSON that can stand in a script element: without `<`, nothing in it can end that element."""
    return Markup(json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"))


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1000, 1)


def marked(recorded: str, candidate: str) -> tuple[Pieces, Pieces]:
    """Splits both values into pieces, each with whether it has changed."""
    old, new = _WORD.findall(recorded), _WORD.findall(candidate)
    edits = Indel.opcodes(old, new).as_list()
    before: Pieces = []
    after: Pieces = []
    for index, (kind, old_start, old_end, new_start, new_end) in enumerate(edits):
        text = "".join(old[old_start:old_end])
        # A space or a quote that two changes happen to share would only break them into crumbs.
        is_a_crumb = 0 < index < len(edits) - 1 and len(text) < _SHORTEST_EQUAL_RUN
        changed = kind != "equal" or is_a_crumb
        _append(before, text, changed)
        _append(after, "".join(new[new_start:new_end]), changed)
    return before, after


def _append(pieces: Pieces, text: str, changed: bool) -> None:
    if pieces and pieces[-1][1] == changed:
        text = pieces.pop()[0] + text
    pieces.append((text, changed))
