"""Secrets in base64, in scripts, below a name, in echoes and in password fields, and card numbers. No rule is given."""

import base64
import gzip
import json
from urllib.parse import parse_qs, quote

import pytest

from samewire.events import Message
from samewire.model.tags import TAG
from samewire.vault import cards
from support import Server, answer, send
from support.paper import ask, compared, play, say
from vault.test_leaks import FORM, HEX, KEY, UUID, WEAK, page, post, vault

CARD, AMEX = "4539148803436467", "371234567890120"


def b64(text, encode=base64.b64encode):
    return encode(text.encode()).decode()


def script(code, lines=0):
    return say("var a = 1;\n" * lines + code, Content_Type="text/javascript")


def after(form, request):
    """Returns a request as it is stored once the form has been served, and checks the way back."""
    keeper = vault()
    keeper.redact(form)
    redacted = keeper.redact(request)
    assert keeper.fill(redacted) == request
    return redacted.text()


@pytest.mark.parametrize(
    "inner",
    [
        f"PORT=80\nDB_PASSWORD={WEAK}\n",
        json.dumps({"user": "zoë", "note": "REDACTED:base64(a) (100%)", "db": {"password": WEAK, "pin": 4711}}),
        f"<db><secret>{WEAK}</secret></db>",
        f"postgres://shop:{WEAK}@db/shop?a=b>>>???",
        json.dumps({"file": b64(f"token: {WEAK}\n")}),
        f"pw={WEAK}",
    ],
)
@pytest.mark.parametrize(
    "place",
    [
        lambda inner: post({"user_data": b64(inner)}),
        lambda inner: post({"file": f"data:text/plain;base64,{b64(inner)}"}),
        lambda inner: post(f"a=1&blob={quote(b64(inner), safe='')}", FORM),
        lambda inner: post(f"<a>{b64(inner, base64.urlsafe_b64encode).rstrip('=')}</a>", "text/xml"),
        lambda inner: post(b64(inner), "text/plain"),
    ],
)
def test_a_secret_in_base64_gets_a_tag_and_the_rest_is_sent_as_it_was(inner, place):
    keeper, request = vault(), place(inner)
    redacted = keeper.redact(request)
    assert "REDACTED:base64" in redacted.body and WEAK not in redacted.body and b64(inner)[:16] not in redacted.body
    assert keeper.fill(redacted) == request and keeper.redact_again(redacted) == redacted
    assert vault().fill(redacted) != request


def test_a_secret_under_gzip_in_base64_gets_a_tag_and_other_gzip_stays():
    def zipped(text):
        return post({"data": base64.b64encode(gzip.compress(text.encode())).decode()})

    keeper, inner = vault(), f"#cloud-config\npassword: {WEAK}\n"
    redacted = keeper.redact(zipped(inner))
    assert "REDACTED:gzip.base64" in redacted.body and "H4sI" not in redacted.body and WEAK not in redacted.body
    assert gzip.decompress(base64.b64decode(json.loads(keeper.fill(redacted).body)["data"])).decode() == inner
    assert keeper.redact_again(redacted) == redacted
    for harmless in (zipped("hostname: web\n"), zipped("0" * 10**7), post({"data": "H4sI" + "Abcd" * 9})):
        assert keeper.redact(harmless) == harmless


@pytest.mark.parametrize("quoted", ["O''Fennel\"gate66", 'O\'Fennel""gate66', "O\\'Fennel\"gate66"])
def test_an_echo_with_escaped_quotes_is_hidden(quoted):
    keeper, echo = vault(), say({"detail": f"duplicate key in: VALUES ('etl', '{quoted}')"}, 409)
    keeper.redact(post({"password": "O'Fennel\"gate66"}))
    redacted = keeper.redact(echo)
    assert "Fennel" not in redacted.body and keeper.fill(redacted) == echo


def test_base64_that_is_broken_into_lines_is_read_as_one_text():
    inner = f"# {'settings ' * 4}\nDB_PASSWORD={WEAK}\nPORT=80\n"
    keeper = vault()
    redacted = keeper.redact(post({"file": b64(inner, base64.encodebytes)}))
    assert TAG.search(redacted.body) and json.loads(keeper.fill(redacted).body) == {"file": b64(inner) + "\n"}


