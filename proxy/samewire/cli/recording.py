"""The command that records traffic."""

from typing import Any

import click

from samewire.cli.flags import flags, settings_of
from samewire.settings import RecordSettings


@click.command(context_settings={"allow_interspersed_args": False})  # what follows COMMAND is its own
@flags(RecordSettings)
@click.option("--stdio", "on_stdio", is_flag=True, help="Run COMMAND, an MCP server, and record its stdin and stdout.")
@click.argument("command", nargs=-1, metavar="[--stdio -- COMMAND [ARGUMENT]...]")
def record(on_stdio: bool, command: tuple[str, ...], **given: Any) -> int:
    """Record traffic through a proxy, or that of an MCP server on stdio.

    A proxy runs until SIGINT or SIGTERM. With --stdio, samewire ends with the server, and gives its exit code.
    """
    settings = settings_of(RecordSettings, given)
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


COMMANDS = [record]
