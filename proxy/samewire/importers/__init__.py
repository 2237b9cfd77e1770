"""Makes a capture from files that people already have: HAR files, mitmproxy's flows, logs, and other captures."""

from samewire.importers.importing import import_files

__all__ = ["import_files"]
