"""Markdown that fits a pull-request comment.

Recorded text stands only in code spans and fenced blocks. There it is no markup, link or mention of a person.
"""

import re

from samewire.model.results import Difference, Result
from samewire.reports import terminal, wording

LIMIT = 65_536  # GitHub's, in characters; counting bytes errs on the safe side
_LINE = 1_000
_SECTION = 4_000


def render(result: Result) -> str:
    names, counts = zip(*wording.summary(result), strict=True)
    head = [
        f"## samewire: {result.verdict}",
        " ".join(_code(text) for text in (result.capture, result.reason) if text),
        "\n".join(f"| {' | '.join(map(str, row))} |" for row in (names, ["--:"] * len(names), counts)),
    ]
    tail = [_fenced(_within(block, _SECTION)) for block in terminal.findings(result) if block]
    spent = len("\n\n".join(head + tail).encode()) + 200  # and the line that says what was left out
    body: list[str] = []
    for difference in result.differences:
        text = _difference(result, difference)
        spent += len(text.encode()) + 2
        if spent > LIMIT:
            hidden = wording.plural(len(result.differences) - len(body), "more difference")
            body.append(f"... and {hidden}; `--html` and `--json` hold them all.")
            break
        body.append(text)
    return "\n\n".join(filter(None, head + body + tail)) + "\n"


def _difference(result: Result, difference: Difference) -> str:
    where = " ".join(_code(text) for text in (wording.subject(difference), difference.place) if text)
    old, new = wording.excerpts(difference)
    rows = [("- recorded", old), ("+ candidate", new), ("  steps", wording.extent(result, difference))]
    rows += [(f"  {name}", note) for name, note in wording.notes(result, difference)]
    block = _fenced([_line(f"{name:<13}{value}") for name, value in rows if value], "diff")
    return f"**{difference.number}. {wording.TITLES[difference.change]}** {where}\n\n{block}"


def _line(text: str) -> str:
    data = wording.visible(text).encode()
    return data[:_LINE].decode(errors="ignore") + "..." * (len(data) > _LINE)


def _within(lines: list[str], size: int) -> list[str]:
    kept: list[str] = []
    for line in map(_line, lines):
        size -= len(line.encode()) + 1
        if size < 0:
            return [*kept, "..."]
        kept.append(line)
    return kept


def _ticks(text: str, least: int) -> str:
    """More backticks than the text has in a row."""
    return "`" * max([least, *[len(run) + 1 for run in re.findall("`+", text)]])


def _code(text: str) -> str:
    text = _line(text)
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def _fenced(lines: list[str], language: str = "text") -> str:
    text = "\n".join(lines)
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"
