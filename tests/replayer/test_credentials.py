"""Credentials that the capture never issued: what replay asks for, and where it gets them."""

import base64
import hmac
import re
import sys
from pathlib import Path

import jwt
import pytest

import samewire
from samewire.judge import make_plan
from samewire.replayer.listeners import Call
from samewire.runs import comparing
from samewire.settings import CompareSettings
from samewire.shipped import ADDONS
from support import Server, answer
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, play, recorded, replayed, say

ANN, BOB = "Vt83mQz51LpXw7RcN4aBq9Zk", "Hn27Lq90ZbWe45TyUc81XsJd"
LIVE = {"ann": "Rd63Vm18KaPo72GjEi09Ywxq", "bob": "Zx19Qw83PlMn47BvCk25Ujyh"}
HEX = ("9c1f04be", "7d3a4e6f")
FORM = "application/x-www-form-urlencoded"
KEY = "a-signing-key-of-thirty-two-bytes"


def me(token, user):
    return ask("GET /me", Authorization=f"Bearer {token}"), {"user": user}


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def service(request):
    if request.target == "/login":
        return answer({"token": LIVE[request.json()["user"]]})
    users = [user for user, token in LIVE.items() if request.headers["Authorization"] == f"Bearer {token}"]
    return answer({"user": users[0]}) if users else answer({}, 401)


def needs(*requests):
    return make_plan(recorded([each.replace(exchange=n) for n, each in enumerate(requests, 1)])).needs


def test_a_variable_is_named_after_the_step_and_the_place():
    found = needs(
        ask("GET /a", X_Api_Key=ANN),
        ask("GET /b", X_Api_Key=ANN, Cookie=f"sid={BOB}"),
        ask("POST /c", {"users": [{"password": "first-Pass-1"}, {"password": "other-Pass-2"}]}),
        ask(f"GET /reset/{LIVE['ann']}?access_token={LIVE['bob']}"),
    )
    assert [need.variable.removeprefix("SAMEWIRE_SECRET_") for need in found if need.where != "the path"] == [
        "STEP_1_X_API_KEY",
        "STEP_2_COOKIE_SID",
        "STEP_3_PASSWORD",
        "STEP_3_PASSWORD_2",
        "STEP_4_ACCESS_TOKEN",
    ]


@pytest.mark.parametrize(
    "request_",
    [
        ask(f"GET /auth?state={ANN}&nonce={BOB}&code_challenge={ANN[::-1]}{BOB}"),
        ask("POST /token", f"code_verifier={ANN}{BOB}", Content_Type="application/x-www-form-urlencoded"),
        ask("POST /pay", Idempotency_Key=ANN, X_Request_Id=BOB),
        ask(f"GET /login?next=%2Fauth%3Fstate%3D{ANN}"),
        ask("GET /a", Authorization=f'OAuth oauth_nonce="{ANN}", oauth_version="1.0"'),
    ],
)
def test_a_one_time_value_asks_for_nothing(request_):
    assert not needs(request_)


def test_requests_that_are_signed_for_aws_ask_for_the_two_keys_only():
    scope = "AKIAIOSFODNN7EXAMPLE/20270115/us-east-1/s3/aws4_request"
    head = f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature="
    signed = [ask("GET /a", Authorization=head + digits * 8, X_Amz_Date="20270115T080000Z") for digits in HEX]
    (need,) = needs(*signed)
    assert need.variables == "SAMEWIRE_SECRET_AWS_ACCESS_KEY_ID with SAMEWIRE_SECRET_AWS_SECRET_ACCESS_KEY"


@pytest.mark.parametrize(
    ("request_", "accounts"),
    [
        (ask("POST /in", {"password": ANN, "userName": "ann"}), ["ann"]),
        (
            ask("POST /in", f"user%5Bemail%5D=a%40b.example&user%5Bpassword%5D={ANN}", Content_Type=FORM),
            ["a@b.example"],
        ),
        (ask("POST /in", [{"login": "ann", "pwd": ANN}, {"login": "bob", "pwd": BOB}]), ["ann", "bob"]),
        (ask("GET /me", Authorization=basic("ann", ANN)), ["ann"]),
        (ask("POST /in", {"user": "a\n\x1b[2J", "password": ANN}), ["a\\n\\x1b[2J"]),
        (ask("GET /me", Authorization=basic(ANN, "")), [""]),
        (ask("POST /in", {"owner": {"email": "a@b.example"}, "password": ANN}), [""]),
        (ask("POST /in", {"username": "ann", "client_secret": ANN}), [""]),
    ],
)
def test_a_password_is_named_with_the_account_beside_it(request_, accounts):
    assert [need.account for need in needs(request_)] == accounts


