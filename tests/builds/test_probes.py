"""`compare --probe`: a small shop on real sockets, whose builds differ only in what nobody recorded."""

import contextlib
import hmac
import json
import random
import secrets
import uuid
from urllib.parse import parse_qsl, urlencode

import grpc
import pytest

import samewire
from samewire.advice.accepting import accept
from samewire.bodies.values import ABSENT
from samewire.builds import Goal, Runner, builds_of, shrink
from samewire.capture import Header, Reader, Writer
from samewire.events import Request
from samewire.judge.judge import Judge
from samewire.judge.plan import make_plan
from samewire.judge.terms import Terms
from samewire.model.errors import Unverified
from samewire.probes import choosing
from samewire.probes.changes import changes_to
from samewire.probes.parameters import edited, parameters
from samewire.protocols import label_of
from samewire.reports import FORMATS
from samewire.settings import ReplaySettings
from samewire.vault import Vault
from support import Server, answer, send
from support.library import Library, client, pb, serving
from support.paper import REDACTION, ask, recorded, rules_of, say

PASSWORDS = {"ann": "ann-Medlar-3364", "bob": "bob-Quince-7718"}


class Shop:
    """An order's name is unique, its note is optional, and its number counts up. `fault` is how a build differs."""

    def __init__(self, fault=""):
        self.fault, self.users, self.orders = fault, {}, {}

    def __call__(self, request):
        try:
            status, body = self.route(request, request.json() if request.body else {})
        except KeyError:
            status, body = 500, {"traceback": f"line {len(self.fault)}"}
        return b"no HTTP\r\n\r\n" if status is None else answer(body, status)

    def route(self, request, body):
        line, token = (request.method, request.target), request.headers.get("Authorization", "")[7:]
        if line == ("POST", "/login"):
            if PASSWORDS.get(str(body["user"])) != body.get("password", 0):
                return 401, {"error": "wrong password"}
            self.users[token := secrets.token_urlsafe(24)] = body["user"]
            return 200, {"token": token}
        if line == ("GET", "/prices") and (token in self.users or "no login" in self.fault):
            return 200, {"bolt": 3 if "price" in self.fault else 2}
        if token not in self.users:
            return 401, {"error": "log in"}
        if line == ("POST", "/logout"):
            return 200, {"user": self.users.pop(token)}
        if line == ("POST", "/tokens") and self.users[token] == "ann":
            self.users[made := secrets.token_urlsafe(24)] = body["user"]
            return 201, {"token": made}
        if line == ("POST", "/orders"):
            return self.order(self.users[token], body)
        order = self.orders.get(request.target.removeprefix("/orders/"))
        is_open = ("any owner" if request.method == "GET" else "anyone deletes") in self.fault
        if not order or (order["user"] != self.users[token] and not is_open):
            return 404, {"error": "no such order"}
        if request.method == "DELETE":
            del self.orders[request.target.removeprefix("/orders/")]
        return 200, order

    def order(self, user, body):
        name, quantity = body.get("name"), body.get("quantity")
        if quantity is None and "breaks" in self.fault:
            return None, None
        if not isinstance(name, str) or type(quantity) is not int or (quantity < 1 and "negative" not in self.fault):
            return 422, {"error": "bad order"}
        if any(each["name"] == name for each in self.orders.values()):
            return 409, {"error": "taken"}
        if "crash" in self.fault:
            body["note"]
        self.orders[key := str(uuid.uuid4())] = {"user": user, "name": name, "quantity": quantity}
        return 201, {"id": key}


def record(builds, work, daemon, supplied=None):
    """`work` gets a function that sends a request, as `ask` makes it, and returns the answer's JSON."""
    vault = Vault(REDACTION, supplied or {})
    with Server(daemon) as server, Writer(builds.capture, Header(REDACTION.lines)) as writer:

        def call(request):
            reply = send(server.port, f"{request.method} {request.target}", request.body.encode(), request.headers)
            head = {name: reply.headers[name] for name in ("Content-Type", "Location") if name in reply.headers}
            response = say(reply.body.decode(), reply.status, **head)
            for event in (request.replace(label=label_of(request)), response):
                writer.write(vault.redact(event.replace(exchange=len(server.received), time=1_700_000_000.0)))
            return reply.json()

        work(call)


