"""Checks that a build lasts for its whole run, and no longer. `compare` starts the next one at the same address."""

import asyncio
from collections.abc import Callable

from samewire.model.errors import Unverified
from samewire.replayer.candidate import Candidate
from samewire.replayer.transports import Transport

_LOOKS, _PAUSE = 20, 0.05  # a process and its port take a moment to go, and need not go together


async def check_alive(transport: Transport, candidate: Candidate | None, hide: Callable[[str], str]) -> None:
    """Raises `Unverified` if a step has failed because the build is gone."""
    await asyncio.sleep(_PAUSE)
    if await transport.is_ready():
        return
    if candidate is None:
        raise Unverified(f"it no longer listens at {transport.origin}")
    for _ in range(_LOOKS):
        await candidate.check(hide)
        await asyncio.sleep(_PAUSE)
    raise candidate.failure(f"no longer listens at {transport.origin}", hide)


async def check_port_freed(transport: Transport, candidate: Candidate, hide: Callable[[str], str]) -> None:
    """Raises `Unverified` if something still listens after the command and its process group were ended."""
    for _ in range(_LOOKS):
        if not await transport.is_ready():
            return
        await asyncio.sleep(_PAUSE)
    raise candidate.failure(f"left its port taken: a process outside its group listens at {transport.origin}", hide)
