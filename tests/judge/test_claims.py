"""A secret is hidden, and still compared as far as it can be."""

import base64
import json
import random
import time
from urllib.parse import quote

import pytest

from support.paper import RECORDED_AT, ask, compared, play, say

THEN, NOW = int(RECORDED_AT), int(RECORDED_AT) + 1000
DAY = 86400


def encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def drawn(seed, size=32):
    return encoded(random.Random(seed).randbytes(size))


def jwt(now, life=900, header=None, **claims):
    parts = [
        {"alg": "HS256"} | (header or {}),
        {"sub": "ann", "role": "viewer", "iat": now, "exp": now + life} | claims,
    ]
    return ".".join([*(encoded(json.dumps(part).encode()) for part in parts), drawn(now)])


CARRIERS = {
    "$.token.role": lambda token: say({"token": token}),
    "$.text.role": lambda token: say({"text": f"Use {token} from now on."}),
    "claim role": lambda token: say({}, Set_Cookie=f"auth={token}; HttpOnly"),
}


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({"role": "admin"}, "$.token.role"),
        ({"sub": "bob"}, "$.token.sub"),
        ({"life": 365 * DAY}, "$.token.exp"),
        ({"header": {"alg": "none"}}, "$.token.alg"),
        ({"scope": "all"}, "$.token.scope"),
    ],
)
def test_a_changed_claim_is_a_difference_at_its_own_place(changes, place):
    played = compared({"token": jwt(THEN)}, {"token": jwt(NOW, **changes)})
    assert [each for each, _ in played.places] == [place]


@pytest.mark.parametrize(("place", "answer"), CARRIERS.items())
def test_claims_are_compared_wherever_the_token_stands_and_rules_reach_them(place, answer):
    old, new = answer(jwt(THEN)), answer(jwt(NOW, role="admin"))
    assert compared(old, answer(jwt(NOW))).result.verdict == "verified"
    assert compared(old, new).places == [(place, "changed")]
    for selector in (place, "role"):
        assert compared(old, new, f"{selector}: ignore").result.verdict == "verified"


def test_a_token_in_a_header_or_a_link_is_compared():
    for header, form in (("X_Token", "{}"), ("Location", "/back#id_token={}&state=1")):
        old, new = (say(**{header: form.format(token)}) for token in (jwt(THEN), jwt(NOW, sub="bob")))
        assert compared(old, new).places == [("claim sub", "changed")]


@pytest.mark.parametrize("seed", range(20))
def test_what_is_new_in_each_token_is_no_difference(seed):
    def token(now):
        fresh = {"jti": drawn(now + seed, 16)[: 21 + seed % 2], "at_hash": drawn(-now - seed, 16)}
        return {"id_token": jwt(now, header={"kid": drawn(now * 2)}, **fresh)}

    assert compared(token(THEN), token(NOW)).result.verdict == "verified"


def test_one_token_id_for_every_token_is_a_difference():
    steps = [
        (ask("POST /login"), {"token": jwt(THEN, jti=drawn(n, 12))}, {"token": jwt(NOW + n, jti=drawn(9, 12))})
        for n in range(2)
    ]
    assert play(*steps).places == [("$.token.jti", "changed")]


def test_a_field_of_the_header_is_not_taken_for_a_claim_of_its_name():
    old, new = jwt(THEN, header={"typ": "JWT"}, typ="Bearer"), jwt(NOW, header={"typ": "at+jwt"}, typ="Bearer")
    assert compared({"token": old}, {"token": new}).places == [("$.token['header.typ']", "changed")]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (drawn(1), drawn(2), "verified"),
        (drawn(1), "error: the signing key was not found at all", "diverged"),
        (drawn(1), drawn(2, 16), "diverged"),
        ("*" * 39 + "x7Kp", drawn(2), "diverged"),
        ("*" * 39 + "x7Kp", "*" * 39 + "Q2mw", "verified"),
        ("483920", "0", "diverged"),
        ("483920", "071556", "verified"),
        ("483920", "x7Kp2q", "diverged"),
        ("a3f09c1e77", "1029384756", "verified"),
    ],
)
def test_any_other_secret_keeps_its_class_and_a_rough_length(old, new, verdict):
    assert compared({"token": old}, {"token": new}).result.verdict == verdict


@pytest.mark.parametrize("name", ["price_per_token", "password_max_age_days", "time_to_first_token", "eos_token"])
def test_a_name_that_only_resembles_a_secret_is_compared(name):
    assert compared({name: 90}, {name: 30}).places == [(f"$.{name}", "changed")]


def stamp(now, form):
    return time.strftime(form, time.gmtime(now))


LINKS = [
    lambda now, life, right: (
        f"se={quote(stamp(now + life, '%Y-%m-%dT%H:%M:%SZ'))}&sp={right}&sig={quote(drawn(now) + '+/=', safe='')}"
    ),
    lambda now, life, right: f"Expires={now + life}&Method={right}&Signature={drawn(now)}&Key-Pair-Id=K1",
    lambda now, life, right: (
        f"X-Amz-Credential=AKIA{'A1' * 8}%2F{stamp(now, '%Y%m%d')}%2Feu%2Fs3%2Faws4_request&x-id={right}"
        f"&X-Amz-Date={stamp(now, '%Y%m%dT%H%M%SZ')}&X-Amz-Expires={life}&X-Amz-Signature={drawn(now)}"
    ),
]
PAGE = "<html><a href='{}'>Get it</a></html>"
LINK_CARRIERS = [
    lambda link: say({"url": link}),
    lambda link: say({"text": f"Get it from {link} today"}),
    lambda link: say(Location=link),
    lambda link: say(PAGE.format(link.replace("&", "&amp;")), Content_Type="text/html"),
]


@pytest.mark.parametrize("answer", LINK_CARRIERS)
@pytest.mark.parametrize("query", LINKS)
def test_a_signed_link_loses_its_signature_and_keeps_its_expiry_and_rights(query, answer):
    def replayed(life=3600, right="r"):
        old, new = query(THEN, 3600, "r"), query(THEN + 3 * DAY, life, right)
        return compared(*(answer(f"https://files.test/a.txt?{each}") for each in (old, new)), later=3 * DAY)

    unchanged = replayed()
    assert unchanged.result.verdict == "verified"
    assert drawn(THEN) not in unchanged.written and drawn(THEN + 3 * DAY) not in unchanged.written
    assert replayed(life=5 * 3600).result.verdict == replayed(right="rw").result.verdict == "diverged"
