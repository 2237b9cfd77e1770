"""Cookies and session ids that the candidate issues, and that the capture's requests cannot send back."""

import pytest

import samewire
from samewire.advice import promote
from support import Server, answer
from support.paper import ask, play, say

ACCEPTED = "everywhere:\n  header set-cookie: ignore\n  header mcp-session-id: ignore\n"
SECRET = "Vt83mQz51LpXw7RcN4aBq9Zk"


def warnings(*answers):
    played = play(*((ask("POST /a"), say({}, **old), say({}, **new)) for old, new in answers), rules=ACCEPTED)
    assert played.result.verdict == "verified"
    return " ".join(played.result.warnings)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ({}, {"Set_Cookie": f"sid={SECRET}"}, "the cookie sid (step 2)"),
        ({"Set_Cookie": "old=1"}, {"Set_Cookie": "renamed=1"}, "the cookie renamed (step 2)"),
        ({}, {"mcp_session_id": SECRET}, "the header Mcp-Session-Id (step 2)"),
    ],
)
def test_new_state_is_warned_of_though_a_rule_accepts_it(old, new, named):
    said = warnings(({}, {}), (old, new), (old, new))
    assert f"the candidate issued {named}, which the recording never had" in said
    assert SECRET not in said


@pytest.mark.parametrize(
    "answers",
    [
        [({}, {"Set_Cookie": "sid=1"}), ({"Set_Cookie": "sid=1"}, {})],
        [({"Set_Cookie": "login_8000=1"}, {"Set_Cookie": "login_9000=1"})],
        [({}, {"Set_Cookie": "sid=; Path=/"}), ({}, {"Set_Cookie": "theme=x; Max-Age=0"})],
    ],
    ids=["set at another step", "named after the port", "deleted"],
)
def test_what_the_recording_had_or_no_client_would_keep_is_not(answers):
    assert not warnings(*answers)


def test_promote_warns_too(recorded):
    rules, trace = recorded.write("rules.yaml", ACCEPTED), recorded.folder / "trace.jsonl"
    with Server(answer({"n": 1}, headers={"Set-Cookie": "sid=1"})) as server:
        samewire.replay(recorded.capture, server.url, [rules], trace=trace)
    said = promote(recorded.capture, trace, [rules], recorded.folder / "next.jsonl")
    assert "warning: the candidate issued the cookie sid (step 1)" in said
