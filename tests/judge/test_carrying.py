import json

import pytest

from support.paper import ask, play, say

A, B = "1f0c7a52-8d3e-4b61-9a47-c25e80d1b936", "6b92e4d7-05af-4c38-b1e6-7d3a9f40c582"
X, Y = "d47a1e09-3b6c-4f25-8e90-51c7b2a6f3d8", "92c5f8b1-e7d4-40a3-a658-0b1e4d9c7f26"
OLD, OLD2 = "Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu", "Mw5Kc9Xb3ZtQ7rLn1VdH8yGs4JpF2aTe"
NEW, NEW2 = "Hx6Tb2Nw9QkR4mZc8LvD1sYg7JpF3eAo", "Rz4Bn7Qc2XwK9tLm5VhD8sYg1JpG6aUi"
CARRY = "POST /orders:\n  $.id: carry\n"
CREATE = ask("POST /orders", {})


def bearer(line, token):
    return ask(line, Authorization=f"Bearer {token}")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (A, X),
        ("aK3x-9Zq", "7Tm_p2Wd"),
        ("ORD-482913", "ORD-120577"),
        ("65a1f0c2d4e7b8093a5c6d1e", "66b2e1d3c5f6a7182b4d7e2f"),
    ],
)
def test_an_id_is_carried_into_every_part_of_a_request_and_of_later_answers(old, new):
    later = ask(f"PUT /orders/{old}?copy={old}", {"note": f"see {old}.", old: 1}, X_Parent=old)
    played = play(
        (CREATE, say({"id": old}, Location=f"/orders/{old}"), say({"id": new}, Location=f"/orders/{new}")),
        (later, {"text": f"order {old} saved"}, {"text": f"order {new} saved"}),
    )
    assert played.outcomes == ["identical", "identical"]
    assert played.sent[2].text().count(new) == 5 and old not in played.sent[2].text()


@pytest.mark.parametrize(
    ("line", "name", "old", "new"),
    [
        ("GET /orders", "id", "aK3x-9Zq", "7Tm_p2Wd"),
        ("POST /orders", "code", "aK3x-9Zq", "7Tm_p2Wd"),
        ("POST /orders", "id", 7, 8),
        ("POST /orders", "model_id", "gpt-4o-mini", "o3-large-v2"),
        ("POST /orders", "ref", "feature-1", "hotfix-22"),
        ("POST /orders", "id", "order-000017", "order-000018"),
        ("POST /orders", "id", 900000000000017, 900000000000018),
        ("POST /orders", "id", "aK3x-9Zq", "notfound"),
        ("POST /orders", "id", "cus_N3f8Kq2Lx9", "sub_T7b1Wm5Zc4"),
    ],
)
def test_not_just_any_differing_value_binds(line, name, old, new):
    assert play((ask(line), {name: old}, {name: new})).outcomes == ["divergent"]


@pytest.mark.parametrize(("own", "other"), [(A, X), ("aK3x-9Zq", "7Tm_p2Wd")])
def test_a_value_that_the_client_sent_first_must_come_back_unchanged(own, other):
    assert play((ask("POST /orders", {"id": own}), {"id": own}, {"id": other})).outcomes == ["divergent"]


@pytest.mark.parametrize(("first", "second"), [(X, Y), (X, A), (A, X)])
def test_a_known_id_must_come_back_as_the_one_that_it_is_bound_to(first, second):
    played = play((CREATE, {"id": A}, {"id": first}), (ask("GET /last"), {"id": A}, {"id": second}))
    assert played.outcomes == ["identical", "divergent"]


@pytest.mark.parametrize(("old", "rules"), [(A, ""), ("aK3x-9Zq", ""), (7, CARRY)])
def test_a_value_that_the_candidate_never_gave_blocks_only_what_needs_it(old, rules):
    played = play(
        (CREATE, {"id": old}, say({"error": "down"}, 500)), (ask(f"GET /orders/{old}"), {}, {}), (ask("GET /"), {}, {}),
        rules=rules,
    )  # fmt: skip
    assert played.outcomes == ["divergent", "blocked", "identical"]
    assert [(each.steps, each.blocked) for each in played.result.differences] == [([1], [2])]


def test_a_cookie_that_was_never_set_is_left_out():
    played = play((CREATE, say({}, Set_Cookie=f"sid={OLD}"), {}), (ask("GET /", Cookie=f"sid={OLD}; lang=en"), {}, {}))
    assert played.sent[2].header("cookie") == "lang=en"


