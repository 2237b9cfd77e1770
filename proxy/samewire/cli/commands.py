"""The commands: each reads its arguments, calls one part of samewire, and prints what that returns."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from samewire.cli.flags import FILE, F, Judging, flags, settings_of
from samewire.exits import say
from samewire.model.errors import Unverified
from samewire.settings import DiffSettings, RecordSettings, ReplaySettings

rules_flag = click.option(
    "--rules", type=FILE, multiple=True, metavar="FILE", envvar="SAMEWIRE_RULES", help="Rules in force. Repeatable."
)


def out_flag(help: str) -> Callable[[F], F]:
    return click.option("--out", type=FILE, required=True, metavar="FILE", help=help)


def run() -> int:
    try:
        return samewire.main(prog_name="samewire", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "samewire"
        raise Unverified(f"{error.format_message()} (see '{command} --help')") from None
    except SystemExit as error:  # click's shell completion
        if error.code:
            raise
        return 0


class InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="samewire", message="samewire %(version)s")
def samewire() -> None:
    """Does the new build answer real traffic the way the old one did?

    Exit codes: 0 verified, 1 diverged, 2 unverified (no judgement). Start with `samewire demo`.
    """


@samewire.command()
@flags(RecordSettings)
def record(**given: Any) -> None:
    """Record traffic through a proxy, until SIGINT or SIGTERM."""
    settings = settings_of(RecordSettings, given)
    if bool(settings.upstream) == settings.transparent:
        raise click.UsageError("Give either --upstream URL or --transparent.")
    from samewire import recorder

    recorder.run(settings)


@samewire.command(cls=Judging)
@click.argument("capture", type=click.Path(readable=False), required=False)
@flags(ReplaySettings, without="capture")
def replay(**given: Any) -> int:
    """Replay a capture to a candidate, and judge its answers."""
    from samewire import gate

    return gate.replay(settings_of(ReplaySettings, given))


@samewire.command(cls=Judging)
@click.argument("capture", type=click.Path(readable=False))
@click.argument("trace", type=FILE)
@flags(DiffSettings, without="capture")
def diff(trace: Path, **given: Any) -> int:
    """Judge the trace of an earlier replay again, offline."""
    from samewire import gate, runs

    return gate.announce(runs.diff(settings_of(DiffSettings, given), trace))


@samewire.command()
@click.argument("capture", type=FILE)
@click.argument("traces", type=FILE, nargs=-1, required=True, metavar="TRACE...")
@rules_flag
@out_flag("The rule file to write, or to add to.")
def learn(capture: Path, traces: tuple[Path, ...], rules: tuple[Path, ...], out: Path) -> None:
    """Write rules for noise, from replays of the unchanged build."""
    from samewire import advice

    say(advice.learn(capture, list(traces), list(rules), out))


@samewire.command()
@click.argument("capture", type=FILE)
@click.argument("trace", type=FILE)
@click.argument("numbers", type=click.IntRange(1), nargs=-1, required=True, metavar="NUMBER...")
@rules_flag
@out_flag("The rule file to write, or to add to.")
def accept(capture: Path, trace: Path, numbers: tuple[int, ...], rules: tuple[Path, ...], out: Path) -> None:
    """Write rules for intended differences, by number."""
    from samewire import advice

    say(advice.accept(capture, trace, list(numbers), list(rules), out))


@samewire.command()
@click.argument("capture", type=FILE)
@click.argument("trace", type=FILE)
@rules_flag
@out_flag("The new baseline.")
def promote(capture: Path, trace: Path, rules: tuple[Path, ...], out: Path) -> None:
    """Make a verified trace the next baseline."""
    from samewire import advice

    say(advice.promote(capture, trace, list(rules), out))


@samewire.command()
@click.argument("files", type=FILE, nargs=-1, required=True, metavar="RULES...")
def check(files: tuple[Path, ...]) -> None:
    """Say whether rule files are valid."""
    from samewire import rules

    say(rules.check(list(files)))


@samewire.command()
@click.argument("capture", type=FILE)
@click.option("--step", type=click.IntRange(1), metavar="N", help="Show this step in full.")
def inspect(capture: Path, step: int | None) -> None:
    """Show what is in a capture, and what replay will need."""
    from samewire import reports

    say(reports.inspect(capture, step))


@samewire.command("import")
@click.argument("file", type=FILE)
@click.option("--redact", type=FILE, multiple=True, metavar="FILE", help="More redaction rules. Repeatable.")
@out_flag("The capture to write.")
def import_(file: Path, redact: tuple[Path, ...], out: Path) -> None:
    """Make a capture from HAR, mitmproxy flows or a log.

    FILE may also be a capture, to redact it again.
    """
    from samewire import importers

    say(importers.import_file(file, out, list(redact), os.environ))


@samewire.command()
def demo() -> None:
    """Record a small shop, and catch a regression in it."""
    from samewire.demo import tour

    tour.run()


@samewire.command()
@click.argument("name", type=click.Choice(["record", "replay"]), required=False)
def addons(name: str | None) -> None:
    """Print the path of the addons, or of one, for `mitmdump -s`."""
    from samewire.shipped import ADDONS

    say(str(ADDONS / f"{name}.py" if name else ADDONS))


@samewire.command()
def schema() -> None:
    """Print the JSON Schema of rule files, for an editor."""
    import json

    from samewire import rules

    say(json.dumps(rules.schema(), indent=2))
