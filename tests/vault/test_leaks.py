"""Secrets that no plain name gives away, each beside what must stay readable."""

import base64
import json
import random
import string
from urllib.parse import quote

import pytest

from samewire.model.tags import TAG, tags_in
from samewire.rules import Redaction
from samewire.vault import Vault
from support.paper import REDACTION, ask, compared, play, say

WEAK, KEY, HEX = "Tulip9041x", "k7Qp2mXw9ZrT4vLb", "9c1f04be7d3a4e6f8b52a0d7c96e31f4"
UUID = "1f0c7a52-8d3e-4b61-9a47-c25e80d1b936"
FORM, HTML = "application/x-www-form-urlencoded", "text/html"


def vault(*lines, **supplied):
    return Vault(Redaction.from_lines([*REDACTION.lines, *lines]) if lines else REDACTION, supplied)


def post(body, kind="application/json"):
    return ask("POST /", body, Content_Type=kind)


def drawn(seed, size):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=size))


def page(content, status=200):
    return say(f"<html><body>{content}</body></html>", status, Content_Type=HTML)


def jwt(**claims):
    parts = (
        json.dumps({"alg": "HS256"}).encode(),
        json.dumps(claims).encode(),
        random.Random(str(claims)).randbytes(32),
    )
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


LEAKS = [
    (KEY, post({"source": f"https://files.test/a?se=1&sig={KEY}"})),
    (KEY, post({"sas": f"sv=2024&sp=r&sig={KEY}"})),
    (KEY, post(f"source={quote(f'https://files.test/a?X-Goog-Signature={KEY}', safe='')}", FORM)),
    (KEY, post(f"<a><Url>https://files.test/a?b=1&amp;Signature={KEY}</Url></a>", "text/xml")),
    (KEY, ask(f"GET /in?next={quote(f'https://files.test/a?sig={KEY}', safe='')}")),
    (KEY, ask("GET /", Referer=f"https://files.test/a?sig={KEY}")),
    (KEY, say(Link=f'<https://files.test/a?sig={KEY}>; rel="next"')),
    (KEY, page(f'<img src="/a.png?sig={KEY}">')),
    (KEY, say({"clone": f"https://{KEY}@git.test/a.git"})),
    (KEY, post({"note": f"git clone https://{KEY}:x-oauth-basic@git.test/a.git"})),
    (HEX, post({"dsn": f"https://{HEX}@errors.test/1"})),
    (WEAK, post({"url": f"redis://:{WEAK}@cache:6379/0"})),
    (WEAK, post({"dsn": f"shop:{WEAK}@tcp(db:3306)/shop"})),
    (WEAK, post({"dsn": f"shop:p@ss/{WEAK}@unix(/run/db.sock)/shop"})),
    (WEAK, post({"dsn": f"shop:{WEAK}@/shop"})),
    (WEAK, post({"proxy": f"ann:{WEAK}@proxy.test:3128"})),
    (WEAK, post({"dsn": f"jdbc:oracle:thin:shop/{WEAK}@db:1521:shop"})),
    (WEAK, post({"dsn": f"jdbc:sqlserver://db:1433;user=sa;password={WEAK};encrypt=true"})),
    (WEAK, post({"dsn": f"host=db user=shop password={WEAK} dbname=shop"})),
    (HEX, post({"dsn": f"DefaultEndpointsProtocol=https;AccountName=a;AccountKey={HEX}==;EndpointSuffix=a.test"})),
    (KEY, post({"webhook_url": f"https://chat.test/services/T01/B02/{KEY}"})),
    (KEY, post({"note": f"post to https://chat.test/api/webhooks/1234567890/{KEY} please"})),
    (KEY, post({"url": f"https://chat.test/bot123456789:AA{KEY}{KEY}x/sendMessage"})),
    (HEX, post({"keys": [{"kty": "RSA", "n": "AQAB", "d": HEX}]})),
    (HEX, post({"kty": "oct", "k": HEX})),
    (WEAK, post({"query": "mutation M($p: String!) { a(password: $p) }", "variables": {"p": WEAK, "n": "x " * 200}})),
    (WEAK, ask(f"GET /q?query={quote('query($p: ID) { a(apiKey: $p) }')}&variables={quote(json.dumps({'p': WEAK}))}")),
    (WEAK, page(f"<table><tr><td>DB_PASSWORD</td><td class='code'><pre>&#x27;{WEAK}&#x27;</pre></td></tr></table>")),
    (WEAK, page(f"<table>{'<tr><td>A</td><td>b</td></tr>' * 99}<tr><th>API key</th>\n<td>{WEAK}</td></tr></table>")),
    (WEAK, page(f"<dl><dt>secret</dt><dd><code>{WEAK}</code></dd></dl>")),
    (UUID, ask(f"GET /places?key={UUID}")),
    (UUID, ask("GET /", Authentication=UUID)),
    (UUID, ask("GET /", X_Client_Key=UUID)),
    (UUID, ask("GET /", X_Session=UUID)),
    (WEAK, ask("GET /", x_token_bin=WEAK)),
    *(
        (WEAK, post({"line": line.format(WEAK)}))
        for line in (
            "+ curl -sS -u deploy:{} -T app.tgz https://repo.test/",
            "curl https://repo.test/ \\\n  --user 'deploy:{}'",
            "mysqldump -h db -u shop -p{} shop",
            "sshpass -p '{}' ssh ann@host",
            "docker login -u ann -p {} registry.test",
            "redis-cli -h cache -a {} ping",
            "CREATE USER etl IDENTIFIED WITH sha256_password BY '{}'",
            "CREATE USER etl IDENTIFIED BY {};",
            "alter role etl with encrypted password 'it''s {}'",
            "SET PASSWORD FOR 'etl'@'%' = '{}'",
            "machine repo.test login ann password {}",
        )
    ),
    (HEX, post({"method": "hosts", "auth": HEX})),
    (HEX, post({"openaiKey": HEX})),
    (HEX, post({"env": [{"name": "STRIPE_KEY", "value": HEX}]})),
    (HEX, post(f"MAPS_KEY={HEX}\nDEBUG=1\n", "text/plain")),
    *((WEAK, post({name: WEAK})) for name in ("psw", "new_pw", "security_code", "backup_code", "secret_key_base")),
    *(
        (KEY, post({"note": f"use {prefix}{KEY}{KEY} now"}))
        for prefix in ("gsk_", "glrt-", "hvs.", "dop_v1_", "GOCSPX-", "xapp-", f"SG.{KEY}.", "lin_api_", "v4.local.")
    ),
]