def test_all_missing_passwords_are_named_at_once_and_the_line_that_is_printed_supplies_them(bench, capsys):
    passwords = {user: f"{user}-Pass-{number}" for number, user in enumerate(["ann", "bob", "cy", "$(dee)"])}

    def logins(request):
        given = request.json()
        if request.target == "/signup" or passwords[given["user"]] == given["password"]:
            return answer({})
        return answer({}, 401)

    bench.record(
        *[(ask("POST /login", {"user": user, "password": word}), {}) for user, word in passwords.items()],
        (ask("POST /signup", {"user": "eve", "password": "eve-Pass-5"}), {}),
        (ask("POST /login", {"user": "ann", "password": "a-Slip-6"}), say({}, 401)),
    )

    def compare(environ):
        with Server(logins) as old, Server(logins) as new:
            settings = CompareSettings(capture=bench.capture, old=(old.url,), new=new.url)
            result = comparing.compare(settings, environ, progress=lambda *_: print("run", file=sys.stderr))
        return result, capsys.readouterr().err.partition("run\n")[0]

    result, before_any_run = compare({})
    assert re.findall(r" for (\S+), first", before_any_run) == [*passwords, "eve"]
    assert (result.verdict, [need.account for need in result.missing]) == ("unverified", [*passwords])
    with pytest.raises(samewire.Unverified, match=r"for ann.*for bob.*for cy.*for \$\(dee\)"):
        bench.replay(logins)

    names = re.findall(r" (\w+)=''", re.search(r"(?m)^  export( \w+='')+$", result.report)[0])
    result, before_any_run = compare(dict(zip(names, passwords.values(), strict=True)))
    assert (result.verdict, result.missing) == ("verified", [])
    assert re.findall(r" for (\S+), first", before_any_run) == ["eve"]


def test_the_verdict_says_whose_credential_was_refused_and_either_name_supplies_it(bench, monkeypatch):
    bench.record(me(ANN, "ann"), me(BOB, "bob"), me(ANN, "ann"))
    monkeypatch.setenv("SAMEWIRE_SECRET_STEP_1_AUTHORIZATION", LIVE["ann"])
    whose = "SAMEWIRE_SECRET_STEP_2_AUTHORIZATION (header authorization of GET /me, first at step 2, session 2)"
    with pytest.raises(samewire.Unverified, match=re.escape(whose)):
        bench.replay(service)
    bobs_tag = re.findall(r"<REDACTED:(\w+)", bench.capture.read_text())[1]
    monkeypatch.setenv(f"SAMEWIRE_SECRET_{bobs_tag.upper()}", LIVE["bob"])
    monkeypatch.setenv("SAMEWIRE_SECRET_STEP_3_AUTHORIZATION", "a-slip-of-the-pen")
    result = bench.replay(service)
    assert result.verdict == "verified"
    assert [warning.split()[0] for warning in result.warnings] == ["SAMEWIRE_SECRET_STEP_3_AUTHORIZATION"]


@pytest.mark.parametrize("source", ["the example", "the manual"])
def test_a_script_logs_in_once_for_each_user_and_its_tokens_reach_no_file(bench, monkeypatch, source):
    monkeypatch.setenv("TEST_PASSWORD", "any")
    page = (Path(__file__).parents[2] / "docs/guides/authentication.md").read_text()
    from_manual = re.search(r"(?s)# login\.py(.*?)```", page)[1].replace("4: ", "2: ")
    bench.record(me(ANN, "ann"), me(BOB, "bob"), me(ANN, "ann"))
    script = ADDONS / "log_in.py" if source == "the example" else bench.script(from_manual)
    assert bench.replay(service, script=script).verdict == "verified"
    assert [each.target for each in bench.received] == ["/login", "/me", "/login", "/me", "/me"]
    assert not re.search("|".join(LIVE.values()), bench.trace.read_text())


def test_a_refusal_of_what_a_script_or_a_header_gave_is_a_divergence_also_in_diff(bench):
    bench.record(me(ANN, "ann"))
    for flags in ({"script": bench.script("def secret(need): return 'stale-token'")}, {"header": "Authorization: x"}):
        result = bench.replay(service, **flags)
        assert (result.verdict, result.differences[0].hints) == ("diverged", [])
        assert samewire.diff(bench.capture, bench.trace, strict=False).verdict == "diverged"


