"""`--keep-host`, and the warnings that name it."""

import pytest

from samewire.events import Request, Response
from samewire.recorder.proxy.listener import StepListener
from support import HOST, Server, answer, send

SIGNED = "AWS4-HMAC-SHA256 Credential=a/b, SignedHeaders=content-type;host;x-amz-date, Signature=00"


@pytest.mark.parametrize(("keep", "addon"), [(False, False), (True, False), (True, True)])
def test_each_warning_comes_once_and_keep_host_removes_its_cause(project, keep, addon):
    flags = (["--set", "record_keep_host=true"] if addon else ["--keep-host"]) if keep else []
    with Server(lambda got: answer("", 302, {"Location": f"http://{got.headers['Host']}/next"})) as server:
        with project.recording(server.url, *flags, addon=addon) as recording:
            own = f"http://{HOST}:{recording.port}"
            replies = [send(recording.port, headers={"Origin": own, "Authorization": SIGNED}) for _ in range(2)]
    assert replies[0].headers["Location"] == f"{own if keep else server.url}/next"
    warnings = [line for line in recording.log.read_text().splitlines() if "--keep-host" in line]
    causes = [cause for line in warnings for cause in ("Origin", "signature", "redirects") if cause in line]
    assert causes == ([] if keep else ["Origin", "signature", "redirects"])


@pytest.mark.parametrize(
    ("target", "headers", "warned"),
    [
        ("/", {"Origin": "https://shop.test", "Sec-Fetch-Site": "same-origin"}, True),
        ("/", {"Origin": "https://other.test", "Sec-Fetch-Site": "cross-site"}, False),
        ("/", {"Origin": "null"}, False),
        ("/a.txt", {"Destination": "http://proxy.test:8080/b.txt"}, True),
        ("/a.txt", {"Destination": "http://app:8000/b.txt"}, False),
        ("/a.txt", {"Destination": "/b.txt"}, False),
        ("/", {"Origin": "http://[:8080"}, False),
        ("/a?X-Amz-SignedHeaders=content-type%3Bhost&X-Amz-Signature=00", {}, True),
        ("/a?X-Amz-SignedHeaders=hostname", {}, False),
        ("/", {"Signature": 'keyId="a",headers="(request-target) host date"'}, True),
        ("/", {"Signature": 'keyId="a",headers="(request-target) date"'}, False),
        ("/", {"Signature-Input": 'sig=("@method" "@authority");created=1'}, True),
    ],
)
def test_which_requests_are_warned_of(target, headers, warned):
    request = Request(1, 0, "peer", (("Host", "app:8000"), *headers.items()), target=target)
    StepListener((log := []).append, "app:8000", "--keep-host").watch(request, 8080)
    assert bool(log) == warned


@pytest.mark.parametrize(
    ("body", "warned"),
    [
        ('{"next": "http:\\/\\/app\\/orders"}', True),
        ('<a href="//app">', True),
        ("See http://app.", True),
        ("http://app:8080/ http://app.example/ http://apple/ the app", False),
        ('<script src="/app.js"></script><a href="/app/home">', False),
    ],
)
def test_which_answers_lead_round_the_recorder(body, warned):
    StepListener((log := []).append, "app", "--keep-host").watch(Response(1, 0, "daemon", body=body), 8080)
    assert bool(log) == warned
