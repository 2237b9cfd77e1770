"""The JSON report, for programs. It holds the whole result, and its keys are a public interface."""

import json
from dataclasses import asdict

from samewire.model.results import Result
from samewire.reports import wording


def render(result: Result) -> str:
    document = {
        "verdict": result.verdict,
        "reason": result.reason,
        "capture": result.capture,
        "target": result.target,
        "trace": result.trace,
        "total": len(result.steps),
        **{str(outcome): count for outcome, count in result.counts().items()},
        "steps": [
            {
                "step": step.number,
                "label": step.label,
                "outcome": step.outcome,
                "line": step.line,
                "recorded_seconds": _rounded(step.recorded_seconds),
                "live_seconds": _rounded(step.live_seconds),
            }
            for step in result.steps
        ],
        "differences": [
            {"number": found.number, **asdict(found), "remedy": [line._asdict() for line in found.remedy]}
            for found in result.differences
        ],
        "explained": result.explained,
        "rules": [rule._asdict() for rule in result.rules],
        "slowdowns": [slowdown._asdict() for slowdown in result.slowdowns],
        "timings_comparable": not wording.timing_caveats(result),
        "warnings": result.warnings,
    }
    return json.dumps(document) + "\n"


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 6)
