"""What a replay was told, as far as it bears on the verdict. A trace keeps it in its header."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Terms:
    capture: str  # its digest
    target: str  # the candidate's origin
    origin: str  # the recorded origin that it stands for
    listeners: dict[str, str] = field(default_factory=dict)  # a dependency's origin -> the one that replay listens at
    supplied: list[str] = field(default_factory=list)  # the ids of the secrets that were not stand-ins
    until: int = 0
    pace: float = 0.0
    moved: list[str] = field(default_factory=list)  # where the same daemon was in other runs of the recorder
    folder: str = ""  # where the candidate runs, if the baseline's build ran in a checkout
    same_key: bool = False  # its tags were made with the capture's key, as within one `compare`
    started: bool = False  # the candidate was started for this run alone, so it is no longer at `target`
