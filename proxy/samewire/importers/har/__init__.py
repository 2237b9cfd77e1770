"""Reads HAR 1.2, with the underscored fields that browsers add.

mitmproxy's HAR reader does not serve: it takes a missing body for an empty one, and drops `params` and messages.
"""

from samewire.importers.har.files import read, read_zip

__all__ = ["read", "read_zip"]
