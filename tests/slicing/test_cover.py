"""`samewire slice --cover`."""

import itertools
import json
import random
import uuid

import pytest

from samewire.baseline import Evidence
from samewire.capture import Header, Reader, Writer
from samewire.events import End, Message, Response
from samewire.events.rows import Row
from samewire.slicing import Choice, slice_file

WORDS = ["".join(letters) for letters in itertools.product("bdklmnprst", "aeiou", ["ll", "nd", "st", "ver"])]


def covered(traffic, path=None, **choice):
    """Returns the numbers of the steps that are kept, and what the user is told."""
    out = traffic.path.with_name("few.jsonl")
    told = slice_file(path or traffic.saved(), out, Choice(cover=True, **choice))
    steps = [event for event in Reader(out) if event.kind == "request" and event.sender == "peer"]
    return [int(step.id.rpartition("-")[2]) for step in steps], told


def an_id(number):
    return str(uuid.UUID(int=random.Random(number).getrandbits(128)))


def rpc(**members):
    return {"jsonrpc": "2.0", "id": 1, **members}


def tool_result(value):
    return rpc(result={"content": [{"type": "text", "text": json.dumps(value)}]})


def page(text):
    return {"answer": f"<html><body>{text}</body></html>"}


@pytest.mark.parametrize(
    ("usual", "alike", "other"),
    [
        ({"line": "GET /a/1"}, {"line": "GET /a/2"}, {"line": "GET /b/1"}),
        ({"line": "GET /a?page=1"}, {"line": "GET /a?page=2"}, {"line": "GET /a?page=1&sort=name"}),
        ({"line": "GET /a?action=view"}, {}, {"line": "GET /a?action=edit"}),
        ({"body": {"sku": "a"}}, {"body": {"sku": "b"}}, {"body": {"sku": "a", "coupon": "x"}}),
        ({"body": "a=1&b=2"}, {"body": "b=3&a=4"}, {"body": "a=1&b=2&c=3"}),
        ({"status": 200}, {}, {"status": 409}),
        ({"answer": [{"n": 1}]}, {"answer": [{"n": 2}, {"n": 3}]}, {"answer": []}),
        ({"answer": {"n": 1}}, {"answer": {"n": 2.5}}, {"answer": {"n": None}}),
        ({"answer": {an_id(1): {"n": 1}}}, {"answer": {an_id(2): {"n": 1}}}, {"answer": {an_id(3): {"m": 1}}}),
        ({"answer": {"sku-1": 1}}, {"answer": {"sku-20": 1, "sku-3": 1}}, {"answer": {}}),
        ({"answer": {"ok": True}}, {}, {"answer": {"ok": False}}),
        (page("<p id=a1>Hi</p>"), page("<p id=a2>Ho</p><p id=a3>!</p>"), page("<p id=a1 class=error>No</p>")),
        (page("<input name=a>"), {}, page("<input name=b>")),
        ({"body": {"query": "query A { a }"}}, {}, {"body": {"query": "query B { a }"}}),
        (
            {"body": rpc(method="tools/call", params={"name": "a"})},
            {},
            {"body": rpc(method="tools/call", params={"name": "b"})},
        ),
        ({"answer": tool_result({"n": 1})}, {"answer": tool_result({"n": 2})}, {"answer": tool_result({"m": 1})}),
    ],
)
def test_another_shape_is_kept_and_other_values_are_not(traffic, usual, alike, other):
    for fields in (usual, usual | alike, other):
        traffic.step(**{"line": "GET /a"} | fields)
    assert covered(traffic)[0] == [1, 3]


def test_the_messages_of_a_stream_count_by_their_kinds(traffic):
    for kinds in (["tick"], ["tick", "tick"], ["tick", "alarm"]):
        exchange = traffic.request("GET /live")
        traffic.events.append(Response(exchange, 1.0, "daemon", status=101, stream="websocket"))
        traffic.events += [Message(exchange, 1.0, "daemon", body=json.dumps({"type": kind})) for kind in kinds]
        traffic.events.append(End(exchange, 1.0, "peer"))
    assert covered(traffic)[0] == [1, 3]


def test_a_step_is_kept_for_a_call_that_failed(traffic):
    for number, status in enumerate((200, 200, 503)):
        step = traffic.request("GET /quote")
        traffic.answer(traffic.request(f"GET /rates/{number}", sender="daemon"), status=status, sender="peer")
        traffic.answer(step)
    assert covered(traffic)[0] == [1, 3]


