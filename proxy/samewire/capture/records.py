"""What a capture holds beside its events. Each run of the recorder is a header, events and gaps, and a footer."""

import hashlib
import socket
import time
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

from samewire.model.text import to_bytes

FORMAT = "samewire"
VERSION = 3  # `migrate` lifts the older ones
FEATURES: frozenset[str] = frozenset()  # additions to this version that a reader must know, or else refuse the file

MAX_TIME = 1e11  # seconds since 1970; a date much later than this cannot be printed
Time = Annotated[float, msgspec.Meta(gt=-MAX_TIME, lt=MAX_TIME)]


def this_machine() -> str:
    """Returns a digest of the host name, which tells machines apart without naming them."""
    return hashlib.sha256(to_bytes(socket.gethostname())).hexdigest()[:12]


@dataclass
class Header:
    """The first line of a run."""

    redaction: list[str] = field(default_factory=list)
    machine: str = field(default_factory=this_machine)
    started: Time = field(default_factory=time.time)
    trace: dict[str, Any] = field(default_factory=dict)  # empty in a capture
    # Where several runs were merged into this one: the origins of the steps of each.
    run_origins: list[list[str]] = field(default_factory=list)
    evidence: dict[str, Any] = field(default_factory=dict)  # in a baseline: see `baseline/evidence.py`
    derived: bool = False  # it was made from other files, and not by a recorder


class Gap(msgspec.Struct, tag_field="kind", tag="escape"):
    """Says that the run lacks something."""

    reason: str


class Footer(msgspec.Struct, tag_field="kind", tag="footer"):
    """The last line of a run that stopped cleanly."""

    events: int
    filtered: int = 0  # how many requests `--filter` left out
    gaps: dict[str, int] = msgspec.field(default_factory=dict, name="escapes")  # how often each reason occurred
