"""A value that a later request uses is carried from wherever the daemon gave it."""

import base64
import hashlib
import html
import json
import random
from urllib.parse import quote, urlencode
from uuid import UUID

import pytest

from samewire.events import End, Message
from samewire.model.randomness import has_other_prefix, prefix_of
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, compared, play, recorded, replayed, say

FORM = "application/x-www-form-urlencoded"
OLD, NEW, OTHER = "u9zREAdUC7oVAl", "Kq4mT8xWb2LnZc", "h3Vd6PyJ0sGfR5"


def talked(old, new):
    """Replays a WebSocket's lines, in which `>` begins a client's. Returns the result and what the client sent."""
    opened = say(status=101).replace(stream="websocket")
    messages = [Message(0, 0, "peer" if line[0] == ">" else "daemon", body=line[1:]) for line in old]
    events = [ask("GET /live", Upgrade="websocket"), opened, *messages, End(0, 0, "peer")]
    capture = recorded([each.replace(exchange=1, time=RECORDED_AT + n / 100) for n, each in enumerate(events)])
    turns = [[opened]]
    for line in new:
        if line[0] == ">":
            turns.append([])
        else:
            turns[-1] += [0.01, Message(0, 0, "daemon", body=line[1:])]
    transport = FakeTransport(lambda _: turns.pop(0), FakeClock(RECORDED_AT + 1000))
    return replayed(capture, transport), [each.body for each in transport.sent if isinstance(each, Message)]


def cart(sign, value, **more):
    return sign + json.dumps({"cartId": value, **more})


def test_an_id_is_carried_within_one_websocket():
    def talk(value, total=5):
        return [cart("<", value), cart(">", value), cart("<", value, total=total)]

    played, sent = talked(talk(OLD), talk(NEW))
    assert (played.places, sent) == ([], [cart("", NEW)])
    assert talked(talk(OLD), talk(NEW, total=6))[0].places == [("$.total", "changed")]


def test_a_websocket_may_name_its_session_anew_but_no_other_value():
    def greeting(name, value):
        return ["<0" + json.dumps({name: value})]

    assert not talked(greeting("sid", OLD), greeting("sid", NEW))[0].places
    assert talked(greeting("sid", OLD), greeting("sid", "undefined"))[0].places
    assert talked(greeting("coupon", OLD), greeting("coupon", NEW))[0].places


def test_an_id_that_the_client_of_a_websocket_chose_must_come_back():
    played, sent = talked(*([cart(">", OLD), cart("<", echo), cart(">", OLD)] for echo in (OLD, NEW)))
    assert (played.places, sent) == ([("$.cartId", "changed")], [cart("", OLD)] * 2)


def page(markup, **headers):
    return say(f"<!doctype html><html><body>{markup}</body></html>", Content_Type="text/html", **headers)


