import base64
import html
import json
import random
import re
import string
import uuid
from urllib.parse import quote, quote_plus

import pytest

from samewire.events import Request
from samewire.model.shapes import is_opaque
from samewire.model.tags import TAG, tags_in
from samewire.rules import Redaction, load_redaction
from samewire.vault import Vault, supplied_secrets
from samewire.vault.store import secrets as store
from support.paper import REDACTION, ask, compared, say

WEAK, TOKEN = "Quince7781", "Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu0oTi4"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmF0dXJl"


def vault(**supplied):
    return Vault(REDACTION, supplied)


def b64(text):
    return base64.b64encode(text.encode()).decode()


def post(body, kind="application/json"):
    return ask("POST /", body, Content_Type=kind)


@pytest.mark.parametrize(
    "event",
    [
        *(
            post({name: WEAK})
            for name in (
                "password1",
                "PassWord",
                "secretKey",
                "X-Api-Key",
                "newPwd",
                "user_pin",
                "PIN",
                "pw",
                "access_token_v2",
            )
        ),
        post({"a": [{"b": {"token": [WEAK]}}]}),
        post({"value": WEAK, "name": "client_secret"}),
        post({"password": {"value": WEAK}}),
        post({"secrets": {"db": WEAK}}),
        post({"text": json.dumps({"text": json.dumps({"token": WEAK})})}),
        post({"text": f'Keep this:\n```json\n{{"agent_token": "{WEAK}"}}\n```'}),
        post({"query": f'mutation {{ login(user: "a", password: "{WEAK}") }}'}),
        post({"url": f"postgres://ann:{WEAK}@db/shop"}),
        post({"text": f"use postgres://ann:{WEAK}@db/shop now"}),
        post({"text": f"send Authorization: Bearer {WEAK} with it"}),
        post(f'{{"p\\u0061ssword": "{WEAK}"}}'),
        post(f'{{"password": "{WEAK}'),
        post(f'{{"a": 1}}\n{{"password": "{WEAK}"}}\n'),
        post("[" * 500 + f'{{"password": "{WEAK}"}}' + "]" * 500),
        post(f"user: ann\npassword: {WEAK}\n", "text/plain"),
        post(f"user%5Bpassword%5D={WEAK}", "application/x-www-form-urlencoded"),
        post(f"A.1.Name=Password&A.1.Value={WEAK}", "application/x-www-form-urlencoded"),
        post(f"<a><x:Password><![CDATA[{WEAK}]]></x:Password></a>", "text/xml"),
        post(f'<a token="{WEAK}"/>', "text/xml"),
        post(f'<a><entry key="password">{WEAK}</entry></a>', "text/xml"),
        post(f"<a><Password>{WEAK}</Password><b", "text/xml"),
        post(
            f'--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n{WEAK}\r\n--b--\r\n', "multipart/form-data"
        ),
        say(f'<input value="{WEAK}" type="password" name="q">', Content_Type="text/html"),
        say(f"<meta content='{WEAK}' name=csrf-token>", Content_Type="text/html"),
        say(f'<html><script>var c = {{apiKey: "{WEAK}"}};</script></html>', Content_Type="text/html"),
        say(Location=f"https://a.test/cb#access_token={WEAK}&x=1"),
        say(Set_Cookie=f"x={WEAK}; Path=/"),
        ask(f"GET /a?x=1&auth={WEAK}"),
        ask(f"GET /reset/token/{WEAK}"),
        ask(f"GET /a?next={quote(f'/b?token={WEAK}', safe='')}"),
        ask("GET /", Cookie=f'lang=en; JSESSIONID="{WEAK}"'),
        ask("GET /", Mcp_Session_Id=WEAK),
        ask("GET /", Authorization=WEAK),
        ask("GET /", Authorization=f"Basic {b64(f'ann:{WEAK}')}"),
        ask("GET /", Authorization=f"Basic {b64(f'{WEAK}:')}"),
        ask("GET /", Authorization=f"AWS4-HMAC-SHA256 Credential={WEAK}/2027/s3, SignedHeaders=host, Signature=ab"),
    ],
    ids=lambda event: event.text()[-50:],
)
def test_a_secret_by_name_leaves_and_comes_back(event):
    keeper = vault()
    redacted = keeper.redact(event)
    assert WEAK not in redacted.text() and b64(f"ann:{WEAK}") not in redacted.text() and tags_in(redacted.text())
    assert keeper.fill(redacted) == event


@pytest.mark.parametrize(
    "secret",
    [JWT, "ghp_" + "aB3" * 12, "AKIA" + "A1" * 8, "-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----"],
)
def test_a_format_makes_a_secret_even_in_a_clients_body(secret):
    assert TAG.sub("", vault().redact(post({"note": f"a {secret} b"})).body) == '{"note": "a  b"}'


