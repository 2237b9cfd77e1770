"""The commands that turn a verdict into the next file: rules, or a new baseline."""

from pathlib import Path

import click

from samewire.cli.flags import FILE, out_flag, rules_flag
from samewire.exits import say


@click.command()
@click.argument("capture", type=FILE)
@click.argument("traces", type=FILE, nargs=-1, required=True, metavar="TRACE...")
@rules_flag
@out_flag("The rule file to write, or to add to.")
def learn(capture: Path, traces: tuple[Path, ...], rules: tuple[Path, ...], out: Path) -> None:
    """Write rules for noise, from replays of the unchanged build."""
    from samewire import advice

    say(advice.learn(capture, list(traces), list(rules), out))


@click.command()
@click.argument("capture", type=FILE)
@click.argument("trace", type=FILE)
@click.argument("choices", nargs=-1, required=True, metavar="ID...")
@rules_flag
@out_flag("The rule file to write, or to add to.")
def accept(capture: Path, trace: Path, choices: tuple[str, ...], rules: tuple[Path, ...], out: Path) -> None:
    """Write rules for intended differences.

    An ID is the id of a difference or of one of its pairs, a number in the report, or a range such as 2-5.
    """
    from samewire import advice

    say(advice.accept(capture, trace, choices, list(rules), out))


@click.command()
@click.argument("capture", type=FILE)
@click.argument("trace", type=FILE)
@rules_flag
@out_flag("The new baseline.")
def promote(capture: Path, trace: Path, rules: tuple[Path, ...], out: Path) -> None:
    """Make a verified trace the next baseline."""
    from samewire import advice

    say(advice.promote(capture, trace, list(rules), out))


COMMANDS = [learn, accept, promote]