def test_a_cookie_named_after_the_server_follows_it():
    played = play(
        (CREATE, say({}, Set_Cookie=f"u-shop-test-8000={OLD}"), say({}, Set_Cookie=f"u-127-0-0-1-9000={NEW}")),
        (ask("GET /", Cookie=f"u-shop-test-8000={OLD}", Referer="http://shop.test:8000/a"), {}, {}),
    )
    assert played.result.verdict == "verified"
    assert [played.sent[2].header(name) for name in ("cookie", "referer")] == [
        f"u-127-0-0-1-9000={NEW}",
        "http://127.0.0.1:9000/a",
    ]


def test_a_fresh_token_is_spelled_as_its_place_demands():
    played = play((CREATE, {"token": OLD}, {"token": "a+b/" + NEW}), (ask(f"GET /me?t={OLD}"), {}, {}))
    assert played.sent[2].target == f"/me?t=a%2Bb%2F{NEW}"


def test_a_token_that_is_a_uuid_is_hidden_and_carried():
    played = play((CREATE, {"token": A}, {"token": X}), (bearer("GET /me", A), {"t": A}, {"t": X}))
    assert played.result.verdict == "verified" and played.sent[2].header("authorization") == f"Bearer {X}"
    assert A not in played.written and X not in played.written


def test_a_stale_etag_stays_stale():
    played = play(
        (ask("GET /a"), say({}, ETag='"1"'), say({}, ETag='"5"')),
        (ask("PUT /a", If_Match='"1"'), say({}, ETag='"2"'), say({}, ETag='"6"')),
        (ask("PUT /a", If_Match='"1"'), say({}, 412), say({}, 412)),
    )
    assert played.result.verdict == "verified"
    assert [played.sent[step].header("if-match") for step in (2, 3)] == ['"5"', '"5"']


@pytest.mark.parametrize(("old", "new"), [("ab", "aa"), ("ab", "xx"), ("aa", "xy"), ("aa", "xa")])
def test_an_etag_must_change_exactly_when_the_recorded_one_did(old, new):
    steps = [(ask("GET /a"), say({}, ETag=f'"{a}1"'), say({}, ETag=f'"{b}1"')) for a, b in zip(old, new, strict=True)]
    assert play(*steps).outcomes == ["identical", "divergent"]


@pytest.mark.parametrize(("name", "old", "new"), [("next_cursor", "b2Zmc2V0OjE=", "c2V0OjI3Nzc="), ("value", OLD, NEW)])
def test_a_cursor_or_an_opaque_value_binds_only_if_a_later_request_uses_it(name, old, new):
    first = (ask("GET /items"), {name: old}, {name: new})
    played = play(first, (ask("POST /items", {"after": old}), {}, {}))
    assert played.result.verdict == "verified" and json.loads(played.sent[2].body) == {"after": new}
    assert play(first).result.verdict == "diverged"


def test_an_integer_is_carried_only_where_an_id_of_its_kind_stands():
    body = {"order_id": 7, "user_id": 7, "count": 7, "query": "{ order(id: 7) { id } }", "orderIds": [7]}
    played = play(
        (CREATE, {"id": 7}, {"id": 44}),
        (ask("PUT /users/7/orders/7?limit=7", body), {"id": 7, "url": "/orders/7"}, {"id": 44, "url": "/orders/44"}),
        rules=CARRY,
    )
    assert played.result.verdict == "verified" and played.sent[2].target == "/users/7/orders/44?limit=7"
    assert json.loads(played.sent[2].body) == body | {
        "order_id": 44,
        "query": "{ order(id: 44) { id } }",
        "orderIds": [44],
    }


def test_a_carried_integer_that_comes_back_as_recorded_is_wrong():
    played = play((CREATE, {"id": 7}, {"id": 8}), (ask("GET /orders/7"), {"id": 7}, {"id": 7}), rules=CARRY)
    assert played.outcomes == ["identical", "divergent"]


def test_a_rule_carries_from_a_link_and_into_a_field_with_another_name():
    played = play(
        (CREATE, say({}, Location="/v1/orders/7/edit"), say({}, Location="/v1/orders/44/edit")),
        (ask("POST /refunds", {"selected": [7]}), {}, {}),
        rules="POST /orders:\n  header Location: carry\nPOST /refunds:\n  request selected: carry as order\n",
    )
    assert played.result.verdict == "verified" and json.loads(played.sent[2].body) == {"selected": [44]}


@pytest.mark.parametrize(("old", "new"), [((OLD, OLD), (NEW, NEW2)), ((OLD, OLD2), (NEW, NEW))])
def test_a_refreshed_token_may_coincide_with_its_forerunner_but_not_with_another_users(old, new):
    old, new = ([f"ann.{signature}" for signature in side] for side in (old, new))
    login = (ask("POST /login", {"user": "ann"}), {"token": old[0]}, {"token": new[0]})
    second = ({"token": old[1]}, {"token": new[1]})
    played = play(login, (bearer("POST /refresh", old[0]), *second), (bearer("GET /me", old[1]), {}, {}))
    assert played.result.verdict == "verified" and played.sent[3].header("authorization") == f"Bearer {new[1]}"
    assert play(login, (ask("POST /login", {"user": "bob", "password": "x"}), *second)).result.verdict == "diverged"


