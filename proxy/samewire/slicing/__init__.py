"""Cuts a part out of a capture, together with the steps that it needs. The result is a whole capture."""

from samewire.slicing.choosing import Choice, Shard, slice_file
from samewire.slicing.slicer import Slicer

__all__ = ["Choice", "Shard", "Slicer", "slice_file"]
