"""samewire.yaml: where it is found, what wins over it, its mistakes, and the one that `init` writes."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

import samewire
from samewire import runs
from samewire.cli.commands import samewire as group
from samewire.config import reading, starter
from samewire.runs.rerun import compare_command
from samewire.settings import CompareSettings, ReplaySettings
from samewire.settings.declaring import build
from support import Server, answer

TEXT = """\
capture: traffic/a.jsonl   # recorded on staging
start: ./serve $PORT
rules: [a.yaml, b.yaml]
runs: 5
allow-best-effort: true
save-rules: noise.yaml

header: {X-Env: ci}
state:
  DATABASE_URL: postgresql://shop:${DB_PASSWORD}@localhost/seed
  UPLOADS: files
"""


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    """We are in the folder `docs` of a repository."""
    for name in (".git", "docs"):
        (tmp_path / "shop" / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop/docs")


def read(text=TEXT, kind=CompareSettings, **flags):
    Path("../samewire.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return runs.configured(build(kind, flags, {}), reading.find(), {"DB_PASSWORD": "Tulip9041x"})


def test_each_key_is_a_flag_and_is_relative_to_the_file():
    settings = read()
    assert (settings.capture, settings.folder) == (Path("../traffic/a.jsonl"), Path(".."))
    assert (settings.start, settings.runs, settings.allow_best_effort) == ("./serve $PORT", 5, True)
    assert (settings.rules, settings.header) == ((Path("../a.yaml"), Path("../b.yaml")), (("X-Env", "ci"),))
    state = dict(settings.state)
    assert state["DATABASE_URL"] == "postgresql://shop:Tulip9041x@localhost/seed"
    assert Path(state["UPLOADS"]).resolve() == Path("../files").resolve()
    assert read(TEXT.replace("\n", "\r\n").encode("utf-8-sig")) == read(TEXT.encode("utf-16")) == settings
    jsonschema.validate(yaml.safe_load(TEXT), reading.schema())
    assert not jsonschema.Draft7Validator(reading.schema()).is_valid({"raedy": "/"})


def test_a_flag_wins_and_only_flags_are_repeated_in_a_report():
    settings = read(
        TEXT.replace("DB_PASSWORD", "UNSET"),
        runs="3",
        start="./mine",
        state=["DATABASE_URL=postgresql://me:Marigold7731@db/x"],
        until="2",
    )
    assert (settings.runs, settings.folder, settings.save_rules) == (3, Path(), None)
    assert [name for name, _ in settings.state] == ["UPLOADS", "DATABASE_URL"]
    assert " ".join(compare_command(settings, {})[2:]) == (
        "../traffic/a.jsonl --config ../samewire.yaml --start ./mine "
        "--state DATABASE_URL=postgresql://me:***@db/x --runs 3"
    )


def test_a_replay_to_a_running_service_starts_nothing():
    assert read(kind=ReplaySettings).start
    settings = read(kind=ReplaySettings, target="http://127.0.0.1:8000")
    assert (settings.start, settings.state, len(settings.rules)) == ("", (), 2)


def test_it_is_looked_for_only_within_the_repository_and_is_no_rule_file():
    Path("../../samewire.yaml").touch()
    assert reading.find() is None
    assert read("everywhere: {took: ignore}", rules=["../samewire.yaml"]).config is None
    Path("../.git").rmdir()
    assert reading.find() is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("strat: x", "2:1: unknown key 'strat'; did you mean 'start'"),
        ("raedy: /health", "2:1: unknown key 'raedy'; did you mean 'ready'"),
        ("json: b.json", "2:1: 'json' is given twice"),
        ("ready: health", "2:8: ready must be a path, such as /health"),
        ("start: [./serve, 80]", "2:8: start takes one COMMAND"),
        ("allow-best-effort: 1", "2:20: allow-best-effort must be true or false"),
        ("state: postgresql://me:Tulip@db/x", "2:8: state must be NAME=SOURCE"),
        ("state: {A: {B: c}}", "2:8: expected text here"),
        ("state:\n  A: postgresql://me:a$Tulip@db/x", "3:3: a variable on this line is not set"),
        ("ca: $CA_FILE", "2:5: the variable CA_FILE is not set"),
        ("setup: echo a: Tulip", "2:14: a second ': ' on the line"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_no_value(line, message):
    with pytest.raises(samewire.Unverified, match=f"samewire.yaml:{message}") as raised:
        read(f"json: a.json\n{line}\n")
    assert "Tulip" not in str(raised.value)


def test_after_a_mistake_the_files_report_holds_no_earlier_verdict():
    Path("../a.json").write_text('{"verdict": "verified"}')
    with pytest.raises(samewire.Unverified):
        read("json: a.json\nruns: many")
    assert json.loads(Path("../a.json").read_text())["verdict"] == "unverified"


def test_python_reads_it_only_if_told_and_a_failed_line_ends_the_setup(recorded):
    Path("samewire.yaml").write_text(f"capture: {recorded.capture}\nstart: ./serve\nsetup: |\n  false\n  true\n")
    with Server(answer({"n": 1})) as server:
        assert samewire.replay(recorded.capture, server.url).verdict == "verified"
    with pytest.raises(samewire.Unverified, match="--setup command exited with code 1"):
        samewire.replay(config="samewire.yaml")
    with pytest.raises(samewire.Unverified, match="--setup command exited with code 1"):
        group.main(["replay"], standalone_mode=False)


@pytest.mark.parametrize(
    ("files", "start"),
    [
        (["manage.py", "uv.lock", "package.json"], "runserver"),
        (["package.json"], "npm start"),
        (["compose.yaml", "requirements.txt"], "compose up"),
        ([], ""),
    ],
)
def test_init_writes_a_file_that_can_be_read_and_never_over_one(files, start):
    for name in files:
        Path(name).write_text('{"scripts": {"start": "node ."}}')
    assert "samewire record" in starter.init({})
    text = Path("samewire.yaml").read_text()
    settings = runs.configured(CompareSettings(), reading.find(), {})
    assert start in settings.start
    assert bool(start) == bool(settings.start)
    with pytest.raises(samewire.Unverified, match="already here"):
        starter.init({})
    assert Path("samewire.yaml").read_text() == text


def test_init_finds_a_capture(recorded):
    Path("a.jsonl").write_text("{}\n")
    Path("my: $traffic").mkdir()
    Path("my: $traffic/b.jsonl").write_bytes(recorded.capture.read_bytes())
    assert "samewire record" not in starter.init({})
    assert runs.configured(CompareSettings(), reading.find(), {}).capture == Path("my: $traffic/b.jsonl")