def test_a_password_gets_one_stand_in_and_a_wrong_one_another():
    steps = [(ask("POST /login", {"password": each}), {}, {}) for each in ("Quince-7781", "wrong", "Quince-7781")]
    first, wrong, again = (json.loads(request.body)["password"] for request in play(*steps).sent.values())
    assert first == again != wrong and first != "Quince-7781"


def test_a_refused_stand_in_is_no_judgement_unless_it_had_worked_or_was_supplied():
    works, refused = (bearer("GET /me", OLD), {}, {}), (bearer("GET /me", OLD), {}, say({}, 401))
    result = play(refused).result
    assert result.verdict == "unverified" and "SAMEWIRE_SECRET_STEP_1_AUTHORIZATION" in result.reason
    assert play(works, refused).result.verdict == "diverged"
    assert play(refused, supplied={"api": OLD}).result.verdict == "diverged"
    assert play((ask("GET /"), 1, 2), refused).result.verdict == "diverged"


def test_skipping_everything_is_no_pass():
    assert play((CREATE, {}, {}), rules="POST /orders: skip\n").result.verdict == "unverified"


@pytest.mark.parametrize(("a", "b"), [(A, B), ("aK3x-9Zq", "7Tm_p2Wd")])
def test_ids_that_were_there_before_cannot_stand_for_each_other(a, b):
    for new in ([b, a], [a, a], [b, b]):
        assert play((CREATE, {"ids": [a, b]}, {"ids": new})).outcomes == ["divergent"]
    assert play((CREATE, {"id": a}, {"id": b}), (ask(f"GET /orders/{b}"), {}, {})).outcomes[0] == (
        "identical" if a == A else "divergent"  # a UUID binds, and its double shows when it is next compared
    )


def test_an_id_cannot_be_both_kept_and_replaced_in_one_answer():
    assert play((CREATE, {"a": A, "b": A}, {"a": X, "b": A})).outcomes == ["divergent"]


def test_each_id_is_found_in_a_link_that_stands_before_it():
    pairs = [(f"65a1f0c2d4e7b8093a5c6d1{n}", f"66b2e1d3c5f6a7182b4d7e2{n}") for n in range(2)]
    steps = [(CREATE, *({"url": f"/o/{each}", "id": each} for each in pair)) for pair in pairs]
    assert play(*steps).result.verdict == "verified"


@pytest.mark.parametrize(
    ("old", "new"),
    [("/items?page=2", "/items?page=3"), ("/items?sort=name", "/items?sort=date"), ("page-2", "page-3"), ("20", "21")],
)
def test_a_link_or_a_page_number_is_no_cursor(old, new):
    played = play((ask("GET /items"), {"next": old}, {"next": new}), (ask("POST /items", {"from": old}), {}, {}))
    assert played.outcomes[0] == "divergent"


@pytest.mark.parametrize(
    ("old", "new"), [("k3x9zq1m7tb2wd4", "qeranzolijectxs"), ("aKx-9Zq1Tm7p2Wd4Lc8Rv", "TmpW_d4Lc8Rv3x9Zq1aK5")]
)
def test_a_drawn_id_binds_though_by_chance_it_reads_like_a_word_or_has_a_prefix(old, new):
    assert play((CREATE, {"id": old}, {"id": new})).outcomes == ["identical"]


def test_a_short_oauth_code_is_carried():
    redirects = (say("", 302, Location=f"http://app.test/cb?code={code}&n=1") for code in ("Splx10BeZQ", "Qm47TzPw1a"))
    played = play((ask("GET /authorize"), *redirects), (ask("POST /token", {"code": "Splx10BeZQ"}), {}, {}))
    assert played.result.verdict == "verified" and "Qm47TzPw1a" in played.sent[2].body


def test_a_count_is_no_id_and_an_id_may_have_an_extension():
    counted = {"total_orders": 7}
    played = play(
        (CREATE, {"id": 7}, {"id": 44}),
        (ask("PUT /orders/7.json", counted), counted | {"hits": [{"id": 7}]}, counted | {"hits": [{"id": 44}]}),
        rules=CARRY,
    )
    assert played.result.verdict == "verified"
    assert (played.sent[2].target, json.loads(played.sent[2].body)) == ("/orders/44.json", counted)


