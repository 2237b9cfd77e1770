"""MessagePack and CBOR are redacted, carried and compared as JSON, and are sent as bytes again."""

import base64
import json
import random
import re
from datetime import UTC, datetime
from decimal import Decimal

import cbor2
import msgpack
import pytest

from samewire.capture.migrate import Migration
from samewire.capture.records import Header
from samewire.events import Message
from samewire.events.contents import unpacked
from samewire.events.framing import wire_body
from samewire.model.errors import Unverified
from samewire.model.tags import tags_in
from samewire.model.text import to_bytes, to_text
from samewire.vault import Vault
from samewire.vault.looks import from_base64
from support.paper import RECORDED_AT, REDACTION, ask, compared, play, recorded, say

PASSWORD = "Damson-Wharf-6203"
both = pytest.mark.parametrize("pack", [msgpack.packb, cbor2.dumps], ids=["MessagePack", "CBOR"])


def post(data, kind="application/octet-stream"):
    return ask("POST /carts", to_text(data), Content_Type=kind)


def answer(data, kind="application/octet-stream"):
    return say(to_text(data), Content_Type=kind)


def message(data, sender="peer"):
    return Message(1, 0, sender, body=to_text(data), binary=True)


@both
def test_ids_and_tokens_are_carried_and_secrets_are_hidden(pack):
    old = {"cartId": "u9zREAdUC7oVAl", "token": "ApkzlMh9VsssEcxy", "session": random.Random(1).randbytes(32)}
    new = {"cartId": "Hb72kQx9ZpLm3a", "token": "Zq81LmPw0xRt5Ybn", "session": random.Random(2).randbytes(32)}
    done = answer(pack({}))
    played = play(
        (post(pack({"password": PASSWORD})), answer(pack(old)), answer(pack(new))), (post(pack(old)), done, done)
    )
    assert not played.places and wire_body(played.sent[2]) == pack(new)
    assert wire_body(played.sent[1]) == pack({"password": json.loads(played.sent[1].body)["password"]})
    assert not [each for each in (PASSWORD, old["token"], new["token"], old["session"].hex()) if each in played.written]


@both
@pytest.mark.parametrize(
    "value",
    [{"password": b"sesame"}, {b"password": b"sesame"}, {1: [{"password": "sesame", 2.5: None}]}],
    ids=["bytes", "key of bytes", "other keys"],
)
def test_a_password_is_hidden_among_any_types(pack, value):
    for event in (post(pack(value)), message(pack(value))):
        (stored,) = recorded([event])
        assert stored.charset and "sesame" not in stored.body


def test_values_that_follow_their_lengths_get_new_lengths():
    first, second = msgpack.packb([1, {"password": PASSWORD}]), msgpack.packb([1, "x" * 200])
    data = bytes([len(first)]) + first + bytes([len(second) & 0x7F | 0x80, 1]) + second
    assert PASSWORD not in recorded([message(data)])[0].body
    event = unpacked(message(data))
    assert to_bytes(event.body, event.charset) == data
    assert to_bytes(event.body.replace(PASSWORD, ""), event.charset)[0] == len(first) - len(PASSWORD)


SCALARS = [
    None,
    True,
    1,
    1.0,
    1.5,
    "1",
    b"1",
    b"\xff",
    "ff",
    2**64 - 1,
    -(2**63),
    float("inf"),
    "#as hex",
    b"\xfe" * 70,
]
OWN = {
    msgpack.packb: [
        msgpack.Timestamp(5, 7),
        msgpack.Timestamp(2**40),
        msgpack.ExtType(5, b"1"),
        msgpack.ExtType(6, b"1"),
    ],
    cbor2.dumps: [2**90, Decimal("1.5"), datetime(2020, 1, 2, tzinfo=UTC), cbor2.CBORTag(1, 1), cbor2.undefined, {1}],
}


@both
def test_every_type_comes_back_byte_for_byte(pack):
    draw = random.Random(3)

    def value(depth):
        if not depth:
            return draw.choice(SCALARS + OWN[pack])
        items = [value(draw.randrange(depth)) for _ in range(draw.randrange(1, 4))]
        return items if draw.random() < 0.5 else {draw.choice([*SCALARS, (1, 2)]): item for item in items}

    for _ in range(300):
        data = pack(value(3))
        event = unpacked(message(data))
        assert event.charset and to_bytes(event.body, event.charset) == data


@pytest.mark.parametrize("pack", OWN, ids=["MessagePack", "CBOR"])
def test_a_change_of_type_is_a_difference(pack):
    answers = [answer(pack({"total": value})) for value in SCALARS[:9] + OWN[pack]]
    for index, old in enumerate(answers):
        assert all(compared(old, new).places for new in answers[:index])
    assert compared(answer(pack({1: 2})), answer(pack({"1": 2}))).places
    assert not compared(answer(pack({"a": 1, "b": 2})), answer(pack({"b": 2, "a": 1}))).places


