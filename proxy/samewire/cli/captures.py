"""The commands that read and make captures."""

import os
from pathlib import Path

import click

from samewire.cli.flags import FILE, out_flag
from samewire.exits import say


@click.command()
@click.argument("capture", type=FILE)
@click.option("--step", type=click.IntRange(1), metavar="N", help="Show this step in full.")
def inspect(capture: Path, step: int | None) -> None:
    """Show what is in a capture, and what replay will need."""
    from samewire import reports

    say(reports.inspect(capture, step))


@click.command("import")
@click.argument("files", type=FILE, nargs=-1, required=True, metavar="FILE...")
@click.option("--redact", type=FILE, multiple=True, metavar="FILE", help="More redaction rules. Repeatable.")
@out_flag("The capture to write.")
def import_(files: tuple[Path, ...], redact: tuple[Path, ...], out: Path) -> None:
    """Make a capture from HAR, mitmproxy flows or a log.

    A FILE may also be a capture, to redact it again. Several files are merged by time.
    """
    from samewire import importers

    say(importers.import_files(files, out, list(redact), os.environ))


@click.command("slice")
@click.argument("capture", type=FILE)
@click.option("--session", type=click.IntRange(1), multiple=True, metavar="N", help="Keep this session. Repeatable.")
@click.option("--step", type=click.IntRange(1), multiple=True, metavar="N", help="Keep this step. Repeatable.")
@click.option("--filter", default="", metavar="EXPRESSION", help="Keep only steps that match this mitmproxy filter.")
@click.option("--shard", default="", metavar="I/N", help="Keep only part I of N, which splits no linked steps.")
@out_flag("The capture to write.")
def slice_(capture: Path, session: tuple[int, ...], step: tuple[int, ...], filter: str, shard: str, out: Path) -> None:
    """Cut steps out of a capture, with all that they need."""
    if not (session or step or filter or shard):
        raise click.UsageError("Choose steps with --session, --step, --filter or --shard.")
    from samewire.slicing import Choice, Shard, slice_file

    say(slice_file(capture, out, Choice(step, session, filter, Shard.parse(shard) if shard else None)))


COMMANDS = [inspect, slice_, import_]