@pytest.mark.parametrize(("secret", "event"), LEAKS, ids=lambda each: each if isinstance(each, str) else "")
def test_a_secret_leaves_and_comes_back(secret, event):
    keeper = vault()
    redacted = keeper.redact(event)
    assert secret not in redacted.text()
    assert keeper.fill(redacted) == event


@pytest.mark.parametrize(
    "event",
    [
        post({"clone": "ssh://git@git.test/a.git", "webhook_url": "https://shop.test/hooks/order-was-created"}),
        post({"self": f"https://shop.test/webhooks/{UUID}", "source": "https://files.test/a?design=striped"}),
        post({"to": "mailto:ann@shop.test/x", "image": "nginx:1.27@sha256:4c0f", "package": "npm:left-pad@1.3/index"}),
        post({"note": "From:ann@shop.test, at 10:30@home", "remote": "git@git.test:shop/a.git"}),
        post({"jwk": {"kty": "EC", "x": HEX}, "path": {"d": "M10-20h35v8"}}),
        post(
            {"primary_key": UUID, "idempotencyKey": HEX, "key": "invoice_total", "s3_key": "photos/2027/a1b2c3d4.jpg"}
        ),
        post({"auth": "basic", "project_key": "SHOP-2027", "translation_key": "checkout.confirmation_title"}),
        post({"a": "docker run -u 1000:1000 -p 80:80 web", "b": "mysql -u ann -p shop", "c": "curl -u ann:$PASS x"}),
        post({"a": "rows are identified by name", "b": "SELECT 'password', 'x'", "c": "curl -sL https://a.test:8443"}),
        post("signature=Ann+Smith&country=de", FORM),
        ask("GET /orders?key=created_at&sort_key=customer_name&sid=3"),
        page("<table><tr><td>password</td><td>string</td></tr><tr><td>token</td><td>Lets you in</td></tr></table>"),
        page("<table><tr><th>Token</th><th>Created2</th></tr></table>"),
        say({"class": "dapi-configuration-options", "model": "r8_large_language_model"}),
    ],
    ids=lambda event: event.text()[-50:],
)
def test_what_is_no_secret_stays(event):
    assert vault().redact(event) == event


