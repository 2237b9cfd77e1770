"""Turns a capture and a target's answers into a result. The folders follow the way of a step:

- `plan` reads ahead in the capture: its steps, what they send, and how they depend on each other;
- `carrying` keeps what the target has given so far, and rewrites each request with it;
- `pairing` decides which live event stands for which recorded one;
- `comparison` compares such a pair, and proposes bindings;
- `verdict` groups what was found, and draws the result.

The judge has no clock of its own, no environment and no plain secret, and outside `offline` it reads no file. Given the
same capture, trace and rules it gives the same result, which is why `replay` and `diff` agree.
"""

from samewire.judge.judge import Judge
from samewire.judge.plan import Plan, make_plan
from samewire.judge.terms import Terms

__all__ = ["Judge", "Plan", "Terms", "make_plan"]
