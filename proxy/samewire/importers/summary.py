"""Words what `import` did, what it left out, and what a replay will need."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from samewire.importers.sources import Source
from samewire.judge import Plan
from samewire.model.phrases import plural, some, visible

LISTED = 20  # gaps, and secrets


def summary(paths: Sequence[Path], sources: Sequence[Source], out: Path, plan: Plan, gaps: Sequence[str]) -> str:
    lines = [f"Imported {plural(plan.steps, 'step')} from {some(paths)} into {out}."]
    for source in sources:
        lines += [f"{source.path}: {note}" if len(sources) > 1 else note for note in source.notes]
    lines += [f"Gap, which makes the capture best-effort: {reason}" for reason in gaps[:LISTED]]
    if len(sources) > 1:
        lines += _merge_notes(sources)
    lines += _origin_notes(sources, len(plan.origins))
    if plan.needs:
        lines.append(
            "Clients used credentials that were never issued. Each gets a stand-in unless its variable is set:"
        )
        lines += [f"  {need.variables}  {need.whose()}" for need in plan.needs[:LISTED]]
    lines.append(f"See what is in it: samewire inspect {out}")
    return "\n".join(map(visible, lines))


def _merge_notes(sources: Sequence[Source]) -> Iterator[str]:
    """Yields what the user cannot see in the result of a merge."""
    if len({header.machine for source in sources for header in source.headers}) > 1:
        yield "The files come from several machines: the order of their steps is only as good as those clocks."
    # Rotated files share their recorder's key, and so their tags. Of other recorders' tags, none is in two files.
    with_own_tags = [
        source
        for source in sources
        if source.keyed_tags and all(other is source or not other.keyed_tags & source.keyed_tags for other in sources)
    ]
    if with_own_tags and sum(bool(source.keyed_tags) for source in sources) > 1:
        yield (
            "Each recorder tags a password or a short token under a key of its own, so replay cannot tell whether one "
            f"in {with_own_tags[0].path} is one in another file. If clients use such a secret at several recorders, "
            "give all of them the same SAMEWIRE_SECRET_ variable for it, or keep each client at one recorder."
        )


def _origin_notes(sources: Sequence[Source], origins: int) -> Iterator[str]:
    """Says if replay must be told an origin. It takes one host on another port in each run for the same daemon."""
    runs = [run for source in sources for run in source.origins]
    one_for_each_run = all(len(run) <= 1 for run in runs)
    hosts = {urlsplit(origin).hostname for run in runs for origin in run}
    if origins <= 1 or (one_for_each_run and len(hosts) == 1):
        return
    yield f"There are {origins} origins: replay needs --origin."
    if one_for_each_run:
        yield "If they are replicas of one daemon, record with --keep-host, so that all have the name that clients use."
