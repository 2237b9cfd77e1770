"""What is an addition, which `--allow-additions` lets pass, and what only looks like one."""

import pytest

from samewire.reports.overview import index
from support.paper import ask, compared, play, say

ORDER = {"id": 1, "state": "open"}
ANN = {"name": "Ann", "age": 31}
ID = "0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10"


def harms(old, new):
    return [each.harm for each in play((ask("GET /a"), old, new)).result.differences]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (ORDER, ORDER | {"currency": "EUR"}),
        (ORDER, ORDER | {"sha256": None}),
        (ORDER, ORDER | {"tags": ["new"]}),
        (ORDER, ORDER | {"errors": []}),
        (ORDER, ORDER | {"stackable": True}),
        ({"total": 5}, {"total": 5, "tax": 1}),
        ({"orders": [ORDER]}, {"orders": [ORDER | {"note": ""}]}),
        ({"data": ORDER}, {"data": ORDER, "meta": {"page": 1}}),
        ({"address": {"city": "Rome"}}, {"address": {"city": "Rome", "zip": "1"}}),
        (say("<a><b>1</b></a>"), say("<a><b>1</b><c>2</c></a>")),
        (ORDER, say(ORDER, **{"X-Version": "2"})),
        (ORDER, say(ORDER, **{"Cache-Control": "no-store"})),
    ],
)
def test_a_new_key_or_header_is_an_addition(old, new):
    assert harms(old, new) == ["addition"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"items": [1]}, {"items": [1, 2]}),
        (say("<a><b>1</b></a>"), say("<a><b>1</b><b>2</b></a>")),
        ({"text": "a\nb"}, {"text": "a\nb\nc"}),
        (say("<html><p>a</p></html>"), say("<html><p>a</p><p>b</p></html>")),
        (say("<html><script src=a></script></html>"), say("<html><script src=a integrity=b></script></html>")),
        ({"users": {"17": ANN}}, {"users": {"17": ANN, "18": ANN}}),
        ({"team": {"ann": ANN}}, {"team": {"ann": ANN, "bob": ANN}}),
        ({"team": {"ann": ANN, "cy": None}}, {"team": {"ann": ANN, "cy": None, "bob": ANN}}),
        ({"ann": [ORDER]}, {"ann": [ORDER], "bob": [ORDER]}),
        ({"scores": {"ann": 1}}, {"scores": {"ann": 1, "bob": 2}}),
        ({"stock": {"sku-1": 1}}, {"stock": {"sku-1": 1, "sku-22": 2}}),
        ({"team": {}}, {"team": {"bob": 1}}),
        (ORDER, ORDER | {ID: 1}),
        (ORDER, ORDER | {"bob@example.com": 1}),
        (ORDER, ORDER | {"2026-01-02": 1}),
        (ORDER, ORDER | {"error": "no stock"}),
        (ORDER, ORDER | {"debug": {"stackTrace": ["at line 1"]}}),
        (ORDER, ORDER | {"password_hash": "$2b$12$R9h/cIPz0gi.URNNX3kh2OPST9/PgBkqquzi.Ss7KIUgO2t0jWMUW"}),
        (ORDER, say(ORDER, Location="/b")),
        (ORDER, say(ORDER, **{"Set-Cookie": "theme=dark"})),
        (ORDER, say(ORDER, **{"Content-Disposition": "attachment"})),
        (ORDER, say(ORDER, **{"Access-Control-Allow-Origin": "*"})),
    ],
)
def test_more_data_an_error_a_secret_or_an_order_to_the_client_is_breaking(old, new):
    assert harms(old, new) == ["breaking"]


def test_a_key_that_holds_a_secret_in_one_answer_is_breaking():
    users = [ANN | {"extra": {"note": "a"}}, ANN | {"extra": {"password": "correct-horse-battery"}}]
    for order in (users, users[::-1]):
        [found] = play(*[(ask("GET /a"), ANN, user) for user in order]).result.differences
        assert found.harm == "breaking"


def test_new_keys_are_held_against_the_old_ones_and_not_against_each_other():
    assert harms({"stock": {}}, {"stock": {"tea": 1, "rope": 2}}) == ["breaking"] * 2
    assert harms(ORDER, ORDER | {"line1": "a", "line2": "b"}) == ["addition"] * 2


def test_nothing_is_an_addition_under_the_rule_exact():
    [found] = compared({"a": ORDER}, {"a": ORDER | {"tax": 1}}, "$.a: exact").result.differences
    assert found.harm == "breaking"


def test_the_index_has_the_gravest_first_and_additions_last_by_endpoint():
    result = play(
        (ask("GET /z"), ORDER, ORDER | {"note": ""}),
        (ask("GET /a"), ORDER, {"id": 1, "state": "shut", "tax": 1}),
        (ask("GET /b"), ORDER, {"id": 1}),
        (ask("GET /c"), ORDER, say({}, 500)),
    ).result
    listed = [
        (kind, label, [each.number for each in found])
        for kind, by_label in index(result).items()
        for label, found in by_label.items()
    ]
    assert listed == [
        ("Refusals, errors and statuses", "GET /c", [1]),
        ("Lost or retyped values", "GET /b", [2]),
        ("Other changes", "GET /a", [3]),
        ("Additions", "GET /a", [4]),
        ("Additions", "GET /z", [5]),
    ]
