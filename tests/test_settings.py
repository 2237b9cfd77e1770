import re
from pathlib import Path

import pytest
from mitmproxy.optmanager import OptManager

import samewire
from samewire.cli.commands import samewire as group
from samewire.model.errors import Unverified
from samewire.settings import CompareSettings, Dependency, RecordSettings, ReplaySettings
from samewire.settings.declaring import add_options, build, declared

JUDGING = (
    "rules allow-best-effort allow-additions fail-on-unused-rules fail-on-slowdown fail-on-queries openapi "
    "json junit html markdown"
)
REPLAYING = (
    "target start trace pace jobs header script wait timeout until origin proto ca client-cert dependency settle "
    "log-format config setup stop ready state"
)
RECORDING = "capture keep-host redact proto filter cap body-limit ca client-cert dependency status-every log-format"
COMPARING = "old new runs confirm probe cache min-reproduced save-rules save-capture"
FLAGS = {
    "record": f"{RECORDING} upstream transparent listen cert set stdio",
    "replay": f"{JUDGING} {REPLAYING} confdir",
    "diff": JUDGING,
    "compare": f"{JUDGING} {REPLAYING} confdir {COMPARING}",
    "shrink": "step out budget old new runs probe save-rules rules allow-best-effort allow-additions "
    "target pace jobs header script "
    "wait timeout origin proto ca client-cert dependency settle log-format confdir config setup start stop ready state",
    "bisect": f"{JUDGING} {REPLAYING} confdir {COMPARING.removeprefix('old new')} good bad step",
    "learn": "rules out",
    "accept": "rules out",
    "promote": "rules out allow-additions",
    "check": "capture",
    "inspect": "step",
    "slice": "session step cover filter shard out",
    "import": "redact out",
    "init": "",
    "demo": "",
    "addons": "",
    "schema": "",
}


def test_public_names_do_not_change_by_accident():
    assert samewire.__all__ == ["Diverged", "Result", "Step", "Unverified", "compare", "diff", "replay"]
    assert all(getattr(samewire, name) for name in samewire.__all__)


def test_commands_and_flags_do_not_change_by_accident_and_are_documented():
    flags = {
        name: {flag[2:] for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
        for name, command in group.commands.items()
    }
    assert flags == {name: set(words.split()) for name, words in FLAGS.items()}
    page = (Path(__file__).parents[1] / "docs/reference/commands.md").read_text()
    assert set().union(*flags.values()) <= set(re.findall(r"--([a-z-]+)", page))


@pytest.mark.parametrize(
    ("kind", "names", "variables"),
    [
        (RecordSettings, RECORDING, {"SAMEWIRE_RECORD"}),
        (
            CompareSettings,
            f"capture {JUDGING} {REPLAYING} {COMPARING}",
            {"SAMEWIRE_CAPTURE", "SAMEWIRE_TARGET", "SAMEWIRE_RULES"},
        ),
    ],
)
def test_options_and_variables_do_not_change_by_accident(kind, names, variables):
    options = OptManager()
    add_options(options, kind)
    assert options.keys() == {kind.prefix + name.replace("-", "_") for name in names.split()}
    assert {setting.variable for setting in declared(kind)} - {""} == variables


def test_text_becomes_values():
    given = {"cap": "1.5MB", "body_limit": "64kib", "listen": "[::1]:80", "dependency": ["9001=https://a.test/?b=c"]}
    assert build(RecordSettings, given, {}) == RecordSettings(
        cap=3 << 19,
        body_limit=65536,
        listen=("::1", 80),
        dependency=(Dependency("127.0.0.1", 9001, "https://a.test/?b=c"),),
    )


def test_a_flag_wins_over_its_variable():
    environ = {"SAMEWIRE_RULES": "a.yaml:b.yaml", "SAMEWIRE_CAPTURE": "theirs"}
    settings = build(ReplaySettings, {"capture": "mine"}, environ)
    assert (settings.capture, settings.rules) == (Path("mine"), (Path("a.yaml"), Path("b.yaml")))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("wait", "-1"),
        ("wait", "nan"),
        ("timeout", "0"),
        ("timeout", "inf"),
        ("until", "0"),
        ("fail_on_slowdown", "1"),
        ("target", "http://user:hunter2@host:port"),
        ("dependency", ["host:99999"]),
        ("dependency", ["host:1="]),
    ],
)
def test_a_bad_value_names_its_flag_and_is_not_quoted(name, text):
    with pytest.raises(Unverified, match=f"--{name.replace('_', '-')} must be") as raised:
        build(ReplaySettings, {name: text}, {})
    assert "hunter2" not in str(raised.value)
