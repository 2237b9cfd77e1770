import json
import random
import time
from datetime import UTC, datetime

import pytest

import samewire
from samewire.advice import accept, promote
from samewire.capture import Reader
from samewire.importers import import_files
from samewire.model.errors import Unverified
from samewire.slicing import Choice, slice_file
from samewire.slicing.slicer import Slicer
from support import Server, answer

OLD, NEW = {"state": "open", "n": 1, "tags": ["a", "b", "c"]}, {"state": "active", "n": 2, "tags": ["a", "c"], "x": 0}


def accepted(release, result, places, rules=()):
    numbers = [each.number for each in result.differences if places is None or each.place in places]
    return accept(release.capture, release.traces[-1], numbers, rules, release.out)


def test_just_the_chosen_differences_go_and_another_change_there_still_fails(release):
    release.record(("GET /a", OLD))
    assert "has 1 difference" in accepted(release, release.replay(NEW), {"$.state", "$.x", "$.tags[*]"})
    again = release.replay(NEW | {"state": "shut", "n": 1, "tags": ["a"]}, rules=[release.out])
    assert {each.place for each in again.differences} == {"$.state", "$.tags[*]"}


def test_an_accepted_change_hides_no_rule(release):
    release.record(("GET /a", {"v": [{"n": 1}, {"n": 1}]}))
    own = release.write("own.yaml", "everywhere:\n  n: any number\n")
    said = accepted(release, release.replay({"v": [{"n": 2}, {"n": None}]}, rules=[own]), None, [own])
    assert "now verified" in said
    assert release.written() == ["accepted GET /a:", "$.v[*].n: becomes null from any number (item 1)"]


def test_a_change_in_many_endpoints_is_accepted_under_a_heading_that_hides_it_too(release):
    release.record(*((f"GET /{name}", {"n": 1}) for name in "abcd"))
    release.write("out.yaml", "# ours\r\nGET /b:\r\n  n: any number\r\n")
    result = release.replay({"n": "1"}, rules=[release.out])
    assert "now verified" in accepted(release, result, None, [release.out])
    assert release.out.read_bytes().startswith(b"# ours\r\nGET /b:\r\n  n: any number\r\n")


def test_a_number_that_the_report_lacks_is_refused(release):
    release.record(("GET /a", OLD))
    release.replay(NEW)
    with pytest.raises(Unverified, match="no difference 9: the report has 4"):
        accept(release.capture, release.traces[0], [1, 9], [], release.out)
    assert not release.out.exists()


def test_a_blocked_step_alone_cannot_be_accepted(release):
    release.record(
        ("POST /a", {"id": "0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10"}), ("GET /a/0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10", {})
    )
    rules = [release.write("own.yaml", "POST /a:\n  $.id: removed\n")]
    assert [each.change for each in release.replay({}, rules=rules).differences] == ["blocked"]
    with pytest.raises(Unverified, match="blocked step"):
        accept(release.capture, release.traces[0], [1], rules, release.out)


def test_a_promoted_trace_verifies_without_the_accepted_rules(release):
    release.record(("GET /a", OLD | {"load": 1}))
    noise, baseline = release.write("noise.yaml", "everywhere:\n  load: any number\n"), release.folder / "next.jsonl"
    result = release.replay(NEW | {"load": 2}, rules=[noise])
    with pytest.raises(Unverified, match="only a verified trace"):
        promote(release.capture, release.traces[0], [noise], baseline)
    assert not baseline.exists()
    accepted(release, result, None, [noise])
    said = promote(release.capture, release.traces[0], [noise, release.out], baseline)
    assert (said.count("out.yaml:"), said.count("noise.yaml:"), Reader(baseline).header.trace) == (4, 0, {})
    assert release.replay(NEW | {"load": 3}, rules=[noise], capture=baseline).verdict == "verified"
    assert release.replay(OLD | {"load": 3}, rules=[noise], capture=baseline).verdict == "diverged"


