"""Every setting of `record`, `replay`, `diff` and `compare`, declared once.

One field in one of their classes gives the flag (`--body-limit`), the mitmproxy option (`record_body_limit`), the
keyword argument of the Python API and, for a few, a variable. All of them hand their text to `build`, so they accept
the same values and refuse the same mistakes. `--help` imports this package, so it imports nothing heavy.
"""

from samewire.settings.compare import CompareSettings
from samewire.settings.declaring import Setting, Settings, build, declared
from samewire.settings.options import add_options, from_options
from samewire.settings.parsers import Dependency
from samewire.settings.record import RecordSettings
from samewire.settings.replay import REPORTS, DiffSettings, ReplaySettings

__all__ = [
    "REPORTS",
    "CompareSettings",
    "Dependency",
    "DiffSettings",
    "RecordSettings",
    "ReplaySettings",
    "Setting",
    "Settings",
    "add_options",
    "build",
    "declared",
    "from_options",
]
