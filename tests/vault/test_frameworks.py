"""The traffic of real frameworks and file formats, with made-up secrets."""

import base64
import json
import random

import pytest

from samewire.events.framing import read_body, wire_body
from samewire.model.tags import TAG, tags_in
from samewire.vault import Vault
from support.paper import REDACTION, ask, compared, say

WEAK = "Quince7781"
FORM, XML = "application/x-www-form-urlencoded", "text/xml"
NAMES = "oauth_verifier device_code auth_code verification_code psk secret_id security_answer mnemonic"


def post(body, kind="text/plain"):
    return ask("POST /", body, Content_Type=kind)


def vault():
    return Vault(REDACTION, {})


@pytest.mark.parametrize(
    "event",
    [
        *(post({name: WEAK}) for name in NAMES.split()),
        ask("GET /", X_Functions_Key=WEAK),
        post({"secretName": "db", "secretValue": WEAK}),
        post({"token": {"name": "ci", "value": WEAK}}),
        post({"name": "password", "key": "k1", "value": WEAK}),
        post({"credentials": [{"type": "password", "value": WEAK}]}),
        post({"fields": [{"type": "password", "value": WEAK}]}),
        post([{"op": "replace", "path": "/password", "value": WEAK}]),
        post({"password": f"<REDACTED:a:short>{WEAK}"}),
        post(f'{{"password": "{WEAK}\\u002B\\u00E9\\u0022\\\\"}}'),
        post(f"password={WEAK}%2b+!", FORM),
        ask("GET /", Cookie=f'a="b"{WEAK}'),
        say(f'<input type="password" name="passConfirm" value="{WEAK}">', Content_Type="text/html"),
        post({"apiKeyValue": WEAK}),
        post({"password": {"old": WEAK}}),
        post({"plainPassword": {"first": WEAK}}),
        post({"key": "db.password", "value": {"stringValue": WEAK}}),
        post({"name": "password", "values": [WEAK]}),
        post({"headers": [["Accept", "*/*"], ["X-Api-Key", WEAK]]}),
        post(f"h[0][name]=X-Api-Key&h[0][value]={WEAK}", FORM),
        post(f'<a><Password name="main">{WEAK}</Password></a>', XML),
        post(f'<a><Attribute Name="password"><AttributeValue>{WEAK}</AttributeValue></Attribute></a>', XML),
        post(f"<s><member><name>password</name><value><string>{WEAK}</string></value></member></s>", XML),
        post(f'<o:Security xmlns:o="u"><o:Password Type="#PasswordText">{WEAK}</o:Password></o:Security>', XML),
        post(f'user     = "ann"\npassword        = "{WEAK}"\n'),
        post(f'password = """{WEAK}"""'),
        post(f"password = '''\n{WEAK}\n'''"),
        post(f"password: |\n  a\n  {WEAK}\nuser: ann\n"),
        post(f"db:\n  password: >-\n    {WEAK}\n"),
        post(f"api_keys:\n  - a1\n  - {WEAK}\n"),
        post(f"password: ${WEAK}!\n"),
        post(f"password: a({WEAK})\n"),
        post(f"password: ({WEAK}\n"),
        post(f'config["password"] = "{WEAK}";'),
        post(f'{{"api_keys": ["{WEAK}"], "cut'),
        post(f"Server=db;User Id=sa;Password={WEAK};"),
        post(f"export DB_PASSWORD={WEAK}"),
        post({"command": f"mysql --user ann --password {WEAK} shop"}),
        post({"query": f'mutation {{ login(password: """{WEAK}""") }}'}),
        post(f"user,password,role\r\nann,{WEAK},admin\r\n", "text/csv"),
        post(f'"User";"API Key"\n"a;b";"x"\nbob;"a""{WEAK}"'),
        say(f'<html><!-- <input name="password" value="{WEAK}"> --></html>', Content_Type="text/html"),
        say(f"user\tpassword\nann\t{WEAK}\n", Content_Type="text/plain"),
        say(Set_Cookie=f"lang=en; Expires=Fri, 15 Jan 2027 08:00:00 GMT, sid={WEAK}; Path=/"),
        say(Location=f"/a;jsessionid={WEAK}?b=1"),
        say(Location=f"https://app.test/cb?code={WEAK}&state=a"),
        post(f"grant_type=authorization_code&code={WEAK}", FORM),
        ask("GET /", Authorization=f"Bearer {WEAK}=a"),
        post(f"\x00\x01\udcff password={WEAK} \x00", "application/octet-stream"),
    ],
    ids=lambda event: ascii(event.text()[-60:]),
)
def test_a_secret_leaves_and_comes_back(event):
    keeper = vault()
    redacted = keeper.redact(event)
    assert WEAK not in redacted.text() and tags_in(redacted.text())
    assert keeper.fill(redacted) == event


