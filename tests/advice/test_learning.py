import pytest

from samewire.advice import learn
from samewire.model.errors import Unverified

A, B = "0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10", "5e8a3c77-21d4-4b09-8f6c-a9417be2d3f5"


def learned(release, *replays, rules=()):
    for bodies in replays:
        release.replay(*bodies, rules=rules)
    said = learn(release.capture, release.traces, rules, release.out)
    return release.written(), said


@pytest.mark.parametrize(
    ("recorded", "replayed", "rule", "fresh", "regression"),
    [
        (5, 71, "any number", 0.3, "71"),
        ("done in 5 ms", "done in 71 ms", "mask in [0-9]+ ms", "done in 3 ms", "lost in 3 ms"),
        ("9f3a07c1", "04be77d2", "matches [0-9a-f]{8}", "12345678", "undefined"),
        ("HIT", "MISS", "matches (HIT|MISS)", "HIT", "ERROR"),
        ("2020-01-01T10:00:00Z", "2020-01-01T11:30:00Z", "any time", "2021-01-01T00:00:00Z", "never"),
        (["a", "b", "c"], ["c", "a", "b"], "any order", ["b", "a", "c"], ["a", "b"]),
        ("a, b, c", "c, a, b", "any order", "b, a, c", "a, b"),
    ],
)
def test_a_rule_holds_on_a_fresh_run_and_still_sees_a_regression(release, recorded, replayed, rule, fresh, regression):
    release.record(("GET /a", {"v": recorded}))
    assert learned(release, [{"v": replayed}])[0] == ["GET /a:", f"$.v: {rule}"]
    verdicts = [release.replay({"v": value}, rules=[release.out]).verdict for value in (fresh, regression)]
    assert verdicts == ["verified", "diverged"]


@pytest.mark.parametrize(
    ("recorded", "replayed"),
    [
        ({"n": 1}, (500, {"n": 2})),
        ("a1b2c3", "d4e5f6"),
        ({"ok": True}, {"ok": False}),
        ({"n": 1}, {"n": None}),
        ({"v": [1, 2]}, {"v": [1]}),
        ({"result": {"a": 1}}, {"error": "no"}),
        ({"m": "Saved"}, {"m": "There is no such order here"}),
    ],
)
def test_what_is_not_noise_is_listed_and_not_forgiven(release, recorded, replayed):
    release.record(("GET /a", recorded))
    rules, said = learned(release, [replayed])
    assert rules == []
    assert "Not explained" in said


def test_an_integer_id_is_carried_and_its_effects_are_not_taken_for_noise(release):
    release.record(("POST /orders", {"id": 7}), ("PUT /orders/7", {"order_id": 7, "n": 1}), ("GET /sum", {"n": 1}))
    rules, said = learned(release, [{"id": 44}, {"order_id": 7, "n": 0}, {"n": 0}])
    assert rules == ["POST /orders:", "$.id: carry"]
    assert "Replay again" in said
    assert release.replay({"id": 50}, {"order_id": 50, "n": 1}, {"n": 1}, rules=[release.out]).verdict == "verified"
    assert release.sent[1] == "/orders/50"


def test_a_shuffled_list_with_noise_in_it_needs_two_rules(release):
    def items(names, load):
        return {"v": [{"name": name, "port": ord(name), "load": load} for name in names]}

    release.record(("GET /a", items("abc", 1)))
    assert learned(release, [items("cab", 2)])[0] == ["GET /a:", "$.v: any order", "$.v[*].load: any number"]


def test_a_rule_that_recurs_moves_to_everywhere(release):
    def bodies(n):
        return [{"took": n}, {"took": n}, {"meta": {"took": n}}]

    release.record(*zip(["GET /a", "GET /b", "GET /c"], bodies(1), strict=True))
    assert learned(release, bodies(2))[0] == ["everywhere:", "took: any number"]


def test_an_id_that_stayed_equal_becomes_exact_and_is_not_called_unused(release):
    release.record(("GET /a", {"id": A}))
    assert learned(release, [{"id": A}])[0] == ["GET /a:", "$.id: exact"]
    result = release.replay({"id": B}, rules=[release.out])
    assert (result.verdict, result.unused_rules()) == ("diverged", [])


def test_lines_of_text_and_pages_are_masked_in_part(release):
    release.record(("GET /t", "up\n12 jobs\nok"), ("GET /p", "<html><p>Served by web-1</p></html>"))
    rules, said = learned(release, ["up\n7 jobs\nok", "<html><p>Served by web-22</p></html>"])
    assert rules == ["GET /t:", "whole body: mask (?m)^[0-9]+ jobs", "GET /p:", "$..p['#text']: mask web-[0-9]+$"]
    assert "Not explained" not in said


