"""The JSON report, for programs. It holds the whole result, and its keys are a public interface."""

import json
from datetime import UTC, datetime
from typing import Any

from samewire.model.results import Difference, EndpointPart, Result, Step, ValuePair, Writes
from samewire.reports import commands, overview
from samewire.reports.sections import probe_counts, timing_caveats


def render(result: Result) -> str:
    document: dict[str, Any] = {
        "verdict": result.verdict,
        "reason": result.reason,
        "until": result.until or None,
        "capture": result.capture,
        "target": result.target,
        "trace": result.trace,
        "recorded_at": _date(result.recorded_at),
        "replayed_at": _date(result.replayed_at),
        "total": len(result.steps),
        **{str(outcome): count for outcome, count in result.counts().items()},
        "steps": [_step(step) for step in result.steps],
        "differences": [_difference(result, difference) for difference in result.differences],
        "allows_additions": result.allows_additions,
        "statuses": overview.statuses(result),
        "values": {"total": result.strictness.total, **result.strictness._asdict()},
        "explained": result.explained,
        "rules": [rule._asdict() for rule in result.rules],
        "guesses": [guess._asdict() for guess in result.guesses],
        "coverage": [coverage._asdict() for coverage in result.coverage],
        "slowdowns": [slowdown._asdict() for slowdown in result.slowdowns],
        "rows": _rows(result.writes) if result.writes else None,
        "query_growth": [growth._asdict() for growth in result.query_growth],
        "timings_comparable": not timing_caveats(result),
        "warnings": result.warnings,
    }
    if result.seconds:
        document["seconds"] = {what: round(seconds, 3) for what, seconds in result.seconds.items()}
    if old := result.old_runs:
        document["old_commit"], document["new_commit"] = (commit or None for commit in result.commits)
        document |= {"reproduced": old.reproduced, "old_runs": old.runs, "cached": old.is_cached}
        for name, steps in {"lost": old.lost, "unstable": old.unstable}.items():
            document[name] = [{"step": step, "why": why} for step, why in steps.items()]
        document["noise"] = [line._asdict() for line in old.noise]
        document["probes"] = {"endpoints": probe_counts(result), "notes": old.probe_notes}
    return json.dumps(document) + "\n"


def _rows(writes: Writes) -> dict[str, Any]:
    return {
        "tables": writes.tables,
        "compared": writes.compared if writes.is_compared else None,
        "unwritten": writes.unwritten,
        "summed": writes.summed,
        "added": writes.added,
    }


def _step(step: Step) -> dict[str, Any]:
    return {
        "step": step.number,
        "label": step.label,
        "probe": step.probe,
        "outcome": step.outcome,
        "line": step.line,
        "recorded_status": step.recorded_status or None,
        "live_status": step.live_status or None,
        "recorded_seconds": step.recorded_seconds and round(step.recorded_seconds, 6),
        "live_seconds": step.live_seconds and round(step.live_seconds, 6),
        "recorded_statements": step.recorded_statements,
        "live_statements": step.live_statements,
    }


def _difference(result: Result, difference: Difference) -> dict[str, Any]:
    def fields(found: Difference | ValuePair | EndpointPart) -> dict[str, Any]:
        own = {name: value for name, value in vars(found).items() if name != "lone_items"}
        return {**own, "remedy": [line._asdict() for line in found.remedy], "rerun": commands.rerun(result, found)}

    within = {"pairs": list(map(fields, difference.pairs)), "parts": list(map(fields, difference.parts))}
    runs = {"shown": difference.shown and difference.shown._asdict(), "intermittent": difference.is_intermittent}
    return {"number": difference.number, "kind": difference.kind, **fields(difference), **within, **runs}


def _date(seconds: float) -> str | None:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds") if seconds > 0 else None