def encoded(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def drawn(seed, length):
    return encoded(random.Random(seed).randbytes(length))


def changed_steps(old, new):
    """Replays two lists of requests and answers. The candidate must get its own requests."""
    played = play(*((request, was, now) for (request, was), (_, now) in zip(old, new, strict=True)))
    assert [(each.target, each.body) for each in played.sent.values()] == [(each.target, each.body) for each, _ in new]
    steps = [number for number, outcome in enumerate(played.outcomes, 1) if outcome != "identical"]
    assert len(played.places) == len(steps)
    return steps


HOLDERS = [
    '<script>window.cart = "@"; window.total = 19;</script>',
    "<script>\nstart(19,'@');\nmore();\n</script>",
    r"<script>JSON.parse('{\u0022cart\u0022:\u0022@\u0022,\u0022total\u0022:19}')</script>",
    r'<script>push([1,"{\"cart\":\"@\",\"total\":19}\n"])</script>',
    "<script>//<![CDATA[\nvar c='@',t=19;\n//]]></script>",
    '<div data-cart="@" data-total="19"></div>',
    """<a hx-vals='{"cart":"@","total":19}'>Pay</a>""",
    """<a onclick="pay('@', 19); return false">Pay</a>""",
    "<!-- cart @ of 19 -->",
]
VALUES = [(OLD, NEW), ("9f3a07c1", "04be77d2"), (drawn(1, 11), drawn(2, 11)), (OLD + OTHER, NEW + OTHER[::-1])]


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(("old", "new"), VALUES)
def test_a_value_in_a_page_is_carried_and_a_change_beside_it_is_reported_once(holder, old, new):
    def site(value, total="19"):
        markup = holder.replace("19", total).replace("@", value)
        return [(ask("GET /cart"), page(markup)), (ask("POST /pay", {"cart": value}), say({}))]

    assert changed_steps(site(old), site(new)) == []
    assert changed_steps(site(old), site(new, "24")) == [1]
    assert len(compared(site(old)[0][1], site(new)[0][1]).places) == 1  # no request uses it


@pytest.mark.parametrize(("old", "new"), [("LH4402", "BA9917"), ("491511234567", "491709876543")])
@pytest.mark.parametrize(("holder", "is_same"), [("<p>Use {}</p>", False), ('<a href="/go/{}">Go</a>', True)])
def test_a_code_that_a_page_shows_must_be_equal_unless_it_is_in_a_link(old, new, holder, is_same):
    played = play((ask("GET /"), page(holder.format(old)), page(holder.format(new))), (ask(f"GET /go/{old}"), {}, {}))
    assert (not played.places) is is_same


def test_a_value_is_carried_out_of_a_script_that_has_gained_a_statement():
    def site(script, value):
        return [(ask("GET /"), page(f"<script>{script}</script>")), (ask(f"GET /carts/{value}"), say({}))]

    assert changed_steps(site(f"go('{OLD}')", OLD), site(f"track('{OTHER}');go('{NEW}')", NEW)) == [1]


@pytest.mark.parametrize("element", ["cart-@", "cart_@_row"])
def test_the_random_part_of_an_elements_id_is_carried(element):
    old, new = (
        [(ask("GET /"), page(f'<p id="{element.replace("@", x)}">')), (ask(f"GET /cart/{x}"), say({}))]
        for x in (OLD, NEW)
    )
    assert changed_steps(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (encoded("Order:aK3x9Zq"), encoded("Order:Pm7vT2c"), True),
        (encoded("Order:aK3x9Zq"), encoded("Offer:Pm7vT2c"), False),
        (encoded("Order:1007"), encoded("Order:2948"), False),
        (f"7:1tXyZa:{OLD}{OTHER}", f"7:1tXyZk:{OTHER}{NEW}", True),
        (f"7:1tXyZa:{OLD}{OTHER}", f"8:1tXyZk:{OTHER}{NEW}", False),
        (f"ann.reader.{OLD}{OTHER}", f"ann.rooter.{OTHER}{NEW}", False),
        (f"s:{OLD}.{OTHER}{NEW}/MtEkZHmw", f"s:{NEW}.{OLD}h3Vd6/+iKysY39ZSx/sQ2z", True),
        ("7--4bf92f3577b34da6", "7--a3ce929d0e0e4736", True),
        (f"v1/orders/{OLD}", f"v2/orders/{NEW}", False),
        (f"user_{OLD}", "user_undefined", False),
        ("gpt-4o-mini", "gpt-5x-nano", False),
    ],
)
def test_a_wrapped_or_signed_id_is_carried_if_only_its_random_parts_differ(old, new, is_same):
    played = play((ask("POST /o"), {"link": old}, {"link": new}), (ask(f"GET /u?v={quote(old, safe='')}"), {}, {}))
    assert (played.outcomes[0] == "identical") is is_same
    assert not is_same or played.sent[2].target == f"/u?v={quote(new, safe='')}"


@pytest.mark.parametrize(("text", "is_same"), [("{}", False), ("Use {} today.", False), ("go('{}')", True)])
def test_data_that_a_read_shows_must_be_equal_though_a_request_uses_it(text, is_same):
    played = play(
        (ask("GET /settings"), {"v": text.format(OLD)}, {"v": text.format(NEW)}), (ask(f"GET /{OLD}"), {}, {})
    )
    assert (not played.places) is is_same


def test_an_id_that_wraps_json_may_not_become_another_once_it_is_bound():
    old, new, other = (
        {"id": encoded(json.dumps(["orders", str(UUID(bytes=random.Random(n).randbytes(16)))]))} for n in range(3)
    )
    for shown, outcome in ((new, "identical"), (other, "divergent")):
        assert play((ask("POST /o"), old, new), (ask("POST /u", old), old, shown)).outcomes == ["identical", outcome]


def test_the_view_state_that_no_request_uses_is_bound_like_those_before_it():
    def site(seed, digest="x"):
        states = [drawn(f"{seed}{n}", 60) for n in range(4)]
        forms = [page(f'<input type="hidden" name="__VIEWSTATE" value="{each}">') for each in states]
        posts = [ask("POST /a", urlencode({"__VIEWSTATE": each}), Content_Type=FORM) for each in states]
        parts = [
            say(f"1|#||4|80|hiddenField|__VIEWSTATE|{each}|x|digest|{drawn(digest, 30)}|", Content_Type="text/plain")
            for each in states
        ]
        return [(ask("GET /a"), forms[0]), (posts[0], parts[1]), (posts[1], parts[2]), (ask("GET /b"), forms[3])]

    assert changed_steps(site("old"), site("new")) == []
    old, new = site("old"), site("new", digest="y")
    assert play(*((a, b, c) for (a, b), (_, c) in zip(old, new, strict=True))).outcomes.count("divergent") == 2


