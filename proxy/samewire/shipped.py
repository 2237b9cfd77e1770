"""Where the rule files and addons that come with samewire are: inside the package, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "presets").is_dir()

PRESETS = _PACKAGE / "presets" if _INSTALLED else _PACKAGE.parents[1] / "rules"
ADDONS = _PACKAGE / "addons" if _INSTALLED else _PACKAGE.parents[1] / "addons"
