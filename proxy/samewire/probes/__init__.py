"""Probes: requests that nobody recorded, each made from a recorded one by a single change.

`parameters` reads and edits the values of a request, `changes` says what to try with them, `choosing` picks the probes
for a baseline, and `placing` puts them between its steps. Nothing here sends: `builds/probing.py` does that.
"""

from samewire.probes.choosing import Probe, choose
from samewire.probes.placing import postpone, write_with_probes

__all__ = ["Probe", "choose", "postpone", "write_with_probes"]
