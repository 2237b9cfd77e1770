"""Says where a replay went off course, and the likely cause.

A replay is off course from the first step that flips between success and refusal, gets no answer, or cannot be sent.
From there on the candidate may be in another state than the recorded daemon was, so its answers are no noise.
"""

from pathlib import Path

from samewire.capture import Reader
from samewire.events import Request
from samewire.judge.verdict.study import Departure
from samewire.model.needs import how_to_supply

_NOTABLE_PAUSE = 0.25  # seconds


def likely_causes(departure: Departure, capture: Path, pace: float) -> list[str]:
    """Returns what may have made a step of an unchanged build depart from the recording, the likeliest first."""
    causes = []
    if departure.stand_ins:
        causes.append(f"a missing key: the step was sent with a stand-in, so {how_to_supply(departure.stand_ins)}")
    if departure.raced:
        causes.append("a race: in the recording the step overlapped a write")
    seconds, step = _longest_pause(capture, departure.step)
    if seconds >= _NOTABLE_PAUSE and seconds > pace:
        causes.append(f"a dropped pause: the recording waited {seconds:.1f} s before step {step}, which --pace keeps")
    causes.append("another starting state: the service lacks, or already has, something that the step names")
    return causes


def _longest_pause(capture: Path, last_step: int) -> tuple[float, int]:
    """Returns the longest silence before any step up to this one, and the step that followed it."""
    longest, step, latest = (0.0, 0), 0, 0.0
    for event in Reader(capture):
        if isinstance(event, Request) and event.sender == "peer":
            step += 1
            if step > last_step:
                break
            longest = max(longest, (event.time - (latest or event.time), step))
        latest = max(latest, event.time)
    return longest
