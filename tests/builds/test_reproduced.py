"""Two builds that agree have shown nothing unless the old one did the work, from the same data in each run."""

import json
import random
from contextlib import ExitStack

import pytest

import samewire
from samewire.advice.learning import learn
from samewire.judge.verdict.likeness import other_kind
from support import answer
from support.paper import say

CHROME = "<html><head><title>{}</title></head><body><nav><a href='/'>Shop</a></nav><main>{}</main></body></html>"
ORDERS = "<h1>Orders</h1><form><input name=q></form><table><tr><td>1</td></tr></table>"
LOGIN = "<h1>Sign in</h1><form><input name=user><input type=password name=word></form>"


def page(content, title="Shop"):
    return say(CHROME.format(title, content), Content_Type="text/html")


def redirect(link):
    return say("", 302, Location=link)


def tool(result):
    return say({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": json.dumps(result)}]}})


def xml(text):
    return say(text, Content_Type="text/xml")


def soap(body):
    return xml(f'<s:Envelope xmlns:s="urn:soap"><s:Header/><s:Body>{body}</s:Body></s:Envelope>')


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        (say({"success": True, "order": {"n": 1}}), say({"success": False, "order": {"n": 0}})),
        (say({"ok": True, "channel": "a"}), say({"ok": False, "error": "not_authed"})),
        (say({"data": {"order": {"n": 1}}}), say({"data": {"order": None}, "errors": [{"message": "No"}]})),
        (say({"data": {"pay": {"id": 1, "userErrors": []}}}), say({"data": {"pay": {"id": 0, "userErrors": ["No"]}}})),
        (say({"code": 0, "msg": "ok", "data": None}), say({"code": 40103, "msg": "expired", "data": None})),
        (say({"code": "000000", "message": "done"}), say({"code": "A0230", "message": "log in"})),
        (say({"status": "ok", "n": 1}), say({"status": "fail", "n": 0})),
        (say({"name": "Ann"}), say({"detail": "Not authenticated"})),
        (say([{"id": 1}]), say({"message": "Log in"})),
        (say({"user": {"name": "Ann"}}), say({"user": None})),
        (say({"n": 1}), page(LOGIN)),
        (say({"n": 1}), say("")),
        (say("42"), page(LOGIN)),
        (say("Saved"), say("Error: please log in")),
        (tool({"success": True, "id": 1}), tool({"success": False, "id": 0})),
        (xml("<rsp><order><n>1</n></order></rsp>"), xml("<rsp><err>No</err></rsp>")),
        (soap("<Policy><n>1</n></Policy>"), soap("<s:Fault><faultcode>s:Server</faultcode></s:Fault>")),
        (xml('<rsp v="1"><order><n>1</n></order></rsp>'), xml('<rsp v="1"><why><n>No</n></why></rsp>')),
        (page(ORDERS), page(ORDERS + '<meta http-equiv="Refresh" content="0; url=/sso">')),
        (page("<table></table>", "Slip 1"), page("<h1>Bye</h1><p>Go <a href='/sso'>here</a></p>", "Signed out")),
        (page(ORDERS), page(LOGIN)),
        (page(ORDERS, "Orders"), page("<p>Access denied</p>", "Sorry")),
        (redirect("/orders/7"), redirect("/login?next=%2Forders")),
        (redirect("/accounts/profile"), redirect("/accounts/login")),
        (redirect("/wiki.php?id=start"), redirect("/wiki.php?id=start&do=login")),
        (redirect("https://app.test/back?code=a1"), redirect("https://app.test/back?error=denied")),
        (say({}, 404), say({}, 401)),
        (say({}, 400), say({}, 500)),
    ],
)
def test_another_kind_of_answer_is_not_the_recorded_work(recorded, live):
    assert other_kind(recorded, live)


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        (say({"success": True, "orders": [{"n": 1}]}), say({"success": True, "orders": []})),
        (say({"success": False, "message": "No coupon"}), say({"success": False, "message": "No such coupon"})),
        (say({"id": 1, "name": "Ann", "team": {"a": 1, "b": 2}}), say({"id": 2, "name": "Bob", "team": None})),
        (say({"ann": {"n": 1}, "bob": {"n": 2}}), say({"cyd": {"n": 3}})),
        (say({"ann": 1, "bob": 2}), say({})),
        (say({"items": [{"n": 1}]}), say({"items": None})),
        (say({"jobs": [{"success": True}]}), say({"jobs": [{"success": False}]})),
        (say({"status": "open", "code": 7, "errors": 0}), say({"status": "paid", "code": 9, "errors": 3})),
        (say("a,b\n1,2\n"), say("a,b\n")),
        (say('{"n": 1}\n{"n": 2}\n'), say('{"n": 1}\n')),
        (say('{"n": 1}\n{"n": 2}\n'), say("")),
        (xml("<all><one><n>1</n></one><one><n>2</n></one></all>"), xml("<all><one><n>3</n></one></all>")),
        (xml("<all><one><n>1</n></one></all>"), xml("<all/>")),
        (page(ORDERS), page("<h1>Orders</h1><form><input name=q></form><p>None yet</p>")),
        (page(ORDERS, "Orders of Ann"), page(ORDERS, "Orders of Bob")),
        (page(LOGIN), page(LOGIN + "<p>Welcome</p>")),
        (redirect("http://shop.test/orders/7?from=2"), redirect("http://127.0.0.1:9/orders/44?from=3")),
        (say({}, 404), say({"error": "gone"}, 410)),
        (say({"n": 1}), say("", 304)),
    ],
)
def test_other_data_is_the_recorded_work(recorded, live):
    assert other_kind(recorded, live) == ""