@pytest.mark.parametrize(
    ("line", "event"),
    [
        ("source: keep", post({"source": f"https://{KEY}@files.test/a?sig={KEY}"})),
        ("example: keep", say({"example": f"ghp_{KEY}{KEY}"})),
        ("example: keep", post({"example": f"shop:{WEAK}@tcp(db)/shop"})),
        ("query sig: keep", say({"url": f"https://files.test/a?sig={KEY}"})),
        ("resume_token: ordinary", say({"resume_token": drawn(1, 90)})),
        ("openai_key: ordinary", post({"openai_key": HEX})),
        ("$.keys[*].d: keep", post({"keys": [{"kty": "EC", "d": HEX}]})),
        ("$.shown.token: keep", say({"shown": {"token": WEAK}, "note": "x " * 200})),
    ],
)
def test_a_value_that_keep_or_ordinary_covers_stays_readable(line, event):
    assert vault().redact(event) != event
    assert vault(line).redact(event) == event


def test_a_secret_inside_an_ordinary_link_is_still_hidden():
    assert HEX not in vault().redact(say({"password_reset_url": f"https://shop.test/reset/{HEX}"})).body


@pytest.mark.parametrize("password", ["fern7q2", "admin", "sunshine", "4711", "a b!"])
@pytest.mark.parametrize("error", [lambda sent: {"input": sent}, lambda sent: {"error": f"'{sent}' is too weak"}])
def test_a_short_password_that_a_refusal_repeats_is_hidden_and_the_refusal_verifies(password, error):
    def candidate(request):
        return say(error(json.loads(request.body)["password"]), 422)

    played = play((post({"password": password}), say(error(password), 422), candidate))
    sent = json.loads(played.sent[1].body)["password"]
    readable = TAG.sub("", played.written)  # a tag's random id can spell a few digits by chance
    assert played.result.verdict == "verified" and password not in readable and sent not in readable


def test_a_password_that_is_a_word_spoils_no_other_exchange_and_no_equal_user_name():
    keeper = vault()
    keeper.redact(post({"password": "fern"}).replace(exchange=1))
    keeper.redact(post({"user": "admin", "password": "admin"}).replace(exchange=2))
    answer = say({"name": "fern", "user": "admin"}, 400).replace(exchange=2)
    assert keeper.redact(answer) == answer


def test_a_password_is_one_secret_in_latin_1_and_in_utf_8():
    keeper, latin = vault(ann="Fern!77-grün"), quote("Fern!77-grün", safe="", encoding="latin-1")
    for event in (post(f"password={latin}", FORM), say({"last": f"x={latin}"})):
        redacted = keeper.redact(event)
        assert [tag.id for tag in tags_in(redacted.body)] == ["ann"] and keeper.fill(redacted) == event


def test_a_secret_goes_back_in_the_form_that_the_client_used():
    old, new, upper = "Vq3/Zr8+Lm1Xc7nKt5W=", "Hs2+GfP6/aEu0oTi4Bd=", UUID.replace("1f0c", "abcd")
    played = play(
        (ask("GET /a"), *(say(Set_Cookie=f"XSRF-TOKEN={quote(each, safe='')}") for each in (old, new))),
        (
            ask("POST /b", Cookie=f"XSRF-TOKEN={quote(old, safe='')}", X_XSRF_TOKEN=old),
            {"token": UUID},
            {"token": upper},
        ),
        (ask("GET /c", Authorization=f"Bearer {UUID.upper()}"), {}, {}),
    )
    assert played.result.verdict == "verified"
    assert played.sent[2].header("x-xsrf-token") == new
    assert played.sent[2].header("cookie") == f"XSRF-TOKEN={quote(new, safe='')}"
    assert played.sent[3].header("authorization") == f"Bearer {upper.upper()}"


def test_trailers_are_redacted_and_filled_like_headers():
    keeper, event = vault(), say({}).replace(trailers=(("x-token", WEAK), ("x-note", f"was {WEAK}")))
    redacted = keeper.redact(event)
    assert WEAK not in redacted.text() and redacted.headers == event.headers and keeper.fill(redacted) == event


def test_every_event_with_a_jwt_has_its_claims_redacted_and_never_its_signature():
    keeper, token = vault(), jwt(sub="ann", api_key=WEAK)
    for event in (
        ask("GET /", Authorization=f"Bearer {token}"),
        say({"token": token}),
        ask("GET /", Cookie=f"a={token}"),
    ):
        redacted = keeper.redact(event)
        ((tag_id, contents),) = redacted.claims.items()
        assert tag_id == tags_in(redacted.text())[0].id
        assert json.loads(TAG.sub("", contents)) == {
            "header": {"alg": "HS256"},
            "claims": {"sub": "ann", "api_key": ""},
        }
        assert json.loads(keeper.fill_text(contents))["claims"]["api_key"] == WEAK


def test_a_claim_that_proves_secret_later_is_cleaned():
    keeper = vault()
    written = keeper.redact(say({"token": jwt(ticket=UUID)}))
    keeper.redact(ask("GET /", Authorization=f"Bearer {UUID}"))
    assert UUID in str(written.claims) and UUID not in str(keeper.redact_again(written).claims)


