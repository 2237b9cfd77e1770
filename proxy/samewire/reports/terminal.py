"""The text report. It opens with the first difference, and always ends with the verdict and the summary block."""

from samewire.model.results import Difference, Result
from samewire.reports import wording
from samewire.reports.wording import plural, visible

_DIFFERENCES = 100  # beyond these, a terminal is the wrong place to read them
_ROWS = 20


def text(result: Result) -> str:
    if result.verdict == "unverified" and not result.steps:
        return visible(wording.verdict(result))
    hidden = len(result.differences) - _DIFFERENCES
    blocks = [
        *[describe(result, difference) for difference in result.differences[:_DIFFERENCES]],
        [f"... and {plural(hidden, 'more difference')}; --html and --json hold them all"] * (hidden > 0),
        *findings(result),
        [
            *[f"Trace: {result.trace}"] * bool(result.trace),
            f"Verdict: {wording.verdict(result)}",
            f"Replay summary for {result.capture}:",
            *[f"  {name:<11}{count}" for name, count in wording.summary(result)],
        ],
    ]
    return "\n\n".join("\n".join(map(visible, block)) for block in blocks if block)


def describe(result: Result, difference: Difference) -> list[str]:
    """The lines for one difference, not yet made visible."""
    title = f"{difference.number}. {wording.TITLES[difference.change]}"
    head = [title, wording.subject(difference), difference.place, wording.extent(result, difference)]
    old, new = wording.excerpts(difference)
    rows = [("recorded", old), ("candidate", new), *wording.notes(result, difference)]
    return ["  ".join(filter(None, head)), *[f"  {name:<11}{value}" for name, value in rows if value]]


def findings(result: Result) -> list[list[str]]:
    """The blocks of lines that follow the differences, not yet made visible. Some are empty."""
    drifted = [f"{label}  {count:,} of {plural(total, 'step')}" for label, count, total in wording.drifted(result)]
    slower = [f"{slowdown.label}  {wording.slower(slowdown)}" for slowdown in result.slowdowns]
    return [
        _section("Drifted", drifted),
        _section("Explained", [f"{count:>6,}  {what}" for count, what in wording.explanations(result)]),
        _section("Rules that forgave nothing", [f"{rule.source}  {rule.text}" for rule in result.unused_rules()]),
        _section("Slower", slower) + [f"  {caveat}" for caveat in wording.timing_caveats(result) if slower],
        [f"warning: {warning}" for warning in result.warnings],
        [line for case, command in wording.next_commands(result) for line in (f"{case}:", f"  {command}")],
    ]


def _section(title: str, rows: list[str]) -> list[str]:
    more = [f"... and {len(rows) - _ROWS:,} more"] * (len(rows) > _ROWS)
    return [f"{title}:", *[f"  {row}" for row in rows[:_ROWS] + more]] if rows else []
