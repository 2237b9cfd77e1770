"""The text report. It opens with the index, and always ends with the verdict and the summary block."""

from collections import Counter
from itertools import groupby, islice

from samewire.model.phrases import plural, shortened, some, visible
from samewire.model.results import EXIT_CODES, Difference, Result
from samewire.reports import commands, overview, wording
from samewire.reports.sections import Section, sections

_DIFFERENCES = 100  # beyond these, a terminal is the wrong place to read them
_ROWS = 20
_INDEX_ROWS = 8  # under each of its headings
_FEW = 2  # differences, which need no index but its first line
_WIDEST = 200  # characters of a cell
_WIDEST_PADDED = 40  # a longer cell does not widen its whole column


def text(result: Result) -> str:
    if result.verdict == "unverified" and not result.steps:
        return visible(wording.verdict(result))
    most = _DIFFERENCES if len(result.differences) <= _DIFFERENCES else _ROWS // 2  # no endpoint crowds out the others
    shown = [each for _, group in groupby(result.differences, lambda each: each.labels) for each in islice(group, most)]
    blocks = [describe(result, difference) for difference in shown[:_DIFFERENCES]]
    if hidden := len(result.differences) - len(blocks):
        blocks.append([f"... and {plural(hidden, 'more difference')}; --html and --json hold them all"])
    ending = [*facts(result), f"Verdict: {wording.verdict(result)}", f"Replay summary for {result.capture}:"]
    blocks += [*findings(result), ending + [f"  {name:<11}{count}" for name, count in wording.summary(result)]]
    return joined([index(result), *blocks])


def joined(blocks: list[list[str]]) -> str:
    return "\n\n".join("\n".join(map(visible, block)) for block in blocks if block)


def index(result: Result) -> list[str]:
    """Returns the lines of the index. Endpoints that show the same differences share a row."""
    lines = [f"Found: {overview.headline(result)}"] if result.differences else []
    for kind, by_label in overview.index(result).items() if len(result.differences) > _FEW else ():
        labels: dict[tuple[str, ...], list[str]] = {}
        for label, found in by_label.items():
            places = tuple(f"{shortened(each.place or each.change, _WIDEST_PADDED)} ({each.number})" for each in found)
            labels.setdefault(places, []).append(label)
        rows = [(wording.subject(names), some(places, limit=4)) for places, names in labels.items()]
        lines += table(Section(kind, (), rows), _INDEX_ROWS)
    return lines


def describe(result: Result, difference: Difference) -> list[str]:
    """Returns the lines for one difference, not yet made visible."""
    head = [
        f"{difference.number}. {wording.title(difference)}",
        wording.subject(difference.labels),
        difference.place,
        wording.extent(result, difference),
    ]
    old, new = wording.excerpts(difference.recorded, difference.candidate)
    rows = [("recorded", old), ("candidate", new), *wording.rows(result, difference)]
    return ["  ".join(part for part in head if part), *[f"  {name:<11}{value}" for name, value in rows if value]]


def findings(result: Result) -> list[list[str]]:
    """Returns the blocks of lines that follow the differences, not yet made visible."""
    blocks = [table(section) for section in sections(result)]
    if result.warnings:
        blocks.append([f"warning: {warning}" for warning in result.warnings])
    if result.differences and (where := commands.where_to_run(result)):
        blocks.append([f"Commands: {where}"])
    if learn := commands.learn(result):
        blocks.append(["If this was the unchanged build, the differences are noise:", f"  {learn}"])
    return blocks


def facts(result: Result) -> list[str]:
    """Returns the lines about the run as a whole that stand before the verdict."""
    known = {
        "Compared": wording.reproduction(result),
        "Checked": wording.worth(result.strictness),
        "Statuses": _unsuccessful(result),
        "Date": wording.dates(result),
        **wording.circumstances(result),
        "Trace": result.trace,
    }
    return [f"{name}: {fact}" for name, fact in known.items() if fact]


def _unsuccessful(result: Result) -> str:
    """Counts the statuses of a pass in which half of the answers are no success, since that has tested little."""
    counts = sum(overview.statuses(result).values(), Counter[int]())
    successes = sum(count for status, count in counts.items() if overview.is_success(status))
    return "" if EXIT_CODES[result.verdict] or 2 * successes > counts.total() else overview.counted(counts)


def table(section: Section, most: int = _ROWS) -> list[str]:
    rows = [[shortened(cell, _WIDEST) for cell in row] for row in section.rows[:most]]
    widths = [
        max(len(cell) if len(cell) <= _WIDEST_PADDED else 0 for cell in cells) for cells in zip(*rows, strict=True)
    ]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if len(section.rows) > most:
        lines.append(f"... and {len(section.rows) - most:,} more; --html and --json list them")
    return [f"{section.title}:", *[f"  {line}" for line in (*lines, *section.notes)]]