@pytest.mark.parametrize(("port", "verdict"), [("80", "verified"), ("81", "diverged")])
def test_base64_is_replayed_with_live_secrets_in_it_and_its_echo_is_compared(port, verdict):
    def candidate(request):
        text = base64.b64decode(json.loads(request.body)["data"]).decode()
        return {"data": b64(text.replace('"80"', f'"{port}"'))}

    body = {"data": b64(json.dumps({"port": "80", "password": WEAK, "ticket": KEY}))}
    played = play((ask("GET /"), {"token": KEY}, {"token": KEY[::-1]}), (post(body), body, candidate))
    sent = json.loads(base64.b64decode(json.loads(played.sent[2].body)["data"]))
    assert (played.result.verdict, sent["port"], sent["ticket"]) == (verdict, "80", KEY[::-1])
    assert sent["password"] != WEAK and sent["password"] not in played.written and WEAK not in played.written


def test_a_header_that_mirrors_a_password_in_base64_has_the_tag_of_that_password():
    password = "Fern 77 grün"
    played = play((ask("POST /mcp", {"password": password}, Mcp_Param_Pass=f"=?base64?{b64(password)}?="), {}, {}))
    stand_in = json.loads(played.sent[1].body)["password"]
    assert played.sent[1].header("mcp-param-pass") == f"=?base64?{b64(stand_in)}?=" and "Fern" not in played.written


