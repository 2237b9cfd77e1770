"""HTTP Digest, with curl and httpx as the clients, and a server that checks all that a real one does."""

import base64
import hashlib
import os
import shutil
import uuid
from urllib.request import parse_http_list, parse_keqv_list

import httpx
import pytest

import samewire
from support import Project, Server, answer

PASSWORDS = {"ann": 'Damson, "Wharf" 6203', "bob": "Quince-Wharf-7781"}
NAMED = {"SAMEWIRE_SECRET_ANN": PASSWORDS["ann"]}  # Bob's is given only at replay
SCHEMES = {
    "md5": 'qop="auth", algorithm=MD5',
    "plain": "charset=UTF-8",
    "sha": 'qop="auth", algorithm=SHA-256',
    "sess": 'qop="auth", algorithm=SHA-256-sess',
    "body": 'qop="auth-int", algorithm=MD5',
}


class Depot:
    """Each challenge has a new nonce, and each count serves once. The path says which scheme guards it."""

    def __init__(self, *, any_password=False):
        self.any_password, self.nonces, self.proofs, self.order = any_password, {}, [], str(uuid.uuid4())
        self.opaque = os.urandom(16).hex()

    def __call__(self, request):
        sent = parse_keqv_list(parse_http_list(request.headers.get("Authorization", "")[7:]))
        self.proofs.append(sent.get("response", "none was sent"))
        count = int(sent.get("nc", "1"), 16)
        is_fresh = self.nonces.get(sent.get("nonce"), count) < count and sent["opaque"] == self.opaque
        if (
            is_fresh
            and sent["uri"] == request.target
            and (self.any_password or sent["response"] == proof(request, sent))
        ):
            self.nonces[sent["nonce"]] = count if "nc" in sent else 0
            info = {"Authentication-Info": f'rspauth="{os.urandom(16).hex()}", cnonce="{sent.get("cnonce")}", qop=auth'}
            return answer({"id": self.order}, headers=info)
        nonce = base64.b64encode(os.urandom(20)).decode()
        self.nonces[nonce] = 0
        asked = (
            f'Digest realm="depot", nonce="{nonce}", opaque="{self.opaque}", {SCHEMES[request.target.split("/")[1]]}'
        )
        return answer({}, 401, {"WWW-Authenticate": asked})


def proof(request, sent):
    def digest(*parts):
        return hashlib.new(
            "sha256" if "256" in sent.get("algorithm", "") else "md5", ":".join(parts).encode()
        ).hexdigest()

    secret = digest(sent["username"], "depot", PASSWORDS[sent["username"]])
    if sent.get("algorithm", "").endswith("-sess"):
        secret = digest(secret, sent["nonce"], sent["cnonce"])
    body = [digest(request.body.decode())] if sent.get("qop") == "auth-int" else []
    counted = [sent[name] for name in ("nc", "cnonce", "qop") if "qop" in sent]
    return digest(secret, sent["nonce"], *counted, digest(request.method, sent["uri"], *body))


@pytest.fixture(scope="module")
def capture(tmp_path_factory, home):
    project, depot = Project(tmp_path_factory.mktemp("digest"), home), Depot()
    with Server(depot) as server, project.recording(server.url, env=NAMED) as recording:
        url = f"http://127.0.0.1:{recording.port}"
        for scheme, user in (("md5", "bob"), ("sha", "ann"), ("sess", "ann")):
            with httpx.Client(auth=httpx.DigestAuth(user, PASSWORDS[user]), base_url=url, trust_env=False) as client:
                order = client.post(f"/{scheme}/orders", json={}).json()["id"]
                assert client.get(f"/{scheme}/orders/{order}?page=2").status_code == 200
        for scheme in SCHEMES if shutil.which("curl") else ():
            words = (
                "-sf",
                "--noproxy",
                "*",
                "--digest",
                "-u",
                f"ann:{PASSWORDS['ann']}",
                f"{url}/{scheme}/orders/{order}",
            )
            assert project.run("curl", *words).code == 0
        assert (
            httpx.get(f"{url}/md5/orders", auth=httpx.DigestAuth("ann", "a guess"), trust_env=False).status_code == 401
        )
    assert not any(each in project.capture.read_text() for each in [*depot.proofs, "Wharf"])
    return project.capture


@pytest.fixture(autouse=True)
def passwords(monkeypatch):
    for name, value in (NAMED | {"SAMEWIRE_SECRET_STEP_2_AUTHORIZATION": PASSWORDS["bob"]}).items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("any_password", [False, True])
def test_the_right_password_is_right_again_and_a_wrong_one_stays_wrong(capture, any_password):
    with Server(Depot(any_password=any_password)) as server:
        result = samewire.replay(capture, server.url, strict=False)
    failed = [step.number for step in result.steps if step.outcome != "identical"]
    assert failed == ([len(result.steps)] if any_password else []), result.report
    assert not any("Wharf" in str(request.headers) for request in server.received)


def test_a_baseline_keeps_the_password(capture):
    with Server(Depot()) as old, Server(Depot()) as new:
        assert samewire.compare(capture, old.url, new.url).old_runs.reproduced == 100
