"""Which steps make a session, and which steps a step needs."""

import random
import uuid

import pytest

from samewire import reports
from samewire.slicing import Slicer

TICKET = "3f1c9a52-7b0e-4d6a-9c38-5e2f8a41b7d0"


def needs(traffic, step):
    return sorted(Slicer(traffic.saved()).links.with_needs([step]) - {step})


def context(traffic, step):
    """Returns what a slice keeps beyond the needs of a step."""
    links = Slicer(traffic.saved()).links
    return sorted(links.with_needs([step], context=True) - links.with_needs([step]))


def sessions(traffic):
    return [(session.steps, session.login) for session in Slicer(traffic.saved()).links.sessions.all]


def test_a_session_is_a_login_and_all_that_use_what_it_issued(traffic):
    traffic.step("GET /health")
    traffic.log_in("ann")
    traffic.log_in("bob")
    traffic.step("POST /refresh", answer={"token": traffic.tag("later")}, token="ann")
    traffic.step("GET /me", token="bob")
    traffic.step("GET /me", token="later")
    assert sessions(traffic) == [([2, 4, 6], 2), ([3, 5], 3)]
    listed = reports.inspect(traffic.path).partition("cuts one out):\n")[2].partition("\n\n")[0]
    assert listed.splitlines() == [
        "       1  3 steps (2, 4, 6); logged in at step 2, POST /login",
        "          POST /login (1), POST /refresh (1), GET /me (1)",
        "       2  2 steps (3, 5); logged in at step 3, POST /login",
        "          POST /login (1), GET /me (1)",
        "    none  1 step (1)",
    ]


def test_users_who_were_logged_in_before_are_told_apart_beside_a_key_that_all_share(traffic):
    for number, user in enumerate(["ann", "bob", "ann", "bob"]):
        shared = [("X-Key", traffic.tag("key")), ("X-Nonce", traffic.tag(f"nonce{number}"))]
        traffic.step("GET /me", token=user, headers=shared)
    assert sessions(traffic) == [([1, 3], 0), ([2, 4], 0)]


def test_a_step_needs_its_login_the_step_that_gave_its_id_and_the_writes_that_name_it(traffic):
    ann, bob = traffic.log_in("ann"), traffic.log_in("bob")
    traffic.step("POST /tickets", answer={"id": str(uuid.uuid4())}, token="ann")
    created = traffic.step("POST /tickets", answer={"id": TICKET}, token="ann")
    traffic.step(f"GET /tickets/{TICKET}", token="ann")
    commented = traffic.step("POST /comments", {"ticket": TICKET.upper()}, token="bob")
    read = traffic.step(f"GET /tickets/{TICKET}", token="ann")
    traffic.step(f"DELETE /tickets/{TICKET}", token="ann")
    assert needs(traffic, read) == [ann, bob, created, commented]


def test_a_stored_id_needs_only_its_own_sessions_read(traffic):
    logins = [traffic.log_in(user) for user in ("ann", "bob")]
    lists = [traffic.step("GET /tickets", answer=[{"id": TICKET}], token=user) for user in ("ann", "bob")]
    assert needs(traffic, traffic.step(f"GET /tickets/{TICKET}", token="bob")) == [logins[1], lists[1]]


@pytest.mark.parametrize(
    ("creation", "use"),
    [
        ({"line": "POST /categories", "answer": {"id": 7}}, {"line": "GET /categories/7/items"}),
        ({"line": "POST /categories", "answer": {"id": 7}}, {"line": "POST /items", "body": {"categoryId": 7}}),
        ({"line": "POST /skus", "answer": {"id": 7}}, {"line": "GET /stock?sku_id=7"}),
        ({"line": "POST /new", "gives": [("Location", "/orders/7")]}, {"line": "GET /orders/7"}),
        ({"line": "POST /people", "answer": {"id": 7}}, {"line": "POST /calls", "body": "person_id=7"}),
        ({"line": "POST /rpc", "answer": {"text": '{"task_id": 7}'}}, {"line": "POST /rpc", "body": {"task_id": 7}}),
        ({"line": "POST /projects", "answer": {"slug": "tea"}}, {"line": "POST /projects/tea/archive"}),
        ({"line": "PUT /buckets/tea"}, {"line": "GET /buckets/tea/records"}),
    ],
)
def test_a_small_id_or_a_name_leads_to_the_write_that_made_it(traffic, creation, use):
    made = traffic.step(**creation)
    traffic.step("POST /others", answer={"id": 8, "slug": "tea"})
    assert needs(traffic, traffic.step(**use)) == [made]


