"""Runs `samewire record --stdio -- COMMAND`, for as long as the server that it starts."""

import asyncio
import os
from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path

from samewire import logs
from samewire.capture.files import InUse
from samewire.model.errors import Unverified
from samewire.recorder.recording import Recording
from samewire.recorder.stdio.pipes import Copier
from samewire.recorder.stdio.server import Server, exit_like, running
from samewire.recorder.stdio.tap import Tap
from samewire.settings import RecordSettings
from samewire.settings.declaring import declared

_STDIN, _STDOUT = 0, 1
_USABLE_SETTINGS = ("capture", "redact", "cap", "body_limit", "status_every", "log_format")


def run(settings: RecordSettings, command: Sequence[str]) -> int:
    """Records the server until it exits, and returns its exit code."""
    for setting in declared(RecordSettings):
        if setting.name not in _USABLE_SETTINGS and getattr(settings, setting.name) != setting.default:
            raise Unverified(f"{setting.flag} is for recording through a proxy, and does not go with --stdio")
    if not settings.capture:
        raise Unverified("no capture: give --capture FILE or SAMEWIRE_RECORD")
    return exit_like(asyncio.run(_record(settings.capture, settings, command)))


async def _record(capture: Path, settings: RecordSettings, command: Sequence[str]) -> int:
    recording = _open_recording(capture, settings)
    with running(command) as server:
        server.pass_signals_on()
        tap = Tap(recording)
        maintaining = asyncio.create_task(recording.maintain())
        code = await _copy_until_exit(server, tap)
        maintaining.cancel()
    tap.finish(code, server.stopped_by)
    recording.stop()
    return code


async def _copy_until_exit(server: Server, tap: Tap) -> int:
    """Returns the exit code once the client has all of the server's output, or has signalled that it will not wait."""
    Copier(_STDIN, server.input, partial(tap.passed, "peer"), hold=False)
    output = Copier(server.output, _STDOUT, partial(tap.passed, "daemon"), hold=True)  # until an answer is on disk
    code = await server.exit_code()
    output.stop_when_empty()
    waits = [asyncio.create_task(event.wait()) for event in (output.done, server.signalled_after_exit)]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    return code


def _open_recording(capture: Path, settings: RecordSettings) -> Recording:
    """Opens the capture, or else the first file beside it that no recorder holds: capture.2.jsonl, and so on.

    Two windows of one client share its configuration, and the second must work too.
    """
    log, path, numbers = logs.get(settings.log_format), capture, count(2)
    while True:
        try:
            recording = Recording(path, settings, os.environ, log)
            break
        except InUse:
            path = capture.with_stem(f"{capture.stem}.{next(numbers)}")
    if path != capture:
        log.warning(
            f"{capture} is in use, so this process is recorded to {path}; "
            f"merge them with `samewire import {capture} {path} --out FILE`"
        )
    return recording
