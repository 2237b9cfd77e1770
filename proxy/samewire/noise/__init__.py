"""Infers what varies in an unchanged build: runs go in, and rules and evidence come out. It reads and writes no file.

A run is the `Study` that the judge filled. `inference` is the whole, for `learn` and for `compare`. It asks
`mismatches` what a mismatch may be, and `proposals` for the lines of a rule file. Each line has a `variation`, which
chooses its verbs, with `masks` for text, and `limits` says how far it reaches. `agreement` finds what never varied, and
`drift` what varied only because the data was not reset. `carrying` finds small ids while a run goes on.
"""

from samewire.noise.agreement import evidence_after
from samewire.noise.carrying import CarryFinder
from samewire.noise.inference import Noise, between_old_runs, between_replays_and_recording

__all__ = ["CarryFinder", "Noise", "between_old_runs", "between_replays_and_recording", "evidence_after"]
