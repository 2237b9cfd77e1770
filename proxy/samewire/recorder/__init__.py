"""Turns live traffic into a capture. Whatever fails, traffic goes on and nothing plain is written.

This is the core, which does not import mitmproxy. A source of traffic, such as `proxy/`, makes plain events and hands
them to an `ExchangeWriter`. From there they wait in the `RedactionQueue`, pass the vault, and go to the `Journal`.
"""

from typing import TYPE_CHECKING

from samewire.recorder.exchange_writer import ExchangeWriter
from samewire.recorder.recording import Recording

__all__ = ["ExchangeWriter", "Recording"]

if not TYPE_CHECKING:

    def __getattr__(name):
        """Keeps a user's copy of the addon of samewire 0.1 working, which imports `Recorder` from here."""
        if name != "Recorder":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from samewire.recorder.proxy import Recorder

        return Recorder
