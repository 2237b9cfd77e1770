"""The phrases about a difference, a verdict and a whole run, which every form of report shares."""

from dataclasses import replace
from datetime import UTC, datetime

from samewire.model import alphabets
from samewire.model.phrases import plural, shared_start, shortened, some
from samewire.model.results import EXIT_CODES, Change, Difference, Result, Step, Strictness, ValuePair
from samewire.model.tags import Tag, tags_in
from samewire.reports import commands
from samewire.rules.headings import START_UP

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

Row = tuple[str, str]  # a short name, and what stands beside it

_SECRETS = {"digits": "a number", "token": "a token", alphabets.MASKED: "a masked value", alphabets.WORDS: "a phrase"}
_WIDTH = 160  # of a value
_PAIR_WIDTH = 60  # of a value in a list of pairs
_PAIRS = 12  # how many of them a report in text lists


def title(difference: Difference) -> str:
    return difference.title.upper() or ("REFUSED" if difference.refused else TITLES[difference.change])


def steps_of(result: Result, found: Difference | ValuePair) -> list[int]:
    """Returns the steps that show a difference, with 0 for start-up, which the judge files under step 1."""
    if START_UP not in found.labels:
        return found.steps
    return [0, *(number for number in found.steps if result.steps[number - 1].label in found.labels)]


def listed_steps(result: Result) -> list[tuple[Step, list[Difference]]]:
    """Returns each step with its differences. If start-up wrote rows or differs, it comes first, as step 0."""
    by_step = result.differences_by_step()
    listed = [(step, by_step[step.number]) for step in result.steps]
    at_start_up = [each for each in by_step[1] if START_UP in each.labels]
    if at_start_up:
        first, own = result.steps[0], [each for each in by_step[1] if 1 in steps_of(result, each)]
        if not own:
            first = replace(first, outcome="skipped" if first.live_seconds is None else "identical")
        return [(Step(0, START_UP, "divergent"), at_start_up), (first, own), *listed[1:]]
    return [(Step(0, START_UP), []), *listed] if result.writes and 0 in result.writes.by_step else listed


def excerpts(old: str, new: str, width: int = _WIDTH) -> tuple[str, str]:
    """Shortens two values alike. A long one keeps its type, and is cut around the first point of difference."""
    lead = width // 4
    start = shared_start(old, new) - lead if old != new else 0
    if start < lead or max(len(old), len(new)) <= width:
        return shortened(old, width), shortened(new, width)
    kind = old[:12].partition(" ")[0]
    return f"{kind} ...{shortened(old[start:], width)}", f"{kind} ...{shortened(new[start:], width)}"


def subject(labels: list[str]) -> str:
    """Names the first endpoint or tool, and counts the others."""
    return some(labels, limit=1)


def extent(result: Result, difference: Difference) -> str:
    """Says where a difference shows, as in `37 of 412 steps, first at step 88 (capture.jsonl:90)`."""
    source = f" ({result.capture}:{difference.line})" if difference.line else ""
    if START_UP in difference.labels:
        later = steps(steps_of(result, difference)[1:])
        return f"before the first step{later and ', and at '}{later}"
    if len(difference.steps) == 1:
        return f"step {difference.steps[0]}{source}"
    first = f", first at step {min(difference.steps)}" if difference.steps else ""
    return f"{len(difference.steps):,} of {plural(len(result.steps), 'step')}{first}{source}"


def steps(numbers: list[int] | tuple[int, ...]) -> str:
    """Names a few steps, as in `step 4` or `steps 4, 9, 12 and 30 more`."""
    if not numbers:
        return ""
    return f"step {numbers[0]}" if len(numbers) == 1 else f"steps {some(numbers, limit=3)}"


