import hashlib
import json
import random
import secrets
import time
import uuid
from pathlib import Path

import pytest

import samewire
from samewire.advice import accept
from samewire.builds import old_side
from samewire.slicing import Slicer
from support import answer
from support.paper import ask

A, B = "0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10", "5e8a3c77-21d4-4b09-8f6c-a9417be2d3f5"
KEYS = "fk_Qm38Zr71LcXe90TbVn42Hs", "fk_Wd56Jp04NaYo83GkEi17Ru"


def alarms(result):
    return [step.number for step in result.steps if step.outcome not in ("identical", "skipped")]


def inferred(result):
    lines = [f"{line.heading}: {line.selector}: {', '.join(line.verbs)}" for line in result.old_runs.noise]
    return [line.removesuffix(", where it varied") for line in lines]


def test_a_rule_that_keeps_heartbeats_out_of_the_baseline_is_not_called_unused(builds):
    builds.record(("GET /a", {}))
    rules = builds.folder / "rules.yaml"
    rules.write_text("everywhere:\n  whole stream: ignore messages with hb\n  took_ms: any number\n")
    result = builds.compare(lambda _: [{}], rules=[rules])
    assert [rule.text for rule in result.unused_rules()] == ["took_ms: any number"]


def test_the_recorded_answers_are_no_standard(builds):
    builds.record(("GET /stats", {"tickets": 900}))
    result = builds.compare(lambda _: [{"tickets": 1}])
    assert (result.verdict, result.old_runs.reproduced, inferred(result)) == ("verified", 100, [])
    assert alarms(builds.compare(lambda _: [{"tickets": 1}], lambda _: [{"tickets": 900}])) == [1]


@pytest.mark.parametrize(
    ("line", "name", "stored", "other"),
    [
        ("GET /a", "owner_id", A, B),
        ("POST /a", "account_id", "acct_x7Kq92LmZp", "acct_b3Vn58RtWy"),
        ("GET /a", "feed_api_key", *KEYS),
        ("GET /a", "etag", '"9f3a07c1b2"', '"04be77d2a9"'),
    ],
)
def test_what_the_old_runs_agree_on_is_exact_though_a_replay_would_take_it_for_fresh(builds, line, name, stored, other):
    builds.record((line, {name: stored}))
    assert builds.replay(builds.capture, lambda _: [{name: other}]).verdict == "verified"
    assert builds.compare(lambda _: [{name: stored}]).verdict == "verified"
    result = builds.compare(lambda _: [{name: stored}], lambda _: [{name: other}])
    assert [each.place for each in result.differences] == [f"$.{name}"]
    assert not any(key in path.read_text() for key in KEYS for path in builds.folder.rglob("*.*"))


def test_a_stored_time_must_not_move_though_a_deadline_may(builds, monkeypatch):
    monkeypatch.setattr(old_side, "CLOCK_TICK", 1.0)
    made = int(time.time()) - 86400

    def build(error):
        return lambda _: [{"created_at": made + error, "due_at": int(time.time()) + 3600}]

    builds.record(("GET /a", {}))
    assert [each.place for each in builds.compare(build(0), build(1)).differences] == ["$.created_at"]


def test_stored_and_fresh_ids_in_one_place_are_told_apart(builds):
    def build(stored):
        return lambda _: [{"ids": [stored, str(uuid.uuid4())], "token": secrets.token_urlsafe(24)}]

    builds.record(("GET /a", build(A)(0)[0]))
    same = builds.compare(build(A))
    assert (same.verdict, same.guesses) == ("verified", [])
    assert alarms(builds.compare(build(A), build(B))) == [1]


def test_a_token_that_follows_from_the_second_is_not_taken_for_stored(builds, monkeypatch):
    monkeypatch.setattr(old_side, "CLOCK_TICK", 1.0)

    def build(late):
        return lambda _: [{"token": random.Random(int(time.time()) + late).randbytes(20).hex()}]

    builds.record(("POST /login", build(-9)(0)[0]))
    assert builds.compare(build(0), build(5)).verdict == "verified"


