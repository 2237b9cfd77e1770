"""What a capture says about its own steps, before any of them is sent. Nothing here depends on a target."""

from samewire.judge.plan.links import link_steps
from samewire.judge.plan.plan import Plan, PlannedStep, RecordedCall, make_plan
from samewire.judge.plan.sessions import Sessions, find_sessions

__all__ = ["Plan", "PlannedStep", "RecordedCall", "Sessions", "find_sessions", "link_steps", "make_plan"]
