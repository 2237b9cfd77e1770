"""The commands that help to write rule files."""

from pathlib import Path

import click

from samewire.cli.flags import FILE
from samewire.exits import say


@click.command()
@click.argument("files", type=FILE, nargs=-1, required=True, metavar="RULES...")
@click.option("--capture", type=FILE, metavar="FILE", help="Also find the rules that match nothing in this capture.")
def check(files: tuple[Path, ...], capture: Path | None) -> None:
    """Say whether rule files are valid."""
    from samewire import rules

    say(rules.check(list(files)))
    if capture:
        from samewire import advice

        say(advice.check_against(capture, files))


@click.command()
def schema() -> None:
    """Print the JSON Schema of rule files, for an editor."""
    import json

    from samewire import rules

    say(json.dumps(rules.schema(), indent=2))


COMMANDS = [check, schema]
