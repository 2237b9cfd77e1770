"""The commands of `samewire`, in the order of `--help`.

A command reads its arguments, calls one part of samewire, and prints what that returns. It imports that part only when
it runs, so `--help` and `check` start quickly. Click only collects the text of a setting: `build` checks it.
"""

import json
import os
import sys
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from samewire.exits import say
from samewire.model.errors import Unverified
from samewire.settings import CompareSettings, DiffSettings, RecordSettings, ReplaySettings
from samewire.settings.declaring import S, Setting, Settings, build, declared

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R", bound=ReplaySettings)
_FILE = click.Path(path_type=Path, readable=False)  # for completion: whoever opens it says what is wrong with it

_rules_flag = click.option(
    "--rules", type=_FILE, multiple=True, metavar="FILE", envvar="SAMEWIRE_RULES", help="Rules in force. Repeatable."
)

# `shrink` has the flags of `compare`, but for those about a verdict and its files.
_OF_A_VERDICT = {setting.name for setting in declared(DiffSettings)} - {"rules", "allow_best_effort", "allow_additions"}
_NOT_FOR_SHRINK = (*_OF_A_VERDICT, "trace", "until", "min_reproduced", "save_capture", "confirm", "cache")


def _out_flag(help: str) -> Callable[[F], F]:
    return click.option("--out", type=_FILE, required=True, metavar="FILE", help=help)


def _flags(kind: type[Settings], *, without: Collection[str] = ()) -> Callable[[F], F]:
    """Gives a command a flag for each setting, except those that it takes as arguments or has no use for."""

    def decorate(command: F) -> F:
        for setting in reversed(list(declared(kind))):
            if setting.name not in without:
                command = _flag(setting)(command)
        return command

    return decorate


def _flag(setting: Setting) -> Callable[[F], F]:
    help = setting.help
    if setting.repeats:
        help += " Repeatable."
    if setting.variable:
        help += f" [{setting.variable}]"
    if setting.is_switch:
        return click.option(setting.flag, help=help, is_flag=True)
    text = click.Path(readable=False) if setting.parse is Path else click.STRING
    return click.option(setting.flag, help=help, metavar=setting.metavar, multiple=setting.repeats, type=text)


def _settings_of(kind: type[S], given: Mapping[str, Any]) -> S:
    """Checks what the flags collected. After a mistake, no report file keeps the verdict of an earlier run."""
    try:
        return build(kind, given, os.environ)
    except Unverified as error:
        if issubclass(kind, DiffSettings):
            _abandon(given, error)
        raise


def _settings_of_run(kind: type[R], given: Mapping[str, Any]) -> R:
    """Adds what samewire.yaml says, of the flags that this command has."""
    from samewire import runs
    from samewire.config import reading

    settings = _settings_of(kind, given)
    without = [setting.name for setting in declared(kind) if setting.name not in given]
    return runs.configured(settings, settings.config or reading.find(), os.environ, without)


class _ReportingCommand(click.Command):
    """A command with report files, which must not keep an earlier verdict when the usage is wrong."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError as error:
            if not ctx.resilient_parsing:
                lenient = self.make_context(self.name, args, resilient_parsing=True, ignore_unknown_options=True)
                _abandon(lenient.params, Unverified(error.format_message()))
            raise


def _abandon(given: Mapping[str, Any], error: Unverified) -> None:
    from samewire import runs

    runs.abandon(given, error)


class _UnsortedGroup(click.Group):
    """Lists its commands in the order in which this file defines them."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_UnsortedGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="samewire", message="samewire %(version)s")
def samewire() -> None:
    """Does the new build answer real traffic the way the old one did?

    Exit codes: 0 verified, 1 diverged, 2 unverified (no judgement). Start with `samewire demo`.
    """


@samewire.command(context_settings={"allow_interspersed_args": False})  # what follows COMMAND is its own
@_flags(RecordSettings)
@click.option("--stdio", "on_stdio", is_flag=True, help="Run COMMAND, an MCP server, and record its stdin and stdout.")
@click.argument("command", nargs=-1, metavar="[--stdio -- COMMAND [ARGUMENT]...]")
def record(on_stdio: bool, command: tuple[str, ...], **given: Any) -> int:
    """Record traffic through a proxy, or that of an MCP server on stdio.

    A proxy runs until SIGINT or SIGTERM. With --stdio, samewire ends with the server, and gives its exit code.
    """
    settings = _settings_of(RecordSettings, given)
    if on_stdio != bool(command):
        raise click.UsageError("--stdio and a command go together, as in `--stdio -- node server.js`.")
    if on_stdio:
        from samewire.recorder import stdio

        return stdio.run(settings, command)
    if bool(settings.upstream) == settings.transparent:
        raise click.UsageError("Give either --upstream URL or --transparent, or else --stdio -- COMMAND.")
    from samewire.recorder import proxy

    proxy.run(settings)
    return 0


