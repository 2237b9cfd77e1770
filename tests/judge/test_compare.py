import json
import random

import pytest

from samewire.rules.editor import render
from support.paper import ask, compared, play, say

A, B = "1f0c7a52-8d3e-4b61-9a47-c25e80d1b936", "6b92e4d7-05af-4c38-b1e6-7d3a9f40c582"
X, Y = "d47a1e09-3b6c-4f25-8e90-51c7b2a6f3d8", "92c5f8b1-e7d4-40a3-a658-0b1e4d9c7f26"
TOKEN, OTHER = "Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu", "Hx6Tb2Nw9QkR4mZc8LvD1sYg7JpF3eAo"


def xml(body):
    return say(body, Content_Type="application/xml")


def html(body):
    return say(f"<html><body>{body}</body></html>", Content_Type="text/html")


def plain(body):
    return say(body, Content_Type="text/plain")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('{"a":1,"b":[2]}', '\ufeff{ "b": [2.0], "a": 1e0 }'),
        ({"text": '{"a": 1, "b": 2}'}, {"text": '{"b":2,"a":1}'}),
        ({"note": f"task {A} is done"}, {"note": f"task {X} is done"}),
        ({A: {"n": 1}, B: {"n": 2}}, {Y: {"n": 2}, X: {"n": 1}}),
        ({"id": "01J8ZK3V9Q4T6R2N5M7X1C0B8D"}, {"id": "01J9AB7H2K5M8P3Q6S9V1W4X0Y"}),
        ({"token": TOKEN}, {"token": OTHER + "x1"}),
        ({"next": "http://shop.test:8000/p?n=2"}, {"next": "http://127.0.0.1:9000/p?n=2"}),
        (say({}, Vary="Origin, Accept"), say({}, vary=" accept,origin ")),
        (say({}, Content_Length="2", Connection="close"), say({}, Transfer_Encoding="chunked")),
        (say({}, Set_Cookie='lang="en"; Path=/; Secure'), say({}, Set_Cookie="lang=en; secure; path=/")),
        (xml('<a:r xmlns:a="urn:x"><a:v k="1"/></a:r>'), xml("<r xmlns='urn:x'>\n <v k='1'></v></r>")),
        (xml('<r xmlns:i="u:i" xmlns:a="u:x" i:type="a:T"/>'), xml('<r xmlns:i="u:i" xmlns:b="u:x" i:type="b:T"/>')),
        (html('<p class="a" id=b>two  words</p>'), html("<P id='b' class=a>\n two words</P>")),
    ],
)
def test_what_has_no_meaning_or_is_explained_passes(old, new):
    assert compared(old, new).result.verdict == "verified"


