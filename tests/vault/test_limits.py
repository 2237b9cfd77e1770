"""Stand-ins, assets, and how much the vault holds."""

import base64
import json
import random
import re
import string

import pytest

from samewire.model.shapes import reads_like_words
from samewire.model.tags import tags_in
from samewire.vault import Vault
from samewire.vault.store import index
from samewire.vault.store import secrets as store
from support.paper import REDACTION, ask, say

KEY = "k7Qp2mXw9ZrT4vLb"
BYTES = random.Random(1).randbytes(32)


def stand_in_for(name, value, key=None):
    redacted = Vault(REDACTION, {}, key).redact(ask("POST /", {name: value}))
    return json.loads(Vault(REDACTION, {}, key).fill(redacted).body)[name]


@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        (KEY + "a1B2", "[A-Za-z0-9]{20}"),
        ("0417", "[0-9]{4}"),
        (BYTES.hex()[:24], "[0-9a-f]{24}"),
        ("JBSWY3DPEHPK3PXP", "[A-Z2-7]{16}"),
        ("AKIA" + "A1" * 8, "[A-Z0-9]{20}"),
        (KEY + "-_" + KEY, "[A-Za-z0-9_-]{34}"),
        (base64.b64encode(BYTES).decode(), "[A-Za-z0-9]{42}A="),
    ],
)
def test_a_stand_in_has_the_alphabet_and_the_length_of_a_key(value, pattern):
    made = stand_in_for("access_key", value)
    assert made != value and re.fullmatch(pattern, made)


@pytest.mark.parametrize("least", [6, 8, 12, 16])
def test_a_passwords_length_is_rough_but_stays_on_its_side_of_a_policy(least):
    too_short, enough = (stand_in_for("password", ("aB3!" * 5)[:length]) for length in (least - 1, least))
    assert len(too_short) < least < len(enough)
    assert all(re.search(kind, enough) for kind in ("[a-z]", "[A-Z]", "[0-9]", r"\W"))


def test_vaults_send_the_same_stand_ins_only_if_they_share_a_key():
    assert (
        stand_in_for("token", KEY, b"one") == stand_in_for("token", KEY, b"one") != stand_in_for("token", KEY, b"two")
    )


def test_short_stand_ins_for_different_secrets_differ():
    recorder, replayer = Vault(REDACTION, {}), Vault(REDACTION, {}, b"key")
    sent = {replayer.fill(recorder.redact(ask("POST /", {"pin": str(pin)}))).body for pin in range(10, 40)}
    assert len(sent) == 30


SCRIPT = (
    "const a={token:e.accessToken,password:t.secretKey},b='sk-folding-cube-child-2';/* ann:pw@host:80 */"
    f"if(k.startsWith('-----BEGIN PRIVATE KEY-----'))load('{BYTES.hex()}');"
)


@pytest.mark.parametrize("kind", ["text/javascript", "application/javascript; charset=utf-8", "text/css", "image/png"])
@pytest.mark.parametrize("repeats", [1, 1000])
def test_an_asset_is_searched_for_known_secrets_and_token_formats_only(kind, repeats):
    keeper, clean = Vault(REDACTION, {"admin": "Tulip-9041x"}), say(SCRIPT * repeats, Content_Type=kind)
    assert keeper.redact(clean) == clean
    leaky = clean.replace(body=clean.body + f"a='Tulip-9041x',b='ghp_{KEY}{KEY}'")
    redacted = keeper.redact(leaky)
    assert len(tags_in(redacted.body)) == 2 and keeper.fill(redacted) == leaky


@pytest.mark.parametrize("body", ['{"token": "Tulip9041x"}', '/**/ done({"token": "Tulip9041x"});'])
def test_data_that_is_labelled_as_a_script_is_searched_by_name(body):
    assert "Tulip" not in Vault(REDACTION, {}).redact(say(body, Content_Type="text/javascript")).body


def test_long_tokens_do_not_fill_the_vault_before_their_number_does(monkeypatch):
    monkeypatch.setattr(store, "MAX_SECRETS", 300)
    monkeypatch.setattr(index, "_GRAMS_IN_A_GENERATION", 1000)
    rng, keeper = random.Random(2), Vault(REDACTION, {})
    tokens = ["eyJhbGciOiJIUzI1NiJ9.e30." + "".join(rng.choices(string.ascii_letters, k=700)) for _ in range(300)]
    tags = [tags_in(keeper.redact(say({"token": token})).body) for token in tokens]
    assert not keeper.forgotten
    assert tags_in(keeper.redact(ask("POST /", f"see {tokens[0]}.")).body)[0].id == tags[0][0].id


def test_the_index_finds_every_secret_and_every_long_piece_of_a_token_at_any_position():
    rng, known, values = random.Random(3), index.Index(), []
    for _ in range(700):
        alphabet = rng.choice((string.ascii_letters + string.digits, "0123456789abcdef", "aB3!$ é/xyZ-"))
        values.append("7" + "".join(rng.choices(alphabet, k=rng.randrange(8, 70))) + "Q")
        known.add(values[-1])
        value, before = rng.choice(values), "_" * rng.randrange(9)
        assert (len(before), len(before) + len(value), value, 0) in known.find(f"{before}{value}.")
        start = rng.randrange(max(len(value) - 17, 1))
        piece = value[start : start + 17]
        if value.isalnum() and len(value) > 17 and not reads_like_words(piece):
            assert (len(before), len(before) + 17, value, start) in known.find(f"{before}{piece}.")