def test_a_trace_that_lacks_a_step_is_not_promoted(release):
    release.record(("GET /a", {}), ("POST /stop", {}))
    rules = [release.write("skip.yaml", "POST /stop: skip\n")]
    release.replay({}, rules=rules)
    with pytest.raises(Unverified, match="lacks step 2"):
        promote(release.capture, release.traces[0], rules, release.folder / "next.jsonl")


def states(release, *pairs):
    release.record(*((f"GET /a?page={page}", {"state": old}) for page, (old, _) in enumerate(pairs)))
    return release.replay(*({"state": new} for _, new in pairs))


def test_one_pair_after_another_is_accepted_by_ids_from_the_first_report(release):
    [found] = states(release, ("open", "active"), ("open", "cancelled"), ("on", "banned")).differences
    active, cancelled, banned = (pair.id for pair in found.pairs)
    for id in (active, banned.upper()):
        assert "Accepted 1 pair" in accept(release.capture, release.traces[0], [id], [], release.out)
    assert "already" in accept(release.capture, release.traces[0], [active], [], release.out)
    [left] = samewire.diff(release.capture, release.traces[0], release.out, strict=False).differences
    assert [pair.id for pair in left.pairs] == [cancelled]


@pytest.mark.parametrize("choices", [["1-3"], ["1,2", "3"], [3, "1-2"]])
def test_a_range_accepts_each_number_in_it(release, choices):
    release.record(("GET /a", OLD))
    release.replay(NEW)
    assert "Accepted 3 differences" in accept(release.capture, release.traces[0], choices, [], release.out)


@pytest.mark.parametrize(
    ("choice", "said"), [("3-1", "did you mean 1-3"), ("0", "no difference 0"), ("x", "the id 'x'")]
)
def test_a_bad_choice_is_refused(release, choice, said):
    release.record(("GET /a", OLD))
    release.replay(NEW)
    with pytest.raises(Unverified, match=said):
        accept(release.capture, release.traces[0], [choice], [], release.out)


def test_an_accepted_error_does_not_forgive_its_effects_in_another_step(release):
    release.record(("GET /a", {"n": 1}), ("GET /a", {"n": 1}))
    refusal, loss = release.replay((404, {}), {}).differences
    assert "has 1 difference" in accept(release.capture, release.traces[0], [refusal.id], [], release.out)
    assert "now verified" in accept(release.capture, release.traces[0], [loss.id], [], release.out)


def test_many_values_are_accepted_on_one_line_and_any_other_value_is_reported_alone(release):
    def prices(step, wrong=None):
        return [{"sku": f"s{n}", "price": 0 if n == wrong else 7 * n + step} for n in range(210)]

    release.record(("GET /a", prices(1)), ("GET /a", prices(1)))
    [found] = release.replay(prices(2), prices(1)).differences
    assert found.unlisted and "now verified" in accept(release.capture, release.traces[0], [found.id], [], release.out)
    assert len(release.written()) == 2 and "where number 1 became number 2" in release.out.read_text()
    [left] = release.replay(prices(2, wrong=205), prices(1), rules=[release.out]).differences
    assert [pair.candidate for pair in left.pairs] == ["number 0"]
    assert [each.steps for each in release.replay(prices(2), prices(2), rules=[release.out]).differences] == [[2]]


def test_an_accepted_value_inside_an_exact_one_stays_exact(release):
    ids = [f"0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a1{n}" for n in range(3)]
    release.record(("GET /a", {"a": {"id": ids[0]}}))
    own = release.write("own.yaml", "everywhere:\n  a: exact\n")
    accepted(release, release.replay({"a": {"id": ids[1]}}, rules=[own]), None, [own])
    assert release.replay({"a": {"id": ids[2]}}, rules=[own, release.out]).verdict == "diverged"


A, B, C = (f"0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a1{n}" for n in range(3))
USER, ADMIN = {"role": "user"}, {"role": "admin"}
PAGE = "<html><ul><li>{}</li></ul><hr><ul><li>{}</li></ul></html>"


