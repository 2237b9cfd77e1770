"""Stands in for the candidate's dependencies: takes its calls, and sends the answers that it is given.

Nothing here can open a connection, so no failure can pass a call on.
"""

from samewire.replayer.listeners.call import Call
from samewire.replayer.listeners.server import Listeners

__all__ = ["Call", "Listeners"]