def test_static_files_do_not_hide_that_the_rest_was_lost(builds):
    builds.record(("GET /orders", {}), *[(f"GET /{name}.js", (304, "")) for name in "abcdefghijklmnopqrs"])
    assert builds.compare(lambda _: [{}, answer(b"", 304)]).old_runs.reproduced == 100
    with pytest.raises(samewire.Unverified, match="reproduced only 0%"):
        builds.compare(lambda _: [(401, {}), answer(b"", 304)])


def test_builds_that_both_show_the_login_page_are_unverified(builds):
    builds.record(("GET /orders", {"orders": []}))
    login = answer(CHROME.format("Shop", LOGIN), 200, {"Content-Type": "text/html"})
    with pytest.raises(samewire.Unverified, match=r"(?s)another shape \(Shop: Sign in\).*none of the steps"):
        builds.compare(lambda _: [login])
    assert len(builds.sent) == 1


def rows(count):
    return answer(CHROME.format("Shop", "<table>" + "<tr><td>anvil</td></tr>" * count + "</table>"), 200, HTML)


HTML = {"Content-Type": "text/html"}


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        (
            lambda run: {"revenue": 7300 + 1999 * run},
            "$.revenue was 7300, then 9299, then 11298, then 13297, at step 1",
        ),
        (lambda run: {"tax": sum([0.1] * (run + 1))}, "$.tax was 0.1, then 0.2"),
        (lambda run: {"stock": 50 - run}, "$.stock was 50, then 49"),
        (lambda run: {"sum": f"{900 + 450 * run:,} EUR in all"}, "900 EUR in all, then 1,350 EUR"),
        (lambda run: {"orders": [{"item": "anvil"}] * (2 * run + 1)}, "$.orders[*] got longer with each run"),
        (lambda run: answer(f"<html><p>{7 * run + 5}</p><p>in {run**2} ms</p></html>", 200, HTML), "5, then 12"),
        (lambda run: rows(3 * run + 1), "got longer with each run"),
    ],
)
def test_data_that_was_not_reset_is_no_noise(builds, body, shown):
    builds.record(("GET /report", ""))
    with pytest.raises(samewire.Unverified, match="did not start from the same data") as refusal:
        builds.compare(lambda run: [body(run)])
    assert shown in str(refusal.value)
    assert len(builds.sent) == 4, "one more run confirms it, and the new build is not run"


def test_three_running_instances_are_enough_to_show_it_and_a_rule_allows_it(builds):
    builds.record(("GET /report", {}))
    rules = builds.folder / "rules.yaml"
    rules.write_text("everywhere:\n  starts: any number\n")

    def compare(**flags):
        with ExitStack() as stack:
            start = builds.starter(lambda run: [{"starts": run}])
            *old, new = (stack.enter_context(start()) for _ in range(4))
            return samewire.compare(builds.capture, old, new, **flags)

    with pytest.raises(samewire.Unverified, match=r"\$.starts was 0, then 1, then 2,"):
        compare()
    assert compare(rules=rules).verdict == "verified"


@pytest.mark.parametrize(
    "body",
    [
        lambda run: {"load": [1, 2, 3, 1, 0, 0, 0, 2][run]},
        lambda run: {"uptime": 5 * run, "pid": 100 + 4 * run, "seen": f"at {1_800_000_000 + 9 * run}"},
        lambda run: {"id": 40 + run},
        lambda run: {"loads": [run, random.Random(run).randrange(99)]},
    ],
)
def test_a_line_by_chance_a_clock_a_process_and_a_new_id_are_no_drift(builds, body):
    builds.record(("POST /report", {}))
    assert builds.compare(lambda run: [body(run)]).verdict == "verified"


def test_learn_refuses_traces_of_data_that_was_not_reset(builds):
    builds.record(("GET /report", {"revenue": 100}))
    traces = [builds.folder / f"{run}.trace" for run in (1, 2, 3)]
    for run, trace in enumerate(traces, 1):
        builds.replay(builds.capture, lambda _, run=run: [{"revenue": 100 + 40 * run}], trace=trace)
    with pytest.raises(samewire.Unverified, match=r"\$.revenue was 100, then 140"):
        learn(builds.capture, traces, [], builds.folder / "rules.yaml")
    assert not (builds.folder / "rules.yaml").exists()