@pytest.mark.parametrize(
    "event",
    [
        post({"max_tokens": 40, "token_type": "bearer", "next_page_token": "abc", "shipping": "fast", "author": "ann"}),
        post({"password": None, "token": "", "secret": "****", "api_key": True}),
        post({"properties": {"password": {"type": "string", "description": "Your password"}}}),
        post({"query": "mutation L($password: String!) { login(password: $password) { token } }"}),
        post({"upload": TOKEN}),
        say(
            {
                "id": "1f0c7a52-8d3e-4b61-9a47-c25e80d1b936",
                "o": "65a1f0c2d4e7b8093a5c6d1e",
                "u": "01J8ZK3V9Q4T6R2N5M7X1C0B8D",
            }
        ),
        say({"type": "InvalidParameterValueException", "path": "/v1/buckets/aK3x9Zq1/collections/7Tmp2Wd4/records"}),
        say(ETag=f'"{"ab12" * 10}"', Set_Cookie="lang=en; Path=/"),
        ask("POST /oauth/token/refresh"),
    ],
)
def test_what_only_resembles_a_secret_stays(event):
    assert vault().redact(event) == event


def test_a_short_cookie_is_secret_once_it_was_set_http_only():
    keeper = vault()
    # A tag's id is random hex, so these values have letters that it cannot spell by chance.
    assert "x=qrt" in keeper.redact(ask("GET /", Cookie="x=qrt")).text()
    assert "qrs" not in keeper.redact(say(Set_Cookie="x=qrs; HttpOnly")).text()
    assert "qrt" not in keeper.redact(ask("GET /", Cookie="x=qrt")).text()


def test_a_secret_is_found_before_the_place_that_names_it_and_in_later_events_in_any_encoding():
    keeper, secret = vault(), 'plum/Tree+41 &"é'
    assert "plum" not in keeper.redact(post({"note": f"it is {secret}!", "password": secret})).text()
    spelled = [quote(secret), quote_plus(secret), html.escape(secret), json.dumps(secret), quote(quote(secret))]
    for form in [*spelled, *(b64("x" * shift + secret) for shift in range(3))]:
        event = post(f"see {form} here", "text/plain")
        rest = TAG.sub("", keeper.redact(event).body).replace('"', "")
        assert rest in ("see  here", "see REDACTED:base64(x) here", "see REDACTED:base64(xx) here"), form
        assert keeper.fill(keeper.redact(event)) == event


def test_a_long_piece_keeps_the_identity_of_its_secret():
    keeper = vault()
    whole = tags_in(keeper.redact(say({"token": TOKEN})).body)[0]
    for start in range(len(TOKEN) - 17):
        (tag,) = tags_in(keeper.redact(post({"preview": f"{'.' * start}{TOKEN[start : start + 17]}..."})).body)
        assert (tag.id, tag.piece) == (whole.id, (start, start + 17))


def test_only_an_opaque_value_outside_a_password_has_a_digest_that_can_be_checked():
    def ids(body):
        return {tags_in(vault().redact(say(body)).body)[0].id for _ in range(2)}

    assert [len(ids(body)) for body in ({"token": TOKEN}, {"password": TOKEN}, {"token": WEAK})] == [1, 2, 2]


def test_the_length_of_a_secret_is_not_stored():
    assert vault().redact(ask("POST /", {"password": WEAK}, Content_Length="26")).header("content-length") == ""


def test_traffic_that_looks_like_a_tag_is_not_filled():
    keeper, event = vault(admin=WEAK), post({"a": "<REDACTED:admin:short>", "b": "REDACTED:!"})
    assert keeper.fill(keeper.redact(event)) == event and not tags_in(keeper.redact(event).body)


def test_a_number_stays_a_number_and_the_json_stays_valid():
    keeper, event = vault(), post({"pin": 4711, "inner": json.dumps({"pin": 815})})
    redacted = keeper.redact(event)
    assert "REDACTED" in json.loads(json.loads(redacted.body)["inner"])["pin"] and keeper.fill(redacted) == event
    assert isinstance(json.loads(vault().fill(redacted).body)["pin"], int)


def test_a_mirrored_header_is_opened():
    keeper = vault(key="pässword-77")
    event = ask("POST /", Mcp_Param_Note=f"=?base64?{b64('é pässword-77')}?=")
    assert "<REDACTED:key:" in keeper.redact(event).text() and keeper.fill(keeper.redact(event)) == event


def test_a_value_that_proves_secret_later_can_be_cleaned_from_what_was_written():
    keeper, value = vault(), "1f0c7a52-8d3e-4b61-9a47-c25e80d1b936"
    written = keeper.redact(say({"key": value, "token": TOKEN}))
    assert not keeper.holds_secret(json.dumps(written.body))
    keeper.redact(ask("GET /", Authorization=f"Bearer {value}"))
    assert keeper.holds_secret(json.dumps(written.body))
    again = keeper.redact_again(written)
    assert value not in again.body and tags_in(written.body)[0] in tags_in(again.body)


@pytest.mark.parametrize("form", ["{}", "/sessions/{}/open"])
def test_at_replay_a_value_is_secret_where_the_capture_has_a_tag(form):
    live = "d47a1e09-3b6c-4f25-8e90-51c7b2a6f3d8"
    like = say({"key": form.format("<REDACTED:k1:uuid:json>")})
    assert live not in vault().redact(say({"key": form.format(live)}), like).body


