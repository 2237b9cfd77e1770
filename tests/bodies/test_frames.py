"""JSON behind a prefix or between separators is redacted, carried and compared like any JSON."""

import json
import random

import pytest

from samewire.bodies.document import Document
from samewire.bodies.frames import FRAMED_JSON
from support.paper import ask, compared, play, recorded, say

PASSWORD = "Damson-Wharf-6203"
FRAMINGS = [
    '42["event",@]',
    '42/admin,7["event",@]',
    '451-["event",@]',
    '2\x1e42["event",@]\x1e42["other"]',
    '2:4096:42["event",@]1:3',
    '{"type":6}\x1e@\x1e',
    "@\x1e",
    "\x1e@\n",
    ")]}'\n@",
    ")]}',\r\n@\r\n",
    "while(1);@",
    "for (;;);@",
    "/**/ typeof cb === 'function' && cb(@);",
    '1:"$Sreact.fragment"\n2:I[47,["chunk.js"],""]\n3:null\n0:@\n',
    "CONNECT @\r\nPING\r\n",
    "MESSAGE\ndestination:/topic/carts\n\n@\0",
    "RECEIPT\nreceipt-id:1\n\n\0\nMESSAGE\r\ndestination:/topic/carts\r\n\r\n@\0\n",
]


def in_a_string(value):
    return "a" + json.dumps([f"MESSAGE\ndestination:/topic/carts\n\n{json.dumps(value)}\0"])


@pytest.fixture(params=[*FRAMINGS, None])
def framed(request):
    return (lambda value: request.param.replace("@", json.dumps(value))) if request.param else in_a_string


def test_ids_and_tokens_are_carried_and_secrets_are_hidden(framed):
    old = {"cartId": "u9zREAdUC7oVAl", "token": "ApkzlMh9VsssEcxy"}
    new = {"token": "Zq81LmPw0xRt5Ybn", "cartId": "Hb72kQx9ZpLm3a"}
    played = play(
        (ask("POST /join", framed({"password": PASSWORD})), framed(old), framed(new)),
        (ask("POST /add", framed(old)), framed({"total": 1}), framed({"total": 1})),
    )
    assert not played.places
    assert played.sent[2].body == framed({name: new[name] for name in old})
    assert not [secret for secret in (PASSWORD, old["token"], new["token"]) if secret in played.written]


def test_a_changed_value_is_reported_at_its_place_and_a_rule_can_name_it(framed):
    old, new = framed({"total": 1999}), framed({"total": 2499})
    ((place, _),) = compared(old, new).places
    assert place.endswith(".total")
    assert not compared(old, new, "total: ignore").places


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('42["a",{}]', '43["a",{}]'),
        ('42["a",{}]', '["a",{}]42'),
        (")]}'\n{}", "{}"),
        ("{}\x1e{}\x1e", "{}\x1e{}"),
        ("{}\x1e{}\x1e", "{}\x1e"),
        ("cb({});", "cb({})"),
        ('42["a",{"b":1', '42["a",{"b": 1'),
        ("MESSAGE\ndestination:/a\n\n{}\0", "MESSAGE\ndestination:/b\n\n{}\0"),
        ("MESSAGE\ndestination:/a\n\n{}\0", "ERROR\ndestination:/a\n\n{}\0"),
        ("MESSAGE\ndestination:/a\n\n{}\0", "MESSAGE\ndestination:/a\n\n{}"),
    ],
)
def test_the_frames_are_compared(old, new):
    assert compared(old, new).places


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("CONNECT\nlogin:ann\npasscode:open sesame\n\n\0", "sesame"),
        ("CONNECT\nAuthorization:Bearer Zq81LmPw0xRt\n\n\0", "Zq81LmPw0xRt"),
        ("password:Tulip[9041]", "9041"),
        ("PWD=Tulip[9041]", "9041"),
        ('0:{}\n1:"password=Tulip9041x"\n', "Tulip9041x"),
        ('42["a",{"password":"Tulip9041x"', "Tulip9041x"),
        ("42" + "[" * 5000 + '{"password":"Tulip9041x"}' + "]" * 5000, "Tulip9041x"),
    ],
    ids=lambda text: text[:30],
)
def test_secrets_in_and_beside_frames_are_hidden(text, secret):
    assert secret not in recorded([ask("POST /send", text, Content_Type="text/plain")])[0].body


@pytest.mark.parametrize(
    "text", ['for (;;);{"pin":482913}', "o\n" + in_a_string({"pin": 482913}), r'cb[0]("42[{\"pin\":482913}]");']
)
def test_guarded_json_under_the_type_of_a_script_is_redacted_as_json(text):
    answer = say(text, Content_Type="application/x-javascript")
    assert "482913" not in recorded([answer])[0].body


def test_the_fields_of_any_framed_text_cover_all_of_it():
    draw, framed = random.Random(1), 0
    for _ in range(3000):
        text = "".join(draw.choices(["42", "\x1e", "\n", "{}", '["a"]', "cb(", ")", ":", "[", "word "], k=5))
        if Document(text).format == "framed JSON":
            framed += 1
            assert "".join(text[field.start : field.end] for field in FRAMED_JSON.fields(text)) == text
    assert framed > 100


@pytest.mark.parametrize("spell", [str, lambda frame: json.dumps([frame])], ids=["alone", "in a string"])
def test_a_command_loses_a_length_that_a_stand_in_would_spoil(spell):
    def stored(name):
        body = json.dumps({name: PASSWORD})
        return recorded([ask("POST /send", spell(f"SEND\nid:1\ncontent-length:{len(body)}\nto:a\n\n{body}\0"))])[0].body

    assert stored("password").startswith(spell("SEND\nid:1\nto:a\n\n{").removesuffix('"]'))
    assert "content-length" in stored("note")


@pytest.mark.parametrize(("frame", "outcome"), [("40", "identical"), (")]}'\n", "divergent")])
def test_a_message_that_a_get_polls_for_may_give_a_new_id_and_guarded_data_may_not(frame, outcome):
    old, new = (frame + json.dumps({"sid": sid}) for sid in ("u9zREAdUC7oVAlh3Vd6P", "Kq4mT8xWb2LnZc0sGfR5"))
    assert play((ask("GET /poll"), say(old), say(new))).outcomes == [outcome]
