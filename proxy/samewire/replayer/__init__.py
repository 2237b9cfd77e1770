"""Walks a capture against a candidate: what a peer sent is sent again, and what the daemon sent is awaited."""

from samewire.replayer.run import replay

__all__ = ["replay"]