@pytest.mark.parametrize(
    ("values", "rule", "fresh", "regression"),
    [
        ([5.1, 71.2, 33.9], "any number", 0.3, "71"),
        ([True, False, True], "any boolean", False, None),
        (["Good day to you", "Hello there", "Well met, friend"], "any string", "How do you do", 7),
        ([list("abcde"), list("caebd"), list("edbac")], "any order", list("badce"), list("abcd")),
        (["Ann", "Bob", "Ann"], "matches [A-Za-z_-]+", "Cyd", "no such user"),
        (["in 5 ms", "in 5 ms", "in 6 ms"], "mask ^in [0-9]+ ms", "in 41 ms", "in 5 s"),
    ],
)
def test_noise_gets_a_rule_that_still_sees_a_regression(builds, values, rule, fresh, regression):
    builds.record(("GET /a", {"v": values[0], "n": 1}))

    def judged(value, n=1):
        return builds.compare(lambda run: [{"v": values[run], "n": 1}], lambda _: [{"v": value, "n": n}])

    result = judged(fresh)
    assert (result.verdict, inferred(result)) == ("verified", [f"GET /a: $.v: {rule}"])
    assert rule in str(result)
    assert not result.unused_rules()
    assert judged(regression).verdict == judged(fresh, n=2).verdict == "diverged"


@pytest.mark.parametrize(
    ("noisy", "steady", "regression"),
    [
        (lambda run: 1000 + 377 * run**2, 5, 6),
        (lambda run: f"job {1000 + 377 * run**2} done", "job 5 done", "job 6 done"),
        (lambda run: random.Random(run).sample("abcdefgh", 8), list("klmnop"), list("ponmlk")),
        (lambda run: list("abc")[: 1 + run % 3], list("ab"), list("a")),
        (lambda run: ["One fine day", "Some other words here", "And more"][run % 3], "All is well", "All is lost now"),
    ],
)
def test_noise_in_one_step_hides_nothing_in_another_of_its_endpoint(builds, noisy, steady, regression):
    builds.record(("GET /items/1", {"v": noisy(0)}), ("GET /items/2", {"v": steady}))

    def build(second):
        return lambda run: [{"v": noisy(run)}, {"v": second}]

    assert builds.compare(build(steady)).verdict == "verified"
    assert alarms(builds.compare(build(steady), build(regression))) == [2]


@pytest.mark.parametrize(
    ("name", "noisy", "steady", "by_chance"),
    [
        ("load", [1, 2, 1], 1, 3),
        ("took_ms", [45, 80, 120], 0, 1),
        ("took_ms", [0, 0, 0], 0, 1),  # only the recording shows that it varies
        ("v", [list("abcde"), list("caebd"), list("edbac")], list("xy"), list("yx")),
    ],
)
def test_agreement_by_chance_raises_no_alarm(builds, name, noisy, steady, by_chance):
    builds.record(("GET /items/1", {name: 14}), ("GET /items/2", {name: 9}))
    result = builds.compare(
        lambda run: [{name: noisy[run]}, {name: steady}], lambda _: [{name: noisy[0]}, {name: by_chance}]
    )
    assert result.verdict == "verified", result


def test_the_recording_shows_that_a_small_set_has_no_order_but_says_nothing_of_a_long_list(builds):
    builds.record(("GET /users/1", {"roles": ["b", "a"]}), ("GET /users/2", {"roles": list("edcba")}))

    def build(first, second):
        return lambda _: [{"roles": list(first)}, {"roles": list(second)}]

    assert alarms(builds.compare(build("ab", "abcde"), build("ba", "edcba"))) == [2]


def test_another_order_fails_with_a_hint_that_more_old_runs_would_tell(builds):
    builds.record(("GET /a", {"names": ["a", "b"], "total": 2}))
    old, new = {"names": ["a", "b"], "total": 2}, {"names": ["b", "a"], "total": 3}
    result = builds.compare(lambda _: [old], lambda _: [new])
    hinted = {each.place: "more than 3 runs" in " ".join(each.hints) for each in result.differences}
    assert hinted == {"$.names": True, "$.total": False} and "by chance" in str(result)


