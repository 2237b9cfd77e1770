import json
import re
import sys
from datetime import datetime, timedelta
from email.utils import format_datetime, parsedate_to_datetime
from importlib.metadata import version
from pathlib import Path

import pytest

from support import free_port

ROOT = Path(__file__).parents[2]
YEAR = timedelta(days=400, hours=7)


def test_the_demo_verifies_one_build_and_catches_the_regressions_of_the_other(project):
    ran = project.samewire("demo")
    assert ran.code == 0, ran.output
    assert re.findall(r"(?m)^Verdict: (\w+)", ran.stdout) == ["diverged", "verified"]
    places = re.findall(r"(?m)^[0-9]+\. DIFFERENT  .*?  (.*?)  ", ran.stdout)
    assert places == ["$.total", "table stock.units", "$.cents", "$.warehouse_id"]
    assert len(ran.output.splitlines()) <= 30
    shown = re.search(r"From the demo's report:\s+```\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    steady = [line.partition("  step ")[0] for line in shown.splitlines()]
    assert [line for line in steady if line not in ran.stdout] == []
    assert "$.load: any number" in ran.stdout
    assert (project.folder / "samewire-demo/new.html").is_file()


def gate(project, *variables):
    ports = [f"PORT={free_port()}", f"BANK_PORT={free_port()}", "ARGS=--set replay_settle=0.2"]
    variables = [f"VENV={sys.prefix}", *ports, *variables]
    # -o: the environment that runs these tests is ready, however it was made.
    return project.run("make", "-C", ROOT, "-o", f"{sys.prefix}/.ready", "gate", *variables, env={"TZ": "XXX-13:45"})


def a_year_older(line):
    """Ageing the capture is the same as replaying it next year, and needs no false clock."""
    line = re.sub(r"\d{4}-\d\d-\d\dT[\d:+]+", lambda t: (datetime.fromisoformat(t[0]) - YEAR).isoformat(), line)
    line = re.sub(
        r"\w{3}, \d\d \w{3} [\d :]+GMT", lambda t: format_datetime(parsedate_to_datetime(t[0]) - YEAR, True), line
    )
    fields = json.loads(line)
    return json.dumps(
        fields | {key: fields[key] - YEAR.total_seconds() for key in ("time", "started") if key in fields}
    )


@pytest.mark.parametrize("baseline", sorted(ROOT.glob(".replay-snapshots/*.jsonl")), ids=lambda path: path.stem)
def test_the_baseline_of_each_release_verifies_next_year_in_another_time_zone_and_on_other_ports(project, baseline):
    aged = project.write("aged.jsonl", "".join(f"{a_year_older(line)}\n" for line in baseline.read_text().splitlines()))
    ran = gate(project, f"BASELINE={aged}")
    assert ran.code == 0, ran.output
    assert "Verdict: verified" in ran.stdout


def test_the_gate_fails_and_names_what_drifted(project):
    ran = gate(project, "BUILD=new")
    assert ran.code != 0
    assert re.search(r"Drifted:\n(  .*\n)*  POST /orders/\{id\}/payment", ran.stdout), ran.output


def test_compare_answers_the_calls_of_both_builds_and_sees_one_that_changed(project):
    port, bank = free_port(), f"127.0.0.1:{free_port()}"
    shop = f"{sys.executable} -m samewire.demo.shop --port {port} --bank http://{bank} --build"
    words = ["compare", ROOT / f".replay-snapshots/baseline-{version('samewire')}.jsonl", "--settle", "0.2"]
    words += ["--target", f"http://127.0.0.1:{port}", "--dependency", f"{bank}=http://127.0.0.1:8733"]
    same = project.samewire(*words, "--old", f"{shop} old", "--new", f"{shop} old")
    assert same.code == 0, same.output
    changed = project.samewire(*words, "--old", f"{shop} old", "--new", f"{shop} new")
    assert changed.code == 1, changed.output
    assert "$.cents" in changed.stdout and "intermittent" not in changed.stdout
