"""The one result that feeds every report. All text in it comes from redacted events."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Verdict = Literal["verified", "best-effort", "diverged", "unverified"]
Outcome = Literal["identical", "divergent", "errored", "blocked", "skipped"]
OUTCOMES: tuple[Outcome, ...] = ("identical", "divergent", "errored", "blocked", "skipped")
EXIT_CODES: dict[Verdict, int] = {"verified": 0, "best-effort": 0, "diverged": 1, "unverified": 2}

# In the order in which differences of one step are reported: what breaks a client comes before what it can overlook.
Change = Literal["errored", "status", "removed", "type", "changed", "order", "added", "blocked"]
CHANGES: tuple[Change, ...] = ("errored", "status", "removed", "type", "changed", "order", "added", "blocked")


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


class RuleLine(NamedTuple):
    """One line of a rule file, to be written."""

    heading: str
    selector: str  # empty for a rule on the heading itself, such as `any count`
    verbs: tuple[str, ...]
    comment: str = ""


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
    items: list[str] = field(default_factory=list)  # the names of the list items that show it
    rule: str = ""  # the rule that was consulted and did not forgive it
    hints: list[str] = field(default_factory=list)
    remedy: list[RuleLine] = field(default_factory=list)  # rules that accept just this; none if no rule can


class RuleUse(NamedTuple):
    source: str  # file and line
    text: str
    uses: int  # how many differences it forgave
    shipped: bool  # from default.yaml or a preset, where going unused is no fault


class Slowdown(NamedTuple):
    label: str
    samples: int
    recorded_seconds: float  # medians
    live_seconds: float


@dataclass(repr=False)
class Result:
    """A judgement. `verdict`, `steps` and `str(result)` are public."""

    verdict: Verdict
    capture: str
    reason: str = ""  # why the verdict is what it is, where the differences do not say
    target: str = ""
    trace: str = ""
    rule_files: list[str] = field(default_factory=list)
    rerun: list[str] = field(default_factory=list)  # the command that repeats this replay, as words
    steps: list[Step] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    explained: Counter[str] = field(default_factory=Counter)  # by bindings and the clock: what, and how often
    rules: list[RuleUse] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    slowdowns: list[Slowdown] = field(default_factory=list)
    overlapped: bool = False  # whether recorded steps ran at the same time, which replay's do not
    elsewhere: bool = False  # whether the capture was recorded on another machine
    report: str = ""

    def counts(self) -> dict[Outcome, int]:
        found = Counter(step.outcome for step in self.steps)
        return {outcome: found[outcome] for outcome in OUTCOMES}

    def unused_rules(self) -> list[RuleUse]:
        return [rule for rule in self.rules if not rule.uses and not rule.shipped]

    def __str__(self) -> str:
        return self.report

    def __repr__(self) -> str:
        return f"<Result {self.verdict}, {len(self.steps)} steps>"
