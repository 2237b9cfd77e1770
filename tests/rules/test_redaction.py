import pytest

from samewire.model.errors import Unverified
from samewire.rules import Redaction, load_redaction

LINES = ["*api_key: secret", "*_at: ordinary", "$.card: secret", "brand: keep", "query code: secret"]


@pytest.mark.parametrize(
    ("place", "ruling"),
    [
        (("header", "X-Api-Key"), "secret"),
        (("body", "APIKEY2"), "secret"),
        (("body", "api_key_name"), ""),
        (("body", "createdAt"), "ordinary"),
        (("body", "repeat"), ""),
        (("body", "card", "number"), "secret"),
        (("body", "card", "brand"), "keep"),
        (("query", "code"), "secret"),
        (("body", "code"), ""),
    ],
)
def test_the_last_line_that_names_a_place_decides(place, ruling):
    assert Redaction.from_lines(LINES).ruling(place, place[-1]) == ruling


def test_the_lines_in_a_header_give_the_same_rules_back(tmp_path):
    (tmp_path / "r.yaml").write_text("everywhere:\n  \"$['a: b'].*\": Secret\n  format email: secret\n")
    loaded = load_redaction([tmp_path / "r.yaml"])
    again = Redaction.from_lines(loaded.lines)
    assert (again.lines, again.names[-1], again.formats) == (loaded.lines, "a: b", {"card", "email"})


@pytest.mark.parametrize(
    "text",
    [
        "everywhere:\n  pin: secrt",
        "everywhere:\n  pin: ignore",
        "everywhere:\n  format mail: secret",
        "everywhere:\n  $[?@.a]: secret",
        "\nGET /a:\n  pin: secret",
        "everywhere:\n  - pin",
    ],
)
def test_a_line_that_would_hide_nothing_is_refused(tmp_path, text):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(Unverified, match=r"r\.yaml:2:"):
        load_redaction([tmp_path / "r.yaml"])
