"""Runs the measures and prints a row for each figure. Exits 1 if one misses its bound."""

import os
import platform
import sys
import time
from importlib.metadata import version

import click

from benchmarks import builds, grpc_calls, jobs, measures, scaling, slices, state, stdio
from benchmarks.rig import rig

MEASURES = {
    "record": measures.record,
    "replay": measures.replay,
    "long": measures.long,
    "diff": measures.diff,
    "jobs": jobs.jobs,
    "start": measures.start,
    "large": measures.large,
    "slices": slices.measure,
    "compare": builds.measure,
    "cache": builds.cached,
    "state": state.measure,
    "stdio": stdio.stdio,
    "grpc": grpc_calls.grpc_calls,
    **scaling.MEASURES,
}
ROW = "{:<46} {:>9}  {:<12} {:<5} {}"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--scale", default=1.0, help="Multiplies every size. Bounds hold at 1.")
@click.option("--rounds", default=3, type=click.IntRange(1), help="How often the two sides alternate.")
@click.option("--keep", is_flag=True, help="Keep the captures and traces, to profile with.")
def main(names: tuple[str, ...], scale: float, rounds: int, keep: bool) -> None:
    """Runs the named measures, or all."""
    began, missed = time.monotonic(), False
    print(f"Python {platform.python_version()}, mitmproxy {version('mitmproxy')}, {os.cpu_count()} cores\n")
    with rig(scale, rounds, keep) as bench:
        print(ROW.format("Measure", "Figure", "Must reach", "", "From"))
        for name in names or MEASURES:
            for row in MEASURES[name](bench):
                mark = "" if not row.bound else "pass" if row.passes else "MISS"
                print(ROW.format(row.title, f"{row.figure:.2f}{row.unit}", row.bound, mark, row.detail), flush=True)
                missed |= not row.passes
    print(f"\n{time.monotonic() - began:.0f} s" + f"; files are in {bench.folder}" * keep)
    sys.exit(missed)


main()
