"""A recording and its replay on paper: the real scheduler, vault and judge, on a fake transport and clock."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from samewire.events import Event, Request, Response
from samewire.judge import Judge, Terms, make_plan
from samewire.protocols import label_of
from samewire.replayer.calls import CallAnswerer
from samewire.replayer.scheduler import Scheduler
from samewire.replayer.scripts import Scripts
from samewire.replayer.target import Target
from samewire.replayer.watching import Watcher
from samewire.rules import load_redaction, load_rules
from samewire.settings import ReplaySettings
from samewire.vault import Vault
from support.fakes import FakeClock, FakeTransport, run

RECORDED_AT = 1_800_000_000.0  # 2027-01-15T08:00:00Z
OLD_ORIGIN, NEW_ORIGIN = "http://shop.test:8000", "http://127.0.0.1:9000"
REDACTION = load_redaction([])
_BLANK = Vault(REDACTION, {}), Vault(REDACTION, {})  # a copy is quicker than a new one, and each has its own key


def text(body):
    return body if isinstance(body, str) else json.dumps(body)


def typed(headers):
    named = {"Content_Type": "application/json"} | headers
    return tuple((name.replace("_", "-"), value) for name, value in named.items())


def ask(line, body="", **headers):
    method, target = line.split()
    head = (("Host", "shop.test:8000"), *typed(headers))
    return Request(0, 0, "peer", origin=OLD_ORIGIN, method=method, target=target, headers=head, body=text(body))


def say(body="", status=200, **headers):
    return Response(0, 0, "daemon", status=status, headers=typed(headers), body=text(body))


@dataclass
class Played:
    result: object
    sent: dict = field(default_factory=dict)  # by step, as the candidate got it
    written: str = ""  # all that the capture and the trace would hold
    trace: list = field(default_factory=list)

    @property
    def outcomes(self):
        return [step.outcome for step in self.result.steps]

    @property
    def places(self):
        return [(each.place, each.change) for each in self.result.differences]


@cache
def rules_of(source):
    with TemporaryDirectory() as folder:
        path = Path(folder, "rules.yaml")
        path.write_text(source, encoding="utf-8")
        return load_rules([path] if source else [])


def recorded(events, supplied=None):
    """Redacts and labels events, as the recorder does."""
    vault = Vault(REDACTION, supplied) if supplied else _BLANK[0].snapshot()
    capture = [vault.redact(event) for event in events]
    return [event.replace(label=label_of(event)) if isinstance(event, Request) else event for event in capture]


def replayed(capture, transport, rules="", supplied=None, between=0.0, **flags):
    """Walks a capture over a `FakeTransport`. `between` is how long the caller takes after each step."""
    settings, clock, plan, trace = ReplaySettings(**flags), transport.clock, make_plan(capture), []
    terms = Terms("", NEW_ORIGIN, OLD_ORIGIN, supplied=list(supplied or {}), until=settings.until, pace=settings.pace)
    judge = Judge(plan, rules_of(rules), terms)
    vault = Vault(REDACTION, supplied) if supplied else _BLANK[1].snapshot()
    target = Target(judge, vault, trace.append, Scripts(settings.script, _in_this_thread), settings)
    transport.calls = CallAnswerer(plan, vault, clock, settings.settle)
    watcher = Watcher({}, clock)
    scheduler = Scheduler(
        capture, target, transport, transport.calls, watcher, clock, settings, lambda _: clock.sleep(between)
    )
    with transport.calls.answering(target):
        run(scheduler.walk())
    assert judge.complete
    sent = {event.exchange: event for event in transport.sent if isinstance(event, Request)}
    result = judge.result("capture.jsonl", [])
    result.warnings += scheduler.warnings() + target.warnings()
    return Played(result, sent, "\n".join(event.text() for event in capture + trace), trace)


def play(*steps, rules="", later=1000.0, gap=0.1, supplied=None, **flags):
    """Each step is a request, the recorded answer and the live one. Replay is `later`, and drops each `gap`."""
    events = []
    for number, (request, old, _) in enumerate(steps, 1):
        began = RECORDED_AT + (number - 1) * gap
        events += [request.replace(exchange=number, time=began), _said(old).replace(exchange=number, time=began + 0.01)]

    def candidate(request):
        new = steps[request.exchange - 1][2]
        return [0.01, _said(new(request) if callable(new) else new)]

    transport = FakeTransport(candidate, FakeClock(RECORDED_AT + later))
    return replayed(recorded(events, supplied), transport, rules, supplied, between=0.01, **flags)


async def _in_this_thread(function):
    return function()


def _said(answer):
    return answer if isinstance(answer, Event) else say(answer)


def compared(old, new, rule="", line="GET /thing", **more):
    return play((ask(line), old, new), rules=f"everywhere:\n  {rule}\n" if rule else "", **more)