def shopping(call, users=PASSWORDS, deletes=False):
    """One user after the other, and each logs out."""
    for number, user in enumerate(users):
        signed = {
            "Authorization": "Bearer " + call(ask("POST /login", {"user": user, "password": PASSWORDS[user]}))["token"]
        }
        call(ask("GET /prices", **signed))
        key = call(ask("POST /orders", {"name": f"order {number}", "quantity": 2, "note": "soon"}, **signed))["id"]
        call(ask(f"GET /orders/{key}", **signed))
        if deletes:
            call(ask(f"DELETE /orders/{key}", **signed))
        call(ask("POST /logout", **signed))


@pytest.fixture
def shop(builds, monkeypatch):
    for user, number in (("ann", 1), ("bob", 6)):
        monkeypatch.setenv(f"SAMEWIRE_SECRET_STEP_{number}_PASSWORD", PASSWORDS[user])
    record(builds, shopping, Shop())
    return builds


@pytest.fixture
def small_shop(shop):
    """With one user, runs are half as long."""
    record(shop, lambda call: shopping(call, ["ann"]), Shop())
    return shop


def probed(builds, fault="", old="", **flags):
    return builds.compare(lambda _: Shop(old), lambda _: Shop(fault), **{"probe": True, "runs": 1} | flags)


def sent(result):
    return [(step.label, step.probe) for step in result.steps]


def test_an_unchanged_build_verifies_and_gets_the_same_probes_each_time(shop):
    result, plain = probed(shop, runs=2, save_capture=shop.folder / "baseline.jsonl"), probed(shop, probe=False)
    assert (result.verdict, result.old_runs.reproduced, result.old_runs.lost) == ("verified", 100, {})
    assert sorted(each for each in sent(result) if not each[1]) == sorted(sent(plain))
    assert "no refusal was tested" in str(plain) and "Postponed" not in str(result)
    assert sent(result) == sent(probed(shop))
    counts = json.loads(FORMATS["json"](result))["probes"]["endpoints"]
    assert counts["GET /orders/{id}"] == {"no credentials": 1, "unknown id": 1, "another user": 2}
    assert not any(password in (shop.folder / "baseline.jsonl").read_text() for password in PASSWORDS.values())


def test_the_regressions_that_only_probes_show_come_first_and_say_what_was_changed(shop):
    """The crash comes after the check of the name, so its probe needs a name of its own."""
    result = probed(shop, "no login, negative, crash, any owner")
    assert [(*each.labels, each.title, each.probe) for each in result.differences[:4]] == [
        ("GET /prices", "no longer refused", "without credentials"),
        ("POST /orders", "no longer refused", "`quantity` as -1, `quantity` as 0"),
        ("POST /orders", "server error", "without `note`"),
        ("GET /orders/{id}", "no longer refused", "as the user of session 2, as the user of session 1"),
    ]
    assert "without `note`" in str(result) and all(each.probe for each in result.differences)


def test_a_user_stays_logged_in_to_try_the_records_of_the_next(shop, monkeypatch):
    monkeypatch.setenv("SAMEWIRE_SECRET_STEP_7_PASSWORD", PASSWORDS["bob"])
    record(shop, lambda call: shopping(call, deletes=True), Shop())
    found, follows = probed(shop, "anyone deletes").differences
    assert (found.labels, found.probe) == (["DELETE /orders/{id}"], "as the user of session 1")
    assert follows.probe == f"after step {found.steps[0]}"


def test_the_tokens_that_an_admin_makes_are_other_users(shop):
    def work(call):
        admin = "Bearer " + call(ask("POST /login", {"user": "ann", "password": PASSWORDS["ann"]}))["token"]
        for user in ("cy", "di"):
            own = "Bearer " + call(ask("POST /tokens", {"user": user}, Authorization=admin))["token"]
            key = call(ask("POST /orders", {"name": user, "quantity": 2}, Authorization=own))["id"]
            call(ask(f"GET /orders/{key}", Authorization=own))

    record(shop, work, Shop())
    (found,) = probed(shop, "any owner").differences
    assert found.title == "no longer refused" and "as user 3 of the capture" in found.probe


