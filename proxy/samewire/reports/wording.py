"""The phrases that every form of report shares, so that all of them say the same thing."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence

from samewire.model.results import Change, Difference, Result, Slowdown

TITLES: dict[Change, str] = {
    "errored": "ERRORED",
    "status": "DIFFERENT",
    "removed": "MISSING",
    "type": "DIFFERENT",
    "changed": "DIFFERENT",
    "order": "REORDERED",
    "added": "ADDED",
    "blocked": "BLOCKED",
}
FAILED = ("divergent", "errored", "blocked")

_UNUSUAL = re.compile(r"[^ -~]")
_WIDTH = 160  # of a value
_LEAD = 40  # how much stands before the first point of difference


def visible(text: str) -> str:
    """The text on one line, with an escape for each character that would not show, or that a terminal would obey."""
    return text if text.isprintable() else _UNUSUAL.sub(lambda found: _spelled(found[0]), text)


def _spelled(character: str) -> str:
    if character.isprintable():
        return character
    if "\udc80" <= character <= "\udcff":  # a byte that was not valid text
        return f"\\x{ord(character) - 0xDC00:02x}"
    return ascii(character)[1:-1]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[object], limit: int = 5) -> str:
    """`a, b and 3 more`."""
    return ", ".join(map(str, names[:limit])) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def shared(old: Sequence[str], new: Sequence[str]) -> int:
    """The length of what both begin with."""
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def excerpts(difference: Difference) -> tuple[str, str]:
    """Both values. Long ones keep their type, and are cut around the first point of difference."""
    old, new = difference.recorded, difference.candidate
    start = shared(old, new) - _LEAD if old != new else 0
    if start < _LEAD or max(len(old), len(new)) <= _WIDTH:
        start = 0
    kind = f"{old[:12].partition(' ')[0]} ..." if start else ""
    old, new = (kind + value[start : start + _WIDTH] + "..." * (len(value) > start + _WIDTH) for value in (old, new))
    return old, new


def subject(difference: Difference) -> str:
    """The endpoint or tool that shows a difference."""
    first, *others = difference.labels or [""]
    return f"{first} and {len(others):,} more" if others else first


def extent(result: Result, difference: Difference) -> str:
    """`37 of 412 steps, first at step 88 (capture.jsonl:90)`."""
    source = f" ({result.capture}:{difference.line})" if difference.line else ""
    if len(difference.steps) == 1:
        return f"step {difference.steps[0]}{source}"
    first = f", first at step {min(difference.steps)}" if difference.steps else ""
    return f"{len(difference.steps):,} of {plural(len(result.steps), 'step')}{first}{source}"


def notes(result: Result, difference: Difference) -> list[tuple[str, str]]:
    """What else there is to say about a difference, each under a short name."""
    found = [
        ("items", some(difference.items)),
        ("also in", some(difference.labels[1:])),
        ("rule", difference.rule),
        *[("hint", hint) for hint in difference.hints],
        ("rerun", _rerun(result, difference)),
    ]
    return [(name, note) for name, note in found if note]


def _rerun(result: Result, difference: Difference) -> str:
    if not result.rerun or not difference.steps:
        return ""
    words = list(result.rerun)
    if "--until" in words:
        del words[words.index("--until") : words.index("--until") + 2]
    return shlex.join([*words, "--until", str(min(difference.steps))])


def next_commands(result: Result) -> list[tuple[str, str]]:
    """What to run next, each with the case in which it is the right thing."""
    if result.verdict != "diverged" or not result.trace or not any(found.remedy for found in result.differences):
        return []
    out = next((name for name in reversed(result.rule_files) if name.endswith((".yaml", ".yml"))), "rules.yaml")
    files = shlex.join([result.capture, result.trace])
    rules = shlex.join([*[word for name in result.rule_files for word in ("--rules", name)], "--out", out])
    # The numbers are left to the reader: a command that accepted them all would be pasted without a look.
    return [
        ("If a difference is intended", f"samewire accept {files} NUMBER... {rules}"),
        ("If this was the unchanged build, they are noise", f"samewire learn {files} {rules}"),
    ]


def drifted(result: Result) -> list[tuple[str, int, int]]:
    """Each endpoint or tool with a step that failed: how many did, and of how many. The worst comes first."""
    totals = Counter(step.label for step in result.steps)
    failed = Counter(step.label for step in result.steps if step.outcome in FAILED)
    return [(label, count, totals[label]) for label, count in failed.most_common()]


def explanations(result: Result) -> list[tuple[int, str]]:
    """What bindings, the clock and each rule explained, and how often."""
    by_rules = [(rule.uses, f"{rule.source}  {rule.text}") for rule in result.rules if rule.uses]
    return [(count, what) for what, count in result.explained.most_common() if count] + by_rules


def slower(slowdown: Slowdown) -> str:
    before, after = slowdown.recorded_seconds * 1000, slowdown.live_seconds * 1000
    return f"median {before:,.1f} ms -> {after:,.1f} ms over {plural(slowdown.samples, 'step')}"


def timing_caveats(result: Result) -> list[str]:
    """Why the two runs' timings may not be comparable."""
    causes = {
        "the capture was recorded on another machine": result.elsewhere,
        "recorded steps ran at the same time, and replay sends one at a time": result.overlapped,
    }
    return [f"Timings are not comparable: {cause}." for cause, holds in causes.items() if holds]


def verdict(result: Result) -> str:
    return f"{result.verdict}: {result.reason}" if result.reason else result.verdict


def summary(result: Result) -> list[tuple[str, int]]:
    """The rows of the summary block."""
    rows = [(name, count) for name, count in result.counts().items() if count or name not in ("blocked", "skipped")]
    return [("total", len(result.steps)), *rows]