@pytest.mark.parametrize(
    "event",
    [
        post({"query": "mutation {\n  login {\n    token: accessToken\n  }\n}"}),
        post({"query": "{ me { token: accessToken } }"}),
        post("query Q { me { token: accessToken } }", "application/graphql"),
        post("password:\n  minLength: 8\nsecret:\nuser: ann\n"),
        post("password: ${DB_PASSWORD}\ntoken: $TOKEN\nsecret: {{ vault.a }}\napi_keys: []\n"),
        post({"credentials": "include", "note": "use --password to set it"}),
        post({"columns": ["password", "email"], "rows": [["token", "count", "rank"]]}),
        post("Reset your password, then log in\nThanks, Ann\n"),
        post("code=SUMMER2027&country=de", FORM),
        ask("GET /", Cookie="tz=Europe%2FBerlin"),
        say("input[type=password]:focus{color:red}", Content_Type="text/css"),
        say({"type": "token", "value": "Hello"}),
        say({"errors": {"password": ["can't be blank", "is too short (minimum is 6 characters)"], "token": "invalid"}}),
        say({"password": "Password must be at least 8 characters", "forgot_password": "Forgot password?"}),
        say({"password_strength": "weak", "password_expires_in": 90, "password_required": "yes"}),
    ],
    ids=lambda event: ascii(event.text()[-60:]),
)
def test_what_is_no_secret_stays(event):
    assert vault().redact(event) == event


def test_a_changed_validation_message_is_seen():
    old, new = ({"errors": {"password": [message]}} for message in ("can't be blank", "is too short"))
    assert compared(old, new).result.verdict == "diverged"


def test_a_pass_phrase_from_the_server_is_not_taken_for_a_message():
    assert "horse" not in vault().redact(say({"passphrase": "correct horse battery staple"})).body


def test_only_the_value_goes_from_yaml_csv_and_a_plist():
    plist = "<dict><key>password</key><string>{}</string><key>user</key><string>ann</string></dict>"
    for body in (plist, "password: |\n  {}\nuser: ann\n", "api_keys:\n  - {}\nuser: ann\n", 'a,password,b\n1,"{}",2\n'):
        assert TAG.sub("{}", vault().redact(post(body.format(WEAK))).body) == body


@pytest.mark.parametrize(
    ("codec", "mark", "label"),
    [
        ("utf-16-le", "\ufeff", ""),
        ("utf-16-be", "\ufeff", "utf-16"),
        ("utf-16-be", "\ufeff", "utf-8"),
        ("utf-16-le", "", ""),
        ("utf-16-be", "", "utf-16"),
        ("utf-32-le", "\ufeff", ""),
        ("latin-1", "", ""),
        ("latin-1", "", "iso-8859-1"),
        ("utf-8", "", "utf-16"),
        ("utf-8", "", "cp037"),
        ("utf-8", "", "idna"),
    ],
)
def test_a_secret_is_found_whatever_the_charset_and_its_label(codec, mark, label):
    data = f'{mark}{{"password": "{WEAK}", "é": 123}} '.encode(codec)
    data += b" " * (len(data) % 2)
    head, keeper = post("", f"application/json; charset={label}"), vault()
    redacted = keeper.redact(read_body(head, data)[0].into(head))
    assert tags_in(redacted.body) and WEAK.encode(codec) not in wire_body(redacted)
    assert wire_body(keeper.fill(redacted)) == data


def test_a_picture_in_base64_is_one_value_although_it_begins_like_a_path():
    for size in (3000, 3001):
        picture = base64.b64encode(b"\xff\xd8\xff" + random.Random(1).randbytes(size)).decode()
        assert TAG.fullmatch(json.loads(vault().redact(say({"picture": picture})).body)["picture"])


@pytest.mark.parametrize("unit", ["A", "a1", "token=a|"])
def test_a_long_repetitive_secret_is_found_again(unit):
    keeper, secret = vault(), unit * 3000
    event = post({"password": secret, "echo": f"{secret[:-1]} {secret}."})
    redacted = keeper.redact(event)
    assert secret not in redacted.body and keeper.fill(redacted) == event


@pytest.mark.parametrize("text", ["{} is yours", f"token={WEAK} opens session {{}} now"])
def test_at_replay_a_secret_is_found_at_the_start_of_a_text_and_beside_another(text):
    live = "d47a1e09-3b6c-4f25-8e90-51c7b2a6f3d8"
    like = vault().redact_again(say({"note": text.format("<REDACTED:k1:uuid:json>")}))
    assert live not in vault().redact(say({"note": text.format(live)}), like).body


@pytest.mark.parametrize(
    ("body", "is_readable"),
    [
        ('<html><a accesskey="e">Edit</a><script>link.accessKey = "x"</script>', True),
        ('<html><script>var SIG=" --- //[[ann@example.test|Ann Lee]] 2027/01/15 08:00//";</script>', True),
        ("<html><p>SIG: Storage</p>", True),
        (f'<html><s3-upload accesskey="{WEAK}">', False),
        (f'{{"accessKey": "{WEAK}"}}', False),
        (f'<html><script>var SIG="{WEAK}";</script>', False),
        ("<html><p>Open /file?sig=quince now</p>", False),
    ],
)
def test_a_keyboard_shortcut_and_a_signature_in_words_are_no_secrets(body, is_readable):
    assert (vault().redact(say(body, Content_Type="text/html")).body == body) == is_readable


@pytest.mark.parametrize(("value", "is_readable"), [("\udc8f\x1eq\udcc4T9", True), (WEAK, False)])
def test_bytes_of_an_upload_that_spell_a_secret_name_are_left_whole(value, is_readable):
    body = f"\udc89PNG\0\0\x03pw={value} \0"
    assert (vault().redact(post(body, "application/octet-stream")).body == body) == is_readable
