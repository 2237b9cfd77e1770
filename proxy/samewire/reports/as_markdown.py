"""Markdown that fits a pull-request comment.

Recorded text stands only in code spans and fenced blocks. There it is no markup, link or mention of a person.
"""

import re

from samewire.model.phrases import plural, visible
from samewire.model.results import EXIT_CODES, Difference, Result
from samewire.reports import overview, terminal, wording
from samewire.reports.sections import Section

LIMIT = 65_536  # GitHub's, in characters; counting bytes errs on the safe side
_LINE = 1_000
_SECTION = 3_000
_INDEX = 12_000


def render(result: Result) -> str:
    head = _head(result)
    tail = [_fenced(_first_lines(block, _SECTION)) for block in terminal.findings(result)]
    statuses = [(label, overview.counted(counts)) for label, counts in overview.statuses(result).items()]
    if statuses and not EXIT_CODES[result.verdict]:
        head.append(_fenced(_first_lines(terminal.table(Section("Statuses", (), statuses)), _SECTION)))
    spent = len("\n\n".join(head + tail).encode()) + 200  # and the line that says what was left out
    body: list[str] = []
    for difference in result.differences:
        text = _difference(result, difference)
        spent += len(text.encode()) + 2
        if spent > LIMIT:
            hidden = plural(len(result.differences) - len(body), "more difference")
            body.append(f"... and {hidden}; `--html` and `--json` hold them all.")
            break
        body.append(text)
    return "\n\n".join(head + body + tail) + "\n"


def _head(result: Result) -> list[str]:
    names, counts = zip(*wording.summary(result), strict=True)
    about = [_code(text) for text in (result.capture, result.reason) if text]
    blocks = [
        f"## samewire: {result.verdict}" + (f", {wording.cut_short(result)}" if result.until else ""),
        _fenced(_first_lines(terminal.index(result), _INDEX)) if result.differences else "",
        " ".join([*about, wording.dates(result)]).strip(),
        "\n".join(f"| {' | '.join(map(str, row))} |" for row in (names, ["--:"] * len(names), counts)),
        wording.reproduction(result),
        wording.worth(result.strictness),
        " ".join(f"{name}: {fact}." for name, fact in wording.circumstances(result).items() if fact),
    ]
    return [block for block in blocks if block]


def _difference(result: Result, difference: Difference) -> str:
    where = " ".join(_code(text) for text in (wording.subject(difference.labels), difference.place) if text)
    old, new = wording.excerpts(difference.recorded, difference.candidate)
    rows = [("- recorded", old), ("+ candidate", new), ("  steps", wording.extent(result, difference))]
    rows += [(f"  {name}", note) for name, note in wording.rows(result, difference)]
    block = _fenced([_line(f"{name:<13}{value}") for name, value in rows if value], "diff")
    return f"**{difference.number}. {wording.title(difference)}** {where}\n\n{block}"


def _line(text: str) -> str:
    """Makes a text visible, and cuts it to the bytes that a line may have."""
    data = visible(text).encode()
    return data[:_LINE].decode(errors="ignore") + "..." if len(data) > _LINE else data.decode()


def _first_lines(lines: list[str], size: int) -> list[str]:
    """Returns as many lines as fit in this many bytes."""
    kept: list[str] = []
    for line in map(_line, lines):
        size -= len(line.encode()) + 1
        if size < 0:
            return [*kept, "..."]
        kept.append(line)
    return kept


def _ticks(text: str, least: int) -> str:
    """Returns more backticks than the text has in a row."""
    return "`" * max([least, *[len(run) + 1 for run in re.findall("`+", text)]])


def _code(text: str) -> str:
    text = _line(text)
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"{ticks}{text}{ticks}"


def _fenced(lines: list[str], language: str = "text") -> str:
    text = "\n".join(lines)
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"
