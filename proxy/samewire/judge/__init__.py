"""Bindings, the clock, alignment, the verdict.

Pure: no clock of its own, no environment, no plain secret, and outside `offline` no I/O. Given the same capture, trace
and rules it gives the same result, which is why `replay` and `diff` agree.
"""

from samewire.judge.judge import Judge
from samewire.judge.surveying import Survey, survey
from samewire.judge.terms import Terms

__all__ = ["Judge", "Survey", "Terms", "survey"]
