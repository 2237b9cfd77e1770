"""A fresh value may be another in each run, but it must keep its form. Each case passes through the real recorder."""

import base64
import gzip
import hashlib
import json
import uuid
from typing import NamedTuple

import pytest

from support import HOST, Server, answer, free_port, send

OLD, OLD2 = "Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu", "Mw5Kc9Xb3ZtQ7rLn1VdH8yGs4JpF2aTe"
NEW, NEW2 = "Hx6Tb2Nw9QkR4mZc8LvD1sYg7JpF3eAo", "Rz4Bn7Qc2XwK9tLm5VhD8sYg1JpG6aUi"
THIRD, FOURTH = OLD[::-1], NEW[::-1]
TRACE, OTHER_TRACE = "4bf92f3577b34da6a3ce929d0e0e4736", "0af7651916cd43dd8448eb211c80319c"
GZIP = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
ZIPPED = gzip.compress(json.dumps(list(range(500))).encode(), mtime=0)


class Case(NamedTuple):
    recorded: bytes
    sound: bytes
    broken: list[bytes]
    method: str = "POST"
    sent: tuple = ()


def member(name, recorded, sound, *broken):
    return Case(answer({name: recorded}), answer({name: sound}), [answer({name: each}) for each in broken])


def header(name, recorded, sound, *broken, sent=""):
    first, second, *rest = (answer({}, headers={name: each}) for each in (recorded, sound, *broken))
    return Case(first, second, rest, "GET", ((name, sent),) if sent else ())


def head(media_type, recorded, sound, *broken):
    def stating(length):
        stated = "" if length is None else f"Content-Length: {length}\r\n"
        return f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\n{stated}\r\n".encode()

    return Case(stating(recorded), stating(sound), list(map(stating, broken)), "HEAD")


def digested(zipped=False, of=None):
    """An answer with a fresh id, and the digest of what is sent, or else that `of` other bytes."""
    body = json.dumps({"id": str(uuid.uuid4())}).encode()
    body = gzip.compress(body) if zipped else body
    digest = base64.b64encode(hashlib.sha256(of or body).digest()).decode()
    headers = GZIP if zipped else {"Content-Type": "application/json"}
    return answer(body, headers=headers | {"Content-Digest": f"sha-256=:{digest}:"})


def part(data, start):
    return answer(data[start : start + 100], 206, GZIP | {"Content-Range": f"bytes {start}-{start + 99}/{len(ZIPPED)}"})


def accepting_gzip(recorded, sound, *broken):
    return Case(recorded, sound, list(broken), "GET", (("Accept-Encoding", "gzip"),))


CASES = {
    "carried": member("code", "KQZXWVBTPL", "HERMDTOZQA", "UNASSIGNED", "AAAAAAAAAA", "undefined", ""),
    "id": member("id", "k3x9zq1m7tb2wd4", "p8w2hd5r0cj6yn1", "notimplementeds", "000000000000000"),
    "prefixed-id": member("id", "cus_live_aK3x9Zq1Tm7p", "cus_live_Pm7vT2c8Lw4d", "cus_test_Pm7vT2c8Lw4d"),
    "joined-words": member("id", "aK3x9Zq1Tm7pW2vB5nYc", "Pm7vT2c8Lw4dQ9xZ3kRb", "InvitationNotCreated"),
    "prefixed-uuid": member("token", *(f"access-{stage}-{uuid.uuid4()}" for stage in ("live", "live", "sandbox"))),
    "uuid": member("id", str(uuid.uuid4()), str(uuid.uuid4()), "ffffffff-ffff-4fff-bfff-ffffffffffff"),
    "hex-token": member("token", TRACE[::-1], OTHER_TRACE[::-1], "0" * 32, "deadbeef" * 4, "9c1f7e3a5b2d" + "0" * 20),
    "token": member("token", THIRD, FOURTH, "A" * 32, "abcdefghijklmnopqrstuvwxyzabcdef"),
    "key": member("api_key", f"sk_live_{OLD}", f"sk_live_{NEW}", f"sk_test_{NEW}", f"pk_live_{NEW}", NEW),
    "own-request-id": header("X-Request-Id", "req-30518", "req-77120", "undefined", "null", "req-undefined", ""),
    "long-request-id": header(
        "X-Request-Id", str(uuid.uuid4()), str(uuid.uuid4()), "[object Object]", "0" * 32, "f" * 32
    ),
    "echoed-request-id": header("X-Request-Id", "checkout-41", "checkout-41", "req-77120", sent="checkout-41"),
    "trace": header(
        "traceparent",
        f"00-{TRACE}-53ce929d0e0e4736-01",
        f"00-{TRACE}-b7ad6b7169203331-01",
        f"00-{OTHER_TRACE}-b7ad6b7169203331-01",
        sent=f"00-{TRACE}-00f067aa0ba902b7-01",
    ),
    "limit": header(
        "RateLimit",
        "limit=100, remaining=99, reset=30",
        "limit=100, remaining=41, reset=7",
        "limit=10, remaining=9, reset=30",
        "limit=100, remaining=NaN, reset=30",
    ),
    "count": header("X-RateLimit-Remaining", "99", "0", "NaN", "-1", "undefined"),
    "large-count": header("X-RateLimit-Remaining", "999958", "999999"),
    "delay": header("X-RateLimit-Reset", "30", "1", "29876", "NaN", "1800000000"),
    "timing": header("Server-Timing", "db;dur=5.3", "db;dur=71", "db;dur=NaN"),
    "unasked-coding": Case(answer([1]), answer([1]), [answer(gzip.compress(b"[1]"), headers=GZIP)], "GET"),
    "asked-coding": accepting_gzip(answer([1]), answer(gzip.compress(b"[1]"), headers=GZIP)),
    "head-of-json": head("application/json", 412, 415, 0, 2, None),
    "head-of-a-file": head("image/png", 412, 412, 0, 415, None),
    "digest": Case(digested(), digested(), [digested(of=b"stale")]),
    "digest-of-gzip": accepting_gzip(digested(True), digested(True), digested(True, of=b"stale")),
    "first-part": accepting_gzip(part(ZIPPED, 0), part(ZIPPED, 0), part(ZIPPED[:50] + bytes(50), 0)),
    "later-part": accepting_gzip(part(ZIPPED, 100), part(ZIPPED, 100), part(ZIPPED[::-1], 100)),
}