@samewire.command()
def init() -> None:
    """Write a samewire.yaml, with which `samewire compare` needs no argument."""
    from samewire.config import starter

    say(starter.init(os.environ))


@samewire.command(cls=_ReportingCommand)
@click.argument("capture", type=click.Path(readable=False), required=False)
@_flags(ReplaySettings, without=("capture",))
def replay(**given: Any) -> int:
    """Replay a capture to a candidate, and judge its answers."""
    from samewire import gate

    return gate.replay(_settings_of_run(ReplaySettings, given))


@samewire.command(cls=_ReportingCommand)
@click.argument("capture", type=click.Path(readable=False))
@click.argument("trace", type=_FILE)
@_flags(DiffSettings, without=("capture",))
def diff(trace: Path, **given: Any) -> int:
    """Judge the trace of an earlier replay again, offline."""
    from samewire import gate, runs

    return gate.announce(runs.diff(_settings_of(DiffSettings, given), trace))


@samewire.command(cls=_ReportingCommand)
@click.argument("capture", type=click.Path(readable=False), required=False)
@_flags(CompareSettings, without=("capture",))
def compare(**given: Any) -> int:
    """Send a capture's requests to the old and the new build, and judge the new against the old."""
    from samewire import gate

    return gate.compare(_settings_of_run(CompareSettings, given))


@samewire.command()
@click.argument("capture", type=click.Path(readable=False), required=False)
@click.option("--step", type=click.IntRange(1), required=True, metavar="N", help="The step at which the builds differ.")
@_out_flag("The small capture, of the old build's answers.")
@click.option("--budget", type=click.IntRange(2), default=100, metavar="RUNS", help="The most runs of a build (100).")
@_flags(CompareSettings, without=_NOT_FOR_SHRINK)
def shrink(step: int, out: Path, budget: int, **given: Any) -> None:
    """Find the few steps of a capture that show a difference between two builds."""
    from samewire.builds import Goal
    from samewire.runs import comparing

    settings = _settings_of_run(CompareSettings, given)
    goal = Goal(step, out, budget, settings.save_rules, settings.probe)
    say(comparing.shrink(settings, os.environ, goal, lambda text: say(f"samewire: {text}", sys.stderr)))


@samewire.command(cls=_ReportingCommand)
@click.argument("capture", type=click.Path(readable=False), required=False)
@click.option("--good", required=True, metavar="REF", help="A commit that answers as it should.")
@click.option("--bad", default="HEAD", metavar="REF", help="A later commit that does not (HEAD).")
@click.option("--step", type=click.IntRange(1), metavar="N", help="Look only for the difference at this step.")
@_flags(CompareSettings, without=("capture", "old", "new"))
def bisect(good: str, bad: str, step: int | None, **given: Any) -> int:
    """Find the first commit that answers differently from a good one."""
    from samewire import gate
    from samewire.runs import comparing

    settings = _settings_of_run(CompareSettings, given)
    return gate.compare(settings, partial(comparing.bisect, good=good, bad=bad, step=step or 0))


@samewire.command()
@click.argument("capture", type=_FILE)
@click.argument("traces", type=_FILE, nargs=-1, required=True, metavar="TRACE...")
@_rules_flag
@_out_flag("The rule file to write, or to add to.")
def learn(capture: Path, traces: tuple[Path, ...], rules: tuple[Path, ...], out: Path) -> None:
    """Write rules for noise, from replays of the unchanged build."""
    from samewire import advice

    say(advice.learn(capture, list(traces), list(rules), out))


@samewire.command()
@click.argument("capture", type=_FILE)
@click.argument("trace", type=_FILE)
@click.argument("choices", nargs=-1, required=True, metavar="ID...")
@_rules_flag
@_out_flag("The rule file to write, or to add to.")
def accept(capture: Path, trace: Path, choices: tuple[str, ...], rules: tuple[Path, ...], out: Path) -> None:
    """Write rules for intended differences.

    An ID is the id of a difference, of a pair or of an endpoint's part, a number in the report, or a range such as 2-5.
    """
    from samewire import advice

    say(advice.accept(capture, trace, choices, list(rules), out))