def test_at_replay_a_phrase_is_hidden_where_an_older_capture_hid_one():
    like = say({"help": "Call it as `<REDACTED:k1:long:words_34:json>` for each item"})
    live = vault().redact(say({"help": "Call it as `function(value [, key [, object]])` for each item"}), like)
    assert re.fullmatch(r"Call it as `<REDACTED:\w+:long:words_\S+>` for each item", live.document.tree["help"])


def test_a_tag_in_one_item_does_not_hide_the_plain_items_beside_it():
    assert compared([{"v": JWT}, {"v": "plain"}], [{"v": JWT}, {"v": "other"}]).result.verdict == "diverged"


def test_personal_data_gets_stand_ins_of_its_format(tmp_path):
    (tmp_path / "r.yaml").write_text("include: [personal]\n")
    rules = Redaction.from_lines(load_redaction([tmp_path / "r.yaml"]).lines)
    redacted = Vault(rules, {}).redact(
        post({"a": "ann@shop.test", "b": "+44 20 7946 0958", "c": "4539 1488 0343 6467", "d": "4242424242424241"})
    )
    assert [tag.shape for tag in tags_in(redacted.body)] == ["email", "phone", "card"]
    assert [tag.shape for tag in tags_in(Vault(rules, {}).redact(Vault(rules, {}).fill(redacted)).body)] == [
        "email",
        "phone",
        "card",
    ]


def test_past_the_limit_old_secrets_are_forgotten_and_counted_but_supplied_ones_stay(monkeypatch):
    monkeypatch.setattr(store, "MAX_SECRETS", 10)
    keeper = vault(admin=WEAK)
    for number in range(30):
        keeper.redact(say({"token": f"token-{number:04}"}))
    assert keeper.forgotten and WEAK not in keeper.redact(say({"note": WEAK})).body


def test_an_unset_variable_supplies_nothing():
    assert supplied_secrets({"SAMEWIRE_SECRET_A": "", "SAMEWIRE_SECRET_B": "x\r\n", "HOME": "/"}) == {"b": "x"}


def test_nearly_every_random_token_is_opaque():
    rng = random.Random(3)
    for alphabet in (string.ascii_letters + string.digits + "-_", string.ascii_lowercase + string.digits):
        assert sum(not is_opaque("".join(rng.choices(alphabet, k=32))) for _ in range(2000)) <= 10


WRAPPERS = [
    lambda name, value: json.dumps({"n": 1, name: value}),
    lambda name, value: json.dumps([{name: value}], ensure_ascii=False, indent=1),
    lambda name, value: f"a=1&{name}={quote_plus(value)}",
    lambda name, value: f"https://a.test/p?{name}={quote(value, safe='')}",
    lambda name, value: f"<r><{name}>{html.escape(value, quote=False)}</{name}></r>",
    lambda name, value: f'<form><input name="{name}" value="{html.escape(value)}"></form>',
    lambda name, value: (
        f'--{(cut := len(value))}\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n--{cut}--'
    ),
]


def test_in_any_nesting_a_secret_is_never_written_and_filling_gives_back_the_bytes():
    rng = random.Random(4)
    for _ in range(600):
        core = "".join(rng.choices(string.ascii_letters + string.digits, k=8))
        secret = "".join(["Z", *rng.choices("&<>\"'/\\+=% é☃a1", k=rng.randrange(6)), core])
        body = rng.choice(WRAPPERS)("password", secret)
        for _ in range(rng.randrange(4)):
            body = rng.choice(WRAPPERS)("data", body)
        keeper, event = vault(), Request(1, 0, "peer", method="POST", target="/", body=body)
        redacted = keeper.redact(event)
        assert core not in redacted.body, body
        assert keeper.fill(redacted).body == body, redacted.body


def test_a_list_that_mixes_secret_and_plain_ids_keeps_them_apart_at_replay():
    ids = [str(uuid.uuid5(uuid.NAMESPACE_OID, name)) for name in "abc"]
    like = say([ids[0], "<REDACTED:k1:uuid:json>"])
    assert [value in vault().redact(say(ids[1:]), like).body for value in ids[1:]] == [True, False]


def test_an_opaque_upload_stays_as_it_was_sent_when_a_later_answer_echoes_it():
    keeper = vault()
    upload = keeper.redact(post({"file": TOKEN}))
    assert TOKEN not in keeper.redact(say({"file": TOKEN})).body
    assert keeper.redact_again(upload).body == upload.body


def test_a_secret_is_found_in_an_item_of_a_long_list_that_looked_harmless():
    items = [{"n": number, "note": WEAK * (number == 150)} for number in range(200)]
    keeper, event = vault(), say({"items": items, "password": WEAK})
    redacted = keeper.redact(event)
    assert len(tags_in(redacted.body)) == 2 and keeper.fill(redacted) == event
