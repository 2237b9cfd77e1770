"""Records a server that speaks MCP on stdio, by standing between it and the client that starts it."""

from samewire.recorder.stdio.command import run

__all__ = ["run"]
