import asyncio
import contextlib
import logging
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import samewire
from support import Server, answer

SAME, CHANGED = answer({"n": 1}), answer({"n": 2})


@contextlib.contextmanager
def candidate(*answers, log=None):
    with Server(*answers) as server:
        try:
            yield server.url
        finally:
            if log is not None:
                log.append(f"closed after {len(server.received)}")


def test_a_result_has_the_verdict_the_steps_and_the_report(recorded):
    with Server(SAME) as server:
        result = samewire.replay(recorded.capture, server.url)
    assert result.verdict == "verified"
    assert [(step.number, step.label, step.outcome) for step in result.steps] == [
        (1, "GET /a", "identical"),
        (2, "GET /b", "identical"),
    ]
    assert "Replay summary" in str(result)


def test_a_divergence_raises_only_when_strict(recorded):
    trace = recorded.folder / "trace.jsonl"
    with pytest.raises(AssertionError, match=r"\$\.n") as raised:
        samewire.replay(recorded.capture, candidate(SAME, CHANGED), trace=trace)
    assert isinstance(raised.value, samewire.Diverged)
    assert samewire.diff(recorded.capture, trace, strict=False).verdict == "diverged"
    rules = recorded.write("rules.yaml", "everywhere:\n  n: any number\n")
    assert samewire.diff(recorded.capture, trace, rules=[rules]).verdict == "verified"


def test_no_judgement_raises_even_when_not_strict(recorded):
    rules = recorded.write("rules.yaml", "GET /a: skip\nGET /b: skip\n")
    with pytest.raises(samewire.Unverified):
        samewire.replay(recorded.capture, candidate(SAME), rules, strict=False)


def test_a_best_effort_capture_needs_permission(recorded):
    recorded.capture.write_text("".join(recorded.capture.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(samewire.Unverified, match="best-effort"):
        samewire.replay(recorded.capture, candidate(SAME))
    assert samewire.replay(recorded.capture, candidate(SAME), allow_best_effort=True).verdict == "best-effort"


def test_mistaken_arguments_are_named(recorded):
    with pytest.raises(TypeError, match="did you mean 'timeout'"):
        samewire.replay(recorded.capture, candidate(SAME), timeot=1)
    with pytest.raises(TypeError, match="context manager"):
        samewire.replay(recorded.capture, candidate)


def test_at_sees_each_step_before_the_next_is_sent(recorded):
    seen = []
    with Server(SAME) as server:
        samewire.replay(recorded.capture, server.url, at=lambda step: seen.append((step.number, len(server.received))))
    assert seen == [(1, 1), (2, 2)]


@pytest.mark.parametrize("kind", [AssertionError, OSError])
def test_an_exception_from_at_closes_the_candidate_and_reaches_the_caller(recorded, kind):
    def at(step):
        raise kind("mine")

    log = []
    with pytest.raises(kind, match="mine"):
        samewire.replay(recorded.capture, candidate(SAME, log=log), at=at)
    assert log == ["closed after 1"]


def test_it_runs_inside_an_event_loop_and_leaves_logging_and_signals_alone(recorded):
    def state():
        root = logging.getLogger()
        return root.level, list(root.handlers), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)

    async def main():
        before, during = state(), []
        samewire.replay(recorded.capture, candidate(SAME), at=lambda _: during.append(state()))
        assert [*during, state()] == [before] * 3

    asyncio.run(main())


def test_threads_do_not_share_a_verdict(recorded):
    def verdict(n):
        trace = recorded.folder / f"{n}.jsonl"
        return samewire.replay(
            recorded.capture, candidate(CHANGED if n % 2 else SAME), strict=False, trace=trace
        ).verdict

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(verdict, range(8))) == ["verified", "diverged"] * 4


def test_a_planted_slowdown_is_reported_and_an_unchanged_build_has_none(project):
    def build(seconds):
        return lambda request: [seconds if request.target == "/slow" else 0.0, SAME]

    project.record([(line, build(0.02)) for line in ["GET /slow", "GET /quick"] * 8])
    trace = project.folder / "trace.jsonl"
    result = samewire.replay(project.capture, candidate(build(0.1)), trace=trace)
    assert result.verdict == "verified"
    assert "Slower:\n  GET /slow" in str(result)
    assert "over 8 steps" in str(result)
    assert samewire.diff(project.capture, trace, fail_on_slowdown=2, strict=False).verdict == "diverged"
    assert samewire.diff(project.capture, trace, fail_on_slowdown=50).verdict == "verified"
    for _ in range(20):
        assert "Slower" not in str(samewire.replay(project.capture, candidate(build(0.02))))
