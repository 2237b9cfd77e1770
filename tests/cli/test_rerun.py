"""A report is published, so the command in it that repeats a run must hold no credential."""

from pathlib import Path

import pytest

from samewire.runs.rerun import compare_command, replay_command
from samewire.settings import CompareSettings, ReplaySettings

TOKEN = "ghp_" + "Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu"


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        ("bridge --header 'Authorization: Bearer {}' -v", "hunter"),
        ('bridge --header "Authorization: Basic {}" -v', "YW5uOmh1bnRlcjI="),
        ("bridge -H 'X-Api-Key: {}' -v", "hunter2"),
        ("server {} --verbose", TOKEN),
        ("DB_PWD={} server", "hunter2"),
        ("mysql -p{} < seed.sql && server", "hunter2"),
        ("server --dsn app:{}@tcp(db:3306)/shop", "hunter2"),
    ],
)
def test_a_credential_in_a_builds_command_becomes_stars(command, secret):
    given, shown = command.format(secret), command.format("***")
    assert replay_command(ReplaySettings(capture=Path("c"), start=given), {})[3:] == ["--start", shown]
    words = compare_command(CompareSettings(capture=Path("c"), old=(given,), new=given), {})
    assert words[3:] == ["--old", shown, "--new", shown]


@pytest.mark.parametrize("password", ["$Hazel", "Hazel nut"])
@pytest.mark.parametrize("url", ["postgresql://me@server:{}@db/seed", "postgresql://db:5432/seed?password={}"])
def test_the_password_of_a_database_becomes_stars(url, password):
    settings = ReplaySettings(capture=Path("c"), state=(("DB", url.format(password)),))
    assert replay_command(settings, {})[3:] == ["--state", "DB=" + url.format("***")]


@pytest.mark.parametrize(
    "command",
    [
        "docker run -p 8000:80 shop:4f2a9c1d7e3b8a6f5c0d9e2b1a7f4c3d8e6b5a90",
        'bridge --header "Authorization: Bearer $TOKEN" --data /tmp/tmpk3x9Zq1aB7/db',
    ],
)
def test_any_other_command_stays_as_it_was_typed(command):
    assert replay_command(ReplaySettings(capture=Path("c"), start=command), {})[3:] == ["--start", command]
