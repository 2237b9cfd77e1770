"""Gathers the commands into `samewire`, and runs the one that the user named."""

import click

from samewire.cli import advising, captures, comparing, extras, recording, replaying, rule_files
from samewire.model.errors import Unverified

# In the order of `--help`.
COMMANDS = [
    *recording.COMMANDS,
    *replaying.COMMANDS,
    *comparing.COMMANDS,
    *advising.COMMANDS,
    *rule_files.COMMANDS,
    *captures.COMMANDS,
    *extras.COMMANDS,
]


class _UnsortedGroup(click.Group):
    """Lists its commands in the order in which they were given."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_UnsortedGroup,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="samewire", message="samewire %(version)s")
def samewire() -> None:
    """Does the new build answer real traffic the way the old one did?

    Exit codes: 0 verified, 1 diverged, 2 unverified (no judgement). Start with `samewire demo`.
    """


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
