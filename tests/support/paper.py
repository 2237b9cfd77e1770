"""A recording and its replay on paper: the real vault and judge, with no sockets, and a clock that the test sets."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from samewire.judge import Judge, Terms, survey
from samewire.model.events import Event
from samewire.protocols import label_of
from samewire.rules import load_redaction, load_rules
from samewire.vault import Vault

RECORDED_AT = 1_800_000_000.0  # 2027-01-15T08:00:00Z
OLD_ORIGIN, NEW_ORIGIN = "http://shop.test:8000", "http://127.0.0.1:9000"
REDACTION = load_redaction([])
_BLANK = Vault(REDACTION, {}), Vault(REDACTION, {})  # a copy is quicker than a new one, and each has its own key


def text(body):
    return body if isinstance(body, str) else json.dumps(body)


def typed(headers):
    return [(name.replace("_", "-"), value) for name, value in ({"Content_Type": "application/json"} | headers).items()]


def ask(line, body="", **headers):
    method, target = line.split()
    head = [("Host", "shop.test:8000"), *typed(headers)]
    return Event(
        "request", 0, 0, "peer", origin=OLD_ORIGIN, method=method, target=target, headers=head, body=text(body)
    )


def say(body="", status=200, **headers):
    return Event("response", 0, 0, "daemon", status=status, headers=typed(headers), body=text(body))


@dataclass
class Played:
    result: object
    sent: dict = field(default_factory=dict)  # by step, as the candidate got it
    written: str = ""  # all that the capture and the trace would hold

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


def play(*steps, rules="", later=1000.0, gap=0.1, supplied=None):
    """Each step is a request, the recorded answer and the live one. Replay is `later`, and drops each `gap`."""
    recorder, replayer = (Vault(REDACTION, supplied) if supplied else blank.snapshot() for blank in _BLANK)
    capture = []
    for number, (request, old, _) in enumerate(steps, 1):
        for event, delay in ((request, 0), (old if isinstance(old, Event) else say(old), 0.01)):
            event = event.copy()
            event.exchange, event.time = number, RECORDED_AT + (number - 1) * gap + delay
            capture.append(recorder.redact(event))
        capture[-2].label = label_of(capture[-2])
    judge = Judge(survey(capture), rules_of(rules), Terms("", NEW_ORIGIN, OLD_ORIGIN, supplied=list(supplied or {})))
    played, trace, now = Played(None), [], RECORDED_AT + later
    for event in capture:
        if not judge.expect(event):
            continue
        if event.kind == "request":
            trace.append(judge.prepare(event, now))
            if not trace[-1].unsent:
                played.sent[event.exchange] = replayer.fill(trace[-1])
        else:
            new = steps[event.exchange - 1][2]
            new = new(played.sent[event.exchange]) if callable(new) else new
            live = (new if isinstance(new, Event) else say(new)).copy()
            live.exchange, live.time = event.exchange, now
            trace.append(replayer.redact(live, event))
        judge.feed(trace[-1])
        now += 0.01
    played.result, played.written = judge.result("capture.jsonl", []), "\n".join(e.text() for e in capture + trace)
    return played


def compared(old, new, rule="", line="GET /thing", **more):
    return play((ask(line), old, new), rules=f"everywhere:\n  {rule}\n" if rule else "", **more)
