"""The daemon's address and the recorder's: what is translated, `--keep-host`, and the warnings that name it."""

import json
from urllib.parse import urlencode

import pytest

from samewire.capture import Reader
from samewire.events import Request, Response
from samewire.recorder.proxy.listener import StepListener
from support import HOST, Server, answer, send
from support.sockets import chunk

SIGNED = "AWS4-HMAC-SHA256 Credential=a/b, SignedHeaders=content-type;host;x-amz-date, Signature=00"


@pytest.mark.parametrize(("keep", "addon"), [(False, False), (True, False), (True, True)])
def test_each_warning_comes_once_and_keep_host_removes_its_cause(project, keep, addon):
    flags = (["--set", "record_keep_host=true"] if addon else ["--keep-host"]) if keep else []
    with Server(lambda got: answer({"next": f"http://{got.headers['Host']}/next"})) as server:
        with project.recording(server.url, *flags, addon=addon) as recording:
            own = f"shop.test:{recording.port}"
            headers = {"Host": own, "Origin": f"http://{own}", "Authorization": SIGNED}
            replies = [send(recording.port, headers=headers) for _ in range(2)]
    assert replies[0].json() == {"next": f"http://{own}/next" if keep else f"{server.url}/next"}
    assert server.received[0].headers["Origin"] == f"http://{own}"  # the name may be a foreign site's
    warnings = [line for line in recording.log.read_text().splitlines() if "--keep-host" in line]
    causes = [cause for line in warnings for cause in ("Origin", "signature", "links") if cause in line]
    assert causes == ([] if keep else ["Origin", "signature", "links"])


def test_addresses_in_headers_are_translated_and_the_capture_holds_the_daemons_side(project):
    def respond(got):
        origin = f"http://{got.headers['Host']}"
        headers = {"Location": f"{origin}/next", "Link": f"<{origin}/2>; rel=next, <{origin}1/3>; rel=last"}
        return answer("", 303 if got.headers["Origin"] == origin else 403, headers)

    with Server(respond) as server, project.recording(server.url) as recording:
        own = f"http://{HOST}:{recording.port}"
        reply = send(recording.port, "MOVE /a", headers={"Origin": own, "Destination": f"{own}/b"})
        foreign = send(recording.port, "MOVE /a", headers={"Origin": "http://other.test"})
    assert (reply.status, foreign.status, server.received[0].headers["Destination"]) == (303, 403, f"{server.url}/b")
    assert reply.headers["Location"] == f"{own}/next"
    assert reply.headers["Link"] == f"<{own}/2>; rel=next, <{server.url}1/3>; rel=last"
    assert list(Reader(project.capture))[1].header("location") == f"{server.url}/next"
    assert "warning" not in recording.log.read_text()


def test_oauth_is_translated_only_for_a_daemon_that_names_itself(project):
    def metadata(got):
        body = json.dumps({"resource": f"{got.headers['X-Name']}/mcp", "authorization_servers": ["https://id.test"]})
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n"
        return head + chunk(body.encode()) + chunk(b"")

    with Server(metadata) as server, project.recording(server.url) as recording:
        own = f"http://{HOST}:{recording.port}"
        for name in (own, f"http://localhost:{server.port}"):
            reply = send(recording.port, "GET /.well-known/oauth-protected-resource", headers={"X-Name": name})
            assert reply.json() == {"resource": f"{own}/mcp", "authorization_servers": ["https://id.test"]}
            form = {"Content-Type": "application/x-www-form-urlencoded"}
            send(recording.port, "POST /token", urlencode({"resource": f"{own}/mcp"}), form)
            assert server.received[-1].body.decode() == urlencode({"resource": f"{name}/mcp"})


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
