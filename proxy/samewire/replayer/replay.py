"""The way into the replayer: what all runs of a capture share, and what is opened and closed round each run."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path

from samewire.capture import Header, Reader, Writer
from samewire.events import Redacted
from samewire.judge import Judge, Terms
from samewire.judge.offline import admitted
from samewire.judge.verdict.study import Study
from samewire.model.errors import Unverified
from samewire.model.results import Result, Step
from samewire.protocols import stdio
from samewire.protocols.codecs import Codecs, schemas_in
from samewire.replayer.calls import CallAnswerer
from samewire.replayer.candidate import Candidate, run_setup
from samewire.replayer.clock import Clock, Stopwatch
from samewire.replayer.credentials import by_tag_id, misnamed
from samewire.replayer.listeners import Listeners
from samewire.replayer.loop_thread import LoopThread
from samewire.replayer.origins import listener_origins, replayed_origins
from samewire.replayer.ports import free_port
from samewire.replayer.processes import HERE, Launch
from samewire.replayer.scheduler import Scheduler
from samewire.replayer.scripts import Scripts
from samewire.replayer.target import Target
from samewire.replayer.transports import Transport, transport_for
from samewire.replayer.watching import NO_SOURCES, Watcher, copies_of
from samewire.rules import Redaction, Rules
from samewire.settings import ReplaySettings
from samewire.state import Copy, Source
from samewire.vault import Vault, supplied_secrets


class Replay:
    """Replays one capture, as often as is wanted. All its runs give the same secret the same tag."""

    def __init__(
        self,
        capture: Path,
        environ: Mapping[str, str],
        *,
        allow_best_effort: bool = False,
        key_of: "Replay | None" = None,
    ) -> None:
        """`key_of` is the replay from whose trace this capture was made. Its tags and secrets hold here too."""
        self.path = capture
        self.reader, self.plan = admitted(capture, allow_best_effort)
        # The reader works these out anew on each pass.
        self.gaps, self.digest = list(self.reader.gaps), self.reader.digest
        self.header, self.origins_by_run = self.reader.headers[-1], list(self.reader.origins)
        supplied = supplied_secrets(environ)
        self.supplied, self.warnings = by_tag_id(supplied, self.plan.needs), misnamed(supplied, self.plan.needs)
        self.blank_vault = Vault(Redaction.from_lines(self.header.redaction), self.supplied)
        if stdio.ORIGIN in self.plan.origins:
            self.blank_vault.hide_variables(environ)
        self.stopwatch: Stopwatch = key_of.stopwatch if key_of else Stopwatch()
        self.has_key = bool(key_of)  # whether `blank_vault` has the key that the capture's tags were made with
        if key_of:
            self._share_secrets_with(key_of)
        self.blank_vault = self.blank_vault.for_replay_of(lambda: Reader(capture, as_capture=True))

    def run(
        self,
        settings: ReplaySettings,
        rules: Rules,
        *,
        start: Callable[[], AbstractContextManager[str]] | None = None,
        at: Callable[[Step], object] | None = None,
        progress: Callable[[int, int], None] | None = None,
        study: Study | None = None,
        must_survive: bool = False,
        launch: Launch = HERE,
        sources: Mapping[str, Source] = NO_SOURCES,
    ) -> Result:
        """Replays to `settings.target`, and blocks until that is done.

        `start`, if given, starts the candidate once the listeners are up, and yields the target. It and `at` run in the
        caller's thread. `progress` is told how many steps of how many have begun, and runs in another thread.
        With `must_survive`, there is no judgement if the candidate dies, or leaves its port taken.
        `launch` has the variables and the folder of `--start` and `--stop`. They get a copy of each of `sources`.
        """
        if self.plan.rows and not sources:
            raise Unverified(f"{self.path} holds the rows that its steps wrote; to compare those, give --state")
        self.stopwatch.lap("other")
        with ExitStack() as cleanup:
            trace = settings.trace or _temporary_trace(cleanup)
            with copies_of(sources) as copies, LoopThread() as loop, ExitStack() as opened:
                self.stopwatch.lap("copying")
                run = _Run(self, settings, rules, loop, launch, copies)
                run.conceal(secret for source in sources.values() for secret in source.secrets())
                opened.enter_context(loop.holding(run.listeners.listening()))
                if start:
                    with loop.holding(run.answering_startup_calls()):
                        run.settings = replace(settings, target=opened.enter_context(start()))
                if run.needs_port():
                    run.use_port(opened.enter_context(free_port()))
                is_ours = bool(start or settings.start)
                result = loop.run(run.replay(trace, study, at, progress, is_ours=is_ours, must_survive=must_survive))
            self.stopwatch.lap("stopping")
            if settings.trace or result.differences or settings.html:  # a page shows the candidate's answers
                result.trace, result.temporary = str(trace), "" if settings.trace else str(trace.parent)
                cleanup.pop_all()
        return result

    def set_up(self, settings: ReplaySettings, launch: Launch) -> None:
        """Runs `--setup`, if that is given."""
        if settings.setup:
            with LoopThread() as loop:
                loop.run(run_setup(settings, launch, self.hide))
        self.stopwatch.lap("setup")

    def hide(self, output: str) -> str:
        """Takes the secrets out of what a command printed outside a run."""
        return hidden_output(self.blank_vault, output)

    def shows(self, value: str) -> bool:
        """Says that the capture holds a value in plain. To hide it in the trace would only make the two differ."""
        return any(value in event.text() for event in Reader(self.path, as_capture=True))

    def _share_secrets_with(self, source: "Replay") -> None:
        """Makes this capture, a baseline of `compare`, use the secrets of the capture that it was made from.

        Every run copies the empty vault, and with it the key that tags are made with. So one secret has one tag in all
        runs. The baseline has the same steps as its source, so sessions and the names of credentials stay as they are.
        """
        self.supplied, self.warnings, self.blank_vault = source.supplied, source.warnings, source.blank_vault
        known = {need.tag_id: need for need in source.plan.needs}
        self.plan.needs = [known.get(need.tag_id, need) for need in self.plan.needs]
        if not self.plan.has_probes:
            self.plan.session_of = source.plan.session_of


class _Run:
    """One run of a capture. It is made in the caller's thread, and its coroutines run on the loop."""

    def __init__(
        self,
        capture: Replay,
        settings: ReplaySettings,
        rules: Rules,
        loop: LoopThread,
        launch: Launch,
        copies: Mapping[str, Copy],
    ) -> None:
        self.settings, self.launch = settings, launch.adding({name: copy.address for name, copy in copies.items()})
        self._capture, self._rules, self._loop, self._clock = capture, rules, loop, Clock()
        plan, reader = capture.plan, capture.reader
        self._origins = replayed_origins(capture.path, list(plan.origins), capture.origins_by_run, settings.origin)
        self._listening = listener_origins(capture.path, plan.call_origins, settings.dependency)
        raw_calls = any(call.request.raw for call in plan.calls.values())
        self._codecs = Codecs(reader.schemas, "".join(schemas_in(settings.proto)), raw_calls)
        self._scripts = Scripts(settings.script, loop.in_caller)
        self._vault = capture.blank_vault.snapshot()
        for name, value in settings.header:
            self._vault.conceal(name, value, capture.shows)
        self._calls = CallAnswerer(plan, self._vault, self._clock, settings.settle)
        self._watcher = Watcher(copies, self._clock)
        self.listeners = Listeners(settings.dependency, settings.confdir, self._codecs, self._calls.answer)
        self._startup_calls: list[Redacted] = []  # their events, until there is a trace to write them to

    def conceal(self, passwords: Iterable[str]) -> None:
        for password in passwords:
            self._vault.conceal("password", password, self._capture.shows)

    def needs_port(self) -> bool:
        return not self.settings.target and self._origins[0] != stdio.ORIGIN

    def use_port(self, port: int) -> None:
        self.settings = replace(self.settings, target=f"http://127.0.0.1:{port}")
        self.launch = self.launch.adding({"PORT": str(port)})

    @asynccontextmanager
    async def answering_startup_calls(self) -> AsyncIterator[None]:
        """Answers the calls of a candidate whose URL the caller has not yielded yet, since it may wait for them.

        The run's own judge needs that URL. So another one picks the answers, and the run's is shown them afterwards.
        """
        with ExitStack() as stack:
            if self.settings.dependency:
                judge = Judge(self._capture.plan, self._rules, self._terms(self._origins[0]))
                target = Target(judge, self._vault, self._startup_calls.append, self._scripts, self.settings)
                stack.enter_context(self._calls.answering(target))
            yield

    async def replay(
        self,
        trace: Path,
        study: Study | None,
        at: Callable[[Step], object] | None,
        progress: Callable[[int, int], None] | None,
        *,
        is_ours: bool,
        must_survive: bool,
    ) -> Result:
        """Walks the capture against the candidate. `is_ours` says that it was started for this run alone."""
        capture, settings = self._capture, self.settings
        transport = transport_for(settings, self._origins[0], self._codecs, self.launch)
        candidate = Candidate(transport, settings, self.launch, partial(hidden_output, self._vault), must_survive)
        terms = replace(self._terms(_own_name(transport.origin, settings)), started=is_ours)
        if not is_ours:
            self._warn_of_writes(terms)
        judge = Judge(capture.plan, self._rules, terms, study)
        header = Header(capture.header.redaction, trace=asdict(terms))

        async def finished(step: Step) -> None:
            if step.outcome == "errored":
                await candidate.check_alive()
            if at:
                await self._loop.in_caller(partial(at, step))
            if progress:
                progress(judge.begun, capture.plan.steps)

        async with candidate.running():
            with Writer(trace, header) as writer:
                target = Target(judge, self._vault, writer.write, self._scripts, settings)
                for event in self._startup_calls:
                    target.observe(event)
                with self._calls.answering(target):  # the candidate may make calls before it is ready
                    await candidate.wait_until_ready()
                    if not transport.runs_command:  # or else it starts with the first step
                        await self._watcher.begin()
                    capture.stopwatch.lap("starting")
                    warnings = await self._walk(target, transport, finished)
                rows = self._watcher.redacted(self._vault)
                for row in rows:
                    writer.write(row)
                warnings += candidate.warnings() + target.warnings()
            capture.stopwatch.lap("replaying")
        capture.stopwatch.lap("stopping")
        result = judge.result(str(capture.path), capture.gaps, rows)
        result.warnings += warnings + capture.warnings
        if settings.proto and not self._codecs.schemas:
            result.warnings.append("--proto named no field, since the capture was recorded without a schema")
        result.elsewhere = header.machine != capture.header.machine
        capture.stopwatch.lap("other")
        return result

    async def _walk(
        self, target: Target, transport: Transport, finished: Callable[[Step], Awaitable[None]]
    ) -> list[str]:
        """Returns the scheduler's warnings."""
        events = islice(self._capture.reader, self._capture.plan.events)
        await self._scripts.announce("running")
        watcher, settings = self._watcher, self.settings
        scheduler = Scheduler(events, target, transport, self._calls, watcher, self._clock, settings, finished)
        await scheduler.walk()
        await watcher.finish(settings.settle, target.judge.rows.expected())
        await self._scripts.announce("done")
        if not target.judge.complete:
            raise Unverified(f"{self._capture.path} changed during the replay")
        return scheduler.warnings()

    def _terms(self, target: str) -> Terms:
        capture, (origin, *moved) = self._capture, self._origins
        supplied, until, pace = sorted(capture.supplied), self.settings.until, self.settings.pace
        folder = str((self.launch.folder or Path()).resolve()) if capture.plan.evidence.checkouts else ""
        terms = Terms(capture.digest, target, origin, self._listening, supplied, until, pace, moved)
        return replace(terms, folder=folder, same_key=capture.has_key)

    def _warn_of_writes(self, terms: Terms) -> None:
        if terms.origin == terms.target and self._capture.plan.writes:
            from samewire import logs  # structlog is slow to import, and most replays log nothing

            log = logs.get(self.settings.log_format)
            log.warning("replaying writes to the recorded origin itself", target=terms.origin)


def hidden_output(vault: Vault, text: str) -> str:
    """Takes the secrets out of what a command printed. It has our variables, so it may print those too."""
    vault = vault.snapshot()
    vault.hide_variables(os.environ)
    return vault.hide(text)


def _own_name(origin: str, settings: ReplaySettings) -> str:
    """Returns the origin that the candidate knows itself by: `--header 'Host: ...'` gives it another than its address.

    That name goes into `Origin` and `Referer` too, and is expected in the candidate's links.
    """
    hosts = [value for name, value in settings.header if name.lower() == "host" and value]
    return f"{origin.partition('://')[0]}://{hosts[0]}" if hosts else origin


def _temporary_trace(cleanup: ExitStack) -> Path:
    folder = tempfile.mkdtemp(prefix="samewire-")
    cleanup.callback(shutil.rmtree, folder)
    return Path(folder, "trace.jsonl")
