"""`carry` works for any noun, and touches nothing else."""

import json

import pytest

from support.paper import ask, play


def made(collection, live=107):
    return ask(f"POST /{collection}", {}), {"id": 7}, {"id": live}


@pytest.mark.parametrize(
    ("collection", "noun", "rule"),
    [
        *((plural, noun, "carry") for plural, noun in [
            ("movies", "movie"), ("skus", "sku"), ("categories", "category"), ("statuses", "status"), ("boxes", "box"),
            ("addresses", "address"), ("keys", "key"), ("order-items", "order_item"), ("series", "series"),
        ]),
        ("people", "person", "carry as person"), ("kunden", "kunde", "carry as kunde"),
        ("movies", "film", "carry as film"),
    ],
)  # fmt: skip
def test_an_id_is_carried_into_its_collection_and_the_fields_named_for_it(collection, noun, rule):
    note = ask("POST /notes", {f"{noun}_id": 7, f"parent_{noun}_id": 7, "stars": 7})
    played = play(
        made(collection),
        (ask(f"GET /{collection}/7"), {"id": 7}, {"id": 107}),
        (note, {f"{noun}_id": 7}, {f"{noun}_id": 107}),
        rules=f"POST /{collection}:\n  $.id: {rule}\n",
    )
    assert played.result.verdict == "verified" and played.sent[2].target == f"/{collection}/107"
    assert list(json.loads(played.sent[3].body).values()) == [107, 107, 7]


@pytest.mark.parametrize("rule", ["carry", "carry as {}"])
def test_two_kinds_that_end_in_one_word_are_kept_apart(rule):
    rules = "".join(f"POST /{kind}s:\n  $.id: {rule.format(kind)}\n" for kind in ("order_item", "cart_item"))
    both = ask("POST /moves", {"cart_item_id": 7, "orderItemId": 7, "item_id": 7})
    played = play(made("order_items", 107), made("cart_items", 207), (both, {}, {}), rules=rules)
    assert played.result.verdict == "verified" and list(json.loads(played.sent[3].body).values()) == [207, 107, 7]


def test_a_name_that_only_ends_in_the_kind_is_left_alone():
    line = ask("POST /lines?sort_order=7", {"order": 7, "sort_order": 7, "displayOrder": 7})
    played = play(made("orders"), (line, {"sort_order": 7}, {"sort_order": 7}), rules="POST /orders:\n  $.id: carry\n")
    assert played.result.verdict == "verified" and played.sent[2].target == "/lines?sort_order=7"
    assert list(json.loads(played.sent[2].body).values()) == [107, 7, 7]


@pytest.mark.parametrize("rules", ["", "POST /objects:\n  guid: carry\n"])
def test_a_long_number_is_carried_everywhere_with_a_rule_as_without(rules):
    old, new = "40718253096614207", "40718253096958831"
    commit = (ask("POST /commit", {"check": [old]}), {"saved": [old]}, {"saved": [new]})
    played = play((ask("POST /objects"), {"guid": old}, {"guid": new}), commit, rules=rules)
    assert played.result.verdict == "verified" and new in played.sent[2].body