@pytest.mark.parametrize("as_sent", [json.dumps, dict])
def test_a_signed_state_goes_back_as_the_candidate_gave_it(as_sent):
    def site(component, second=None):
        states = [{"data": data, "memo": {"id": component}} for data in ({"n": 0}, second or {"n": 1}, {"n": 2})]
        states = [each | {"checksum": hashlib.sha256(json.dumps(each).encode()).hexdigest()} for each in states]
        first = page(f'<div data-state="{html.escape(json.dumps(states[0]))}"></div>')
        bodies = [{"snapshot": as_sent(each)} for each in states]
        return [(ask("GET /"), first), *((ask("POST /update", bodies[n]), say(bodies[n + 1])) for n in range(2))]

    assert changed_steps(site(OLD), site(NEW)) == []
    assert changed_steps(site(OLD), site(NEW, {"n": 7})) == [2]
    assert changed_steps(site(OLD), site(NEW, {"n": 1, "note": 'a "b"'})) == [2]


def test_the_checksum_of_a_file_must_be_equal_though_a_request_uses_it():
    old, new = ({"about": {"size": 1}, "checksum": hashlib.sha256(content).hexdigest()} for content in (b"a", b"b"))
    assert play((ask("GET /file"), old, new), (ask("POST /check", old), {}, {})).outcomes[0] == "divergent"


@pytest.mark.parametrize("length", [9, 16, 32])
def test_the_nonces_of_a_page_must_agree_with_each_other_and_with_its_policy(length):
    def secured(seed, style=None, policy=None):
        head = {"Content_Security_Policy": f"script-src 'nonce-{drawn(policy, length)}'"} if policy else {}
        nonces = (drawn(each, length).replace("+", "&#x2B;") for each in (seed, style or seed))
        return page('<script nonce="{}"></script><style nonce="{}"></style>'.format(*nonces), **head)

    assert not compared(secured(1), secured(2)).places
    assert not compared(secured(1, policy=1), secured(2, policy=2)).places
    assert compared(secured(1), secured(2, style=3)).places
    assert compared(secured(1, policy=1), secured(2, policy=3)).places


def test_a_nonce_in_a_pages_own_policy_is_one_secret_wherever_its_symbols_fall():
    def secured(nonce, script=None):
        policy = f"""<meta http-equiv="Content-Security-Policy" content="script-src 'nonce-{nonce}'">"""
        return page(f'{policy}<script nonce="{script or nonce}"></script>')

    old, new = f"{OLD}h3Vd6PyJ==", f"{NEW}0sGf+R5A=="
    assert not compared(secured(old), secured(new)).places
    assert compared(secured(old), secured(new, f"{OTHER}Kq4mT8xA==")).places


def test_a_capture_whose_tag_holds_the_end_of_an_escape_still_verifies():
    answer = page(rf"<script>go('\u0022{OLD}{OTHER}\u0022')</script>")
    whole = recorded([page(f"<script>go('u0022{OLD}{OTHER}')</script>")])[0].body
    tag = whole[whole.index("<REDACTED") : whole.index("')")]
    stored = answer.replace(body=answer.body.replace(f"u0022{OLD}{OTHER}", tag), exchange=1, time=RECORDED_AT)
    capture = [*recorded([ask("GET /").replace(exchange=1, time=RECORDED_AT)]), stored]
    played = replayed(capture, FakeTransport(lambda _: [answer], FakeClock(RECORDED_AT)))
    assert played.outcomes == ["identical"]


@pytest.mark.parametrize(
    ("old", "new", "is_other"),
    [
        ("sk_", "pk_", True),
        ("cus_", "sub_", True),
        ("qz_", "wx-", False),
        ("qz_", "wx_", False),
        ("qz_", "KWX_", False),
        ("qzk_", "WXB_", False),
    ],
)
def test_two_tokens_that_begin_like_words_by_chance_have_no_other_prefix(old, new, is_other):
    ours, theirs = (prefix_of((prefix + OLD + NEW)[:22]) for prefix in (old, new))
    assert has_other_prefix(ours, 22, theirs, 22) is is_other


@pytest.mark.parametrize(("length", "is_other"), [(27, False), (32, True)])
def test_a_short_prefix_beside_a_long_one_is_chance_only_at_the_same_length(length, is_other):
    assert has_other_prefix("eg_", 27, "FONSNVI_", length) is is_other


@pytest.mark.parametrize("change", [{}, {"role": "admin"}, {"total": 24}])
def test_a_document_in_base64_that_is_carried_whole_is_compared_inside(change):
    old = encoded(json.dumps({"nonce": OLD, "role": "reader", "total": 19}))
    new = encoded(json.dumps({"nonce": NEW, "role": "reader", "total": 19} | change))
    played = play((ask("POST /carts"), {"state": old}, {"state": new}), (ask("POST /pay", {"state": old}), {}, {}))
    assert [place for place, _ in played.places] == [f"$.state.{name}" for name in change]
    assert json.loads(played.sent[2].body) == {"state": new}
