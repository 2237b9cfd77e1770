"""The one result that feeds every report. All text in it comes from redacted events."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from samewire.model.needs import Need

Verdict = Literal["verified", "best-effort", "diverged", "unverified"]
Outcome = Literal["identical", "divergent", "errored", "blocked", "skipped"]
OUTCOMES: tuple[Outcome, ...] = ("identical", "divergent", "errored", "blocked", "skipped")
EXIT_CODES: dict[Verdict, int] = {"verified": 0, "best-effort": 0, "diverged": 1, "unverified": 2}

# In the order in which differences of one step are reported: what breaks a client comes before what it can overlook.
Change = Literal["errored", "status", "removed", "type", "changed", "order", "added", "blocked"]
CHANGES: tuple[Change, ...] = ("errored", "status", "removed", "type", "changed", "order", "added", "blocked")
Harm = Literal["breaking", "addition"]
# The headings of a report's index, in its order.
Kind = Literal["Refusals, errors and statuses", "Lost or retyped values", "Rows", "Other changes", "Additions"]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(slots=True)
class Step:
    """One request from a client. `number`, `label` and `outcome` are public."""

    number: int
    label: str
    outcome: Outcome = "identical"
    line: int = 0  # in the capture
    started: float = 0.0  # seconds into the replay
    recorded_seconds: float | None = None  # from the request to the answer
    live_seconds: float | None = None
    recorded_statements: int = 0  # that the database got, where those are counted
    live_statements: int = 0
    note: str = ""  # why it was skipped, if no rule or flag says so
    open_until: int = 0  # of a stream: the last step that began before it ended
    id: str = ""  # in a baseline, whose evidence names it so, and in a slice
    probe: str = ""  # if `--probe` made it: what that changed, in words
    probe_kind: str = ""
    recorded_status: int = 0  # of the two responses; 0 if they were not compared
    live_status: int = 0

    @property
    def first_number(self) -> int:
        """Its number in the capture that first held it, which a slice does not change. Rules name it so."""
        number = self.id.rpartition("-")[2]
        return int(number) if number.isdecimal() else self.number


class RuleLine(NamedTuple):
    """One line of a rule file, to be written."""

    heading: str
    selector: str  # empty for a rule on the heading itself, such as `any count`
    verbs: tuple[str, ...]
    comment: str = ""


@dataclass
class ValuePair:
    """One distinct change within a difference: from this recorded value to that value of the candidate."""

    id: str  # the id of its difference, a dot, and its own part
    recorded: str  # with its type, as in `number 19.99`
    candidate: str
    steps: list[int] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    remedy: list[RuleLine] = field(default_factory=list)  # rules that accept just this pair; none if no rule can
    note: str = ""  # what its occurrences have in common, if their values are not all the same


@dataclass
class EndpointPart:
    """All that one endpoint, tool or call shows of a difference."""

    id: str  # the id of its difference, a hyphen, and its own part
    label: str
    steps: list[int] = field(default_factory=list)
    remedy: list[RuleLine] = field(default_factory=list)  # rules that accept just this part; none if no rule can


class Symptom(NamedTuple):
    """One mismatch with a baseline, named so that it is known again in another run."""

    key: str  # a digest of its step, its place and both values
    spot: str  # the same without the candidate's value
    step: int
    label: str
    place: str
    change: Change
    what: str  # such as `becomes 20 from 19`
    may_be_late: bool = False  # it is in a call or a row, which an earlier step may have caused
    is_pinned: bool = False  # the user's `exact` holds there


class Shown(NamedTuple):
    """In how many of its runs each build showed a difference."""

    new: int
    new_runs: int
    old: int
    old_runs: int


@dataclass
class Difference:
    """One kind of change in one place, over all the steps that show it."""

    place: str  # as a rule file selects it; empty for what has no place, such as a timeout or a missing call
    change: Change
    recorded: str  # the first occurrence, with its type: `number 19.99`
    candidate: str
    line: int  # of the first occurrence in the capture
    number: int = 0
    steps: list[int] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # the endpoints, tools and calls that show it
    items: list[str] = field(default_factory=list)  # the names of the list items that show it, or the rows' keys
    rule: str = ""  # the rule that was consulted and did not forgive it
    hints: list[str] = field(default_factory=list)
    remedy: list[RuleLine] = field(default_factory=list)  # rules that accept just this; none if no rule can
    id: str = ""  # unlike the number, it stays the same when other differences come or go
    pairs: list[ValuePair] = field(default_factory=list)  # each distinct pair of values, the commonest first
    parts: list[EndpointPart] = field(default_factory=list)  # one for each of `labels`
    unlisted: int = 0  # how many occurrences have pairs beyond the most that are kept
    blocked: list[int] = field(default_factory=list)  # the steps that were not sent because of it
    effects: list[str] = field(default_factory=list)  # the other places that changed because an error came or went
    error: str = ""  # what that error says
    refused: bool = False  # the recording has a success here, and the candidate gave an error
    title: str = ""  # of a write that only one side made, such as `row no longer inserted`, or of a dropped table
    probe: str = ""  # if only `--probe` shows it: what that changed, in words
    is_grave: bool = False  # a probe that the old build refused now does its work, or the new build fails on one
    lone_items: dict[int, set[int]] = field(default_factory=dict)  # by step, the `item_key` of each lost or added item
    shown: Shown | None = None  # if `compare` ran the builds again to confirm it
    harm: Harm = "breaking"

    @property
    def kind(self) -> Kind:
        if self.harm == "addition":
            return "Additions"
        if self.is_in_rows:
            return "Rows"
        if self.refused or self.is_grave or self.change in ("errored", "status", "blocked"):
            return "Refusals, errors and statuses"
        return "Lost or retyped values" if self.change in ("removed", "type") else "Other changes"

    @property
    def is_intermittent(self) -> bool:
        return self.shown is not None and self.shown.new < self.shown.new_runs

    @property
    def is_in_rows(self) -> bool:
        return self.place.startswith("table ")


class RuleUse(NamedTuple):
    """What one rule did in a run."""

    source: str  # file and line
    text: str
    uses: int  # how many differences it forgave
    shipped: bool  # from default.yaml or a preset, where going unused is no fault
    heading: str = ""
    steps: tuple[int, ...] = ()  # at which it forgave something
    example: str = ""  # the first thing that it forgave


class Guess(NamedTuple):
    """A place at which values were forgiven on their looks alone, or at which secrets could not be compared."""

    label: str
    place: str
    kind: str  # what the values were taken for, such as `ids`
    steps: tuple[int, ...]
    example: str
    check: str  # the rule or command that would check them


class Strictness(NamedTuple):
    """How the recorded values were held against the candidate's. Each value is in one of these counts."""

    strict: int = 0  # it had to be equal
    explained: int = 0  # it differed, as a binding or the clock said that it should
    guessed: int = 0  # see `Guess`
    loosened: int = 0  # a rule would have forgiven other values there
    uncompared: int = 0  # its step was not sent, or got no answer
    accepted: int = 0  # it changed, just as a rule such as `becomes` allows
    estimated: bool = False  # some answers were not counted, but taken to be like others of their endpoint

    @property
    def total(self) -> int:
        return self.strict + self.explained + self.guessed + self.loosened + self.uncompared + self.accepted


