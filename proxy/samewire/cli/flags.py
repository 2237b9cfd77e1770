"""Settings as click parameters. Click only collects their text: `settings.build` checks it."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from samewire.model.errors import Unverified
from samewire.settings import DiffSettings, S, build, declared

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(path_type=Path, readable=False)  # for completion: whoever opens the file says what is wrong with it


def flags(kind: type[S], *, without: str = "") -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for setting in reversed(list(declared(kind))):
            if setting.name == without:
                continue
            notes = ["Repeatable."] * setting.repeats + [f"[{setting.variable}]"] * bool(setting.variable)
            shape: dict[str, Any] = {"is_flag": True}
            if setting.metavar:
                text = click.Path(readable=False) if setting.parse is Path else click.STRING
                shape = {"metavar": setting.metavar, "multiple": setting.repeats, "type": text}
            command = click.option(setting.flag, help=" ".join([setting.help, *notes]), **shape)(command)
        return command

    return decorate


def settings_of(kind: type[S], given: Mapping[str, Any]) -> S:
    try:
        return build(kind, given, os.environ)
    except Unverified as error:
        if issubclass(kind, DiffSettings):
            _abandon(given, error)
        raise


class Judging(click.Command):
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