def test_a_read_needs_its_sessions_writes_under_its_path_and_a_refusal_needs_the_logout(traffic):
    ann = traffic.log_in("ann")
    traffic.log_in("bob")
    added = [traffic.step("POST /cart/items", token="ann") for _ in range(3)]
    traffic.step("POST /cart/items", token="bob")
    traffic.step("PUT /me/settings", token="bob")
    settings = traffic.step("PUT /me/settings", token="ann")
    cart = traffic.step("GET /cart", token="ann")
    logout = traffic.step("POST /logout", token="ann")
    refused = traffic.step("GET /orders", token="ann", status=401)
    assert needs(traffic, cart) == [ann, *added]
    assert needs(traffic, refused) == [ann, *added, settings, logout]


def test_a_login_needs_its_own_users_sign_up_and_a_cookie_needs_the_login_that_made_it_valid(traffic):
    password, cookie = traffic.tag("shared_password"), f"sid={traffic.tag('sid')}"
    sign_ups = [traffic.step("POST /users", f"user={user}&password={password}") for user in ("ann", "bob")]
    form = traffic.step("GET /login", gives=[("Set-Cookie", cookie)])
    login = traffic.step("POST /login", f"user=bob&password={password}", headers=[("Cookie", cookie)])
    assert needs(traffic, traffic.step("GET /me", headers=[("Cookie", cookie)])) == [sign_ups[1], form, login]
    assert sessions(traffic) == [([3, 4, 5], login)]


def test_a_step_on_a_connection_needs_its_start_and_its_handshake(traffic):
    for connection in ("one", "two"):
        traffic.step("START /", connection=connection)
        for method in ("initialize", "notifications/initialized", "tools/list", "ping"):
            traffic.step("SEND /", {"jsonrpc": "2.0", "method": method}, connection=connection)
    assert (needs(traffic, 10), [steps for steps, _ in sessions(traffic)]) == (
        [6, 7, 8],
        [[1, 2, 3, 4, 5], [6, 7, 8, 9, 10]],
    )


@pytest.mark.parametrize("seed", range(5))
def test_groups_hold_each_step_once_and_need_nothing_of_each_other(traffic, seed):
    rng, users = random.Random(seed), [f"user{number}" for number in range(8)]
    made = {user: [] for user in users}
    for user in users:
        traffic.log_in(user)
    for user in rng.choices(users, k=150):
        own = made[rng.choice(users) if rng.random() < 0.02 else user]
        if own and rng.random() < 0.7:
            traffic.step(f"{rng.choice(['GET', 'PATCH'])} /notes/{rng.choice(own)}", token=user)
        else:
            made[user].append(str(uuid.UUID(int=rng.getrandbits(128), version=4)))
            traffic.step("POST /notes", answer={"id": made[user][-1]}, token=user)
    links = Slicer(traffic.saved()).links
    groups = links.independent_groups()
    assert sorted(step for group in groups for step in group) == list(range(1, traffic.steps + 1))
    assert len(groups) > 1 and all(links.with_needs(group) == set(group) for group in groups)


