"""The raw material that `learn` writes rules from."""

from dataclasses import dataclass, field
from typing import NamedTuple

from samewire.judge.mismatch import Mismatch
from samewire.judge.surveying import Survey
from samewire.model.places import Place


class Observation(NamedTuple):
    step: int
    exchange: int  # for `Survey.used_after`
    label: str
    mismatch: Mismatch


@dataclass
class Study:
    survey: Survey | None = None
    observations: list[Observation] = field(default_factory=list)  # every difference, ungrouped
    stale: dict[int, str] = field(default_factory=dict)  # exchanges that these rules would send otherwise: the method
    # By label and general place: whether all the ids that the daemon first gave there were equal on both sides.
    steady: dict[tuple[str, Place], bool] = field(default_factory=dict)
