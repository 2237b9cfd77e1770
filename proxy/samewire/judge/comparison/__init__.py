"""Compares a recorded event with a live one.

Everything must be equal unless a binding, the clock or a rule explains it. Comparison is pure. It reads a target's
bindings and never changes them: it returns the mismatches, and a proposal of the bindings that it assumed. The caller
adopts the proposal or drops it.
"""

from samewire.judge.comparison.context import Context, Mismatch, Sighting
from samewire.judge.comparison.events import Comparison, compare_events
from samewire.judge.comparison.trees import Comparer

__all__ = ["Comparer", "Comparison", "Context", "Mismatch", "Sighting", "compare_events"]