@pytest.mark.parametrize("nested", [False, True])
def test_one_name_with_two_kinds_of_noise_gets_a_rule_for_each(builds, nested):
    def build(stored):
        def answers(run):
            draw = random.Random(run)
            values = [f"disk_{draw.getrandbits(32):08x}" for _ in range(3)] + [draw.random() for _ in range(3)]
            bodies = [{"probe": value} for value in [*values, stored]]
            return [{f"in{number}": body} for number, body in enumerate(bodies)] if nested else bodies

        return answers

    builds.record(*((f"GET /{name}", {}) for name in "abcdefg"))
    same = builds.compare(build(0.5))
    spots = [(line.heading, line.selector) for line in same.old_runs.noise]
    assert same.verdict == "verified" and len(set(spots)) == len(spots)
    assert alarms(builds.compare(build(0.5), build(0.75))) == [7]


@pytest.mark.parametrize("narrow_first", [True, False])
def test_a_shared_rule_does_not_displace_the_rule_for_another_place_of_that_name(builds, narrow_first):
    def answers(run):
        draw = random.Random(run)
        wide = [(part, {"age": draw.randrange(10**9)}) for part in ("b", "c", "d")]
        narrow = ("a" if narrow_first else "e", {"age": 5 + run**2})
        return [dict(sorted([narrow, *wide]))]

    builds.record(("GET /sync", {}))
    same = builds.compare(answers)
    assert (same.verdict, same.old_runs.reproduced) == ("verified", 100)


def test_a_rule_under_a_heading_does_not_displace_a_shared_one_of_that_name(builds):
    def answers(run):
        draw = random.Random(run)
        bodies = [{name: {"probe": draw.random()}} for name in "abc"]
        bodies[0] |= {name: {"probe": f"disk_{draw.getrandbits(32):08x} is up"} for name in "xyz"}
        return bodies

    builds.record(*((f"GET /{name}", {}) for name in "abc"))
    same = builds.compare(answers)
    assert (same.verdict, same.old_runs.reproduced) == ("verified", 100)


def test_a_lifetime_that_rounds_either_way_cannot_become_a_year(builds):
    builds.record(("POST /a", {"expires_in": 600}))

    def old(run):
        return [{"expires_in": 599 + run % 2}]

    assert builds.compare(old).verdict == "verified"
    assert builds.compare(old, lambda _: [{"expires_in": 31_536_000}]).verdict == "diverged"


def test_a_chain_of_small_ids_is_carried_with_one_run_of_each_instance(builds):
    builds.record(
        ("POST /shops", {"id": 41}),
        ("POST /shops/41/orders", {"id": 977}),
        ("GET /shops/41/orders/977", {"total": 5}),
    )

    def build(run):
        shop, order = 10 + run, 500 + 3 * run
        found = {"/shops": {"id": shop}, f"/shops/{shop}/orders": {"id": order}}
        found[f"/shops/{shop}/orders/{order}"] = {"total": 5}
        return lambda request: found.get(request.target, (404, {}))

    result = builds.compare(build)
    assert (result.verdict, result.old_runs.reproduced) == ("verified", 100), result
    assert [sent[2] for sent in builds.sent] == [f"/shops/{10 + n}/orders/{500 + 3 * n}" for n in (0, 1, 2, 7)]


@pytest.mark.parametrize(("first", "sent"), [("GET /health", "/line-items/3"), ("POST /line-items", "/line-items/61")])
def test_a_small_id_is_named_by_the_path_that_uses_it_unless_another_endpoint_makes_those(builds, first, sent):
    builds.record((first, {}), ("POST /checkout", {"id": 61}), ("GET /line-items/61", {}))
    builds.compare(lambda _: [{}, {"id": 3}, {}])
    assert builds.sent[0][2] == builds.sent[-1][2] == sent