class Coverage(NamedTuple):
    """Which operations of a catalogue the replay never sent."""

    source: str  # the catalogue, such as an OpenAPI file
    total: int
    untried: tuple[str, ...]


class Slowdown(NamedTuple):
    """An endpoint or tool that takes longer than it did."""

    label: str
    samples: int
    recorded_seconds: float  # medians
    live_seconds: float


class QueryGrowth(NamedTuple):
    """An endpoint or tool that sends the database more statements than it did, over all its steps."""

    label: str
    steps: int
    recorded: int
    live: int


class RowChange(NamedTuple):
    """What a step did to one row. A row is its values as JSON by column, or None on a side that did not write."""

    table: str
    change: str  # inserted, updated, deleted, or `many` for a count and digests
    key: tuple[str, ...]  # the columns of the primary key
    recorded: dict[str, str] | None
    candidate: dict[str, str] | None
    recorded_before: dict[str, str] | None  # only of an update
    candidate_before: dict[str, str] | None
    columns: tuple[str, ...]  # those that differ
    differs: bool


@dataclass
class Writes:
    """What `--state` has watched."""

    tables: list[str]
    is_compared: bool  # false if the capture holds no rows, as a plain recording does
    added: list[str] = field(default_factory=list)  # what only the candidate has, such as `the column orders.note`
    unwritten: list[str] = field(default_factory=list)  # the tables that no step wrote
    summed: list[str] = field(default_factory=list)  # those in which a step changed too many rows to compare each
    compared: int = 0  # changes to rows
    by_step: dict[int, list[RowChange]] = field(default_factory=dict)  # the first few; start-up is 0
    left_out: Counter[tuple[int, str]] = field(default_factory=Counter)  # how many more, by step and table


