"""What a capture says about its own steps, before any of them is sent. Nothing here depends on a target."""

from samewire.judge.plan.links import Links, link_steps
from samewire.judge.plan.needs import is_credential
from samewire.judge.plan.plan import GAP, Plan, PlannedStep, RecordedCall, make_plan
from samewire.judge.plan.sessions import Session, Sessions, find_sessions

__all__ = [
    "GAP",
    "Links",
    "Plan",
    "PlannedStep",
    "RecordedCall",
    "Session",
    "Sessions",
    "find_sessions",
    "is_credential",
    "link_steps",
    "make_plan",
]