def test_ids_are_carried_from_steps_that_overlapped(builds):
    made = [("POST /notes", {"id": 7}), ("POST /notes", {"id": 8})]
    builds.record(*made, ("PUT /notes/7", {}), ("PUT /notes/8", {}), together=2)
    builds.compare(lambda _: [{"id": 1}, {"id": 2}, {}])
    assert builds.sent[0][2:] == ["/notes/1", "/notes/2"]


def test_an_unstable_step_is_listed_and_its_values_are_not_judged(builds):
    builds.record(*[("GET /a", {"n": 1})] * 10)

    def build(run):
        return [{"n": 1}] * 9 + [{0: {"n": 1}, 1: (503, {})}.get(run, {"n": run})]

    result = builds.compare(build, json=builds.folder / "c.json")
    assert (result.verdict, result.steps[9].outcome, inferred(result)) == ("verified", "skipped", [])
    report = json.loads((builds.folder / "c.json").read_text())
    assert (report["reproduced"], [each["step"] for each in report["unstable"]]) == (90, [10])
    assert "Unstable" in str(result)


NO_ANSWER = b"this is not HTTP\r\n\r\n"
RPC_ERROR = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "crashed"}}


@pytest.mark.parametrize(
    ("sometimes", "passes", "fails"),
    [
        ((503, {}), [(503, {"n": 9}), (201, {})], [(500, {}), (404, {}), NO_ANSWER, RPC_ERROR]),
        ((409, {}), [(404, {})], [(500, {})]),
        (NO_ANSWER, [NO_ANSWER], [(201, {})]),
    ],
)
def test_an_unstable_step_must_end_as_some_old_run_did(builds, sometimes, passes, fails):
    builds.record(("GET /a", {}), ("GET /b", {}))
    saved = builds.folder / "old.jsonl"
    result = builds.compare(
        lambda run: [{}, sometimes if run == 1 else {}], lambda _: [{}, fails[0]], min_reproduced=50, save_capture=saved
    )
    assert (result.verdict, alarms(result), list(result.old_runs.unstable)) == ("diverged", [2], [2])
    for ending in passes + fails[1:]:
        found = alarms(builds.replay(saved, lambda _, ending=ending: [{}, ending]))
        assert found == ([] if ending in passes else [2]), ending


def test_exact_holds_in_an_unstable_step(builds):
    builds.record(("GET /a", {}), ("GET /b", {}))
    saved, rules = builds.folder / "old.jsonl", builds.folder / "rules.yaml"
    rules.write_text("GET /b:\n  n: exact\n")
    flags = {"rules": rules, "min_reproduced": 50, "save_capture": saved}
    assert builds.compare(lambda run: [{}, (503, {}) if run % 2 else {"n": 1}], **flags).verdict == "verified"
    assert alarms(builds.replay(saved, lambda _: [{}, {"n": 2}], rules=rules)) == [2]


SAYINGS = {0: "One fine day", 1: "Some other words here", 2: "And more", 7: "Traceback: all is lost"}


@pytest.mark.parametrize("bodies", [SAYINGS, {0: {"n": 1}, 1: [2], 2: [3], 7: {}}])
def test_a_step_whose_whole_body_varies_is_not_reproduced(builds, bodies):
    builds.record(("GET /a", bodies[0]))
    with pytest.raises(samewire.Unverified, match=r"(?s)whole body varies.*`mask`.*none of the steps"):
        builds.compare(lambda run: [bodies[run]], min_reproduced=0)


def test_a_step_whose_whole_body_varies_keeps_its_status(builds):
    builds.record(("GET /a", {}), ("GET /b", "Hello"))
    result = builds.compare(lambda run: [{}, SAYINGS[run]], lambda _: [{}, (201, "Made")], min_reproduced=50)
    assert (result.old_runs.reproduced, list(result.old_runs.lost), alarms(result)) == (50, [2], [2])


def test_a_body_counts_as_reproduced_if_only_one_line_varies_or_if_the_user_ignores_it(builds):
    builds.record(("GET /a", "Today:"), ("GET /b", "Hello"))
    rules = builds.folder / "rules.yaml"
    rules.write_text("GET /b:\n  whole body: ignore\n")
    result = builds.compare(lambda run: [f"Today:\n{SAYINGS[run]}\nGoodbye", SAYINGS[run]], rules=rules)
    assert (result.verdict, result.old_runs.reproduced) == ("verified", 100)


