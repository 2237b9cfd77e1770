"""The commands that judge a new build against the old one."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from samewire.cli.flags import ReportingCommand, flags, out_flag, settings_of
from samewire.exits import say
from samewire.settings import CompareSettings, DiffSettings, declared

_OF_A_VERDICT = {setting.name for setting in declared(DiffSettings)} - {"rules", "allow_best_effort"}
_NOT_FOR_SHRINK = (*_OF_A_VERDICT, "start", "trace", "until", "min_reproduced", "save_capture")


@click.command(cls=ReportingCommand)
@click.argument("capture", type=click.Path(readable=False), required=False)
@flags(CompareSettings, without=("capture",))
def compare(**given: Any) -> int:
    """Send a capture's requests to the old and the new build, and judge the new against the old."""
    from samewire import gate

    return gate.compare(settings_of(CompareSettings, given))


@click.command()
@click.argument("capture", type=click.Path(readable=False))
@click.option("--step", type=click.IntRange(1), required=True, metavar="N", help="The step at which the builds differ.")
@out_flag("The small capture, of the old build's answers.")
@click.option("--budget", type=click.IntRange(2), default=100, metavar="RUNS", help="The most runs of a build (100).")
@flags(CompareSettings, without=_NOT_FOR_SHRINK)
def shrink(step: int, out: Path, budget: int, **given: Any) -> None:
    """Find the few steps of a capture that show a difference between two builds."""
    from samewire.builds import Goal
    from samewire.runs import comparing

    settings = settings_of(CompareSettings, given)
    goal = Goal(step, out, budget, settings.save_rules)
    say(comparing.shrink(settings, os.environ, goal, lambda text: say(f"samewire: {text}", sys.stderr)))


COMMANDS = [compare, shrink]