def test_the_keys_in_the_arguments_of_tools_are_users(builds, monkeypatch):
    keys = {"ann": "ak9Xq2LmP7vTz4Rw8YbN3cKd", "bob": "bk3Hs8JdQ1wUy6Ex5ZaM9fGt"}
    for user, key in keys.items():
        monkeypatch.setenv(f"SAMEWIRE_SECRET_{user.upper()}", key)

    def diaries(allowed):
        def respond(request):
            given = request.json()["params"]["arguments"]
            is_refused = given.get("token") not in allowed(str(given.get("of")))
            return answer({"jsonrpc": "2.0", "id": 1, "result": {"content": [], "isError": is_refused}})

        return respond

    def work(call):
        for user, key in keys.items():
            params = {"name": "diary", "arguments": {"token": key, "of": user}}
            call(ask("POST /mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}))

    strict, lax = diaries(lambda of: [keys.get(of, 0)]), diaries(lambda of: list(keys.values()) if of in keys else [])
    record(builds, work, strict, keys)
    (found,) = builds.compare(lambda _: strict, lambda _: lax, probe=True, runs=1).differences
    assert found.title == "no longer refused" and "user" in found.probe


def test_a_probe_that_destroys_what_its_step_needs_is_postponed(builds):
    def tags(crashes):
        """Anybody may delete a tag, for any reason."""
        made = set()

        def respond(request):
            if request.method == "POST":
                made.add("tea")
                return answer({"slug": "tea"}, 201)
            slug = request.target.partition("?")[0].removeprefix("/tags/")
            if slug not in made:
                return answer({}, 500 if crashes and slug != "tea" else 404)
            made.remove(slug)
            return answer({})

        return respond

    record(builds, lambda call: [call(ask(line)) for line in ("POST /tags", "DELETE /tags/tea?why=old")], tags(False))
    result = builds.compare(lambda _: tags(False), lambda _: tags(True), probe=True, runs=1)
    assert [each.probe for each in result.differences] == ["with an id that does not exist"]
    assert [probe for _, probe in sent(result)][2:] == ["", '`why` as ""', "without `why`"]


def test_a_form_that_is_no_longer_shown_again_counts_as_no_longer_refused(builds):
    def site(least):
        def respond(request):
            number = dict(parse_qsl(request.body.decode())).get("n", "x")
            if number != "x" and int(number) >= least:
                return answer({}, 303, {"Location": "/done"})
            return answer("<html><form><p>Wrong number</p></form></html>", 200, {"Content-Type": "text/html"})

        return respond

    record(builds, lambda call: call(FORMS["form"]({"n": 2})), site(0))
    lax = builds.compare(lambda _: site(0), lambda _: site(-1), probe=True, runs=1)
    assert [(each.probe, each.title) for each in lax.differences] == [("`n` as -1", "no longer refused")]
    strict = builds.compare(lambda _: site(0), lambda _: site(1), probe=True, runs=1)
    assert [(each.probe, each.is_grave) for each in strict.differences] == [("`n` as 0", False)]


def test_probes_that_met_a_rate_limit_are_named(builds):
    builds.record(("GET /a?n=1", {}))
    limited = builds.compare(lambda _: [{}, *[(429, {})] * 9], probe=True, runs=1)
    assert "probes met a rate limit: GET /a." in str(limited)


def test_probes_keep_the_recorded_name_where_no_other_is_valid(builds):
    """The name here must be new and also known, so no renamed probe can succeed."""

    def stock(least):
        taken = []

        def respond(request):
            name, count = request.json().get("name"), request.json().get("count")
            if name != "anvil" or type(count) is not int or count < least:
                return 422, {}
            taken.append(name)
            return (201, {}) if len(taken) == 1 else (409, {})

        return respond

    builds.record((ask("POST /stock", {"name": "anvil", "count": 2, "note": "heavy"}), (201, {})))
    result = builds.compare(lambda _: stock(0), lambda _: stock(-9), probe=True, runs=1)
    assert result.differences[0].probe == "`count` as -1"


def test_a_difference_in_recorded_traffic_is_not_put_down_to_a_probe(small_shop):
    (found,) = probed(small_shop, "price").differences
    assert (found.place, found.probe) == ("$.bolt", "")


def test_a_difference_that_the_probes_would_hide_still_fails(builds):
    def counter(broken):
        """It is wrong only about the first thing that it is given."""
        given = []
        return lambda request: given.append(1) or {"wrong": broken and len(given) == 1 and "anvil" in str(request.body)}

    builds.record((ask("POST /things", {"name": "anvil"}), {"wrong": False}))
    trace, baseline = builds.folder / "t.jsonl", builds.folder / "b.jsonl"
    flags = {"probe": True, "runs": 1, "trace": trace, "save_capture": baseline}
    result = builds.compare(lambda _: counter(False), lambda _: counter(True), **flags)
    assert (result.verdict, sent(result)) == ("diverged", [("POST /things", "")])
    assert samewire.diff(baseline, trace, strict=False).verdict == "diverged"


def test_a_probe_that_breaks_the_new_build_is_a_difference_and_one_that_breaks_the_old_is_left_out(small_shop):
    (found,) = probed(small_shop, "breaks").differences
    assert (found.change, found.probe) == ("errored", "`quantity` as null, without `quantity`")
    result = probed(small_shop, "breaks", old="breaks")
    assert result.verdict == "verified" and ("POST /orders", "`quantity` as null") not in sent(result)
    assert "the old build gave no answer: POST /orders `quantity` as null" in str(result)


def test_the_tracebacks_of_a_probe_that_crashes_both_builds_are_no_difference(small_shop):
    baseline = small_shop.folder / "baseline.jsonl"
    assert probed(small_shop, "other lines", save_capture=baseline).verdict == "verified"
    assert "line 0" in baseline.read_text()


def test_an_accepted_probe_passes_and_forgives_nothing_else(small_shop):
    result, rules = probed(small_shop, "no login"), small_shop.folder / "accepted.yaml"
    files = [small_shop.folder / name for name in (result.capture, result.trace, *result.rule_files)]
    accept(*files[:2], ["1"], files[2:], rules)
    assert probed(small_shop, "no login", rules=rules).verdict == "verified"
    left = probed(small_shop, "no login, negative, price", rules=rules).differences
    assert {"$.bolt", "http status"} <= {each.place for each in left} and left[0].labels == ["POST /orders"]


def test_a_probe_is_rerun_and_shrunk_by_its_number(shop, monkeypatch):
    step = probed(shop, "any owner").differences[0].steps[0]
    cut = probed(shop, "any owner", until=step)
    assert (cut.differences[0].steps, cut.until) == ([step], step)

    old, (new,) = (builds_of([shop.starter(lambda _, each=each: Shop(each))], "build") for each in ("", "any owner"))
    small, environ = (
        shop.folder / "small.jsonl",
        {f"SAMEWIRE_SECRET_STEP_{n}_PASSWORD": PASSWORDS[user] for n, user in ((1, "ann"), (6, "bob"))},
    )
    shrink(shop.capture, Goal(step, small, 30, among_probes=True), old, new, Runner(ReplaySettings(), environ), print)
    requests = [(event.label, event.probe) for event in Reader(small) if isinstance(event, Request)]
    assert len(requests) == 4 and requests[-1] == ("GET /orders/{id}", "as the user of session 2")


def test_with_one_user_the_report_says_why_no_other_was_tried(shop):
    record(shop, lambda call: shopping(call, ["ann", "ann"]), Shop())
    assert "Not tried: another user, since that takes the sessions of two users." in str(probed(shop))


def test_a_step_that_a_rule_skips_is_never_probed(small_shop):
    (rules := small_shop.folder / "rules.yaml").write_text("POST /orders: skip\n")
    result = probed(small_shop, "negative", rules=rules)
    assert result.verdict == "verified" and not any("/orders" in target for run in small_shop.sent for target in run)
    assert "Not probed" in str(result)


def test_the_limit_is_spread_over_the_endpoints(shop, monkeypatch):
    monkeypatch.setattr(choosing, "MAX_PROBES", 10)
    result = probed(shop)
    labels = [label for label, probe in sent(result) if probe]
    assert len(labels) == 10 and len(set(labels)) == 5 and max(map(labels.count, labels)) <= 3
    assert "beyond the limit of 10" in str(result)


def test_a_running_instance_gets_no_request(shop):
    with Server(Shop()) as server, pytest.raises(Unverified, match="builds that samewire starts itself"):
        samewire.compare(shop.capture, shop.starter(lambda _: Shop()), server.url, probe=True)
    assert not server.received and not shop.sent


def test_a_signature_is_computed_again_so_that_the_field_is_tested(builds, monkeypatch):
    key = "whsec-Damson-Wharf-6203"
    monkeypatch.setenv("SAMEWIRE_SECRET_HOOK_KEY", key)

    def signature(body):
        return hmac.digest(key.encode(), body, "sha256").hex()

    def hook(least):
        def respond(request):
            if request.headers["X-Signature"] != signature(request.body):
                return answer({"error": "bad signature"}, 401)
            amount = request.json().get("amount")
            return answer({}, 200 if type(amount) is int and amount >= least else 422)

        return respond

    body = json.dumps({"amount": 5})
    record(
        builds,
        lambda call: call(ask("POST /hook", body, X_Signature=signature(body.encode()))),
        hook(0),
        {"hook_key": key},
    )
    result = builds.compare(lambda _: hook(0), lambda _: hook(-9), probe=True, runs=1)
    assert [each.probe for each in result.differences] == ["`amount` as -1"]


def test_the_call_of_a_probe_is_not_held_until_the_step_that_recorded_it():
    def is_held(probe):
        call = ask("POST /charges", {"n": 2}).replace(sender="daemon", exchange=3)
        first = [ask("POST /orders").replace(exchange=1, probe=probe), say().replace(exchange=1)]
        second = [ask("POST /orders").replace(exchange=2), call, say().replace(exchange=3, sender="peer")]
        capture = recorded([*first, *second, say().replace(exchange=2)])
        judge = Judge(make_plan(capture), rules_of(""), Terms("", call.origin, call.origin))
        judge.expect(capture[0])
        judge.calls.steps_sent = 1
        match = judge.calls.match(capture[3])
        assert match.call
        return match.early

    assert is_held("") and not is_held("without `note`")


def test_a_field_of_a_grpc_message_is_probed(project, builds):
    class Strict(Library):
        def Lend(self, book, call):
            if book.copies < 0 and not self.fault:
                call.abort(grpc.StatusCode.INVALID_ARGUMENT, "no copies")
            return pb.Loan(book=book)

    @contextlib.contextmanager
    def build(fault=""):
        with serving(Strict(fault)) as port:
            yield f"http://127.0.0.1:{port}"

    with build() as url, project.recording(url) as recording, client(recording.port) as library:
        library.Lend(pb.Book(title="Emma", copies=2))
    result = samewire.compare(project.capture, build, lambda: build("lax"), probe=True, runs=1, confirm=0, strict=False)
    assert [(each.probe, each.title) for each in result.differences] == [("`copies` as -1", "no longer refused")]


def words_for(request):
    return [change.words for change in changes_to(request)]


def test_only_the_arguments_of_a_protocol_are_changed():
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "add", "arguments": {"n": 2}}}
    query = {"query": "query Top($n: Int) { top(n: $n) }", "variables": {"n": 2}}
    expected = ["`n` as -1", "`n` as 0", '`n` as "x"', "`n` as null", "without `n`"]
    assert words_for(ask("POST /mcp", call)) == words_for(ask("POST /graphql", query)) == expected