@samewire.command()
@click.argument("capture", type=_FILE)
@click.argument("trace", type=_FILE)
@_rules_flag
@_out_flag("The new baseline.")
@click.option("--allow-additions", is_flag=True, help="Take new keys and headers into the baseline too.")
def promote(capture: Path, trace: Path, rules: tuple[Path, ...], out: Path, allow_additions: bool) -> None:
    """Make a verified trace the next baseline."""
    from samewire import advice

    say(advice.promote(capture, trace, list(rules), out, with_additions=allow_additions))


@samewire.command()
@click.argument("files", type=_FILE, nargs=-1, required=True, metavar="RULES...")
@click.option("--capture", type=_FILE, metavar="FILE", help="Also find the rules that match nothing in this capture.")
def check(files: tuple[Path, ...], capture: Path | None) -> None:
    """Say whether rule files are valid."""
    from samewire import rules

    say(rules.check(list(files)))
    if capture:
        from samewire import advice

        say(advice.check_against(capture, files))


@samewire.command()
@click.argument("kind", type=click.Choice(["rules", "config"]), default="rules")
def schema(kind: str) -> None:
    """Print the JSON Schema of rule files or of samewire.yaml, for an editor."""
    from samewire import rules
    from samewire.config import reading

    say(json.dumps(rules.schema() if kind == "rules" else reading.schema(), indent=2))


@samewire.command()
@click.argument("capture", type=_FILE)
@click.option("--step", type=click.IntRange(0), metavar="N", help="Show this step in full; 0 is start-up.")
def inspect(capture: Path, step: int | None) -> None:
    """Show what is in a capture, and what replay will need."""
    from samewire import reports

    say(reports.inspect(capture, step))


@samewire.command("slice")
@click.argument("capture", type=_FILE)
@click.option("--session", type=click.IntRange(1), multiple=True, metavar="N", help="Keep this session. Repeatable.")
@click.option("--step", type=click.IntRange(1), multiple=True, metavar="N", help="Keep this step. Repeatable.")
@click.option("--filter", default="", metavar="EXPRESSION", help="Keep only steps that match this mitmproxy filter.")
@click.option("--shard", default="", metavar="I/N", help="Keep only part I of N, which splits no linked steps.")
@click.option("--cover", is_flag=True, help="Keep few steps, with every endpoint, status and shape.")
@_out_flag("The capture to write.")
def slice_(
    capture: Path, session: tuple[int, ...], step: tuple[int, ...], filter: str, shard: str, cover: bool, out: Path
) -> None:
    """Cut steps out of a capture, with all that they need."""
    if not (session or step or filter or shard or cover):
        raise click.UsageError("Choose steps with --session, --step, --filter, --shard or --cover.")
    from samewire.slicing import Choice, Shard, slice_file

    say(slice_file(capture, out, Choice(step, session, filter, Shard.parse(shard) if shard else None, cover)))


@samewire.command("import")
@click.argument("files", type=_FILE, nargs=-1, required=True, metavar="FILE...")
@click.option("--redact", type=_FILE, multiple=True, metavar="FILE", help="More redaction rules. Repeatable.")
@_out_flag("The capture to write.")
def import_(files: tuple[Path, ...], redact: tuple[Path, ...], out: Path) -> None:
    """Make a capture from HAR, mitmproxy, GoReplay or a log.

    A FILE may also be a capture, to redact it again. Several files are merged by time.
    """
    from samewire import importers

    say(importers.import_files(files, out, list(redact), os.environ))


@samewire.command()
def demo() -> None:
    """Record a small shop, and catch a regression in it."""
    from samewire.demo import tour

    tour.run()


@samewire.command()
@click.argument("name", type=click.Choice(["record", "replay", "log_in", "path_prefix"]), required=False)
def addons(name: str | None) -> None:
    """Print the path of the addons, or of one, for `mitmdump -s` or `--script`."""
    from samewire.shipped import ADDONS

    say(str(ADDONS / f"{name}.py" if name else ADDONS))


def run() -> int:
    """Runs the command line, and returns its exit code. A usage error becomes `Unverified`."""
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