@pytest.fixture(scope="module")
def capture(studio):
    with Server(*(case.recorded for case in CASES.values())) as server, studio.recording(server.url) as recording:
        for name, case in CASES.items():
            send(recording.port, f"{case.method} /{name}", headers=case.sent)
    return studio.capture


@pytest.mark.parametrize("number", range(5))
def test_each_broken_answer_diverges_and_no_sound_one_does(capture, replay, number):
    """Number 0 is the sound build. Each other has the broken answers of that number, where a case has so many."""
    broken = {name: case.broken[number - 1] for name, case in CASES.items() if 0 < number <= len(case.broken)}
    with Server(*(broken.get(name, case.sound) for name, case in CASES.items())) as server:
        result = replay(capture, server.url, rules="POST /carried:\n  $.code: carry\n")
    outcomes = {name: step.outcome for name, step in zip(CASES, result.steps, strict=True)}
    assert outcomes == {name: "divergent" if name in broken else "identical" for name in CASES}
    assert result.verdict == ("diverged" if number else "verified")


def test_a_tag_shows_the_prefix_of_a_key_and_nothing_of_the_rest(capture):
    text = capture.read_text()
    assert ":prefix_sk_live_" in text and OLD[:6] not in text and THIRD[:6] not in text


def test_a_rotation_must_give_another_key(project, replay):
    def build(first, second, third):
        return Server(answer({"token": f"hvs.{first}"}), answer({"token": f"hvs.{second}"}), answer({"token": third}))

    with build(OLD, OLD2, THIRD) as server, project.recording(server.url) as recording:
        token = send(recording.port, "POST /keys").json()["token"]
        send(recording.port, "POST /keys/rotate", headers={"Authorization": f"Bearer {token}"})
        send(recording.port, "POST /mine/renew", headers={"Authorization": f"Bearer {TRACE}Zq"})
    with build(NEW, NEW2, FOURTH) as server:
        assert replay(project.capture, server.url).verdict == "verified"

    def the_same(request):
        return answer({"token": request.headers["Authorization"].removeprefix("Bearer ")})

    with Server(answer({"token": f"hvs.{NEW}"}), the_same) as server:
        outcomes = [step.outcome for step in replay(project.capture, server.url).steps]
    assert outcomes == ["identical", "divergent", "divergent"]


def test_a_call_must_still_pass_on_the_clients_request_id(project, replay):
    port = free_port()

    def build(request_id):
        def respond(request):
            send(port, "POST /charges", headers={"X-Request-Id": request_id or request.headers["X-Request-Id"]})
            send(port, "POST /mails", headers={"X-Request-Id": str(uuid.uuid4())})
            return answer({})

        return Server(respond)

    with (
        Server(answer({})) as bank,
        build("") as server,
        project.recording(server.url, "--dependency", f"{HOST}:{port}={bank.url}") as recording,
    ):
        send(recording.port, "POST /pay", headers={"X-Request-Id": "checkout-41"})
    for request_id, verdict in (("", "verified"), ("req-77120", "diverged")):
        with build(request_id) as server:
            result = replay(project.capture, server.url, dependency=[f"{HOST}:{port}={bank.url}"], settle=0.3)
        assert result.verdict == verdict
