"""Judges a new build against the old one, on the requests of a capture.

1. The capture is replayed to the old build. Its answers become the baseline, a capture of its own.
2. The baseline is replayed to the old build again. What differs is noise, and gets rules. What agrees is evidence.
3. The baseline is replayed to the new build, under those rules. That is a plain replay, so every report, `diff` and
   `accept` work on it as they are.

`runner` starts and ends the builds, `old_side` does the first two steps, and `comparing` is the whole. `shrinking`
repeats it on fewer and fewer steps, and `bisecting` on the commits between two. After a difference, `confirming` runs
both builds again for as long as `doubts` asks. `cache` keeps what the first two steps gave, and `probing` adds probes
to it. `trees` has the builds' folders, which `git` checks out.
"""

from samewire.builds.bisecting import bisect
from samewire.builds.comparing import compare
from samewire.builds.runner import Build, Given, Progress, Runner, builds_of
from samewire.builds.shrinking import Goal, shrink
from samewire.builds.trees import Trees

__all__ = ["Build", "Given", "Goal", "Progress", "Runner", "Trees", "bisect", "builds_of", "compare", "shrink"]
