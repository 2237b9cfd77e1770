"""The entry point of the `samewire` command. The commands themselves are in `commands.py`."""

import gc
import sys
from typing import NoReturn

from samewire.exits import guarded

_COLLECT_AFTER = 20_000  # new objects; Python's own 700 has it look for garbage hundreds of times while importing


def main() -> NoReturn:
    gc.set_threshold(_COLLECT_AFTER)

    def work() -> int:
        from samewire.cli.commands import run  # after the signal handlers are set

        return run()

    code = guarded(work)
    gc.freeze()  # or the collector would go through all that was imported, just before the process ends
    sys.exit(code)
