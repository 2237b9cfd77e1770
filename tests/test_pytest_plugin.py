import gzip
import re
from importlib.metadata import entry_points
from pathlib import Path

import pytest

# A fresh candidate for each capture, which is broken for those whose names say so.
SERVICE = """
import contextlib, os
from support import Server, answer

@contextlib.contextmanager
def running():
    with Server(answer({"n": 2 if "broken" in os.environ["PYTEST_CURRENT_TEST"] else 1})) as server:
        yield server.url
"""
TESTS = Path(__file__).parent


@pytest.fixture
def suite(recorded):
    page = (TESTS.parent / "docs/guides/ci.md").read_text()
    recorded.write("conftest.py", re.search(r"(?s)```python\n(# conftest.py.*?)```", page)[1])
    recorded.write("myservice.py", SERVICE)
    recorded.write("pytest.ini", "[pytest]\ntestpaths = tests\n")
    recorded.write("tests/test_other.py", "def test_other(): pass\n")
    recorded.env["PYTHONPATH"] = str(TESTS)
    return recorded


def test_each_capture_is_a_test_with_the_same_verdict_in_parallel(suite):
    names = [
        "a.jsonl",
        "b.jsonl",
        "c.jsonl",
        "d.jsonl.gz",
        "sub/e.jsonl",
        "sub/f.jsonl",
        "broken.jsonl",
        "sub/broken.jsonl",
    ]
    data = suite.capture.read_bytes()
    for name in names:
        suite.write(f".replay-snapshots/{name}", "").write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    expected = {("FAILED" if "broken" in name else "PASSED", name) for name in names}
    for flags in ([], ["-n", 2]):
        ran = suite.run("pytest", "-rA", *flags)
        assert set(re.findall(r"(?m)^(PASSED|FAILED) \.replay-snapshots/(\S+)::", ran.stdout)) == expected, ran.output
        assert "2 failed, 7 passed" in ran.stdout
        assert "1. DIFFERENT" in ran.stdout
        assert "api.py" not in ran.stdout


def test_finding_no_capture_fails_unless_other_tests_were_asked_for(suite):
    ran = suite.run("pytest")
    assert ran.code == pytest.ExitCode.USAGE_ERROR
    assert "no capture" in ran.stderr
    assert suite.run("pytest", "tests").code == 0


def test_other_pytest_runs_never_load_it():
    assert not [point for point in entry_points(group="pytest11") if "samewire" in point.value]
