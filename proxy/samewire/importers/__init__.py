"""Makes a capture from files that people already have: those of browsers, mitmproxy and GoReplay, logs, captures."""

from samewire.importers.importing import import_files

__all__ = ["import_files"]