@pytest.mark.parametrize(
    ("old", "new", "wider"),
    [
        ([A, B, C], [A, B], [A, C]),
        ([A, B, C], [A, B], [A]),
        ([A], [A, B], [A, B, C]),
        (["x", "x", "x"], ["x", "x"], ["x"]),
        ([USER, USER], [ADMIN, USER], [ADMIN, ADMIN]),
        ([[USER], [USER]], [[ADMIN], [USER]], [[USER], [ADMIN]]),
        ([{"n": 1, "k": "a"}, {"n": 2, "k": "b"}], [{"k": "a"}, {"n": 2, "k": "b"}], [{"k": "a"}, {"k": "b"}]),
        ([1, 2], ["1", 2], ["1", "2"]),
        ({A: USER, B: USER}, {A: ADMIN, B: USER}, {A: ADMIN, B: ADMIN}),
        (["a", "b", "c"], ["c", "a", "b"], ["c", "b", "a"]),
        ("<r><a/><b/><c/></r>", "<r><c/><a/><b/></r>", "<r><c/><b/><a/></r>"),
        ("a\nx\nb\nx\nc", "a\nb\nx\nc", "a\nb\nc"),
        (PAGE.format("on", "on"), PAGE.format("off", "on"), PAGE.format("off", "off")),
        ({A: USER, "root": USER}, {A: ADMIN, "root": USER}, {A: USER, "root": ADMIN}),
        ({}, {"meta": {"page": 1, "of": 2}}, {"meta": {"page": 1}}),
        ({"plan_id": "basic"}, {"plan_id": "premium_v2"}, {"plan_id": "premium_v3"}),
        ([], [{"id": "sku12345"}], [{"id": "sku12346"}]),
        ({}, {"currency": "EUR"}, {"currency": None}),
        ({"text": "a"}, {"text": "and " * 999 + "on"}, {"text": "and " * 999 + "off"}),
        (PAGE.format("on", "on"), PAGE.format("off", "on"), PAGE.format("on", "off")),
        (PAGE.format("a", "b"), PAGE.format("a<br>", "b"), PAGE.format("a", "b<br>")),
        ("<html><a></a><a></a>", "<html><a hidden></a><a></a>", "<html><a></a><a hidden></a>"),
        ("<html><form></form>", "<html><form action=/a></form>", "<html><form action=/b></form>"),
        ("a\nx\nb\nx\nc", "a\nb\nx\nc", "a\nx\nb\nc"),
        ({A: USER, B: USER}, {A: ADMIN, B: USER}, {A: USER, B: ADMIN}),
        ({A: USER, B: ADMIN}, {A: USER}, {B: ADMIN}),
        ({"ann": USER}, {"ann": USER, "bob": USER}, {"ann": USER, "bob": ADMIN}),
        ({"all": [A, B], "owner": None}, {"all": [A, B], "owner": A}, {"all": [A, B], "owner": B}),
        ({}, {"note": ["hi"]}, {"note": ["postgres://ann:hunter2secret@db/shop"]}),
        ({}, {"note": "hi"}, {"note": "undefined"}),
        ({}, {"note": "hi"}, {"note": "Traceback (most recent call last):"}),
        ({}, {"meta": {"error": ""}}, {"meta": {"error": "no database"}}),
        ({"name": "ann"}, {"full_name": "ann"}, {"full_name": "bob"}),
        ({"total": 5, "tags": [1, 2]}, {"data": {"total": 5, "tags": [1, 2]}}, {"data": {"total": 5, "tags": [1]}}),
        ({}, (409, {"error": "it is locked"}), (409, {"error": "no database"})),
    ],
)
def test_a_like_change_beside_the_accepted_one_is_not_forgiven(release, old, new, wider):
    release.record(("GET /a", old))
    accepted(release, release.replay(new), None)
    assert [release.replay(each, rules=[release.out]).verdict for each in (new, wider)] == ["verified", "diverged"]


def test_one_lost_item_stays_accepted_when_the_ids_are_new_in_every_run(release):
    release.record(("POST /a", [{"id": A}, {"id": B}]))
    accepted(release, release.replay([{"id": C}]), None)
    assert release.replay([{"id": C[:-1] + "f"}], rules=[release.out]).verdict == "verified"
    assert release.replay([], rules=[release.out]).verdict == "diverged"


