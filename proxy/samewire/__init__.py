"""Does the new build answer real traffic the way the old one did?

The names in `__all__` are public, and every other name in the package is private. They load on first use, so
that importing one part of samewire does not import the rest.
"""

import sys
from typing import TYPE_CHECKING

try:
    import fcntl  # noqa: F401 - it stands for all that we need of Unix: file locks, process groups and signals
except ImportError:
    print("samewire: it runs on Linux and macOS; on Windows, use WSL", file=sys.stderr)
    raise SystemExit(2) from None

if TYPE_CHECKING:
    from samewire.api import Diverged, Result, Step, Unverified, compare, diff, replay

__all__ = ["Diverged", "Result", "Step", "Unverified", "compare", "diff", "replay"]

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'samewire' has no attribute {name!r}")
        from samewire import api

        return getattr(api, name)

    def __dir__():
        return sorted({*globals(), *__all__})
