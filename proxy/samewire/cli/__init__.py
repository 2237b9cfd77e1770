"""The `samewire` command. A command imports what it needs when it runs, so `--help` and `check` start quickly."""

import sys
from typing import NoReturn

from samewire.exits import guarded


def main() -> NoReturn:
    def work() -> int:
        from samewire.cli.commands import run  # after the signal handlers are set

        return run()

    sys.exit(guarded(work))
