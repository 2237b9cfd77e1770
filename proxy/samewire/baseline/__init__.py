"""A baseline: a capture of a build's answers, with the evidence that more runs of that build gave about them.

`evidence` says what a baseline knows. `writing` is the one way from traces and captures to another capture, so that
`compare`, `promote`, `slice` and `import` all pass that on.
"""

from samewire.baseline.evidence import Evidence, InferredRule, Instability, step_id
from samewire.baseline.writing import (
    joined_header,
    save_as_trace_of,
    save_with_evidence,
    write_capture,
    write_from_trace,
)

__all__ = [
    "Evidence",
    "InferredRule",
    "Instability",
    "joined_header",
    "save_as_trace_of",
    "save_with_evidence",
    "step_id",
    "write_capture",
    "write_from_trace",
]
