"""Finds a port for a command, and keeps others off it for the seconds that the command takes to listen.

A port from `bind(0)` will not do: once it is closed, the system may give it to any other program. Nor can the port
itself be held, since the command could then not bind it.
"""

import errno
import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from samewire.model.errors import Unverified

PORTS = range(20_000, 30_000)  # below those that Linux and macOS hand out by themselves
_TO_CLAIM = 10_000


@contextmanager
def free_port() -> Iterator[int]:
    """Yields a free TCP port of 127.0.0.1. While the block lasts, no other run on this machine is given the same one.

    A run claims port 20080 by holding UDP port 10080. The system frees that however the run ends.
    """
    for port in random.sample(PORTS, len(PORTS)):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            try:
                claim.bind(("127.0.0.1", port - _TO_CLAIM))
                with socket.socket() as trial:
                    trial.bind(("127.0.0.1", port))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
                raise
            yield port
            return
    raise Unverified(f"no port from {PORTS[0]} to {PORTS[-1]} is free")
