"""Calls that the candidate makes while the caller's own code blocks."""

from contextlib import contextmanager

import pytest

import samewire
from support import HOST, Server, answer, free_port, send
from support.paper import ask, say

CONFIG = ask("GET /config").replace(
    sender="daemon", origin="http://config.test", headers=(("Host", "config.test"), ("Accept", "*/*"))
)


@pytest.mark.parametrize(("accept", "verdict"), [("*/*", "verified"), ("text/plain", "diverged")])
def test_a_candidate_that_waits_for_a_call_before_it_is_up_gets_its_answer_and_is_judged(bench, accept, verdict):
    bench.record((CONFIG, say({"mode": "test"}).replace(sender="peer")), (ask("GET /mode"), {"mode": "test"}))
    port = free_port()

    @contextmanager
    def candidate():
        with Server(answer(send(port, "GET /config", headers={"Accept": accept}).json())) as server:
            yield server.url

    flags = {"dependency": f"{HOST}:{port}=http://config.test", "settle": 0.05, "trace": bench.trace}
    result = samewire.replay(bench.capture, candidate(), strict=False, **flags)
    assert [each.place for each in result.differences] == ([] if verdict == "verified" else ["header accept"])
    assert result.verdict == samewire.diff(bench.capture, bench.trace, strict=False).verdict == verdict


def test_a_call_is_answered_while_at_blocks(bench):
    bench.record((ask("GET /a"), {}), (CONFIG, say({"mode": "test"}).replace(sender="peer")))
    port, seen = free_port(), []

    def at(_):
        seen.append(send(port, "GET /config", headers={"Accept": "*/*"}).json())

    assert bench.replay(at=at, dependency=f"{HOST}:{port}=http://config.test", settle=0.05).verdict == "verified"
    assert seen == [{"mode": "test"}]


def test_diff_agrees_if_a_call_came_while_the_next_step_waited_for_it(bench):
    bench.record((ask("GET /a"), {}), (CONFIG, say({}).replace(sender="peer")), (ask("GET /b"), {}))
    port = free_port()

    def calls_after_answering(_):
        yield from (answer({}), 0.1)
        send(port, "GET /config", headers={"Accept": "*/*"})

    flags = {"dependency": f"{HOST}:{port}=http://config.test", "settle": 1}
    assert bench.replay(calls_after_answering, answer({}), **flags).verdict == "verified"
    assert samewire.diff(bench.capture, bench.trace).verdict == "verified"
