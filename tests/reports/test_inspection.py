import pytest

from samewire import reports
from samewire.capture import Header, Writer
from samewire.model.errors import Unverified
from samewire.model.events import Event


@pytest.fixture
def capture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def request(exchange, sender, label, origin, *headers):
        method, target = label.split()[-2:]
        return Event(
            "request", exchange, 1.0, sender, label, "", origin, "HTTP/1.1", method, target, headers=list(headers)
        )

    with Writer("c.jsonl", Header(started=0)) as writer:
        for event in [
            request(1, "peer", "GET /a", "http://shop", ("Authorization", "Bearer <REDACTED:admin:long>")),
            request(2, "daemon", "call GET /rates", "https://bank"),
            Event("response", 2, 1.1, "peer", status=204),
            request(3, "peer", "GET /a", "http://shop", ("Accept", "*/*")),
            Event("response", 1, 1.2, "daemon", status=204),
            Event("response", 3, 1.25, "daemon", status=200, headers=[("Server", "x")], body="one\n\x1b[2Jtwo\n"),
        ]:
            writer.write(event)
        writer.escape("the cap was reached")
    return "c.jsonl"


def test_the_overview_says_what_replay_will_need(capture):
    assert reports.inspect(capture).splitlines() == [
        "c.jsonl: a capture of 2 steps, begun 1970-01-01 00:00:00 UTC",
        "",
        "Endpoints and tools:",
        "       2  GET /a",
        "",
        "Origins:",
        "       2  http://shop",
        "",
        "The daemon's own calls:",
        "       1  call GET /rates",
        "",
        "Origins of those calls (replay needs --dependency):",
        "       1  https://bank",
        "",
        "Credentials that were never issued (each gets a stand-in unless its variable is set):",
        "  SAMEWIRE_SECRET_ADMIN  header authorization of GET /a",
        "",
        "Escapes (replay needs --allow-best-effort):",
        "  the cap was reached (c.jsonl:8)",
    ]


def test_a_step_is_shown_in_full_and_calls_are_not_counted(capture):
    assert reports.inspect(capture, 2).splitlines() == [
        "Step 2: GET /a",
        "",
        "request from the peer (c.jsonl:5, +0.000 s)",
        "  GET http://shop/a HTTP/1.1",
        "  Accept: */*",
        "",
        "response from the daemon (c.jsonl:7, +0.250 s)",
        "  status 200",
        "  Server: x",
        "",
        "  one",
        "  \\x1b[2Jtwo",
    ]


def test_a_step_past_the_end_is_refused(capture):
    with pytest.raises(Unverified, match="has 2 steps: there is no step 3"):
        reports.inspect(capture, 3)