def test_a_script_is_told_the_need_but_not_of_skipped_steps_or_supplied_secrets(bench, monkeypatch):
    token = jwt.encode({"sub": "ann"}, KEY)
    bench.record((ask("GET /skipped", X_Api_Key=ANN), {}), (ask("GET /a", X_Api_Key=BOB, Cookie=f"sid={token}"), {}))
    monkeypatch.setenv("SAMEWIRE_SECRET_STEP_2_X_API_KEY", "given")
    script = bench.script("def secret(need): print(vars(need), file=open(__file__ + '.log', 'a'), flush=True)")
    bench.replay(answer({}), script=script, rules=bench.script("GET /skipped: skip", "rules.yaml"))
    variable = "SAMEWIRE_SECRET_STEP_2_COOKIE_SID"
    told = {"target": bench.url, "step": 2, "place": "cookie sid", "variable": variable, "claims": {"sub": "ann"}}
    assert (bench.folder / "edit.py.log").read_text() == f"{told}\n"


@pytest.mark.parametrize("value", ["{'token': 's3cret'}", "b's3cret'", "''"])
def test_a_script_must_give_text(bench, value):
    bench.record(me(ANN, "ann"))
    with pytest.raises(samewire.Unverified, match=r"edit\.py: secret\(\) returned (dict|bytes|an empty text) for"):
        bench.replay(service, script=bench.script(f"def secret(need): return {value}"))


@pytest.mark.parametrize(
    ("credential", "live", "hinted"),
    [
        ("Authorization", say({}, 404), True),
        ("Authorization", say({}, 302), True),
        ("Authorization", {"user": None, "total": 1, "ok": True}, True),
        ("Authorization", {"user": "ann", "total": 1, "ok": False}, True),
        ("Cookie", {"user": "guest", "total": 1, "ok": True}, True),
        ("Authorization", {"user": "ann", "total": 2, "ok": True}, False),
        ("Authorization", {"user": "ann", "total": 1, "ok": True, "more": 1}, False),
        ("Authorization", say({"user": "ann", "total": 1, "ok": True}, 201), False),
        ("Cookie", say({}, 500), False),
        ("Cookie", say({"user": "ann", "total": 1, "ok": True}, X_Mode="new"), False),
    ],
)
def test_the_stand_in_hint_appears_only_where_that_may_be_the_cause(credential, live, hinted):
    request = ask("GET /me", **{credential: f"sid={ANN}" if credential == "Cookie" else f"Bearer {ANN}"})
    difference = play((request, {"user": "ann", "total": 1, "ok": True}, live)).result.differences[0]
    assert any("it carried a stand-in; set SAMEWIRE_SECRET_STEP_1_" in hint for hint in difference.hints) == hinted


@pytest.mark.parametrize(("path", "warned"), [("/v2", True), ("/m", True), ("/me/", False), ("/", False)])
def test_a_path_in_the_target_that_no_request_has_is_warned_of(path, warned):
    warnings = play((ask("GET /me"), {}, {}), target=f"http://127.0.0.1:9000{path}").result.warnings
    assert any(f"no request has the path {path} of --target" in each for each in warnings) == warned


def signed_call(key, body):
    signature = hmac.digest(key.encode(), body.encode(), "sha256").hex()
    call = ask("POST /hook", body, X_Hub_Signature=f"sha256={signature}")
    return call.replace(sender="daemon", origin="http://hooks.test")


@pytest.mark.parametrize(
    ("recording", "replaying", "hint"),
    [
        ({"hook_key": KEY}, {"hook_key": "another-key-entirely"}, "signed with the key SAMEWIRE_SECRET_HOOK_KEY"),
        ({"hook_key": KEY}, {}, "signed with the key SAMEWIRE_SECRET_HOOK_KEY"),
        ({"hook_key": KEY}, {"hook_key": KEY[::-1]}, ""),
    ],
)
def test_a_signature_on_a_call_says_which_key_it_wants(recording, replaying, hint):
    timeline = [(1, ask("POST /a")), (2, signed_call(KEY, "{}")), (2, say().replace(sender="peer")), (1, say())]
    capture = recorded([event.replace(exchange=n, time=RECORDED_AT) for n, event in timeline], recording)
    call = Call(signed_call(KEY[::-1], "{}"))
    transport = FakeTransport(lambda _: [lambda: transport.calls.answer(call), say()], FakeClock(RECORDED_AT))
    result = replayed(capture, transport, supplied=replaying).result
    assert [hint in each.hints[0] for each in result.differences] == ([True] if hint else [])


def test_compare_asks_a_script_anew_for_each_run_and_names_the_steps_of_the_capture(bench, monkeypatch):
    monkeypatch.setenv("TEST_PASSWORD", "any")
    bench.record(me(ANN, "ann"), me(BOB, "bob"))
    with Server(service) as first, Server(service) as second, Server(service) as new:
        result = samewire.compare(bench.capture, old=[first.url, second.url], new=new.url, script=ADDONS / "log_in.py")
    assert result.verdict == "verified"
    assert [each.json()["user"] for each in new.received if each.target == "/login"] == ["ann", "bob"]