def test_a_change_in_one_step_is_not_forgiven_in_another_and_holds_in_a_slice(release):
    release.record(("GET /orders/1", {}), ("GET /orders/2", {}))
    accepted(release, release.replay({}, (404, {})), None)
    assert release.written() == ["accepted GET /orders/{id}:", "http status: becomes 404 from 200 (step 2)"]
    assert release.replay((404, {}), rules=[release.out]).verdict == "diverged"
    for step, verdict in ((1, "diverged"), (2, "verified")):
        Slicer(release.capture).write([step], part := release.folder / "part.jsonl")
        assert release.replay((404, {}), rules=[release.out], capture=part).verdict == verdict


def test_a_change_in_many_endpoints_is_not_forgiven_in_one_more(release):
    release.record(*((f"GET /{name}", {"n": 1}) for name in "abcde"))
    accepted(release, release.replay({"n": 1}, {}), None)
    assert release.replay({}, rules=[release.out]).verdict == "diverged"


def test_an_accepted_line_counts_once_beside_a_mask(release):
    release.record(("GET /a", "took 1 ms\na\nx\nb\nx\nc"))
    own = release.write("own.yaml", "everywhere:\n  whole body: mask [0-9]+ ms\n")
    assert "now verified" in accepted(release, release.replay("took 2 ms\na\nb\nx\nc", rules=[own]), None, [own])
    assert release.replay("took 3 ms\na\nb\nc", rules=[own, release.out]).verdict == "diverged"


@pytest.mark.parametrize(("old", "new", "wider"), [("axxb", "axb", "ab"), ("abc", "cab", "cba")])
def test_an_accepted_change_of_a_stream_forgives_no_other(project, old, new, wider):
    def stream(messages):
        return answer("".join(f"data: {each}\n\n" for each in messages), headers={"Content-Type": "text/event-stream"})

    project.record({"GET /feed": stream(old)})
    with Server(stream(new)) as server, pytest.raises(samewire.Diverged):
        samewire.replay(project.capture, server.url, trace=project.folder / "new.trace")
    accept(project.capture, project.folder / "new.trace", [1], [], out := project.folder / "accepted.yaml")
    for messages, verdict in ((new, "verified"), (wider, "diverged")):
        with Server(stream(messages)) as server:
            assert samewire.replay(project.capture, server.url, [out], strict=False).verdict == verdict


@pytest.mark.parametrize("command", ["promote", "slice", "import"])
def test_a_capture_that_is_made_from_another_replaces_its_like_but_no_recording(release, command):
    release.record(("GET /a", {}))
    release.replay({})
    write = {
        "promote": lambda out: promote(release.capture, release.traces[0], [], out),
        "slice": lambda out: slice_file(release.capture, out, Choice(steps=[1])),
        "import": lambda out: import_files([release.capture], out, [], {}),
    }[command]
    for _ in range(2):
        write(release.folder / "next.jsonl")
    other = release.write("other.jsonl", release.capture.read_text())
    with pytest.raises(Unverified, match="holds a recorded capture"):
        write(other)
    assert other.read_text() == release.capture.read_text()


@pytest.mark.parametrize(
    ("rule", "old", "new", "again", "wrong"),
    [
        ("any number", 12, "13", "12", ""),
        ("any number", 12, "13.5 ms", "7 ms", "7 s"),
        ("within 5", 12, "13", "15", "99"),
        ("any string", "12", 13, 140, None),
        ("carry", 83920183, "ord_8f3k2x9q", "ord_Zk29dm41", "undefined"),
    ],
)
def test_a_noisy_value_of_another_type_stays_accepted_while_it_keeps_its_sort(release, rule, old, new, again, wrong):
    release.record(("POST /a", {"n": old}))
    own = release.write("own.yaml", f"everywhere:\n  n: {rule}\n")
    accepted(release, release.replay({"n": new}, rules=[own]), None, [own])
    verdicts = [release.replay({"n": each}, rules=[own, release.out]).verdict for each in (again, wrong)]
    assert verdicts == ["verified", "diverged"]


