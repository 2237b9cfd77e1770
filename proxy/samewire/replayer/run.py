"""One run from start to end: what must hold before anything is sent, and what is opened and closed round it."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from samewire.capture import Header, Writer
from samewire.events import Redacted
from samewire.judge import Judge, Terms
from samewire.judge.verdict.study import Study
from samewire.model.errors import Unverified
from samewire.model.results import Result, Step
from samewire.protocols.codecs import Codecs, schemas_in
from samewire.replayer.calls import CallAnswerer
from samewire.replayer.candidate import Candidate, started
from samewire.replayer.clock import Clock
from samewire.replayer.listeners import Listeners
from samewire.replayer.loading import LoadedCapture
from samewire.replayer.loop_thread import LoopThread
from samewire.replayer.observer import Observer
from samewire.replayer.origins import listener_origins, replayed_origins
from samewire.replayer.scheduler import Scheduler
from samewire.replayer.scripts import Scripts
from samewire.replayer.survival import check_alive, check_port_freed
from samewire.replayer.target import Target
from samewire.replayer.transports import Transport, transport_for
from samewire.rules import Rules
from samewire.settings import ReplaySettings

_READY_CHECK = 0.05  # seconds between two looks at whether the candidate is ready


class Watching(NamedTuple):
    """What the caller wants to see of a run. `Replay.run` explains each."""

    at: Callable[[Step], object] | None
    progress: Callable[[int, int], None] | None
    study: Study | None
    must_survive: bool


class Run:
    """Its plain methods run in the caller's thread, and its coroutines on the loop."""

    def __init__(
        self, capture: LoadedCapture, settings: ReplaySettings, rules: Rules, loop: LoopThread, watching: Watching
    ) -> None:
        self._capture, self._settings, self._rules = capture, settings, rules
        self._loop, self._watching, self._clock = loop, watching, Clock()
        plan, reader = capture.plan, capture.reader
        self._origins = replayed_origins(capture.path, list(plan.origins), capture.origins_by_run, settings.origin)
        self._listening = listener_origins(capture.path, plan.call_origins, settings.dependency)
        self._codecs = Codecs(reader.schemas, "".join(schemas_in(settings.proto)), translates=reader.version > 1)
        self._scripts = Scripts(settings.script, loop.in_caller)
        self._vault = capture.blank_vault.snapshot()
        self._listeners = Listeners(settings.dependency, settings.confdir, self._codecs)
        self._calls = CallAnswerer(plan, self._clock, settings.settle)
        self._startup_calls: list[Redacted] = []  # their events, until there is a trace to write them to
        self._candidate: Candidate | None = None  # the process of `--start`

    def perform(self, start: Callable[[], AbstractContextManager[str]] | None, trace: Path) -> Result:
        with ExitStack() as stack:
            stack.enter_context(self._loop.holding(self._listeners))
            url = self._settings.target
            if start:
                with self._loop.holding(self._answering_startup_calls()):
                    url = stack.enter_context(start())
            transport = transport_for(url, self._settings, self._origins[0], self._codecs)
            terms = self._terms(_own_name(transport.origin, self._settings))
            if not start and not self._settings.start:  # a candidate of our own is safe to write to
                self._warn_of_writes(terms)
            return self._loop.run(self._replay(url, transport, terms, trace))

    def _terms(self, target: str) -> Terms:
        capture, (origin, *moved) = self._capture, self._origins
        supplied, until, pace = sorted(capture.supplied), self._settings.until, self._settings.pace
        return Terms(capture.digest, target, origin, self._listening, supplied, until, pace, moved, capture.has_key)

    def _warn_of_writes(self, terms: Terms) -> None:
        if terms.origin == terms.target and self._capture.plan.writes:
            from samewire import logs  # structlog is slow to import, and most replays log nothing

            log = logs.get(self._settings.log_format)
            log.warning("replaying writes to the recorded origin itself", target=terms.origin)

    @asynccontextmanager
    async def _answering_startup_calls(self) -> AsyncIterator[None]:
        """Answers the calls of a candidate whose URL the caller has not yielded yet, since it may wait for them.

        The run's own judge needs that URL. So another one picks the answers, and the run's is shown them afterwards.
        """
        with ExitStack() as stack:
            if self._settings.dependency:
                judge = Judge(self._capture.plan, self._rules, self._terms(self._origins[0]))
                observer = Observer(judge, self._vault, self._startup_calls.append)
                stack.enter_context(self._calls.answering(self._listeners, observer))
            yield

    async def _replay(self, url: str, transport: Transport, terms: Terms, trace: Path) -> Result:
        capture, must_survive = self._capture, self._watching.must_survive
        judge = Judge(capture.plan, self._rules, terms, self._watching.study)
        header = Header(capture.header.redaction, trace=asdict(terms))
        async with AsyncExitStack() as stack:
            await self._start_candidate(transport, stack)
            stack.push_async_callback(transport.close)
            writer = stack.enter_context(Writer(trace, header))
            settings = replace(self._settings, target=url)
            target = Target(judge, self._vault, transport, writer.write, self._scripts, settings)
            for event in self._startup_calls:
                target.observe(event)
            with self._calls.answering(self._listeners, target):
                await self._wait_until_ready(transport)
                await self._walk(target)
            warnings = target.warnings()
            if must_survive and transport.runs_command and (deaths := transport.warnings(self._vault.hide)):
                raise Unverified(deaths[0])
        if must_survive and self._candidate:
            await check_port_freed(transport, self._candidate, self._vault.hide)
        result = judge.result(str(capture.path), capture.escapes)
        result.warnings += warnings + capture.warnings
        if self._settings.proto and not self._codecs.schemas:
            result.warnings.append("--proto named no field, since the capture was recorded without a schema")
        result.elsewhere = header.machine != capture.header.machine
        return result

    async def _start_candidate(self, transport: Transport, stack: AsyncExitStack) -> None:
        if not self._settings.start or transport.runs_command:
            return
        if await transport.is_ready():  # a stale build would answer in the candidate's place
            raise Unverified(f"something already listens at {transport.origin}, before --start has run")
        self._candidate = await stack.enter_async_context(started(self._settings.start))

    async def _wait_until_ready(self, transport: Transport) -> None:
        """Meanwhile the candidate's calls are answered, since it may make some before it listens."""
        seconds = self._settings.wait
        deadline = self._clock.monotonic() + seconds
        while True:
            if self._candidate:
                await self._candidate.check(self._vault.hide)
            if await transport.is_ready():
                return
            if self._clock.monotonic() >= deadline:
                raise Unverified(f"nothing listens at {transport.origin} after {seconds:g} s (--wait)")
            await self._clock.sleep(_READY_CHECK)

    async def _walk(self, target: Target) -> None:
        plan = self._capture.plan
        events, finished = islice(self._capture.reader, plan.events), partial(self._finished, target)
        await self._scripts.announce("running")
        await Scheduler(events, target, plan, self._calls, self._clock, self._settings, finished).walk()
        await self._scripts.announce("done")
        if not target.judge.complete:
            raise Unverified(f"{self._capture.path} changed during the replay")

    async def _finished(self, target: Target, step: Step) -> None:
        watching = self._watching
        if watching.must_survive and step.outcome == "errored":
            await check_alive(target.transport, self._candidate, self._vault.hide)
        if watching.at:
            await self._loop.in_caller(partial(watching.at, step))
        if watching.progress:
            watching.progress(target.judge.begun, self._capture.plan.steps)


def _own_name(origin: str, settings: ReplaySettings) -> str:
    """Returns the origin that the candidate knows itself by: `--header 'Host: ...'` gives it another than its address.

    That name goes into `Origin` and `Referer` too, and is expected in the candidate's links.
    """
    hosts = [value for name, value in settings.header if name.lower() == "host" and value]
    return f"{origin.partition('://')[0]}://{hosts[0]}" if hosts else origin
