"""What replay has to be told."""

from typing import NamedTuple


class Need(NamedTuple):
    """A credential that a client used and the daemon never issued. Replay sends a stand-in unless it is supplied."""

    variable: str
    where: str  # the place that it first stood in
    label: str  # of that request