@pytest.mark.parametrize(
    ("secret", "event"),
    [
        (KEY, script(f'window.ENV = {{API_SECRET: "{KEY}"}};')),
        (KEY, script(f"var mapsKey='{KEY}'", 10_000)),
        (WEAK, script(f"c['db_password'] = `{WEAK}`")),
        (WEAK, script(f'const p = process.env.DB_PASSWORD || "{WEAK}"')),
        (WEAK, script(f'x.setRequestHeader("X-Api-Key", "{WEAK}")')),
        (WEAK, script(f'c = JSON.parse("{{\\"token\\":\\"{WEAK}\\"}}")')),
        (WEAK, script(f'c = {{credentials: {{user: "ann", db: "{WEAK}"}}}}')),
        (WEAK, script(f'connect("amqp://shop:{WEAK}@queue/")')),
        (KEY, script(f'fetch("https://maps.test/js?v=3&key={KEY}")')),
        (b64(f"PW={WEAK}"), script(f'c = atob("{b64(f"PW={WEAK}")}")')),
        (KEY, script(f'h = "Bearer {KEY}"')),
        (WEAK, page(f'<script>localStorage.setItem("token", "{WEAK}")</script>')),
        (KEY, post({"api_keys": {"billing": KEY}})),
        (UUID, post({"tokens": {"ci": [UUID]}})),
        (WEAK, post({"credentials": {"prod": {"db": WEAK}, "note": "x " * 200}})),
        ("hunter2", say({"passwords": [{"ann": "hunter2"}]})),
        (HEX, post({"secret": {"current_one": HEX}})),
        (WEAK, post(f"a=1&credentials%5Bdb%5D={WEAK}", FORM)),
        (WEAK, post(f"<credentials><db>{WEAK}</db></credentials>", "text/xml")),
        (WEAK, post(f"port: 80\ncredentials:\n  user: ann\n  db: {WEAK}\n", "text/yaml")),
        (CARD, post({"number": CARD})),
        (CARD, post({"n": int(CARD)})),
        (AMEX, say({"note": f"paid with {AMEX}."})),
        ("0343", post("cc=4539+1488+0343+6467&a=1", FORM)),
        ("0343", ask("GET /pay?n=4539-1488-0343-6467")),
        ("0343", post({"note": "4539 1488 0343 6467 123"})),
        ("6759649826438453", post({"card_number": "6759649826438453"})),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_secret_leaves_and_comes_back(secret, event):
    keeper = vault()
    redacted = keeper.redact(event)
    assert secret not in redacted.text() and keeper.fill(redacted) == event


@pytest.mark.parametrize(
    "event",
    [
        post({"user_data": b64("PORT=80\nDB_HOST=db.shop.test\n"), "b": b64('{"password": null, "page": 2}')}),
        script('m = {password: "Passwort", token: "keyword.operator", RESET_PASSWORD: "auth/reset-password"}'),
        script('f(e.token, "sha256sum"); u = `https://${user}:${password}@host`; sortKey = "created_at"'),
        post({"password": {"type": "string", "title": "Passphrase", "pattern": "^[A-Za-z0-9]{8,}$"}}),
        post({"credentials": {"username": "ann2027x", "client_id": UUID, "zone": "us-east-1", "to": "Ann1@shop.test"}}),
        say({"createToken": {"id": UUID, "expires": "2027-01-15T08:00:00Z", "plan": "Gold2027"}}),
        post({"a": "4242 4242 4242 4242", "b": "378282246310005", "c": "4000000000009995", "d": "4539148803436468"}),
        post({"order_id": CARD, "ratio": float(f"0.{CARD}"), "snowflake": "4539148803436467007"}),
    ],
    ids=lambda event: event.text()[-40:],
)
def test_what_is_no_secret_stays(event):
    assert vault().redact(event) == event


@pytest.mark.parametrize(("line", "body"), [("data: keep", {"data": b64(f"pw={WEAK}")}), ("format card: keep", [CARD])])
def test_a_rule_keeps_it_readable(line, body):
    assert vault().redact(post(body)) != post(body) == vault(line).redact(post(body))


@pytest.mark.parametrize("spell", [lambda text: quote(text, safe=""), b64, lambda text: text.replace("/", "\\/")])
def test_a_known_secret_is_found_encoded_in_a_large_script(spell):
    keeper, bundle = vault(ann="plum/Tree+41"), script(f'go("{spell("plum/Tree+41")}", "a%20b")', 10_000)
    redacted = keeper.redact(bundle)
    assert TAG.sub("TAG", redacted.body).endswith('go("TAG", "a%20b")') and keeper.fill(redacted) == bundle


@pytest.mark.parametrize(("code", "verdict"), [("go()", "verified"), ("stop()", "diverged")])
def test_a_script_is_compared_beside_its_secret(code, verdict):
    played = compared(script(f'apiKey = "{KEY}"; go()'), script(f'apiKey = "{KEY[::-1]}"; {code}'))
    assert played.result.verdict == verdict and KEY[::-1] not in played.written


@pytest.mark.parametrize("number", [CARD, AMEX, "4539 1488 0343 6467"])
@pytest.mark.parametrize(("shown", "verdict"), [(slice(-4, None), "verified"), (slice(4), "diverged")])
def test_a_card_is_replayed_with_its_brand_and_last_digits(number, shown, verdict):
    def receipt(number, shown):
        return {"brand": number[:2], "last4": number[shown], "length": len(number), "card": number}

    def candidate(request):
        return receipt(json.loads(request.body)["number"], shown)

    played = play((post({"number": number}), receipt(number, slice(-4, None)), candidate))
    sent = json.loads(played.sent[1].body)["number"]
    assert played.result.verdict == verdict and cards.passes_luhn(sent.replace(" ", ""))
    assert number not in played.written and sent not in played.written


@pytest.mark.parametrize("password", ["fern7q2", "a1b2c", "Pa$$wd"])
@pytest.mark.parametrize("echo", [lambda sent: {"last": sent}, lambda sent: {"log": f"tried p={quote(sent)}, twice"}])
def test_a_short_password_is_hidden_in_a_later_answer_which_verifies(password, echo):
    sent = []

    def sign_up(request):
        sent.append(json.loads(request.body)["password"])
        return {}

    played = play((post({"password": password}), {}, sign_up), (ask("GET /log"), echo(password), lambda _: echo(*sent)))
    readable = TAG.sub("", played.written)
    assert played.result.verdict == "verified" and quote(password) not in readable and sent[0] not in readable


def form(field, method="post"):
    return page(f'{"<p>Welcome</p>" * 50}<form method="{method}"><input name="user">{field}</form>')


@pytest.mark.parametrize(
    "served",
    [
        form('<input type="password" name="retype">'),
        form("<INPUT name=retype TYPE=Password>"),
        form("<input id='retype' onblur=\"a => b\" type='password' />"),
        form('<input type="password" name="account[retype]">'),
        say({"html": '<p>Again:</p> <input name="retype" type="password">'}),
        say({"fields": [{"name": "user", "type": "text"}, {"name": "retype", "type": "password"}]}),
        script('h("input", {name: "retype", type: "password"})'),
        page('<script>show(\'<input type="password" name="retype">\')</script>'),
    ],
)
@pytest.mark.parametrize(
    "sent",
    [
        post("user=annette&retype=sunshine", FORM),
        post({"user": "annette", "account": {"retype": "sunshine", "note": "x " * 200}}),
        post([{"name": "retype", "value": "sunshine"}, {"name": "user", "value": "annette"}]),
        post("user=annette\r\nretype=sunshine\r\n", "text/plain"),
        post(
            '--b\r\nContent-Disposition: form-data; name="retype"\r\n\r\nsunshine\r\n'
            '--b\r\nContent-Disposition: form-data; name="user"\r\n\r\nannette\r\n--b--\r\n',
            "multipart/form-data; boundary=b",
        ),
        Message(1, 0, "peer", body='{"user": "annette", "retype": "sunshine"}'),
    ],
)
def test_what_is_typed_into_a_password_field_is_hidden_however_it_is_posted(served, sent):
    stored = after(served, sent)
    assert "sunshine" not in stored and "annette" in stored


def test_a_password_field_names_no_other_value():
    field = '<input type="password" name="p">'
    assert "sunshine" not in after(form(field, "get"), ask("GET /in?user=ann&p=sunshine"))
    assert "about-us" in after(form(field), ask("GET /wiki?p=about-us"))
    assert "p=2" in after(form(field), post("p=2&q=tea", FORM))
    assert WEAK in after(form(field + '<input type="text" name="nick">'), post(f"nick={WEAK}&a=1", FORM))


def test_a_page_keeps_the_caption_of_a_button_below_a_password_field():
    login = '<div>Password <input type="password"></div><input type="submit" value="Login">'
    assert "Login" in after(form(""), form(login))
    assert WEAK not in after(form(""), form(f'<x-setting name="password" value="{WEAK}">'))


def test_a_recording_holds_none_of_them_and_replays_to_a_build_that_reads_its_input(project):
    def sign_up(request):
        fields = {name: value for name, (value,) in parse_qs(request.body.decode()).items()}
        settings = json.loads(base64.b64decode(fields["settings"]))
        same = fields["word"] == fields["again"]
        return answer({"same": same, "word": fields["word"], "port": settings["port"], "last4": fields["n"][-4:]})

    served = '<form method="post"><input type="password" name="word"><input type="password" name="again"></form>'
    build = answer(served, headers={"Content-Type": "text/html"}), sign_up
    settings = b64(json.dumps({"port": 80, "credentials": {"db": WEAK}}))
    with Server(*build) as server, project.recording(server.url) as recording:
        send(recording.port, "GET /join")
        body = f"word=fern7q2&again=fern7q2&n={CARD}&settings={quote(settings, safe='')}"
        send(recording.port, "POST /join", body, {"Content-Type": FORM})
    assert not any(each in project.capture.read_text() for each in ("fern7q2", CARD, WEAK, settings[:20]))
    ran = project.replay(*build)
    assert ran.code == 0, ran.output


@pytest.mark.parametrize(
    ("header", "is_hidden"),
    [
        (f"X-Gate: {WEAK}", True),
        ("X-Gate: sesame", True),
        ("Accept: text/plain", False),
        ("X-Reads: application", False),
    ],
)
def test_the_echo_of_an_added_header_is_hidden_unless_the_capture_shows_it(recorded, header, is_hidden):
    name, value = header.split(": ")

    def echo(request):
        return answer({"n": f"unknown gate {request.headers[name]}"})

    ran = recorded.replay(echo, flags=["--header", header, "--trace", "trace.jsonl"])
    written = ran.output + (recorded.folder / "trace.jsonl").read_text()
    assert ran.code == 1 and (f"gate {value}" not in written) == is_hidden
