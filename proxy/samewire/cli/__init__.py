"""The `samewire` command.

Each module that `root.py` lists holds one group of commands. A command reads its arguments, calls one part of samewire,
and prints what that returns. It imports that part only when it runs, so `--help` and `check` start quickly.
"""

import gc
import sys
from typing import NoReturn

from samewire.exits import guarded

_COLLECT_AFTER = 20_000  # new objects; Python's own 700 has it look for garbage hundreds of times while importing


def main() -> NoReturn:
    gc.set_threshold(_COLLECT_AFTER)

    def work() -> int:
        from samewire.cli.root import run  # after the signal handlers are set

        return run()

    code = guarded(work)
    gc.freeze()  # or the collector would go through all that was imported, just before the process ends
    sys.exit(code)
