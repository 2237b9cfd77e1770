"""A daemon that calls a TLS dependency with httpx, through each form of --dependency."""

import json
import random
import select
import socket
import ssl
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

import samewire
import support
from samewire import advice
from samewire.replayer.listeners.certificates import Certificates
from support import HOST, Project, Server, free_port, listening, send, wait_for
from support.sockets import EVENT_STREAM, answer, chunk, scripted

STEPS = ["POST /pay", "POST /summary"]


def minted(prefix, draws=random.Random(1)):  # noqa: B008
    """An id that only its name makes one."""
    return f"{prefix}_{''.join(draws.choice('ABCDXYZ') + draws.choice('0123456789') for _ in range(6))}"


def bank(peer):
    for request in peer.requests():
        if request.startswith(b"POST /charges"):
            charge = json.loads(request.partition(b"\r\n\r\n")[2]) | {
                "id": str(uuid.uuid4()),
                "card_id": minted("card"),
            }
            peer.say(answer(json.dumps(charge).encode(), b"Content-Type: application/json"))
        else:
            peer.say(EVENT_STREAM + chunk(b"data: all\n\n") + chunk(b"data: paid\n\n") + chunk(b""))


class Setup(NamedTuple):
    project: Project
    form: str
    listener: int
    bank: str
    trust: ssl.SSLContext

    @property
    def dependency(self):
        return f"{HOST}:{self.listener}" + (f"={self.bank}" if self.form == "url" else "")


class Shop:
    def __init__(self, setup):
        self.setup, listener = setup, f"http://{HOST}:{setup.listener}"
        route = {"base_url": listener} if setup.form == "url" else {"base_url": setup.bank, "proxy": listener}
        self.client = httpx.Client(**route, verify=setup.trust, trust_env=False, timeout=30)

    def charge(self, order):
        return self.client.post("/charges", json={**order, "amount": 10}).json()

    def respond(self, request):
        if request.target == "/pay":
            order = {"order": str(uuid.uuid4()), "basket_id": minted("basket")}
            charge = self.charge(order)
            return support.answer({**charge, "amount": 10, "echoed": order.items() <= charge.items()})
        with self.client.stream("POST", "/summaries") as reply:
            lines = [line for line in reply.iter_lines() if line]
            return support.answer({"lines": lines, "streamed": "content-length" not in reply.headers})

    @contextmanager
    def running(self):
        with self.client, Server(self.respond) as server:
            yield server.url


@pytest.fixture(scope="module", params=["url", "proxy"])
def setup(request, tmp_path_factory, home, confdir):
    project, ca = Project(tmp_path_factory.mktemp("calls"), home), confdir / "mitmproxy-ca-cert.pem"
    with scripted(bank, Certificates(confdir).context(HOST), free_port()) as url:
        setup = Setup(project, request.param, free_port(), url, ssl.create_default_context(cafile=ca))
        with (
            Shop(setup).running() as shop,
            project.recording(shop, "--dependency", setup.dependency, "--ca", ca) as recording,
        ):
            wait_for(lambda: listening(setup.listener))
            assert [send(recording.port, line).status for line in STEPS] == [200, 200]
    return setup


@pytest.fixture
def judged(setup, replay, confdir):
    """Replays while the test listens on the bank's port, where no connection may arrive."""

    def judged(build, rules="", capture=setup.project.capture, **flags):
        flags = {"dependency": [setup.dependency], "settle": 0.3, "confdir": confdir, **flags}
        return replay(capture, build(setup).running(), rules, **flags)

    with socket.create_server((HOST, int(setup.bank.rpartition(":")[2]))) as watch:
        yield judged
        assert not select.select([watch], [], [], 0)[0], "the real dependency was contacted"


def test_the_same_calls_are_answered_from_the_capture_and_streams_stay_streams(judged):
    result = judged(Shop)
    assert (result.verdict, len(result.steps)) == ("verified", len(STEPS)), str(result)


class Twice(Shop):
    def charge(self, order):
        super().charge(order)
        return super().charge(order)


class Overcharges(Shop):
    def charge(self, order):
        return self.client.post("/charges", json={**order, "amount": 11}).json()


class Forgets(Shop):
    def charge(self, order):
        return {"id": str(uuid.uuid4()), "card_id": minted("card"), **order}


class OwnReceipt(Shop):
    def charge(self, order):
        return super().charge(order) | {"id": str(uuid.uuid4())}


class OwnCard(Shop):
    def charge(self, order):
        return super().charge(order) | {"card_id": minted("card")}


class Refunds(Shop):
    def charge(self, order):
        assert self.client.post("/refunds").status_code == 502
        return super().charge(order)


class Tunnels(Shop):
    def charge(self, order):
        with socket.create_connection((HOST, self.setup.listener), 30) as sock, suppress(OSError):
            sock.sendall(
                f"CONNECT {self.setup.bank.removeprefix('https://')} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()
            )
            if b" 200 " in sock.recv(999):
                sock.sendall(b"EHLO shop\r\n\r\n")
                sock.recv(999)
        return super().charge(order)


@pytest.mark.parametrize(
    ("build", "shown"),
    [
        (Twice, "POST /charges"),
        (Overcharges, "$.amount"),
        (Forgets, "POST /charges"),
        (OwnReceipt, "$.id"),
        (OwnCard, "$.card_id"),
        (Refunds, "POST /refunds"),
        (Tunnels, "CONNECT"),
    ],
)
def test_a_changed_call_diverges_at_its_step(judged, build, shown):
    result = judged(build)
    assert (result.verdict, result.alarms) == ("diverged", ["POST /pay"]), str(result)
    assert shown in str(result)


def test_a_rule_forgives_a_change_in_a_call(judged):
    result = judged(Overcharges, "call POST /charges:\n  amount: within 1")
    assert result.verdict == "verified", str(result)


def test_a_changed_call_can_be_accepted_and_its_trace_promoted(judged, setup, tmp_path):
    capture, trace, accepted, promoted = (
        setup.project.capture,
        judged(Overcharges).trace,
        tmp_path / "a",
        tmp_path / "p",
    )
    advice.accept(capture, Path(trace), [1], [], accepted)
    assert "call POST /charges" in accepted.read_text()
    advice.promote(capture, Path(trace), [accepted], promoted)
    assert judged(Overcharges, capture=promoted).verdict == "verified"
    assert judged(Shop, capture=promoted).alarms == ["POST /pay"]


def test_a_failure_of_ours_passes_no_call_on(judged, monkeypatch):
    monkeypatch.setattr("samewire.replayer.listeners.http1.response_bytes", None)
    assert judged(Forgets).verdict == "diverged"


def test_a_capture_with_calls_needs_a_listener(judged):
    with pytest.raises(samewire.Unverified, match="--dependency"):
        judged(Shop, dependency=[])


def test_a_call_that_the_daemon_gave_up_on_is_left_unanswered(project, replay):
    listener = free_port()

    def impatient(_):
        try:
            httpx.get(f"http://{HOST}:{listener}/slow", timeout=0.5, trust_env=False)
        except httpx.TransportError as error:
            return support.answer(type(error).__name__)

    with Server(60) as slow, Server(impatient) as shop:
        dependency = f"{HOST}:{listener}={slow.url}"
        with project.recording(shop.url, "--dependency", dependency) as recording:
            wait_for(lambda: listening(listener))
            assert send(recording.port).body == b"ReadTimeout"
        result = replay(project.capture, shop.url, dependency=[dependency], settle=0.1)
        assert (result.verdict, len(slow.received)) == ("verified", 1), str(result)