def test_an_id_of_another_type_is_carried_once_that_is_accepted(release):
    release.record(
        ("POST /orders", {"id": 83920183}), ("GET /orders/83920183", {}), ("GET /last", {"order_id": 83920183})
    )
    own = release.write("own.yaml", "POST /orders:\n  id: carry\n")
    first = release.replay({"id": "55102977"}, {"order_id": 55102977}, rules=[own])
    assert "replay again" in accept(release.capture, release.traces[0], [first.differences[0].id], [own], release.out)
    for last, verdict in ((61200483, "verified"), (61200484, "diverged")):
        assert release.replay({"id": "61200483"}, {}, {"order_id": last}, rules=[own, release.out]).verdict == verdict
        assert release.sent[1] == "/orders/61200483"


def test_a_time_that_became_another_stays_accepted_while_it_keeps_its_distance(release):
    def expires(now, hours):
        return {"expires": datetime.fromtimestamp(now + 3600 * hours, UTC).isoformat()}

    release.record(("POST /login", expires(1_700_000_000.5, 1)))
    accepted(release, release.replay(expires(time.time(), 2)), None)
    verdicts = [release.replay(expires(time.time(), hours), rules=[release.out]).verdict for hours in (2, 3)]
    assert verdicts == ["verified", "diverged"]


def test_a_reference_that_became_another_id_stays_accepted_in_just_that_step(release):
    release.record(("POST /a", {"id": A}), ("GET /b", {"ref": A}), ("GET /b", {"ref": A}))
    accepted(release, release.replay({"id": B}, {"ref": C}, {"ref": B}), None)
    fresh, other = B[:-1] + "e", C[:-1] + "f"
    for last, verdict in ((fresh, "verified"), (other, "diverged")):
        assert release.replay({"id": fresh}, {"ref": other}, {"ref": last}, rules=[release.out]).verdict == verdict


def token(seed, length):
    return {"token": "".join(random.Random(seed).choices("abcdefghkmnpqrstuvwxyzABCDEFGH23456789", k=length))}


def test_a_longer_secret_is_reported_once_and_replay_goes_on_with_it(release):
    old, new, other = token(1, 21), token(2, 43), token(3, 43)
    release.record(("POST /login", old), (f"GET /me?token={old['token']}", old))
    [found] = (first := release.replay(new, new)).differences
    assert (found.steps, release.sent[1]) == ([1], f"/me?token={new['token']}")
    assert "now verified" in accepted(release, first, None)
    assert [release.replay(other, each, rules=[release.out]).verdict for each in (other, new)] == [
        "verified",
        "diverged",
    ]


def test_a_renamed_key_keeps_the_noise_of_the_old_one(release):
    release.record(("GET /a", {"took": 1}))
    own = release.write("own.yaml", "everywhere:\n  took: within 5\n")
    accepted(release, release.replay({"took_ms": 2}, rules=[own]), None, [own])
    verdicts = [release.replay({"took_ms": each}, rules=[own, release.out]).verdict for each in (3, 99)]
    assert verdicts == ["verified", "diverged"]


@pytest.mark.parametrize(
    ("name", "new", "other", "verdict"),
    [
        ("X-Runtime", "0.1", "0.2", "verified"),
        ("Access-Control-Allow-Origin", "https://shop.example", "*", "diverged"),
        ("Cache-Control", "no-store", "public", "diverged"),
        ("Set-Cookie", "sid=" + token(1, 32)["token"], "sid=", "diverged"),
    ],
)
def test_a_new_header_that_directs_the_client_is_accepted_with_just_its_value(project, name, new, other, verdict):
    project.record({"GET /a": answer("ok")})
    with Server(answer("ok", headers={name: new})) as server:
        samewire.replay(project.capture, server.url, trace=project.folder / "new.trace", strict=False)
    accept(project.capture, project.folder / "new.trace", [1], [], out := project.folder / "accepted.yaml")
    for value, expected in ((new, "verified"), (other, verdict)):
        with Server(answer("ok", headers={name: value})) as server:
            assert samewire.replay(project.capture, server.url, [out], strict=False).verdict == expected