def test_each_of_several_credentials_is_also_left_out_alone():
    request = ask("GET /a", Cookie="csrf=<REDACTED:h1:long>; theme=dark; sid=<REDACTED:h2:long>")
    assert {change.words: change.request.header("cookie") for change in changes_to(request)} == {
        "without credentials": "theme=dark",
        "without the cookie `csrf`": "theme=dark; sid=<REDACTED:h2:long>",
        "without the cookie `sid`": "csrf=<REDACTED:h1:long>; theme=dark",
    }


def multipart(fields):
    parts = (
        f'--edge\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n' for name, value in fields.items()
    )
    return ask("POST /a", "".join(parts) + "--edge--\r\n", Content_Type="multipart/form-data; boundary=edge")


FORMS = {
    "query": lambda fields: ask("GET /a?" + urlencode(fields)),
    "form": lambda fields: ask("POST /a", urlencode(fields), Content_Type="application/x-www-form-urlencoded"),
    "multipart": multipart,
    "JSON": lambda fields: ask("POST /a", json.dumps(fields, sort_keys=True, ensure_ascii=False)),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_edit_gives_the_request_that_a_client_would_have_made(form):
    chance, make = random.Random(form), FORMS[form]
    for _ in range(100):
        names = chance.sample(["a", "ab", "a b", "é", "x[0]", "n"], chance.randint(2, 5))
        fields = {name: chance.choice(["", "1", "a&b=c", "two\r\nlines", "ü"]) for name in names}
        name, value = chance.choice(names), chance.choice([ABSENT, "", "-1"])
        (place,) = (place for place in parameters(make(fields)) if place[1] == name)
        expected = {key: each for key, each in (fields | {name: value}).items() if each is not ABSENT}
        assert edited(make(fields), place, value) == make(expected)


@pytest.mark.parametrize(
    ("media_type", "body", "is_a_file", "is_probed"),
    [
        ("application/vnd.shop.subscription+json", {"plan": "gold"}, False, True),
        ("text/javascript", {"plan": "gold"}, False, True),
        ("text/javascript", "start();", True, False),
        ("image/png", "a picture", True, True),
    ],
)
def test_only_a_real_asset_counts_as_a_static_file(media_type, body, is_a_file, is_probed):
    events = [each.replace(exchange=1) for each in (ask("GET /plans/7"), say(body, Content_Type=media_type))]
    plan = make_plan(events)
    assert plan.step(1).gets_a_file == is_a_file
    assert bool(choosing.choose(events, plan, plan.evidence)[0]) == is_probed