def test_another_packing_of_the_same_values_is_a_difference():
    value = {"total": 1.5}
    forms = [msgpack.packb(value), msgpack.packb(value, use_single_float=True), cbor2.dumps(value)]
    answers = [*map(answer, forms), answer(json.dumps(value).encode())]
    assert all(compared(old, new).places for old in answers for new in answers if old is not new)


def test_a_timestamp_moves_with_the_clock():
    def at(seconds):
        return answer(msgpack.packb({"created": msgpack.Timestamp(int(RECORDED_AT + seconds), 5000)}))

    assert not compared(at(0), at(1000)).places
    assert compared(at(0), at(90_000)).places


def test_other_bytes_are_sent_as_they_were():
    draw = random.Random(4)
    for data in [
        b"\x91\xcc\x01",
        b"\xa1\xd8\x20\xa0\x01",
        b"\x82\xa1a\x01\xa1a\x02",
        *(draw.randbytes(draw.randint(1, 9)) for _ in range(3000)),
    ]:
        event = unpacked(message(data))
        assert to_bytes(event.body, event.charset) == data


@pytest.mark.parametrize(
    "opening",
    [b"\x91" * 150, b"\x91" * 5000, b"\x92\xdc\x10\x00" + b"\xc0" * 4096],
    ids=["deep", "deeper", "long"],
)
def test_a_bomb_is_compared_by_its_digest_and_is_not_stored(opening, monkeypatch):
    monkeypatch.setattr("samewire.model.packed._MOST_VALUES", 4096)
    old, new = (opening + msgpack.packb({"password": PASSWORD, "total": total}) for total in (1, 2))
    ours, theirs = unpacked(answer(old)), unpacked(answer(new))
    assert not ours.body and ours.digest != theirs.digest
    with pytest.raises(Unverified, match="100 levels"):
        recorded([post(old)])


def test_a_capture_that_holds_the_bytes_is_replayed_with_bytes_until_it_is_imported():
    live = answer(msgpack.packb({"password": PASSWORD}))
    old = Migration(Header(), 2).event(live)
    assert Vault(REDACTION, {}).for_replay_of(lambda: [old]).redact(live) == old and old.body == live.body
    again = Vault(REDACTION, {}).redact_again(old)
    assert not again.packed and PASSWORD not in again.body
    assert Vault(REDACTION, {}).for_replay_of(lambda: [again]).redact(live).charset == "msgpack"


def in_base64(data):
    return base64.b64encode(data).decode()


HOLDERS = {
    "multipart": lambda data: post(b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n%b\r\n--b--\r\n' % data),
    "base64": lambda data: ask("POST /send", {"data": in_base64(data)}),
    "marked base64": lambda data: ask("POST /send", f"2\x1eb{in_base64(data)}", Content_Type="text/plain"),
    "typed base64": lambda data: ask("POST /send", f"b4{in_base64(data)}", Content_Type="text/plain"),
    "bytes": lambda data: message(msgpack.packb({"inner": data})),
    "prefix": lambda data: message(b"\4" + data),
    "whole": post,
}


@both
@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("name", ["password", "pwd"])
def test_a_password_is_hidden_wherever_its_message_stands_and_that_is_sent_well_formed(pack, holder, name):
    def sent(data):
        (stored,) = recorded([HOLDERS[holder](data)])
        vault = Vault(REDACTION, {})
        event, tags = vault.fill(stored), tags_in(stored.body)
        return to_bytes(event.body, event.charset), [vault.value_of(tag) for tag in tags]

    def login(password):
        return pack({"user": "ann", "new": True, name: password, "total": 300})

    data, (stand_in,) = sent(login(PASSWORD))
    assert data == to_bytes(HOLDERS[holder](login(stand_in)).body)
    for damaged in (login(PASSWORD)[:-1], login(PASSWORD)[:-12], login(PASSWORD) + b"\xc1\xff"):
        data, stand_ins = sent(damaged)
        views = [from_base64(run[skip:]) for run in re.findall(r"(?a)[\w+/]+", to_text(data)) for skip in range(3)]
        assert stand_ins and not any(PASSWORD[:6] in view for view in [to_text(data), *views])
    harmless = pack({"user": "ann", "type": "password", "note": "Hello"})
    assert sent(harmless) == (to_bytes(HOLDERS[holder](harmless).body), [])


@both
def test_a_change_beside_a_token_behind_a_prefix_is_reported(pack):
    def given(token, total):
        return answer(b"\4" + pack({"token": token, "total": total}))

    assert not compared(given("ApkzlMh9VsssEcxy", 1), given("Zq81LmPw0xRt5Ybn", 1)).places
    assert compared(given("ApkzlMh9VsssEcxy", 1), given("Zq81LmPw0xRt5Ybn", 2)).places
