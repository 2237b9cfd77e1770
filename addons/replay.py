"""Replays a capture under stock mitmdump, and exits with the verdict: 0 verified, 1 diverged, 2 unverified.

    mitmdump -s addons/replay.py --set replay_capture=FILE --set replay_target=URL

With `--set replay_old=BUILD`, it judges the candidate against that build, as `samewire compare` does.

The whole replay runs inside `load`, before mitmdump opens a port. Left to itself, mitmdump exits 0 on a signal and 1
on an error in a script, so no way out of this file is left to it.
"""

import os
import signal
import sys
from typing import Any, NoReturn


def leave(reason: str) -> NoReturn:
    os.write(2, f"samewire: {reason}\n".encode())
    os._exit(2)


# mitmdump would swallow a signal that comes while samewire is being imported.
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda number, _: leave(f"stopped by {signal.Signals(number).name} before the end"))

try:
    from mitmproxy import ctx

    from samewire import exits, gate, settings
    from samewire.settings import declaring
except SystemExit:  # samewire has refused this system
    os._exit(2)
except Exception as error:
    missing = error.name if isinstance(error, ImportError) else type(error).__name__
    leave(f"mitmdump cannot import samewire ({missing}): use the mitmdump that was installed with it")


def load(loader: Any) -> None:
    declaring.add_options(loader, settings.CompareSettings)
    if not any(len(word) > 2 and "--options".startswith(word) for word in sys.argv):
        os._exit(exits.guarded(lambda: gate.replay_in_mitmdump(ctx.options)))  # all output is flushed as it is written