def test_a_secret_of_another_length_stays_accepted_at_just_that_length(release):
    release.record(("POST /login", token(1, 21)))
    accepted(release, release.replay(token(2, 43)), None)
    verdicts = [release.replay(token(3, length), rules=[release.out]).verdict for length in (43, 12)]
    assert verdicts == ["verified", "diverged"]


def test_a_constant_that_became_a_drawn_id_stays_accepted(release):
    release.record(("GET /a", {"RequestId": "none"}))
    accepted(release, release.replay({"RequestId": "pjCHugUr74nWhQSs70Ul"}), None)
    for id, verdict in (("mRDDmewFp9BCs2bkYxk5", "verified"), ("", "diverged")):
        assert release.replay({"RequestId": id}, rules=[release.out]).verdict == verdict


def test_a_new_key_is_accepted_with_any_value_of_its_type_unless_its_pair_is_named(release):
    release.record(("GET /a", {}))
    [found] = release.replay({"meta": {"took": 1}}).differences
    for id, verdict in ((found.pairs[0].id, "diverged"), (found.id, "verified")):
        accept(release.capture, release.traces[0], [id], [], release.out)
        assert release.replay({"meta": {"took": 2}}, rules=[release.out]).verdict == verdict


@pytest.mark.parametrize(
    ("later", "verdict"),
    [({"took": 9, "host": "web-7f3a"}, "verified"), ({"admin": True}, "diverged"), ({"currency": "USD"}, "diverged")],
)
def test_a_new_key_keeps_its_booleans_and_words(release, later, verdict):
    shown = {"took": 1, "host": "web-09c1", "admin": False, "currency": "EUR"}
    release.record(("GET /a", {"n": 1}), ("GET /b", {"n": 1}))
    accepted(release, release.replay({"n": 1} | shown, {"n": 1, "meta": shown}), None)
    for answers in (
        ({"n": 1} | shown | later, {"n": 1, "meta": shown}),
        ({"n": 1} | shown, {"n": 1, "meta": shown | later}),
    ):
        assert release.replay(*answers, rules=[release.out]).verdict == verdict


def test_an_accepted_addition_to_a_page_stays_accepted_beside_another_difference(release):
    page = "<html><p>a</p>{}<p>b</p><h1>{}</h1></html>"
    release.record(("GET /a", page.format("", "x")))
    accepted(release, release.replay(page.format("<p>new</p>", "x")), None)
    [left] = release.replay(page.format("<p>new</p>", "y"), rules=[release.out]).differences
    assert left.candidate == 'string "y"'


def test_the_rules_that_accept_wrote_in_earlier_releases_still_forgive_and_take_more(release):
    release.record(("GET /a", OLD))
    release.write("out.yaml", "GET /a:\n  $.state: [becomes active from open (step 1), as before]\n  $.x: added\n")
    assert "now verified" in accepted(release, release.replay(NEW, rules=[release.out]), None, [release.out])


@pytest.mark.parametrize(
    ("rule", "old", "new", "wider"),
    [
        ("""$[*]: removed "{id}" (step 1; item 2)""", [A, B, C], [A, B], [A, C]),
        ("""$[*]: added "{id}" (once)""", [A], [A, B], [A, B, C]),
        ("whole body: reordered 2 0-1", ["a", "b", "c"], ["c", "a", "b"], ["c", "b", "a"]),
        ("whole body: removed x (once)", "a\nx\nb\nx\nc", "a\nb\nx\nc", "a\nb\nc"),
    ],
)
def test_limits_hold_under_an_ordinary_heading_too(release, rule, old, new, wider):
    release.record(("GET /a", old))
    own = release.write("own.yaml", f"GET /a:\n  {rule}\n")
    assert [release.replay(each, rules=[own]).verdict for each in (new, wider)] == ["verified", "diverged"]