def test_a_signed_session_cookie_is_no_jwt_and_its_contents_are_not_stored():
    cookie = base64.urlsafe_b64encode(b'{"user": "ann", "cart": 1}').decode().rstrip("=") + f".Z1a2bc.{KEY}"
    assert vault().redact(say(Set_Cookie=f"session={cookie}")).claims == {}


def test_a_nonce_is_one_secret_in_the_policy_and_in_the_page():
    def answer(policy, script):
        head = {"Content_Type": HTML, "Content_Security_Policy": f"script-src 'nonce-{drawn(policy, 12)}'"}
        return say(f'<html><script nonce="{drawn(script, 12)}">go()</script></html>', **head)

    assert compared(answer(1, 1), answer(2, 2)).result.verdict == "verified"
    assert compared(answer(1, 1), answer(2, 3)).result.verdict == "diverged"


@pytest.mark.parametrize("ending", ["", ".", " (attempt 2)"])
def test_a_secret_with_symbols_is_hidden_whole_where_the_capture_has_its_tag(ending):
    password, ours = "Tr0ub4dor&3;x+Zq", vault()
    ours.redact(post({"password": password}))
    answer = say({"error": f"Login failed with {password}{ending}"}, 401)
    live = vault().redact(answer, ours.redact(answer))
    assert TAG.sub("TAG", json.loads(live.body)["error"]) == f"Login failed with TAG{ending}"


@pytest.mark.parametrize("others", [0, 200])
@pytest.mark.parametrize("value", [WEAK, WEAK * 40])
@pytest.mark.parametrize(
    ("path", "is_hidden"),
    [(["body", "password"], True), (["db", "passwords", 0], True), (["password", "hint"], False), (["name"], False)],
)
def test_a_refused_input_goes_by_its_path_even_if_the_request_did_not_send_it(path, is_hidden, value, others):
    harmless = [{"loc": ["body", "title"], "input": "Green tea"}] * others
    answer = say({"detail": [*harmless, {"input": value, "msg": "Not valid", "loc": path}, *harmless]}, 422)
    body = vault().redact(answer).body
    assert (WEAK not in body) == is_hidden and body.count("Green tea") == 2 * others


@pytest.mark.parametrize(
    ("line", "key"),
    [("PUT /repos/a/secrets/DEPLOY", "data"), ("POST /me/password/?v=2", "new"), ("PUT /api-keys/7", "Value")],
)
@pytest.mark.parametrize("padding", ["", "x " * 200])
def test_a_bare_value_goes_by_the_path_of_its_request(line, key, padding):
    body = {key: WEAK, "note": f"for the shop {padding}"}
    played = play((ask(line, body), body, lambda request: request.body))
    assert played.result.verdict == "verified"
    assert WEAK not in played.written and played.written.count("for the shop") >= 3


def test_a_stored_secret_that_is_only_read_is_hidden_in_the_capture_and_the_trace():
    played = compared({"value": WEAK}, {"value": "Maple5527q"}, line="GET /secrets/deploy")
    assert WEAK not in played.written and "Maple5527q" not in played.written
    assert "Maple5527q" not in compared({}, {"value": "Maple5527q"}, line="GET /secrets/deploy").written


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("PUT /token/price", {"value": WEAK}),
        ("PUT /settings/password_policy", {"value": WEAK}),
        ("PUT /secrets/deploy/labels/team", {"value": WEAK}),
        ("PUT /secrets/deploy", {"name": WEAK, "tags": [{"key": "team", "value": WEAK}], "data": {"type": WEAK}}),
    ],
)
def test_a_path_names_nothing_else(line, body):
    assert vault().redact(ask(line, body)) == ask(line, body)


def test_a_path_names_nothing_in_another_exchange_and_yields_to_keep():
    ours, answer = vault(), say({"value": WEAK})
    ours.redact(ask("GET /secrets/deploy").replace(exchange=7))
    assert ours.redact(answer) == answer
    request = ask("PUT /secrets/deploy", {"data": WEAK})
    assert vault("data: keep").redact(request) == request


@pytest.mark.parametrize(
    ("old", "new"), [("Succeeded", "Rejected"), ("NOT_CHANGED", "NOT_ALLOWED"), ("ok", "no"), ("成功", "失败"), (1, 0)]
)
def test_the_outcome_of_a_change_of_password_is_still_compared(old, new):
    assert compared({"data": old}, {"data": new}, line="POST /me/password").result.verdict == "diverged"
