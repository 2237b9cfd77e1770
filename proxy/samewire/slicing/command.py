"""Runs `samewire slice`."""

from pathlib import Path

from samewire.model.phrases import plural, ranges
from samewire.slicing.choosing import Choice, chosen_steps
from samewire.slicing.slicer import Slicer


def slice_file(capture: Path, out: Path, choice: Choice) -> str:
    """Writes the chosen steps and all that they need, and returns what to tell the user."""
    slicer = Slicer(capture)
    chosen = chosen_steps(slicer, choice)
    kept = slicer.links.with_needs(chosen)
    slicer.write(kept, out)
    lines = [f"Wrote {out}: {len(kept):,} of the {plural(slicer.plan.steps, 'step')} of {capture}, numbered from 1."]
    lines.append(f"Chosen: {ranges(sorted(chosen))}")
    if needed := kept - chosen:
        lines.append(f"Needed by those: {ranges(sorted(needed))}")
    if unsure := sum(
        not kept.issuperset(steps) and not kept.isdisjoint(steps) for steps in slicer.links.callers.values()
    ):
        lines.append(
            f"Kept {plural(unsure, 'call')} of the daemon that may belong to an overlapping step which was left out; "
            "replay would report such a call as missing."
        )
    if slicer.reader.escapes:
        lines.append("It is best-effort, like the capture: replay needs --allow-best-effort.")
    return "\n".join(lines)
