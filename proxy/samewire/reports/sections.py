"""The tables that follow the differences. Every form of report shows each table that `sections` lists."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from samewire.events.rows import MAX_ROWS
from samewire.model.needs import export_line
from samewire.model.phrases import plural, some
from samewire.model.results import Coverage, Guess, Result
from samewire.reports import wording

_TABLES = 8  # names in one sentence; the JSON report has them all


class Section(NamedTuple):
    title: str
    columns: tuple[str, ...]  # their names, which only the page shows
    rows: Sequence[tuple[str, ...]]
    notes: tuple[str, ...] = ()  # sentences under the table


def sections(result: Result) -> list[Section]:
    """Returns the tables that have something to say, in the order in which they are shown."""
    found = [
        _drifted(result),
        *_of_old_runs(result),
        _probes(result),
        *_forgiven(result),
        _guesses(result),
        *[_untried(coverage) for coverage in result.coverage],
        *_of_rows(result),
        *_of_speed(result),
        *([_missing(result)] if result.missing else []),
    ]
    return [section for section in found if section.rows or section.notes]


def _drifted(result: Result) -> Section:
    """Lists each endpoint or tool with a step that failed, the worst first."""
    steps = [step for step, _ in wording.listed_steps(result)]
    totals = Counter(step.label for step in steps)
    failed = Counter(step.label for step in steps if step.outcome in wording.FAILED)
    rows = [(label, f"{count:,} of {plural(totals[label], 'step')}") for label, count in failed.most_common()]
    return Section("Drifted", ("Endpoint or tool", "Failed"), rows)


def _missing(result: Result) -> Section:
    rows = [(need.variables, need.whose()) for need in result.missing]
    notes = ("Fill in the values that the build accepts, and run again:", export_line(result.missing[:20]))
    return Section("Secrets that were not set, in steps that failed", ("Variable", "Secret"), rows, notes)


def _of_old_runs(result: Result) -> list[Section]:
    """Returns the tables that say what the runs of the old build showed."""
    old = result.old_runs
    if old is None:
        return []

    def rows(steps: dict[int, str]) -> list[tuple[str, ...]]:
        known = ((number, why) for number, why in sorted(steps.items()) if 0 < number <= len(result.steps))
        return [(f"step {number}", result.steps[number - 1].label, why) for number, why in known]

    columns = ("Step", "Endpoint or tool", "What happened")
    causes = (f"The likely cause of the first is {'; or else '.join(old.causes)}.",) if old.causes else ()
    noise = [
        (line.heading, f"{line.selector or 'whole call'}: {', '.join(line.verbs)}", line.comment) for line in old.noise
    ]
    return [
        Section("Steps that the old build did not reproduce", columns, rows(old.lost), causes),
        Section("Unstable in the old build, and judged only in part", columns, rows(old.unstable)),
        Section("Noise in the old build", ("Heading", "Inferred rule", "For example"), noise),
    ]


def probe_counts(result: Result) -> dict[str, Counter[str]]:
    """Returns how many probes of each kind were judged, by endpoint."""
    counts: dict[str, Counter[str]] = {}
    for step in result.steps:
        if step.probe and step.outcome not in ("skipped", "blocked"):
            counts.setdefault(step.label, Counter())[step.probe_kind] += 1
    return counts


def _probes(result: Result) -> Section:
    counts = probe_counts(result).items()
    rows = [(label, ", ".join(f"{kind} {count}" for kind, count in sorted(kinds.items()))) for label, kinds in counts]
    notes = result.old_runs.probe_notes if result.old_runs else ()
    return Section("Probes", ("Endpoint or tool", "Kinds"), rows, notes)


def _forgiven(result: Result) -> list[Section]:
    explained = [(what, f"{count:,}") for what, count in result.explained.most_common() if count]
    rules = sorted((rule for rule in result.rules if rule.uses), key=lambda rule: rule.shipped)
    used = [(rule.source, rule.heading, rule.text, wording.steps(rule.steps), rule.example) for rule in rules]
    unused = [(rule.source, rule.heading, rule.text) for rule in result.unused_rules()]
    return [
        Section("Explained without a rule", ("What differed", "How often"), explained),
        Section("Forgiven by rules", ("Line", "Heading", "Rule", "Steps", "For example"), used),
        Section("Rules that forgave nothing", ("Line", "Heading", "Rule"), unused),
    ]


def _guesses(result: Result) -> Section:
    """Lists each place once, with all the endpoints at which it was guessed."""
    by_place: defaultdict[tuple[str, str, str], list[Guess]] = defaultdict(list)
    for guess in result.guesses:
        by_place[guess.place, guess.kind, guess.check].append(guess)
    rows = []
    for (place, kind, check), guesses in by_place.items():
        steps = wording.steps(sorted({step for guess in guesses for step in guess.steps}))
        rows.append((place, kind, steps, check, ", ".join(guess.label for guess in guesses)))
    notes = (
        "These values passed on their looks alone, or are secrets that could not be compared.",
        "`samewire compare` checks them against the old build, with no rule.",
    )
    columns = ("Place", "Taken for", "Steps", "To check it", "Endpoints and tools")
    return Section("Guesses", columns, rows, notes if rows else ())


def _untried(coverage: Coverage) -> Section:
    tried = f"The replay tried {coverage.total - len(coverage.untried):,} of {coverage.total:,}."
    rows = [(name,) for name in coverage.untried]
    return Section(f"Never tried, of {coverage.source}", ("Operation",), rows, (tried,))


def _of_rows(result: Result) -> list[Section]:
    """Says what `--state` has watched, so that a reader knows what a pass is worth."""
    writes = result.writes
    if writes is None:
        return []
    notes = [f"Watched {plural(len(writes.tables), 'table')}: {some(writes.tables, _TABLES) or 'none'}."]
    if writes.is_compared:
        notes.append(f"Compared {plural(writes.compared, 'change')} to rows.")
    else:
        notes.append(
            "No row was compared, since the capture holds none. `samewire compare` takes them from the old build."
        )
    if writes.unwritten:
        notes.append(f"No step wrote: {some(writes.unwritten, _TABLES)}.")
    if writes.summed:
        tables = some(writes.summed, _TABLES)
        notes.append(f"Compared by count and digest, where a step changed more than {MAX_ROWS:,} rows: {tables}.")
    return [
        Section("New in the database, which fails nothing", ("What",), [(each,) for each in writes.added]),
        Section("Rows", (), [], tuple(notes)),
    ]


def _of_speed(result: Result) -> list[Section]:
    busier, slower = [], []
    for growth in result.query_growth:
        busier.append((growth.label, f"{growth.recorded:,} -> {growth.live:,} over {plural(growth.steps, 'step')}"))
    for each in result.slowdowns:
        medians = f"median {each.recorded_seconds * 1000:,.1f} ms -> {each.live_seconds * 1000:,.1f} ms"
        slower.append((each.label, f"{medians} over {plural(each.samples, 'step')}"))
    return [
        Section("More statements", ("Endpoint or tool", "Statements"), busier),
        Section("Slower", ("Endpoint or tool", "Time"), slower, timing_caveats(result) if slower else ()),
    ]


def timing_caveats(result: Result) -> tuple[str, ...]:
    """Says why the timings of the two runs may not be comparable."""
    causes = {
        "the capture was recorded on another machine": result.elsewhere,
        "recorded steps ran at the same time, and replay sends one at a time": result.overlapped,
    }
    return tuple(f"Timings are not comparable: {cause}." for cause, holds in causes.items() if holds)