def test_a_slice_of_a_saved_capture_keeps_the_reach_of_rules_and_the_unstable_steps(builds):
    builds.record(("GET /items/1", {}), ("GET /items/2", {}), ("GET /items/3", {}), ("GET /busy", {}))
    saved, rules, part = (builds.folder / name for name in ("old.jsonl", "noise.yaml", "part.jsonl"))

    def old(run):
        return [{}, {"v": list("abc")[: 1 + run % 3]}, {"v": ["a", "b"]}, (503, {}) if run == 1 else {}]

    def sliced(steps, *answers):
        Slicer(saved).write(steps, part)
        return builds.replay(part, lambda _: answers, rules=rules)

    builds.compare(old, min_reproduced=75, save_capture=saved, save_rules=rules)
    assert alarms(sliced([2, 3, 4], {"v": []}, {"v": ["a"]}, (503, {}))) == [2]
    assert alarms(sliced([3], {"v": ["a"]})) == [1]
    with pytest.raises(samewire.Unverified, match="no step was compared"):
        sliced([4], {})


def test_builds_that_agree_on_refusals_prove_nothing(builds):
    builds.record(("GET /health", {}), *[(ask("GET /me", Authorization=f"Bearer {KEYS[0]}"), {})] * 3)
    with pytest.raises(samewire.Unverified) as raised:
        builds.compare(lambda _: [{}, (401, {"error": "who are you?"})], json=builds.folder / "c.json")
    for words in ("only 25%", "step 2", "who are you?", "a missing key", "SAMEWIRE_SECRET_"):
        assert words in str(raised.value)
    assert json.loads((builds.folder / "c.json").read_text())["reproduced"] == 25
    assert len(builds.sent) == 1
    with pytest.raises(samewire.Unverified, match="none of the steps"):
        builds.compare(lambda _: [(401, {})], min_reproduced=0)


def test_steps_keep_their_numbers_after_one_that_the_old_build_could_not_be_sent(builds):
    builds.record(("POST /a", {"id": A}), (f"GET /a/{A}", {}), ("GET /b", {"n": 1}))
    result = builds.compare(lambda _: [(400, {}), {"n": 1}], lambda _: [(400, {}), {"n": 2}], min_reproduced=30)
    assert [step.outcome for step in result.steps] == ["identical", "skipped", "divergent"]
    assert list(result.old_runs.lost) == [1, 2]


def test_one_old_run_says_that_it_has_no_evidence_of_noise(builds):
    builds.record(("GET /a", {}))
    assert "no evidence of noise" in str(builds.compare(lambda _: [{}], runs=1))


def test_the_users_rules_apply(builds):
    builds.record(("GET /a", {}))
    rules = builds.folder / "rules.yaml"
    rules.write_text("GET /a:\n  id: any uuid\n  n: exact\n")
    assert builds.compare(lambda _: [{"id": A}], lambda _: [{"id": B}], rules=rules).verdict == "verified"
    assert builds.compare(lambda run: [{"n": run}], rules=rules).verdict == "diverged"


def items(*numbers):
    return {"v": [{"n": number} for number in numbers]}