@dataclass
class OldRuns:
    """What the runs of the old build showed, in a judgement of a new build against it."""

    runs: int
    reproduced: float  # the percentage of steps in which it succeeded or refused as recorded, and was stable
    lost: dict[int, str]  # the steps in which it departed from the recording or left no body to compare, and how
    unstable: dict[int, str]  # those in which its runs departed from each other
    causes: tuple[str, ...]  # the likely ones for the first lost step
    noise: list[RuleLine] = field(default_factory=list)  # the rules that were inferred
    is_cached: bool = False  # they were runs of an earlier `compare`
    probe_notes: tuple[str, ...] = ()  # under `--probe`: what could not be tried, and why
    refusals: int = 0  # how many requests it refused


@dataclass(repr=False)
class Result:
    """A judgement. `verdict`, `steps` and `str(result)` are public."""

    verdict: Verdict
    capture: str
    reason: str = ""  # why the verdict is what it is, where the differences do not say
    target: str = ""
    trace: str = ""
    temporary: str = ""  # the folder that holds the trace, baseline and inferred rules for which the user named no file
    kept: str = ""  # the folder beside a report to which they were moved
    page: str = ""  # the file of the HTML report
    rule_files: list[str] = field(default_factory=list)
    rerun: list[str] = field(default_factory=list)  # the command that repeats this replay, as words
    steps: list[Step] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    explained: Counter[str] = field(default_factory=Counter)  # by bindings and the clock: what, and how often
    rules: list[RuleUse] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    missing: list[Need] = field(default_factory=list)  # the credentials for want of which steps may have failed
    slowdowns: list[Slowdown] = field(default_factory=list)
    writes: Writes | None = None
    query_growth: list[QueryGrowth] = field(default_factory=list)
    strictness: Strictness = field(default_factory=Strictness)
    guesses: list[Guess] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    until: int = 0  # the step after which `--until` cut the run short, if it did
    recorded_at: float = 0.0  # when the recording began, in seconds since 1970; 0 if unknown
    replayed_at: float = 0.0
    overlapped: bool = False  # whether recorded steps ran at the same time, which replay's do not
    elsewhere: bool = False  # whether the capture was recorded on another machine
    old_runs: OldRuns | None = None
    symptoms: list[Symptom] = field(default_factory=list)  # only against a baseline
    commits: tuple[str, str] = ("", "")  # of the old and the new build, if they came from git
    seconds: dict[str, float] = field(default_factory=dict)  # where the time went, if samewire ran the builds
    has_gaps: bool = False  # whether the capture has
    allows_additions: bool = False  # then they are among the differences, but fail no step
    report: str = ""

    def counts(self) -> dict[Outcome, int]:
        found = Counter(step.outcome for step in self.steps)
        return {outcome: found[outcome] for outcome in OUTCOMES}

    def failing(self) -> list[Difference]:
        return [each for each in self.differences if each.harm == "breaking" or not self.allows_additions]

    def differences_by_step(self) -> defaultdict[int, list[Difference]]:
        """Returns, by a step's number, the differences that it shows and those that blocked it."""
        found = defaultdict(list)
        for difference in self.differences:
            for number in (*difference.steps, *difference.blocked):
                found[number].append(difference)
        return found

    def symptoms_of(self, difference: Difference) -> list[Symptom]:
        steps, kind = set(difference.steps), (difference.place, difference.change)
        return [each for each in self.symptoms if each.step in steps and (each.place, each.change) == kind]

    def unused_rules(self) -> list[RuleUse]:
        """Returns the user's rules that forgave nothing. A line that an alias repeats needs to be used only once."""
        used = {(rule.source, rule.text) for rule in self.rules if rule.uses}
        if self.old_runs:  # ignored messages are not waited for, so such a rule may have kept them out of the baseline
            used |= {(rule.source, rule.text) for rule in self.rules if "ignore messages" in rule.text}
        return [rule for rule in self.rules if not rule.shipped and (rule.source, rule.text) not in used]

    def __str__(self) -> str:
        return self.report

    def __repr__(self) -> str:
        return f"<Result {self.verdict}, {len(self.steps)} steps>"