def _pair_rows(result: Result, difference: Difference) -> list[Row]:
    """Lists the distinct pairs of values, if there are several.

    Where they are too many, the commonest and the rarest stay, since a regression can hide among either.
    """
    pairs = difference.pairs
    if len(pairs) < 2:
        return []
    lines = []
    for pair in pairs:
        lines.append(_pair_line(difference, pair))
        if len(pairs) <= _PAIRS // 2 and (rerun := commands.rerun(result, pair)) != commands.rerun(result, difference):
            lines.append(f"  rerun  {rerun}")
    if len(lines) > _PAIRS:
        left_out = f"... {plural(len(lines) - _PAIRS, 'more pair')}; --html and --json list them"
        lines = [*lines[: _PAIRS // 2], left_out, *lines[-_PAIRS // 2 :]]
    if difference.unlisted:
        lines.append(unlisted(difference))
    return [("pairs", lines[0]), *[("", line) for line in lines[1:]]]


def times(found: ValuePair) -> str:
    """Says how often a pair of values was seen, as in `3 steps`."""
    return START_UP if found.labels == [START_UP] else plural(len(found.steps), "step")


def _pair_line(difference: Difference, pair: ValuePair) -> str:
    spare = max(_PAIR_WIDTH - min(len(pair.recorded), len(pair.candidate)), 0)  # what a short value leaves to the other
    old, new = excerpts(pair.recorded, pair.candidate, _PAIR_WIDTH + spare)
    where = subject(pair.labels) if len(difference.labels) > 1 else ""
    first = f"first at step {pair.steps[0]}" if pair.steps[:1] > difference.steps[:1] else ""
    parts = [pair.id, f"{times(pair):>9}", f"{old} -> {new}", pair.note, where, first]
    return "  ".join(part for part in parts if part)


def unlisted(difference: Difference) -> str:
    return f"... and {plural(difference.unlisted, 'occurrence')} with yet other values"


def notes(result: Result, difference: Difference) -> list[Row]:
    """Returns what else there is to say about a difference."""
    blocked, has_cause = difference.blocked, difference.error or difference.is_grave
    is_more = difference.change == "added" and difference.kind == "Other changes"
    rows = [
        ("harm", "breaking: no mere new field or header" if result.allows_additions and is_more else ""),
        ("probe", difference.probe),
        ("error", difference.error if len(difference.pairs) < 2 else ""),
        ("values", difference.pairs[0].note if len(difference.pairs) == 1 and not has_cause else ""),
        ("secret", _secret_change(difference)),
        ("rows" if difference.is_in_rows else "items", some(difference.items)),
        ("also in", some(difference.labels[1:])),
        ("also at", some(difference.effects)),
        ("blocks", f"{steps(blocked)}: not sent, for want of a value from this answer" if blocked else ""),
        ("rule", difference.rule),
        ("shown", _shown(difference)),
        *[("hint", hint) for hint in difference.hints],
        ("rerun", commands.rerun(result, difference)),
    ]
    return [(name, note) for name, note in rows if note]


def _shown(difference: Difference) -> str:
    """Says in how many of its runs each build showed a difference, if it was confirmed."""
    if not (shown := difference.shown):
        return ""
    new, old = plural(shown.new_runs, "run"), plural(shown.old_runs, "run")
    counts = f"in {shown.new} of {new} of the new build, and {shown.old} of {old} of the old"
    return f"intermittent: {counts}" if difference.is_intermittent else counts


def _secret_change(difference: Difference) -> str:
    """Describes the first secret that took another kind or length, if any. The values show only its tag."""
    recorded, live = tags_in(difference.recorded), tags_in(difference.candidate)
    if len(recorded) != len(live):
        return ""
    for old, new in zip(recorded, live, strict=True):
        if not old.alphabet or not new.alphabet or old.resembles(new):
            continue
        if old.has_other_prefix(new):
            return f"its value is hidden; its prefix was {old.prefix or 'none'}, and is now {new.prefix or 'none'}"
        if old.has_become_a_pattern(new):
            return "its value is hidden; it was random, and now repeats itself, as all zeros do"
        if _described(old) != _described(new):
            return f"its value is hidden; it was {_described(old)}, and is now {_described(new)}"
    return ""


def _described(tag: Tag) -> str:
    """Writes, say, `a token of about 32 characters`. A tag does not tell a password's exact length."""
    return f"{_SECRETS[alphabets.class_of(tag.alphabet)]} of about {plural(tag.length, 'character')}"


def rows(result: Result, difference: Difference) -> list[Row]:
    """Returns all that a report in text says under the two values of a difference."""
    found = [*_pair_rows(result, difference), *notes(result, difference)]
    if difference.remedy and difference.id:
        command = commands.accept(result, difference.id)
        found.append(("accept", command) if command else ("id", difference.id))
    return found


def cut_short(result: Result) -> str:
    """Says how far a run went, if `--until` cut it short."""
    return f"only up to step {result.until:,} of {len(result.steps):,} (--until)" if result.until else ""


def verdict(result: Result) -> str:
    """Returns the verdict with all that qualifies it."""
    text = f"{result.verdict}, {cut_short(result)}" if result.until else result.verdict
    return f"{text}: {result.reason}" if result.reason else text


def dates(result: Result) -> str:
    """Says when the capture was recorded and when it was replayed, as far as that is known."""
    known = {"replayed": result.replayed_at, "recorded": result.recorded_at}
    moments = {what: datetime.fromtimestamp(seconds, UTC) for what, seconds in known.items() if seconds > 0}
    return ", ".join(f"{what} {moment:%Y-%m-%d %H:%M} UTC" for what, moment in moments.items())


def circumstances(result: Result) -> dict[str, str]:
    """Counts the probes, names the builds from git, and says where the time went, the largest share first."""
    commits = [f"{which} {commit[:7]}" for which, commit in zip(("old", "new"), result.commits, strict=True) if commit]
    shares = sorted(result.seconds.items(), key=lambda share: -share[1])
    listed = ", ".join(f"{what} {seconds:.1f}" for what, seconds in shares if seconds >= 0.05)
    time = listed and f"{sum(result.seconds.values()):.1f} s ({listed})"
    return {"Probes": _probes(result), "Commits": ", ".join(commits), "Time": time}


def _probes(result: Result) -> str:
    """Counts the probes. Without any, a pass says if it has tested no refusal."""
    if count := sum(bool(step.probe) for step in result.steps):
        return f"{count:,} of the steps, which are numbered with them"
    if result.old_runs and not (result.old_runs.refusals or result.old_runs.probe_notes or EXIT_CODES[result.verdict]):
        return "none, so no refusal was tested; `compare --probe` tries requests that the old build refuses"
    return ""


def summary(result: Result) -> list[tuple[str, int]]:
    """Returns the rows of the summary block."""
    counts = [(name, count) for name, count in result.counts().items() if count or name not in ("blocked", "skipped")]
    return [("total", len(result.steps)), *counts]


def reproduction(result: Result) -> str:
    """Says how much of the recorded traffic the old build reproduced, if the run was against an old build."""
    old = result.old_runs
    if old is None:
        return ""
    text = f"{old.reproduced:g}% of the steps were reproduced, in {plural(old.runs, 'run')} of the old build"
    if old.is_cached:
        text += " (from the cache)"
    if result.verdict == "unverified" and not result.target:
        return text
    caveat = "; one run gives no evidence of noise, or of which ids are stored" if old.runs == 1 else ""
    return f"{text}, whose answers stand as recorded{caveat}"


def worth(strictness: Strictness) -> str:
    """Says what share of the recorded values had to be equal, and what became of the others."""
    total = strictness.total
    if not total:
        return ""
    counts = {
        "": strictness.strict,
        "ids and times that were explained": strictness.explained,
        "guessed": strictness.guessed,
        "accepted changes": strictness.accepted,
        "loosened by rules": strictness.loosened,
        "not compared": strictness.uncompared,
    }
    shares = {what: 100 * count // total for what, count in counts.items()}
    for what in sorted(counts, key=lambda what: -(100 * counts[what] % total))[: 100 - sum(shares.values())]:
        shares[what] += 1  # the largest remainders round up, so that the shares make 100
    percents = {what: _percent(shares[what], count, total) for what, count in counts.items()}
    rest = ", ".join(f"{percents[what]} {what}" for what, count in counts.items() if what and count)
    about = "about " if strictness.estimated else ""
    text = f"{percents['']} of {about}{plural(total, 'recorded value')} had to be equal"
    return f"{text} ({rest})" if rest else text


def _percent(share: int, count: int, total: int) -> str:
    """Writes a rounded share, but never as all or nothing."""
    if share == 0 and count:
        return "under 1%"
    return "over 99%" if share == 100 and count < total else f"{share}%"
