"""`compare` with builds that are real processes, by each way in."""

import os
import re
import signal
from pathlib import Path

import pytest
import yaml

import samewire
from samewire.shipped import ADDONS
from support import Server, answer, free_port, listening, wait_for

TESTS = Path(__file__).parents[1]
SERVICE = """#!/usr/bin/env -S python -IS
import http.server, json, os, random, sys, time

fault = sys.argv[1:]
if fault == ["escapes"]:
    if child := os.fork():
        open("child", "w").write(str(child))
        time.sleep(60)
    os.setsid()

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if fault == ["dies"] and self.path == "/b":
            print("out of memory", flush=True)
            os._exit(3)
        if fault == ["hangs"]:
            open("asked", "w").close()
            time.sleep(60)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"load": random.random(), "price": 10}).encode())

http.server.HTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
"""


@pytest.fixture
def service(project, builds):
    """A project with `./serve-old`, and a `./serve` that has another price."""
    project.port = free_port()
    project.url = f"http://127.0.0.1:{project.port}"
    for name, price in (("serve-old", "10"), ("serve", "11")):
        source = SERVICE.replace("PORT", str(project.port)).replace('"price": 10', f'"price": {price}')
        project.write(name, source).chmod(0o755)
    builds.capture = project.capture
    builds.record(("GET /a", {}), ("GET /b", {}))
    return project


def test_the_manuals_job_finds_the_regression_and_its_files_can_be_accepted(service):
    page = (TESTS.parent / "docs/guides/staging.md").read_text().replace(":8000", f":{service.port}")
    steps = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", page)[1])["jobs"]["compare"]["steps"]
    script = "\n".join(step["run"] for step in steps[2:4]).replace("${{ matrix.shard }}", "1")
    service.capture.rename(service.folder / "staging.jsonl")
    ran = service.run("sh", "-ec", script, env={"GITHUB_STEP_SUMMARY": "summary.md"})
    assert ran.code == 1, ran.output
    assert re.findall(r"to the (old|new) build", ran.stderr) == ["old", "old", *["old", "new"] * 3]
    for name in ("summary.md", "out/report.html"):
        assert all(words in (service.folder / name).read_text() for words in ("$.price", "$.load", "any number"))
    accepted = service.run("sh", "-ec", re.search(r"samewire accept .*", ran.stdout)[0])
    assert "verified" in accepted.stdout, accepted.output


def test_the_addon_compares_if_it_is_given_an_old_build(service):
    def gate(**options):
        options |= {"capture": "capture.jsonl", "start": "./serve", "target": service.url, "runs": 1}
        return service.run(
            "mitmdump", "-s", ADDONS / "replay.py", *(f"--set=replay_{k}={v}" for k, v in options.items())
        )

    ran = gate(old="./serve-old", confirm=0)
    assert (ran.code, "number 10" in ran.stdout) == (1, True), ran.output
    ran = gate()
    assert (ran.code, "replay_runs needs an old build" in ran.stderr) == (2, True), ran.output


def test_the_plugin_compares_if_it_is_given_an_old_build(service):
    service.write(".replay-snapshots/a.jsonl", service.capture.read_text())
    options = {"target": service.url, "runs": 1, "confirm": 0}
    fixtures = {"old": "./serve-old", "candidate": "./serve", "options": options}
    source = "".join(f"@pytest.fixture\ndef samewire_{name}(): return {value!r}\n" for name, value in fixtures.items())
    service.write("conftest.py", f"import pytest\npytest_plugins = ['samewire.pytest_plugin']\n{source}")
    ran = service.run("pytest", ".replay-snapshots")
    assert ("1 failed" in ran.stdout, "number 10" in ran.stdout) == (True, True), ran.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("echo no database; exit 4", "./serve", r"the old build: its command exited with code 4.*\n  no database"),
        ("yes n o | head -c 999999 | tr -d '\\n'; printf ' the end'; exit 4", "./serve", r"\n  \.\.\.[no ]+ the end$"),
        ("./serve-old", "exec ./serve dies", r"(?s)the new build: its command exited with code 3.*out of memory"),
        ('env -i PATH="$PATH" ./serve-old escapes', "./serve", r"the old build: its command left its port taken"),
    ],
)
def test_a_build_that_fails_is_named_with_the_end_of_its_output(service, monkeypatch, old, new, message):
    monkeypatch.chdir(service.folder)
    monkeypatch.setenv("PATH", service.env["PATH"])
    try:
        with pytest.raises(samewire.Unverified, match=message):
            samewire.compare("capture.jsonl", old, new, target=service.url, runs=1)
    finally:
        if Path("child").exists():
            os.kill(int(Path("child").read_text()), signal.SIGKILL)


def test_a_child_that_left_the_process_group_ends_with_its_run(service, monkeypatch):
    monkeypatch.chdir(service.folder)
    monkeypatch.setenv("PATH", service.env["PATH"])
    result = samewire.compare(
        "capture.jsonl", "./serve-old escapes", "./serve", target=service.url, runs=1, confirm=0, strict=False
    )
    assert "$.price" in [difference.place for difference in result.differences]


def test_a_running_instance_that_dies_is_no_verdict(builds):
    builds.record(("GET /a", {}), ("GET /b", {}))
    with Server(answer({})) as old, Server(answer({})) as new:

        def stop(step):
            if new.received and step.number == 1:
                new.__exit__()

        with pytest.raises(samewire.Unverified, match="the new build: it no longer listens"):
            samewire.compare(builds.capture, old.url, new.url, at=stop)


def test_a_signal_ends_the_build_and_leaves_no_verdict(service):
    words = ["samewire", "compare", "capture.jsonl", "--old", "./serve-old hangs", "--new", "./serve"]
    with service.started(*words, "--target", service.url, "--json", "c.json") as process:
        wait_for((service.folder / "asked").exists)
        process.terminate()
        assert process.wait(60) == 2
    assert not listening(service.port)
    assert service.json("c.json")["verdict"] == "unverified"
    assert not list(service.folder.glob("samewire-*"))