@pytest.mark.parametrize(
    ("pinned", "old", "regression"),
    [
        ("$.v.n", [{"v": {"n": 1}}, {"v": None}, {"v": {"n": 1}}], {"v": {"n": 2}}),
        ("$.v.n", [{"v": {"n": 1}}, {"v": None}, {"v": {"n": 1}}], {"v": "gone"}),
        ("n", [{"v": None}, {"v": {"n": 1}}, {"v": None}], {"v": {"n": 2}}),
        ("$.n", [{"n": 1}, [], {"n": 1}], {"n": 2}),
        ("$.n", [{"n": 1}, "busy", {"n": 1}], "no such thing"),
        ("$.v[0].n", [items(1, 5), items(1, 6), items(1, 5)], items(2, 5)),
        ("$.v[?@.n<3].n", [items(1, 5), items(1, 6), items(1, 5)], items(2, 5)),
        ("$.v[0].n", [items(1, 2, 3), items(1, 3, 2), items(1, 2, 3)], items(2, 1, 3)),
    ],
)
def test_an_inferred_rule_never_forgives_what_the_user_pins(builds, pinned, old, regression):
    builds.record(("GET /a", {}), ("GET /b", {}))
    rules = builds.folder / "rules.yaml"
    rules.write_text(f"GET /a:\n  {pinned}: exact\n")
    flags = {"rules": rules, "min_reproduced": 50}
    result = builds.compare(lambda run: [old[run], {}], lambda _: [regression, {}], **flags)
    assert (result.verdict, len(inferred(result))) == ("diverged", 1)
    assert "rules.yaml:2  exact" in str(result) or result.differences[0].change == "order"
    assert builds.replay(result.capture, lambda _: [old[0], {}], rules=result.rule_files).verdict == "verified"


def test_a_rule_that_many_endpoints_share_stays_out_of_a_pinned_object(builds):
    builds.record(*[(f"GET /{name}", {}) for name in "abcd"])
    rules = builds.folder / "rules.yaml"
    rules.write_text("GET /d:\n  $.v: exact\n")

    def build(last):
        return lambda run: [{"v": {"took": run}}] * 3 + [{"v": {"took": last}}]

    result = builds.compare(build(1), build(2), rules=rules)
    assert (alarms(result), inferred(result)) == ([4], ["everywhere: $.v.took: any number"])


def test_noise_beside_a_pinned_value_is_still_forgiven(builds):
    builds.record(("GET /a", {}))
    rules = builds.folder / "rules.yaml"
    rules.write_text("GET /a:\n  n: exact\n")
    old = [items(1, 2, 3), items(1, 3, 2), items(1, 2, 3)]
    result = builds.compare(
        lambda run: [old[run] | {"w": [{"n": 1, "load": 1}, None, 5][run]}],
        lambda _: [items(3, 2, 1) | {"w": {"n": 1, "load": 2}}],
        rules=rules,
    )
    assert result.verdict == "verified", result


def test_the_files_of_a_failure_can_be_judged_again_and_accepted_without_the_servers(builds):
    builds.record(("GET /a", {}))
    result = builds.compare(
        lambda run: [{"id": A, "key": KEYS[0], "load": run**2}], lambda _: [{"id": B, "key": KEYS[0], "load": 9}]
    )
    capture, trace, rules = Path(result.capture), Path(result.trace), list(map(Path, result.rule_files))
    assert [each.place for each in samewire.diff(capture, trace, rules, strict=False).differences] == ["$.id"]
    accept(capture, trace, ["1"], rules, builds.folder / "accepted.yaml")
    assert samewire.diff(capture, trace, [*rules, builds.folder / "accepted.yaml"]).verdict == "verified"


def test_a_pass_leaves_no_file_behind(builds):
    builds.record(("GET /a", {}))
    builds.compare(lambda run: [{"load": run**2}])
    assert list(builds.folder.iterdir()) == [builds.capture]


def test_saved_files_make_a_plain_gate_that_knows_what_is_stored(builds):
    builds.record(("GET /a", {}))

    def build(owner):
        return lambda run: [{"owner": owner, "api_key": KEYS[0], "load": run**2}]

    saved, rules = builds.folder / "out/old.jsonl", builds.folder / "out/noise.yaml"
    for _ in range(2):
        builds.compare(build(A), save_capture=saved, save_rules=rules)
    assert builds.replay(saved, build(A), rules=rules).verdict == "verified"
    assert builds.replay(saved, build(B), rules=rules).verdict == "diverged"


