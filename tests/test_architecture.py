"""What docs/architecture.md claims of the source."""

import re
import tomllib
from pathlib import Path

import samewire

SOURCE = Path(samewire.__file__).parent
PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"


def modules_that_say(pattern):
    return {str(path.relative_to(SOURCE)) for path in SOURCE.rglob("*.py") if re.search(pattern, path.read_text())}


def test_only_the_vault_makes_a_redacted_event():
    makers = modules_that_say(r"cast\(\s*\"?Redacted|(?<!class )\bRedacted\(")
    assert makers and all(path.startswith("vault/") for path in makers), makers


def test_only_the_readers_of_a_capture_ask_the_vault_to_vouch():
    users = modules_that_say(r"import [\w, ]*\bstored\b")
    assert users and all(path.startswith(("vault/", "capture/")) for path in users), users


def test_the_core_names_no_protocol():
    named = modules_that_say(r"(?i)json-?rpc|graphql|grpc(?![- ]status)|\bmcp\b")
    assert not {path for path in named if path.startswith(("judge/", "bodies/", "events/", "model/", "advice/"))}


def test_every_path_on_the_page_exists():
    paths = re.findall(r"`((?:\w+/)+(?:\w+\.(?:py|yaml))?)`", PAGE.read_text())
    assert len(paths) > 20 and not [
        path for path in paths if not ((SOURCE / path).exists() or (PAGE.parents[1] / path).exists())
    ]


def test_the_table_of_parts_is_what_the_linter_checks():
    project = tomllib.loads((PAGE.parents[1] / "pyproject.toml").read_text())
    (layers,) = [each["layers"] for each in project["tool"]["importlinter"]["contracts"] if each["type"] == "layers"]
    table = PAGE.read_text().partition("## Parts")[2].partition("## Invariants")[0]
    rows = [set(re.findall(r"\w+", row)) for row in re.findall(r"(?m)^\| (`.*?) \|", table)]
    assert rows == [set(layer.split(" | ")) for layer in reversed(layers)]