def test_a_form_control_with_a_plural_name_holds_ids():
    old, new = (say(f'<form><input name="orders" value="{n}"></form>', Content_Type="text/html") for n in (7, 44))
    submit = ask("POST /pay", "orders=7", Content_Type="application/x-www-form-urlencoded")
    played = play((CREATE, {"id": 7}, {"id": 44}), (ask("GET /pay"), old, new), (submit, {}, {}), rules=CARRY)
    assert played.result.verdict == "verified" and played.sent[3].body == "orders=44"


def test_a_token_that_stayed_the_same_for_long_must_not_be_renewed():
    old, new, renewed = ({"token": f"ann.{signature}"} for signature in (OLD, NEW, NEW2))
    steps = [(CREATE, old, new), (bearer("POST /token", old["token"]), old, renewed)]
    assert [play(*steps, gap=gap).result.verdict for gap in (0.5, 60)] == ["verified", "diverged"]


def test_a_token_that_is_drawn_at_random_must_be_renewed():
    played = play((CREATE, {"token": A}, {"token": X}), (bearer("POST /token", A), {"token": B}, {"token": X}))
    assert played.outcomes == ["identical", "divergent"]


def test_a_get_may_renew_a_signed_cookie_but_no_token():
    def verdict(answer):
        again = ask("GET /", Cookie=f"session=ann.{OLD}")
        return play((CREATE, answer(OLD), answer(NEW)), (again, answer(OLD2), answer(NEW)), gap=60).result.verdict

    assert verdict(lambda value: say({}, Set_Cookie=f"session=ann.{value}")) == "verified"
    assert verdict(lambda value: {"token": f"ann.{value}"}) == "diverged"


@pytest.mark.parametrize("login", ["POST /login", "GET /callback"])
@pytest.mark.parametrize(("after_login", "verdict"), [(NEW2, "verified"), (NEW, "diverged")])
def test_a_login_that_no_longer_renews_the_session_id_diverges(login, after_login, verdict):
    def cookies(*values):
        return [say({}, Set_Cookie=f"sid={value}; HttpOnly") for value in values]

    steps = (ask("GET /form"), *cookies(OLD, NEW)), (ask(login, Cookie=f"sid={OLD}"), *cookies(OLD2, after_login))
    assert play(*steps).result.verdict == verdict


def test_the_id_at_the_end_of_a_location_is_carried():
    def verdict(line, new):
        first = (ask(line), say("", 201, Location="/o/aK3x9Zq1"), say("", 201, Location=new))
        played = play(first, (ask("GET /o/aK3x9Zq1"), {"at": "/o/aK3x9Zq1"}, lambda request: {"at": request.target}))
        return played.result.verdict

    assert verdict("POST /o", "/o/7Tmp2Wd4") == verdict("GET /o", "/o/7Tmp2Wd4") == "verified"
    assert verdict("POST /o", "/p/7Tmp2Wd4") == verdict("POST /o", "/o/login") == "diverged"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("Order 7 not found", "Order 44 not found", "verified"),
        ("No Order with 'id'=7", "No Order with 'id'=44", "verified"),
        ("Order 7", "Order 7", "verified"),
        ("Order 7 not found", "Order 45 not found", "diverged"),
        ("Order 7 not found", "Order 44 not paid", "diverged"),
        ("Orders: 7", "Orders: 44", "diverged"),
        ("Order 7 at /orders/7", "Order 44 at /orders/7", "diverged"),
    ],
)
def test_a_carried_integer_may_change_after_its_noun_in_prose(old, new, verdict):
    played = play((CREATE, {"id": 7}, {"id": 44}), (ask("GET /log"), [old], [new]), rules=CARRY)
    assert played.result.verdict == verdict


def test_an_action_on_an_order_answers_with_the_orders_id():
    played = play((CREATE, {"id": 7}, {"id": 44}), (ask("POST /orders/7/cancel"), {"id": 7}, {"id": 44}), rules=CARRY)
    assert played.result.verdict == "verified"


@pytest.mark.parametrize("refusal", [say({}, 401), say({"jsonrpc": "2.0", "id": 1, "result": {"isError": True}})])
def test_a_capture_of_mostly_refusals_gets_a_warning(refusal):
    refused, served = (ask("POST /a"), refusal, refusal), (ask("POST /a"), {}, {})
    warnings = [play(*steps).result.warnings for steps in ([refused, refused, served], [refused, served, served])]
    assert "refusals" in warnings[0][0] and not warnings[1]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("6798ce5931d2", "179692746574", "verified"),
        ("179692746574", "6798ce5931d2", "verified"),
        ("7", "x", "diverged"),
    ],
)
def test_a_carried_hex_id_may_be_all_digits_by_chance(old, new, verdict):
    assert play((CREATE, {"id": old}, {"id": new}), rules=CARRY).result.verdict == verdict