def test_no_output_replaces_an_input_or_somebodys_rules(builds):
    builds.record(("GET /a", {}))
    own = builds.folder / "own.yaml"
    own.write_text("GET /a:\n  n: ignore\n")
    for flags in ({"save_capture": builds.capture}, {"save_rules": own}, {"trace": own, "rules": own}):
        with pytest.raises(samewire.Unverified, match=r"named twice|a file of its own"):
            builds.compare(lambda _: [answer({})], **flags)
    assert (builds.sent, own.read_text()) == ([], "GET /a:\n  n: ignore\n")


def test_a_run_that_is_cut_short_saves_no_capture(builds):
    builds.record(("GET /a", {}), ("GET /b", {}))
    with pytest.raises(samewire.Unverified, match="does not go with --until"):
        builds.compare(lambda _: [{}], until=1, save_capture=builds.folder / "old.jsonl")


def test_one_instance_cannot_stand_for_both_builds(builds):
    builds.record(("GET /a", {}))
    with builds.starter(lambda _: [{}])() as url, pytest.raises(samewire.Unverified, match="one instance twice"):
        samewire.compare(builds.capture, url, url)


def devices(drawn):
    """Returns a build that gives a device an id of ten letters, unless `drawn` has another for the run."""

    def build(run):
        device = drawn.get(run, f"XQZJKWVQZ{chr(65 + run)}")
        known = ("/login", f"/devices/{device}")
        return lambda request: {"device_id": device} if request.target in known else (404, {})

    return build


@pytest.mark.parametrize("wordlike_run", ["recording", 0, 1, 7])
def test_an_id_of_letters_is_carried_though_a_draw_reads_like_a_word(builds, wordlike_run):
    drawn = {"recording": "NJAOHJSZJL", wordlike_run: "TORENASIQZ"}
    device = {"device_id": drawn["recording"]}
    builds.record(("POST /login", device), (f"GET /devices/{drawn['recording']}", device))
    result = builds.compare(devices(drawn))
    assert (result.verdict, result.old_runs.reproduced) == ("verified", 100), str(result)


@pytest.mark.parametrize("word", ["UNDEFINED", "unassigned"])
def test_an_id_of_letters_may_not_become_a_word_of_another_length_or_case(builds, word):
    device = {"device_id": "NJAOHJSZJL"}
    builds.record(("POST /login", device), ("GET /devices/NJAOHJSZJL", device))
    assert builds.compare(devices({7: word})).verdict == "diverged"


def test_old_runs_that_agree_do_not_hold_a_release_to_the_names_and_validators_of_its_assets(builds):
    def release(mark, text):
        link = f"/app.{mark}.js?seed={hashlib.md5(mark.encode()).hexdigest()}"
        page = answer(f'<!doctype html><html><script src="{link}"></script></html>', 200, {"Content-Type": "text/html"})
        script = answer(text, 200, {"Content-Type": "text/javascript", "ETag": f'"{mark}"'})
        return lambda _: lambda request: {"/": page, link: script}.get(request.target, (404, {}))

    old = release("3f9a1c77", "go()")
    named = f"/app.3f9a1c77.js?seed={hashlib.md5(b'3f9a1c77').hexdigest()}"
    builds.record(("GET /", f'<!doctype html><html><script src="{named}"></script></html>'), (f"GET {named}", "go()"))
    assert builds.compare(old, release("b82e07c4", "go()")).verdict == "verified"
    assert [each.place for each in builds.compare(old, release("b82e07c4", "stop()")).differences] == ["asset content"]


@pytest.mark.parametrize("first", [0, 1], ids=["goes", "comes"])
def test_a_part_of_a_page_that_comes_and_goes_excuses_no_other_loss(builds, first):
    def build(button):
        def page(run):
            tip = "<aside>Tip</aside>" if run % 2 == first else ""
            return f"<html><body>{tip}<h1>Cart</h1><p>Anvil</p>{button}</body></html>"

        return lambda run: [answer(page(run), 200, {"Content-Type": "text/html"})]

    builds.record(("GET /cart", ""))
    assert alarms(builds.compare(build("<button>Pay</button>"))) == []
    assert alarms(builds.compare(build("<button>Pay</button>"), build(""))) == [1]
