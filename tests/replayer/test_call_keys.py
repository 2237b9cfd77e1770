"""A value that the daemon makes for its own calls is bound like one in an answer."""

import uuid
from random import Random
from string import ascii_letters, digits

import pytest

from samewire.replayer.listeners import Call
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, recorded, replayed, say

DRAWS = [
    lambda random: str(uuid.UUID(bytes=random.randbytes(16), version=4)),
    lambda random: f"sdk-retry-{uuid.UUID(bytes=random.randbytes(16), version=4)}",
    lambda random: random.randbytes(16).hex(),
    lambda random: "".join(random.choices(ascii_letters + digits, k=16)),
]
PLACES = [
    lambda key, amount: ask("POST /charges", {"amount": amount}, Idempotency_Key=key),
    lambda key, amount: ask("POST /charges", {"amount": amount, "idempotencyKey": key}),
    lambda key, amount: ask("POST /charges", f"amount={amount}&MessageDeduplicationId={key}", Content_Type=FORM),
]
FORM = "application/x-www-form-urlencoded"


def verdict(old, new):
    old, new = ([each.replace(sender="daemon", origin="http://bank.test") for each in side] for side in (old, new))
    calls = [each.replace(exchange=n) for n, call in enumerate(old, 2) for each in (call, say().replace(sender="peer"))]
    events = [ask("POST /pay").replace(exchange=1), *calls, say().replace(exchange=1)]
    script = [lambda call=call: transport.calls.answer(Call(call.replace(time=RECORDED_AT))) for call in new]
    transport = FakeTransport(lambda _: [*script, say()], FakeClock(RECORDED_AT))
    return replayed(recorded([each.replace(time=RECORDED_AT) for each in events]), transport).result.verdict


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("charge", PLACES)
def test_a_retry_must_keep_its_key_and_another_call_must_not(draw, charge):
    def charges(seeds):
        return [charge(draw(Random(seed)), amount) for seed, amount in zip(seeds, (20, 20, 35), strict=True)]

    assert [verdict(charges("aab"), charges(seeds)) for seeds in ("xxy", "xyz", "xxx")] == [
        "verified",
        "diverged",
        "diverged",
    ]


def test_a_request_id_that_a_retry_kept_must_still_be_kept():
    def charges(seeds):
        return [ask("POST /charges", {}, Bank_Request_Id=DRAWS[0](Random(seed))) for seed in seeds]

    assert [verdict(charges("aa"), charges(seeds)) for seeds in ("xx", "xy")] == ["verified", "diverged"]


def test_what_an_sdk_says_of_its_timing_is_free_but_not_which_attempt_it_is():
    def call(milliseconds, attempt=1):
        timing = {"X_Bank_Client_Telemetry": f'{{"request_duration_ms": {milliseconds}}}'} if milliseconds else {}
        return [ask("GET /rates", Amz_Sdk_Request=f"ttl=2027011{milliseconds}T080000Z; attempt={attempt}", **timing)]

    assert [verdict(call(3), each) for each in (call(9), call(0), call(3, 2))] == ["verified", "verified", "diverged"]
