"""Walks a capture against a candidate: what a peer sent is sent again, and what the daemon sent is awaited.

- `replay` is the way in. Each `run` opens and closes all that it needs, on a `loop_thread` of its own.
- The `scheduler` decides when each event goes out, with `pacing` and `read_ahead`, by a `clock`.
- A `target` holds what belongs to one candidate. It makes the final request, with `credentials`, `cookies`, `scripts`
  and `computing`. As an `observer` it passes each live event to the trace and the judge.
- `transports` reach the candidate. `listeners` stand in for its dependencies, and `calls` picks their answers.
"""

from samewire.replayer.replay import Replay

__all__ = ["Replay"]
