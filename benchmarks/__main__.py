"""Runs the measures and prints a row for each figure. Exits 1 if one misses its bound, or cannot be taken."""

import os
import platform
import sys
import time
from importlib.metadata import version

import click

from benchmarks import builds, commits, goreplay, grpc_calls, jobs, measures, scaling, slices, state, stdio
from benchmarks.rig import Rig, Skipped, rig

MEASURES = {
    "record": measures.record,
    "replay": measures.replay,
    "large": measures.large,
    "long": measures.long,
    "jobs": jobs.jobs,
    "start": measures.start,
    "slices": slices.measure,
    "compare": builds.measure,
    "cache": commits.cached,
    "probe": commits.probed,
    "confirm": commits.confirmed,
    "bisect": commits.bisected,
    "import": goreplay.imported,
    "goreplay": goreplay.beside,
    "sqlite": state.sqlite,
    "postgres": state.postgres,
    "stdio": stdio.stdio,
    "grpc": grpc_calls.grpc_calls,
    **scaling.MEASURES,
}
ROW = "{:<54} {:>9}  {:<12} {:<5} {}"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--scale", default=1.0, help="Multiplies every size. Bounds hold at 1.")
@click.option("--rounds", default=3, type=click.IntRange(1), help="How often the two sides alternate.")
@click.option("--keep", is_flag=True, help="Keep the captures and traces, to profile with.")
def main(names: tuple[str, ...], scale: float, rounds: int, keep: bool) -> None:
    """Runs the named measures, or all."""
    seconds, passes = {}, []
    print(f"Python {platform.python_version()}, mitmproxy {version('mitmproxy')}, {os.cpu_count()} cores\n")
    with rig(scale, rounds, keep) as bench:
        print(ROW.format("Measure", "Figure", "Must reach", "", "From"))
        for name in names or MEASURES:
            began = time.monotonic()
            passes.append(_run(name, bench))
            seconds[name] = time.monotonic() - began
    print(f"\n{sum(seconds.values()):.0f} s: " + ", ".join(f"{name} {each:.0f}" for name, each in seconds.items()))
    if keep:
        print(f"The files are in {bench.folder}")
    sys.exit(not all(passes))


def _run(name: str, bench: Rig) -> bool:
    """Prints the rows of one measure, and returns whether all hold. If it fails, the others can still run."""
    passes = True
    try:
        for row in MEASURES[name](bench):
            if isinstance(row, Skipped):
                print(f"{row.title}: skipped. {row.reason}", flush=True)
                continue
            mark = "" if not row.bound else "pass" if row.passes else "MISS"
            print(ROW.format(row.title, f"{row.figure:.2f}{row.unit}", row.bound, mark, row.detail), flush=True)
            passes &= row.passes
    except SystemExit as failure:
        print(f"{name} FAILED: {failure}", flush=True)
        return False
    return passes


main()