def test_a_password_in_a_header_needs_its_sign_up_and_a_cursor_starts_no_session(traffic):
    sign_ups = [traffic.step(f"PUT /accounts/{user}", {"password": traffic.tag(user)}) for user in ("ann", "bob")]
    traffic.step("GET /", token="bob")
    first_page = traffic.step("GET /notes", answer={"next_token": traffic.tag("cursor")}, token="bob")
    second_page = traffic.step(f"GET /notes?token={traffic.tag('cursor')}", token="bob")
    assert needs(traffic, second_page) == [sign_ups[1], first_page]
    assert sessions(traffic) == [([3, 4, 5], 0)]


def test_an_answer_that_waited_for_the_clients_reply_needs_that_step(traffic):
    asking = traffic.request("POST /rpc", {"jsonrpc": "2.0", "id": "a", "method": "ask"}, token="ann")
    traffic.step("POST /rpc", {"jsonrpc": "2.0", "id": "b", "method": "other"}, token="ann")
    traffic.step("POST /rpc", {"jsonrpc": "2.0", "id": "c", "result": {}}, token="ann")
    traffic.answer(asking)
    assert needs(traffic, 1) == [3]


def test_a_step_needs_its_sessions_put_at_or_above_its_path(traffic):
    traffic.step("PUT /photos", token="bob")
    traffic.step("PUT /letters", token="ann")
    made = traffic.step("PUT /photos", token="ann")
    setting = traffic.step("PUT /photos?versioning", token="ann")
    assert needs(traffic, setting) == [made]
    assert needs(traffic, traffic.step("GET /photos/2026/cat.png", token="ann")) == [made, setting]


def test_a_login_needs_the_sign_up_that_followed_a_failed_one(traffic):
    form = f"user=ann&password={traffic.tag('shared_password')}"
    sign_ups = [traffic.step("POST /users", form, answer) for answer in ("the passwords differ", "welcome")]
    assert needs(traffic, traffic.log_in("ann")) == sign_ups


def test_a_step_brings_its_sessions_writes_that_have_no_generated_id(traffic):
    traffic.log_in("ann")
    traffic.log_in("bob")
    counted = [traffic.step("POST /groups", answer={"id": number}, token="ann") for number in (1, 2)]
    traffic.step("POST /groups", answer={"id": 3}, token="bob")
    traffic.step("POST /tickets", answer={"id": TICKET}, token="ann")
    traffic.step(f"POST /tickets/{TICKET}/close", token="ann")
    joined = traffic.step("POST /members", "groups=2", token="ann")
    traffic.step("POST /groups", answer={"id": 4}, token="ann")
    assert context(traffic, joined) == counted


def test_a_read_at_the_root_brings_all_writes_of_its_session(traffic):
    made = traffic.step("POST /", {"query": "mutation { add { id } }"}, {"data": {"add": {"id": TICKET}}})
    assert context(traffic, traffic.step("POST /", {"query": "{ count }"})) == [made]


def test_a_login_brings_the_writes_of_others_that_name_its_user(traffic):
    admin = traffic.log_in("admin")
    traffic.step("POST /tickets", {"user": "bob"}, {"id": TICKET}, token="admin")
    activated = traffic.step("POST /activate", {"user": "ann"}, token="admin")
    assert context(traffic, traffic.log_in("ann")) == [admin, activated]


def test_an_answer_with_an_opaque_token_brings_the_first_step_that_uses_it(traffic):
    receipt = "<REDACTED:h0123456789abcdef:long:lower_40:opaque>"
    received = traffic.step("GET /jobs/next", answer={"receipt": receipt})
    uses = [traffic.step(f"GET /jobs/status?receipt={receipt}") for _ in range(2)]
    assert context(traffic, received) == uses[:1]


def test_a_step_that_was_turned_away_brings_the_writes_of_others(traffic):
    traffic.log_in("ann")
    admin = traffic.log_in("admin")
    banned = traffic.step("POST /bans", answer={"id": TICKET}, token="admin")
    brought = [context(traffic, traffic.step("GET /home", token="ann", status=status)) for status in (200, 302, 401)]
    assert brought == [[], [admin, banned], [admin, banned]]