def test_the_users_rules_stay_in_force_and_a_second_run_adds_nothing(release):
    release.record(("GET /a", {"m": "by x1 in 5 ms", "n": 1}))
    own = release.write("own.yaml", "everywhere:\n  m: mask x[0-9]\n  n: exact\n")
    rules, _ = learned(release, [{"m": "by x1 in 6 ms", "n": 2}], rules=[own])
    assert rules == ["GET /a:", "$.m: ['mask x[0-9]', 'mask in [0-9]+ ms']"]
    assert learned(release, rules=[own])[0] == rules


def test_a_file_that_is_no_trace_leaves_the_output_untouched(release):
    release.record(("GET /a", {}))
    with pytest.raises(Unverified, match="not a trace"):
        learn(release.capture, [release.capture], [], release.out)
    assert not release.out.exists()


def test_after_a_flip_only_carry_is_learned_and_the_cause_is_named(release):
    release.record(("GET /a", {"took": 1}), ("POST /b", {}), ("GET /inbox", {"unread": 5}), ("POST /c", {"id": 7}))
    rules, said = learned(release, [{"took": 2}, (403, {"error": "denied"}), {"unread": 4}, {"id": 8}])
    assert rules == ["POST /c:", "$.id: carry", "GET /a:", "$.took: any number"]
    assert "off course at step 2 (POST /b): a success (200) became a refusal (403, denied)" in said
    assert "another starting state" in said


def test_after_a_blocked_step_no_noise_is_learned(release):
    release.record(("POST /a", {"id": A}), (f"DELETE /a/{A}", {}), ("GET /sum", {"n": 0}))
    rules, said = learned(release, [{"id": None}, {"n": 1}])
    assert rules == []
    assert "off course at step 2" in said


def test_a_dropped_pause_is_named_as_a_cause(release):
    release.record(("POST /a", {}), ("POST /b", {}), gap=0.6)
    assert "the recording waited 0.6 s before step 2" in learned(release, [{}, (409, {})])[1]


def test_nothing_is_learned_from_a_step_that_raced_a_write(release):
    release.record(("GET /count", {"n": 1}), ("POST /items", {}), overlap=True)
    rules, said = learned(release, [{"n": 0}, {}])
    assert rules == []
    assert "overlapped a write in the recording (1)" in said


@pytest.mark.parametrize(
    ("recorded", "replayed"),
    [
        ({"expires_in": 900}, {"expires_in": 86400}),
        ({"expires_at": "2020-01-01T10:00:00Z"}, {"expires_at": "2021-01-01T10:00:00Z"}),
        ({"policy": "public, max-age=60"}, {"policy": "public, max-age=600"}),
        ({"body_hmac": "9f3a07c1"}, {"body_hmac": "04be77d2"}),
    ],
)
def test_a_signature_or_a_lifetime_is_never_forgiven(release, recorded, replayed):
    release.record(("GET /a", recorded))
    rules, said = learned(release, [replayed])
    assert rules == []
    assert "a signature or a lifetime" in said


def test_a_lifetime_may_round_either_way(release):
    release.record(("GET /a", {"ttl": 600}))
    assert learned(release, [{"ttl": 599}])[0] == ["GET /a:", "$.ttl: within 2"]


def test_a_render_time_gets_one_rule_for_all_pages(release):
    def pages(*times):
        return [f"<html><body><footer>Rendered in {time}</footer></body></html>" for time in times]

    release.record(*zip(("GET /orders", "GET /help"), pages("3ms", "3ms"), strict=True))
    release.replay(*pages("5ms", "3ms"))
    learn(release.capture, release.traces, [], release.out)
    assert release.replay(*pages("3ms", "1.2s"), rules=[release.out]).verdict == "verified"
    assert release.replay(*pages("3ms", "NaNms"), rules=[release.out]).verdict == "diverged"


USES = {
    "for": '<label for="@">Town</label>',
    "aria": '<b aria-labelledby="title @">x</b>',
    "link": '<a href="#@">x</a>',
    "paint": '<i style="fill: url(#@)">x</i>',
    "script": "<script>focus(document.getElementById('@'), 3)</script>",
}


@pytest.mark.parametrize("form", ["field-{}", "{}", ":r{}:"])
def test_random_element_ids_are_bound_so_that_their_uses_must_agree(release, form):
    def page(part, wrong=""):
        uses = "".join(
            use.replace("@", form.format("77d2e04b" if name == wrong else part)) for name, use in USES.items()
        )
        return f'<html><body>{uses}<input id="{form.format(part)}" name="town"><input id="zip"></body></html>'

    release.record(("GET /a", page("9f3a07c1")))
    assert len(learned(release, [page("04be77d2")], [page("c81d5a3e")])[0]) == 2
    assert release.replay(page("5b0e92af"), rules=[release.out]).verdict == "verified"
    for wrong in USES:
        assert len(release.replay(page("5b0e92af", wrong), rules=[release.out]).differences) == 1