def test_a_change_in_a_shuffled_list_of_a_baseline_is_accepted_by_the_name_of_its_item(release):
    def users(names, admin=""):
        return {"users": [{"name": name, "admin": name == admin} for name in names]}

    own = release.write("own.yaml", "everywhere:\n  users: any order by name\n")

    def judged(names, admin, rules):
        release.record(("GET /a", users(names)))
        with Server(answer(json.dumps(users(names)), 200, {"Content-Type": "text/plain"})) as old:
            body = answer(json.dumps(users("abc", admin)), 200, {"Content-Type": "text/plain"})
            with Server(body) as new:
                files = {"save_capture": release.folder / "base.jsonl", "trace": release.folder / "new.trace"}
                return samewire.compare(release.capture, old=[old.url], new=new.url, rules=rules, strict=False, **files)

    assert judged("abc", "b", [own]).verdict == "diverged"
    accept(release.folder / "base.jsonl", release.folder / "new.trace", [1], [own], release.out)
    assert [judged("bca", admin, [own, release.out]).verdict for admin in "bc"] == ["verified", "diverged"]


KEYS = ["a", "b", "it's: #1", "*", "", " x ", "é" * 1100, A, B]
LEAVES = [1, 2, "1", "x", "y", None, True, "{id}", "a (once)", "a\nx\nx\nb", "a\nb", '{"a": 1}', "\u202e", "z" * 900]


def drawn(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(LEAVES)
    if rng.random() < 0.5:
        return [drawn(rng, depth - 1) for _ in range(rng.randrange(5))]
    return {key: drawn(rng, depth - 1) for key in rng.sample(KEYS, 3)}


def changed(rng, value):
    if rng.random() < 0.12:
        return drawn(rng, 1)
    if isinstance(value, list):
        items = [changed(rng, item) for item in value for _ in range(rng.choice([0, 1, 1, 1, 1, 2]))]
        return items[::-1] if rng.random() < 0.2 else items
    if isinstance(value, dict):
        return {key if rng.random() < 0.85 else rng.choice(KEYS): changed(rng, each) for key, each in value.items()}
    return value


def as_page(value):
    items = value if isinstance(value, list) else [value]
    return "<html>" + "".join(f"<p class={len(str(each)) % 3}>{str(each)[:2]}</p>" for each in items) + "</html>"


def occurrences(result):
    """Each is the id of a difference, of one of its pairs and of one of its parts, and a step that shows them."""
    return {
        (whole.id, pair.id, part.id, step)
        for whole in result.differences
        for pair in whole.pairs
        for part in whole.parts
        for step in set(pair.steps) & set(part.steps)
    }


@pytest.mark.parametrize("seed", range(15, 23))
def test_whatever_is_offered_is_accepted_in_any_combination_and_nothing_else_is(release, seed):
    rng = random.Random(seed)
    template, form = [drawn(rng, 2) for _ in range(4)], as_page if seed % 3 == 0 else lambda value: value
    lines = ["GET /users/1", "GET /users/2", "GET /users/me", "GET /a*", "POST /b", "GET /c"]
    release.record(*((line, form(template)) for line in lines))
    versions = [form(changed(rng, template)) for _ in range(2)]
    first = release.replay(*((rng.choice([200, 200, 200, 404]), rng.choice(versions)) for _ in lines))
    offered = [each for whole in first.differences for each in (whole, *whole.pairs, *whole.parts)]
    assert all(each.remedy for each in offered)
    left = occurrences(first)
    for _ in range(3):
        ids = {each.id for each in rng.sample(offered, min(len(offered), rng.randint(1, 5)))}
        in_force = [release.out] if release.out.exists() and rng.random() < 0.5 else []
        accept(release.capture, release.traces[0], sorted(ids), in_force, release.out)
        left = {each for each in left if ids.isdisjoint(each)}
        assert occurrences(samewire.diff(release.capture, release.traces[0], release.out, strict=False)) == left
