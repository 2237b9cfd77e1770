"""Conditions on which a secret's safety rests, and which no everyday example would miss if they were wrong."""

import base64
import hmac
import json
from urllib.parse import quote

import pytest

from samewire.model.tags import TAG, tags_in
from samewire.rules import Redaction
from samewire.vault import Vault
from support.paper import REDACTION, ask, say

WEAK, TOKEN = "Quince7781", "Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu0oTi4"


def vault(**supplied):
    return Vault(REDACTION, supplied)


def test_secrets_in_several_parts_of_one_event_all_go():
    event = ask("POST /a/long/way/down/the/path?pin=Aster7730y", {"pin": WEAK}, X_Token="Tulip9041x")
    assert len(tags_in(vault().redact(event).text())) == 3


def test_a_clients_password_may_be_a_sentence_and_a_servers_may_hold_a_common_word():
    assert "horse" not in vault().redact(ask("POST /", 'log in with password="My horse is blue."')).body
    assert WEAK not in vault().redact(say({"token": f"invalid-{WEAK}"})).body


def test_an_opaque_value_is_found_in_a_header_of_any_name():
    assert TOKEN not in vault().redact(say(X_Thing=TOKEN)).text()


@pytest.mark.parametrize("joint", "/+")
def test_an_opaque_value_is_found_among_words_and_the_words_stay(joint):
    words = joint.join(["international", "reservations", "confirmation", "statements"] * 2) + "_of" + joint
    assert TAG.sub("", vault().redact(say(f"see {words}{TOKEN}")).body) == f"see {words}"


@pytest.mark.parametrize("secret", ["not_the_word", "horsebatterystaple", TOKEN * 8])
def test_an_echo_is_found_of_joined_words_a_long_word_and_a_long_secret(secret):
    assert TAG.sub("", vault(key=secret).redact(ask("POST /", f"see {secret}.")).body) == "see ."


def test_a_long_secret_of_plain_words_is_found_whole():
    secret = "correct horse battery staple " * 8 + "end"
    assert "horse" not in vault(key=secret).redact(ask("POST /", f"see {secret}.")).body


def test_a_short_secret_spoils_no_other_text():
    answer = say("see xab12cd3 and ab12cd34 at 47110")
    assert vault(key="ab12cd3", pin="47110").redact(answer) == answer


def test_a_line_is_known_to_hold_a_secret_under_its_escapes():
    assert vault(key='plum"Tree 41').holds_secret(json.dumps(json.dumps(quote('plum"Tree 41'))))


def test_a_name_in_another_script_can_be_secret():
    keeper = Vault(Redaction.from_lines(["пароль: secret"]), {})
    assert WEAK not in keeper.redact(ask("POST /", f'{{"Пароль": "{WEAK}"}}')).body


def test_redacting_again_changes_no_tag():
    keeper = vault()
    once = keeper.redact(say({"token": WEAK, "note": f"{TOKEN} password={WEAK}"}))
    assert keeper.redact_again(once) == once
    assert vault(key=tags_in(once.body)[1].id).redact_again(once) == once


def test_an_escaped_cookie_is_the_same_secret_as_its_value():
    redacted = vault(key="plum/Tree+41").redact(ask("GET /", Cookie="sid=plum%2FTree%2B41"))
    assert [tag.id for tag in tags_in(redacted.text())] == ["key"]


def test_a_signed_scheme_keeps_its_scope():
    value = "AWS4-HMAC-SHA256 Credential={}/2027/s3, SignedHeaders=host, Signature={}"
    redacted = vault().redact(ask("GET /", Authorization=value.format(WEAK, "ab12")))
    assert TAG.sub("{}", redacted.header("authorization")) == value


def test_a_signature_of_the_body_is_made_again_with_the_key_of_the_replay():
    def signed(key):
        digest = base64.b64encode(hmac.digest(key.encode(), b"paid", "sha256")).decode()
        return ask("POST /", "paid", X_Signature=f"sha256={digest}")

    assert vault(hook="Aster7730y").fill(vault(hook=WEAK).redact(signed(WEAK))) == signed("Aster7730y")


def test_base64_with_slashes_is_one_value_and_no_path():
    assert TAG.fullmatch(vault().redact(say("Vq3Zr8Lm1X/cB7nKt5WdJ9y/Hs2GfP6aEu0o")).body)


@pytest.mark.parametrize(
    "body", ['{"password": {"entered": "Tulip-41"}}', "user%5BplainPassword%5D%5Bentered%5D=Tulip-41&a=1"]
)
def test_a_password_in_a_field_below_its_name_is_hidden(body):
    assert "Tulip-41" not in vault().redact(ask("POST /join", body, Content_Type="text/plain")).body


def test_the_end_of_random_base64_is_no_name_of_a_secret():
    def stored(name):
        return vault().redact(say("", 401, X_Note=f'nonce="{name}", realm="depot"')).header("x-note")

    assert stored("hBsoezoDC+VMA3C5qtBq5pmg9Pw=").endswith('", realm="depot"')
    assert "Tulip" not in vault().redact(say('set TheDatabaseMasterUserPassword="Tulip-41"')).body
    assert "Tulip" not in vault().redact(say("hBsoezoDC+VMA3C5qtBq5pmg/pw=Tulip-41")).body


def test_a_script_that_was_searched_under_other_rules_is_searched_again():
    script = say(f'config.voucher = "{WEAK}";', Content_Type="text/javascript")
    assert WEAK in vault().redact(script).body
    assert WEAK not in Vault(Redaction.from_lines([*REDACTION.lines, "voucher: secret"]), {}).redact(script).body
