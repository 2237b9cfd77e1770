"""A copy of the data for each run, and the rows that the build writes to it.

`interface.py` says what a kind of store provides, and `sources.py` picks the kind for an address.
"""

from samewire.state.interface import Change, Copy, Schema, Source
from samewire.state.sources import opened

__all__ = ["Change", "Copy", "Schema", "Source", "opened"]
