"""Draws the result from a finished ledger."""

from dataclasses import dataclass

from samewire.judge.plan import Plan
from samewire.judge.terms import Terms
from samewire.judge.verdict.hints import refused_stand_in
from samewire.judge.verdict.ledger import Ledger
from samewire.model.phrases import plural
from samewire.model.results import Result, Verdict
from samewire.rules import Rules


@dataclass
class Tally:
    """Counts that say how much a replay tested."""

    answers: int = 0  # responses of the candidate
    compared: int = 0  # identical steps whose answers were compared
    uncompared: int = 0  # identical steps for which the recording has no answer
    recorded_refusals: int = 0
    retries: int = 0  # answers with status 429 that were waited out


def conclude(
    capture: str, escapes: list[str], ledger: Ledger, tally: Tally, plan: Plan, rules: Rules, terms: Terms
) -> Result:
    verdict, reason = _verdict(capture, escapes, ledger, tally, plan, terms)
    result = Result(verdict, capture, reason, target=terms.target, steps=ledger.steps, overlapped=plan.overlapped)
    result.differences = ledger.differences(rules)
    result.explained, result.guesses = ledger.forgiven.reasons, ledger.forgiven.guesses()
    result.rules = ledger.forgiven.rule_uses(rules)
    result.strictness = ledger.values.strictness(ledger.steps)
    result.until = terms.until if terms.until < len(ledger.steps) else 0
    result.warnings = _warnings(result, escapes, tally, terms) + ledger.values.warnings()
    if ledger.forgiven.unlisted_guesses:
        result.warnings.append(f"{ledger.forgiven.unlisted_guesses:,} more guesses are at places that are not listed")
    return result


def _verdict(
    capture: str, escapes: list[str], ledger: Ledger, tally: Tally, plan: Plan, terms: Terms
) -> tuple[Verdict, str]:
    first = ledger.first_to_fail
    if first is None:
        # An unstable step is compared, and then counts as skipped.
        if not tally.compared or all(step.outcome == "skipped" for step in ledger.steps):
            return "unverified", f"{capture}: no step was compared"
        return "best-effort" if escapes else "verified", ""
    if not tally.answers:
        return "unverified", f"the candidate at {terms.target} answered no request"
    if first.stand_ins and first.live_refusal and not first.recorded_refusal:
        return "unverified", refused_stand_in(first, plan)
    return "diverged", ""


def _warnings(result: Result, escapes: list[str], tally: Tally, terms: Terms) -> list[str]:
    warnings, half = [], len(result.steps) / 2
    if escapes:
        warnings.append(f"the capture is best-effort: {'; '.join(escapes[:5])}")
    if tally.recorded_refusals > half:
        warnings.append("most recorded answers are refusals, so little was tested")
    if result.counts()["skipped"] > half and not terms.until:
        warnings.append("most steps were skipped")
    noted = [step for step in result.steps if step.note]
    if dependants := [step for step in noted if step.outcome == "skipped"]:
        first = dependants[0]
        warnings.append(f"{len(dependants)} steps were skipped for want of a value; step {first.number}: {first.note}")
    if streams := [step for step in noted if step.outcome != "skipped"]:
        first = streams[0]
        warnings.append(f"only a part of {plural(len(streams), 'stream')} was sent; step {first.number}: {first.note}")
    if tally.uncompared:
        warnings.append(f"{tally.uncompared} steps were sent but not compared: the recording has no answer")
    if tally.retries:
        warnings.append(f"{tally.retries} answers with status 429 were waited out")
    return warnings
