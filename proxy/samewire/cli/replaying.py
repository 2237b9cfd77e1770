"""The commands that give a verdict."""

from pathlib import Path
from typing import Any

import click

from samewire.cli.flags import FILE, ReportingCommand, flags, settings_of
from samewire.settings import DiffSettings, ReplaySettings


@click.command(cls=ReportingCommand)
@click.argument("capture", type=click.Path(readable=False), required=False)
@flags(ReplaySettings, without=("capture",))
def replay(**given: Any) -> int:
    """Replay a capture to a candidate, and judge its answers."""
    from samewire import gate

    return gate.replay(settings_of(ReplaySettings, given))


@click.command(cls=ReportingCommand)
@click.argument("capture", type=click.Path(readable=False))
@click.argument("trace", type=FILE)
@flags(DiffSettings, without=("capture",))
def diff(trace: Path, **given: Any) -> int:
    """Judge the trace of an earlier replay again, offline."""
    from samewire import gate, runs

    return gate.announce(runs.diff(settings_of(DiffSettings, given), trace))


COMMANDS = [replay, diff]
