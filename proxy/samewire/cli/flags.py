"""The flags that commands share, and settings as flags. Click only collects their text: `settings.build` checks it."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from samewire.model.errors import Unverified
from samewire.settings import DiffSettings
from samewire.settings.declaring import Setting, Settings, build, declared

F = TypeVar("F", bound=Callable[..., Any])
S = TypeVar("S", bound=Settings)
FILE = click.Path(path_type=Path, readable=False)  # for completion: whoever opens the file says what is wrong with it

rules_flag = click.option(
    "--rules", type=FILE, multiple=True, metavar="FILE", envvar="SAMEWIRE_RULES", help="Rules in force. Repeatable."
)


def out_flag(help: str) -> Callable[[F], F]:
    return click.option("--out", type=FILE, required=True, metavar="FILE", help=help)


def flags(kind: type[Settings], *, without: Collection[str] = ()) -> Callable[[F], F]:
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


def settings_of(kind: type[S], given: Mapping[str, Any]) -> S:
    """Checks what the flags collected. After a mistake, no report file keeps the verdict of an earlier run."""
    try:
        return build(kind, given, os.environ)
    except Unverified as error:
        if issubclass(kind, DiffSettings):
            _abandon(given, error)
        raise


class ReportingCommand(click.Command):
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
