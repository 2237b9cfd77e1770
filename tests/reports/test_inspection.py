import pytest

from samewire import reports
from samewire.capture import Header, Writer
from samewire.events import End, Request, Response
from samewire.model.errors import Unverified


@pytest.fixture
def capture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def request(exchange, sender, label, origin, *headers):
        method, target = label.split()[-2:]
        return Request(
            exchange,
            1.0,
            sender,
            headers,
            method=method,
            target=target,
            protocol="HTTP/1.1",
            origin=origin,
            label=label,
        )

    with Writer("c.jsonl", Header(started=0)) as writer:
        for event in [
            request(1, "peer", "GET /a", "http://shop", ("Authorization", "Bearer <REDACTED:admin:long>")),
            request(2, "daemon", "call GET /rates", "https://bank"),
            Response(2, 1.1, "peer", status=204),
            request(3, "peer", "GET /a", "http://shop", ("Accept", "*/*")),
            Response(1, 1.2, "daemon", status=204),
            Response(3, 1.25, "daemon", status=200, headers=(("Server", "x"),), body="one\n\x1b[2Jtwo\n"),
        ]:
            writer.write(event)
        writer.note_gap("the cap was reached")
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
        "Sessions (`samewire slice --session N` cuts one out):",
        "       1  1 step (1); no login in the capture",
        "          GET /a (1)",
        "    none  1 step (2)",
        "",
        "The daemon's own calls:",
        "       1  call GET /rates",
        "",
        "Origins of those calls (replay needs --dependency):",
        "       1  https://bank",
        "",
        "Credentials that were never issued (each gets a stand-in unless its variable is set):",
        "  SAMEWIRE_SECRET_ADMIN  header authorization of GET /a, first at step 1, session 1",
        "",
        "Gaps (replay needs --allow-best-effort):",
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


def test_the_steps_of_a_trace_keep_their_numbers_after_one_that_was_not_sent(tmp_path):
    with Writer(tmp_path / "trace.jsonl", Header(trace={"until": 0})) as writer:
        writer.write(Request(1, 1.0, "peer", method="GET", target="/chat", label="GET /chat"))
        writer.write(End(2, 1.0, "peer", unsent="blocked"))
        writer.write(End(1, 1.0, "peer", unsent="skipped"))  # a message, which is no step
        writer.write(Request(3, 1.0, "peer", method="GET", target="/last", label="GET /last"))
    assert reports.inspect(writer.path, 2).startswith("Step 2 was not sent: it was blocked")
    assert reports.inspect(writer.path, 3).startswith("Step 3: GET /last")
