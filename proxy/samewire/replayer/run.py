"""One replay from start to end: what must hold before anything is sent, and what is opened and closed around it."""

import os
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from samewire.capture import Header, Writer
from samewire.judge import Judge, Survey, Terms
from samewire.judge.offline import admitted
from samewire.model.errors import Unverified, did_you_mean
from samewire.model.results import Result, Step
from samewire.replayer.candidate import Candidate, started
from samewire.replayer.client import Client
from samewire.replayer.desk import Desk
from samewire.replayer.http1 import join_origin, split_origin
from samewire.replayer.listener import Listeners
from samewire.replayer.pump import Pump
from samewire.replayer.walk import Walk
from samewire.rules import Redaction, Rules
from samewire.settings import ReplaySettings
from samewire.vault import Vault, supplied_secrets


def replay(
    capture: Path,
    target: str,
    rules: Rules,
    settings: ReplaySettings,
    *,
    environ: Mapping[str, str],
    at: Callable[[Step], object] | None = None,
    progress: Callable[[int, int], None] | None = None,
    start: Callable[[], AbstractContextManager[str]] | None = None,
) -> Result:
    """`start`, if given, starts the candidate once the listeners are up, and yields the target."""
    reader, survey = admitted(capture, settings.allow_best_effort)
    escapes, digest, recorded = list(reader.escapes), reader.digest, reader.headers[-1]
    origin, *moved = _origins(capture, survey, reader.origins, settings.origin)
    listening = _listeners(capture, survey, settings)
    supplied = supplied_secrets(environ)
    vault = Vault(Redaction.from_lines(recorded.redaction), supplied)
    if settings.trace and settings.trace.exists() and settings.trace.samefile(capture):
        raise Unverified(f"{capture}: the trace would overwrite the capture")
    with ExitStack() as cleanup:
        trace = settings.trace or _temporary(cleanup)
        with ExitStack() as stack:
            pump = stack.enter_context(Pump())
            listeners = stack.enter_context(Listeners(settings.dependency, settings.confdir, pump.wake))
            client = Client(pump, stack.enter_context(start()) if start else target, settings.ca, settings.timeout)
            if settings.start and client.listening():  # a stale build would answer in the candidate's place
                raise Unverified(f"something already listens at {client.origin}, before --start has run")
            candidate = stack.enter_context(started(settings.start)) if settings.start else None
            stack.callback(client.close)
            terms = Terms(
                digest, client.origin, origin, listening, sorted(supplied), settings.until, settings.pace, moved
            )
            header = Header(recorded.redaction, trace=asdict(terms))
            writer = stack.enter_context(Writer(trace, header))
            judge = Judge(survey, rules, terms)
            desk = Desk(judge, survey, vault, writer, pump, listeners, settings.settle)
            _wait_for(client, pump, candidate, vault, settings.wait)
            if origin == client.origin and survey.writes and not (start or candidate):  # our own is safe to write to
                from samewire import logs  # structlog is slow to import, and most replays log nothing

                logs.get(settings.log_format).warning("replaying writes to the recorded origin itself", target=origin)

            def finished(step: Step) -> None:
                if at:
                    at(step)
                if progress:
                    progress(judge.begun, survey.steps)

            Walk(judge, survey, vault, client, pump, desk, settings, finished).through(islice(reader, survey.events))
            if not judge.complete:
                raise Unverified(f"{capture} changed during the replay")
        result = judge.result(str(capture), escapes)
        result.elsewhere = header.machine != recorded.machine
        if settings.trace or result.differences:
            result.trace = str(trace)
            cleanup.pop_all()
    return result


def _temporary(cleanup: ExitStack) -> Path:
    descriptor, name = tempfile.mkstemp(prefix="samewire-", suffix=".trace.jsonl")
    os.close(descriptor)
    cleanup.callback(os.unlink, name)
    return Path(name)


def _origins(capture: Path, survey: Survey, runs: list[set[str]], named: str) -> list[str]:
    """The recorded origin that the target stands for. Its port may differ between runs of the recorder."""
    origins = list(survey.origins)
    if not named and all(len(run) <= 1 for run in runs) and len({urlsplit(each).hostname for each in origins}) == 1:
        return origins
    spellings = {origin: (origin, urlsplit(origin).netloc, urlsplit(origin).hostname) for origin in origins}
    chosen = [origin for origin, names in spellings.items() if named.lower().rstrip("/") in names]
    if len(chosen) != 1:
        listed = ", ".join(origins[:10])
        suggestion = did_you_mean(named, origins) if named and not chosen else ""
        raise Unverified(f"{capture} holds steps to {listed}: name one of them with --origin{suggestion}")
    return chosen


def _listeners(capture: Path, survey: Survey, settings: ReplaySettings) -> dict[str, str]:
    """By dependency: the origin of the listener that stands for it."""
    direct = {
        join_origin(*split_origin(each.url)): join_origin("http", each.host, each.port)
        for each in settings.dependency
        if each.url
    }
    unheard = [origin for origin in survey.call_origins if origin not in direct]
    if unheard and all(each.url for each in settings.dependency):
        raise Unverified(
            f"{capture} holds calls to {', '.join(unheard[:10])}, and nothing would answer them: "
            f"pass --dependency HOST:PORT={unheard[0]}, and point the candidate at HOST:PORT"
        )
    return direct


def _wait_for(client: Client, pump: Pump, candidate: Candidate | None, vault: Vault, seconds: float) -> None:
    """Meanwhile the candidate's calls are answered: it may make some before it listens."""
    deadline = time.monotonic() + seconds
    while True:
        if candidate:
            candidate.check(vault.hide)
        if client.listening():
            return
        if time.monotonic() >= deadline:
            raise Unverified(f"nothing listens at {client.origin} after {seconds:g} s (--wait)")
        pump.until(lambda: False, 0.05)