def test_a_baseline_gives_a_step_for_each_kind_of_row_and_none_that_was_lost(traffic):
    for number in range(1, 5):
        traffic.step("GET /a", id=f"old-{number}")
    evidence = {"runs": {"old": 3}, "lost": {"old-1": "refused"}}
    with Writer(traffic.path, Header(started=0, evidence=evidence)) as writer:
        for event in traffic.events:
            writer.write(event)
        writer.write(Row(7, 1.0, "daemon", body='{"#table": {"audit": {"id": 1}}}', table="audit", row="1"))
    assert covered(traffic, traffic.path)[0] == [2, 4]
    few = Reader(traffic.path.with_name("few.jsonl"))
    assert list(few) and len(few.rows) == 1 and Evidence.of(few.headers).runs == {"old": 3}


@pytest.mark.parametrize("seed", range(3))
def test_each_optional_field_is_kept_with_and_without_in_few_steps(traffic, seed):
    draw = random.Random(seed)
    bodies = [{word: 1 for word in WORDS[:10] if draw.random() < 0.7} | {"sku": 1} for _ in range(150)]
    bodies += [bodies[0] | {"rare": 1}, {}]
    for body in bodies:
        traffic.step("GET /search", body)
    kept = [bodies[step - 1] for step in covered(traffic)[0]]
    assert len(kept) < 15
    assert all({key in body for body in kept} == {True, False} for key in [*WORDS[:10], "sku", "rare"])


def test_slugs_are_one_endpoint_but_a_word_with_a_shape_of_its_own_is_not(traffic):
    for word in WORDS[:60]:
        traffic.step(f"GET /posts/{word}", answer={"title": word})
        traffic.step(f"GET /posts/{word}/comments", answer=[])
        traffic.step(f"GET /api/{word}", answer={word: 1})
    traffic.step("GET /posts/feed", answer={"entries": []})
    kept, told = covered(traffic)
    assert len(kept) == 63
    assert "1 of 60      GET /posts/{name}/comments" in told and "1 of 1       GET /posts/feed" in told


def test_many_short_sessions_leave_two_users_who_logged_in_within_the_capture(traffic):
    traffic.step("GET /me", token="from_yesterday")
    for number, user in enumerate(["ann", "ann", *WORDS[:20]]):
        traffic.log_in(user, token=f"token{number}")
        for path in ("/me", "/news", "/help"):
            traffic.step(f"GET {path}", token=f"token{number}")
    assert covered(traffic)[0] == [2, 3, 4, 5, 10, 11]


def test_a_rare_step_late_in_the_day_brings_its_record_and_its_cart_but_not_the_day(traffic):
    traffic.log_in("ann")
    product = traffic.step("POST /products", {}, {"id": 5}, token="ann")
    for number in range(1, 100):
        traffic.step("POST /orders", {"product_id": 5}, {"id": number}, token="ann")
    cart = traffic.step("POST /orders/40/notes", token="ann")
    late = traffic.step("POST /orders/40/cancel", token="ann")
    traffic.step("GET /admin", token="ann", status=403)
    kept = covered(traffic)[0]
    assert {1, product, 42, cart, late} <= set(kept) and len(kept) < 30


def test_a_late_step_of_a_short_session_brings_all_of_its_writes(traffic):
    traffic.log_in("ann")
    for line in ("POST /cart", "POST /checkout") * 3:
        traffic.step(line, token="ann")
    traffic.step("POST /cart", {"gift": True}, token="ann")
    assert covered(traffic)[0] == list(range(1, 9))


def test_other_users_orders_of_the_same_product_are_not_needed(traffic):
    traffic.step("POST /products", {}, {"id": 5})
    for user in WORDS[:10]:
        traffic.log_in(user)
        traffic.step("POST /orders", {"product_id": 5}, token=user)
    traffic.step("POST /orders", {"product_id": 5, "gift": True}, token=user)
    assert covered(traffic)[0] == [1, 2, 3, 20, 21, 22]


def test_a_public_list_comes_with_a_write_that_fills_it(traffic):
    traffic.log_in("ann")
    write = traffic.step("POST /posts", token="ann")
    traffic.step("GET /posts", answer=[{"title": "Tea"}])
    traffic.log_in("bob")
    traffic.step("POST /posts", token="bob")
    traffic.step("GET /rare", token="bob")
    assert write in covered(traffic, filter="~m GET")[0]


def test_the_command_gives_the_same_bytes_each_time_and_refuses_a_shard(project, traffic):
    for word in WORDS[:40]:
        traffic.log_in(word)
        traffic.step(f"GET /users/{word}", answer={word[0]: 1}, token=word)
    path, outs = traffic.saved(), [project.folder / "one.jsonl", project.folder / "two.jsonl"]
    assert "of 40      POST /login" in project.samewire("slice", path, "--cover", "--out", outs[0]).stdout
    slice_file(path, outs[1], Choice(cover=True))
    assert outs[0].read_bytes() == outs[1].read_bytes()
    assert (
        "takes no --step or --shard"
        in project.samewire("slice", path, "--cover", "--shard", "1/2", "--out", "x").stderr
    )
