"""Walks a capture against a candidate: what a peer sent is sent again, and what the daemon sent is awaited.

- `replay` is the way in. Each run has a `loop_thread` of its own, and `candidate` starts and stops its build.
- The `scheduler` decides when each event goes out, with `pacing` and `read_ahead`, by a `clock`.
- A `target` makes each final request, with `credentials`, `scripts` and `computing`. It passes each live event through
  the vault to the trace and the judge.
- `transports` reach the candidate. `listeners` stand in for its dependencies, and `calls` picks their answers.
"""

from samewire.replayer.replay import Replay

__all__ = ["Replay"]