@pytest.mark.parametrize(
    ("old", "new", "place", "change"),
    [
        ({"v": True}, {"v": 1}, "$.v", "type"),
        ({"v": [0]}, {"v": [False]}, "$.v[*]", "type"),
        ({"v": 1}, {"v": "1"}, "$.v", "type"),
        ({"v": None}, {}, "$.v", "removed"),
        ({"v": 1, "w": 1}, {"w": 1, "x": None}, "$.v", "removed"),
        ({}, {"#order": 1}, "$['#order']", "added"),
        ({"#order": 1}, {"#order": 2}, "$['#order']", "changed"),
        ('{"v":1,"v":2}', '{"v":3,"v":2}', "$.v", "changed"),
        ('{"v":0.1000000000000000000000000000000000001}', '{"v":0.1}', "$.v", "changed"),
        ({"v": "1.0"}, {"v": "1"}, "$.v", "changed"),
        ({"v": [1, 2, 3]}, {"v": [2, 1, 3]}, "$.v", "order"),
        ({"v": '{"ok": true}'}, {"v": '{"ok": false}'}, "$.v.ok", "changed"),
        ({"a": A, "b": A}, {"a": X, "b": Y}, "$.b", "changed"),
        ({"a": A, "b": B}, {"a": X, "b": X}, "$.b", "changed"),
        ({"id": A}, {"id": "00000000-0000-0000-0000-000000000000"}, "$.id", "changed"),
        ({"id": A}, {"id": X.upper()}, "$.id", "changed"),
        ({"digest": "ab12" * 10}, {"digest": "cd34" * 10}, "$.digest", "changed"),
        ({"token": "aB3dE6gH"}, {"token": "undefined"}, "$.token", "changed"),
        ({"token": TOKEN}, {"token": "x1Y2"}, "$.token", "changed"),
        ({"password": ["This field is required."]}, {"password": ["This is too short."]}, "$.password[*]", "changed"),
        ({"error": "Invalid token: expired"}, {"error": "Invalid token: revoked"}, "$.error", "changed"),
        ({"u": f"/a?id={A}&n=1"}, {"u": f"/a?id={X}&n=2"}, "$.u", "changed"),
        ({"u": "http://shop.test:8000/"}, {"u": "https://127.0.0.1:9000/"}, "$.u", "changed"),
        (say({}, 404), say({}, 410), "http status", "status"),
        (say({}, Set_Cookie="a=b; Secure"), say({}, Set_Cookie="a=b"), "cookie a secure", "removed"),
        (say({}), say({}, Set_Cookie="a=b"), "cookie a", "added"),
        (say({}, ETag='"a1"'), say({}, ETag='W/"a1"'), "header etag", "changed"),
        (xml('<r xmlns="urn:x"/>'), xml('<r xmlns="urn:y"/>'), "$.r['@xmlns']", "changed"),
        (xml("<r><a/><b/></r>"), xml("<r><b/><a/></r>"), "$.r", "order"),
        (xml("<r><a>1</a></r>"), xml("<r><a>1</a><a>2</a></r>"), "$.r.a", "added"),
        (html("<p>Paid</p>"), html("<p>Due</p>"), "$..p['#text']", "changed"),
        (html('<input name="n" value="1">'), html('<input name="n" value="2">'), "$..input.n", "changed"),
        (html("<p>a</p>"), html("<p>a</p><hr>"), "whole body", "added"),
        (html("<pre>a b</pre>"), html("<pre>a  b</pre>"), "$..pre['#text']", "changed"),
        (plain("a\nb\nc"), plain("a\nb\nx\nc"), "whole body", "added"),
        (plain("a\nb"), plain("a\nb\n"), "whole body", "added"),
        ("[" * 3000 + "1" + "]" * 3000, "[" * 3000 + "2" + "]" * 3000, "whole body", "changed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_change_diverges_at_its_place_and_its_remedy_accepts_it(old, new, place, change):
    played = compared(old, new)
    assert played.result.verdict == "diverged"
    if len(str(old)) < 1000:
        assert played.places[0] == (place, change)
        remedy = render([line for each in played.result.differences for line in each.remedy])
        assert play((ask("GET /thing"), old, new), rules=remedy).result.verdict == "verified"


@pytest.mark.parametrize(
    ("rule", "old", "forgiven", "refused"),
    [
        ("v: any number", 1, 2.5, "2"),
        ("v: within 10%", 100, 109, 111),
        ("v: matches N-[0-9]+", "N-1", "N-22", "N-2x"),
        ("v: mask [0-9]+ ms", f"{A} took 5 ms", f"{X} took 17 ms", f"{X} lost 17 ms"),
        ("v: any order", [1, 1, 2], [2, 1, 1], [2, 2, 1]),
        ("v: any order", "a, b", "b,a", "b, c"),
        ("v: any order", "a,1,x\nb,2,y\n", "b,2,y\na,1,x\n", "a,2,x\nb,1,y\n"),
        ("v: any order", [1, 2, 3], [3.0, 1.0, 2.0], [3.0, 1.0, 2.5]),
        (
            "v: any order\n  n: within 0.1",
            [{"n": n} for n in range(40)],
            [{"n": 39.01 - n} for n in range(40)],
            [{"n": 39.5 - n} for n in range(40)],
        ),
        (
            "v: any order by k",
            [{"k": 1, "n": 1}, {"k": 2, "n": 2}],
            [{"k": 2, "n": 2}, {"k": 1, "n": 1}],
            [{"k": 2, "n": 1}, {"k": 1, "n": 2}],
        ),
        ("v: becomes b from a", "a", "b", "c"),
        ("v: exact", A, A, X),
        (
            "$.v[?@.k == 2].n: ignore",
            [{"k": 1, "n": 1}, {"k": 2, "n": 2}],
            [{"k": 1, "n": 1}, {"k": 2, "n": 9}],
            [{"k": 1, "n": 9}, {"k": 2, "n": 2}],
        ),
        ("$.v.n: any number", '{"n": 1, "m": 1}', '{"n": 2, "m": 1}', '{"n": 2, "m": 2}'),
        ("v: ignore\n  $.v.n: exact", {"n": 1, "m": 1}, {"n": 1, "m": 2}, {"n": 2, "m": 1}),
    ],
)
def test_a_rule_forgives_what_it_says_and_no_more(rule, old, forgiven, refused):
    verdicts = [compared({"v": old}, {"v": new}, rule).result.verdict for new in (forgiven, refused)]
    assert verdicts == ["verified", "diverged"]


def test_a_rule_gets_no_credit_for_what_bindings_explain():
    played = compared({"id": A, "n": 1}, {"id": X, "n": 2}, "id: ignore\n  n: ignore")
    assert [rule.text for rule in played.result.unused_rules()] == ["id: ignore"]
    assert played.result.explained == {"ids": 1}


def test_an_inserted_item_is_one_difference_and_a_changed_one_is_named():
    old = [{"name": f"tool{n}", "id": f"{n:08x}{A[8:]}", "cost": n} for n in range(30)]
    new = [item | {"id": item["id"][:8] + X[8:]} for item in old]
    new[20]["cost"] = -1
    new.insert(3, {"name": "fresh", "id": Y, "cost": 0})
    played = compared(old, new)
    assert played.places == [("$[*].cost", "changed"), ("$[*]", "added")]
    assert [each.items for each in played.result.differences] == [["tool20"], ["fresh"]]


def test_one_change_in_many_answers_is_one_difference_and_additions_come_last():
    steps = [(ask(f"GET /p{n}"), {"n": n}, {"n": n, "tax": n}) for n in range(30)]
    played = play(*steps, (ask("GET /last"), {"n": 1}, {}))
    assert played.places == [("$.n", "removed"), ("$.tax", "added")]
    assert played.result.differences[1].steps == list(range(1, 31))


def test_one_change_in_a_shared_template_is_one_difference():
    steps = [
        (
            ask(f"GET /p{n}"),
            html(f"<h1>{n}</h1><p>{'<b>x</b>' * n}</p>"),
            html(f"<hr><h1>{n}</h1><p>{'<b>x</b>' * n}</p>"),
        )
        for n in range(9)
    ]
    assert play(*steps).places == [("whole body", "added")]


def grown(rng, depth=0):
    kind = rng.randrange(7 if depth < 3 else 4)
    if kind < 4:
        return [rng.randrange(3), rng.choice(["a", "b", "1"]), rng.random() < 0.5, None][kind]
    items = [grown(rng, depth + 1) for _ in range(rng.randrange(4))]
    return items if kind < 6 else dict(zip(rng.sample("abcd", 3), items, strict=False))


def test_without_rules_or_ids_only_equal_values_pass():
    rng = random.Random(1)
    for _ in range(400):
        old, new = [grown(rng) for _ in range(3)], [grown(rng)]
        new = rng.choice([old, old[:1] + new + old[2:], rng.sample(old, 3), old + new])
        equal = json.dumps(old, sort_keys=True) == json.dumps(new, sort_keys=True)
        assert (compared(old, new).result.verdict == "verified") == equal, (old, new)


def test_any_order_passes_exactly_the_permutations():
    rng = random.Random(2)
    for _ in range(150):
        old = [grown(rng, 1) for _ in range(5)]
        new = rng.sample([*old[: rng.choice([4, 5])], grown(rng, 1)], 5)
        equal = sorted(json.dumps(each, sort_keys=True) for each in old) == sorted(
            json.dumps(each, sort_keys=True) for each in new
        )
        assert (compared({"v": old}, {"v": new}, "$.v: any order").result.verdict == "verified") == equal, (old, new)


def test_a_forgiven_key_hides_no_other_change():
    assert compared({"a": 1}, {"b": 1}, "a: removed").places == [("$.b", "added")]
    assert compared(xml("<r><a/><b/></r>"), xml("<r><b/><a/><c/></r>"), "c: added").places == [("$.r", "order")]


@pytest.mark.parametrize(("media_type", "verdict"), [("image/png", "diverged"), ("text/html", "verified")])
def test_head_tells_the_length_of_a_file(media_type, verdict):
    old, new = (say("", Content_Type=media_type, Content_Length=length) for length in ("70", "71"))
    assert compared(old, new, line="HEAD /thing").result.verdict == verdict


def test_deep_lists_and_deep_queries_are_compared_to_the_end():
    old, new = [A, 1], [X, 2]
    for depth in range(40):
        old, new = [old, depth], [new, depth]
    played = compared(old, new)
    assert played.places == [("$" + "[*]" * 41, "changed")] and played.result.explained == {"ids": 1}
    assert compared(*(say({}, Location="?a=" * 900 + end) for end in "12")).places == [("header location", "changed")]


def test_a_later_exact_holds_within_a_whole_body_that_is_ignored():
    rules = "whole body: ignore\n  $.n: exact"
    assert compared({"n": 1, "m": 1}, {"n": 1, "m": 2}, rules).outcomes == ["identical"]
    assert compared({"n": 1, "m": 1}, {"n": 2, "m": 2}, rules).places == [("$.n", "changed")]
