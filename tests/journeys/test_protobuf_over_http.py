"""Protobuf over HTTP/1.1, as plain bodies, gRPC-Web and Connect: through the recorder, and then replayed."""

import base64
import gzip
import json
import secrets
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from samewire.protocols.grpc.frames import frame
from samewire.protocols.protobuf import numbered
from support import Server, answer, send
from support.library import PASSWORD, descriptor_set, pb

TRAILERS = frame(b"grpc-status: 0\r\n", 0x80)
# For each Content-Type: how a request is framed, and how an answer is.
FORMS = {
    "application/proto": (bytes, bytes),
    "application/grpc-web+proto": (frame, lambda data: frame(data) + TRAILERS),
    "application/grpc-web-text": (
        lambda data: base64.b64encode(frame(data)),
        lambda data: base64.b64encode(frame(data)) + base64.b64encode(TRAILERS),
    ),
    "application/connect+proto": (frame, lambda data: frame(data) + frame(b"{}", 2)),
}


def build(copies=1, late=0):
    def serve(request):
        if request.method == "GET":  # no schema has this type: a fresh id, and a time in milliseconds
            fields = {"1": (1 << 62) + secrets.randbits(60), "2": int((time.time() + late) * 1000)}
            return answer(numbered.write(fields), headers={"Content-Type": "application/x-protobuf"})
        if request.target == "/use":
            return answer(status=204)
        media_type = request.headers["Content-Type"]
        if request.target.endswith("/Join"):
            message = pb.Card(access_token=secrets.token_urlsafe(32))
        else:
            assert request.body == FORMS[media_type][0](pb.Book(title="Emma").SerializeToString())
            message = pb.Loan(book=pb.Book(copies=copies))
        return answer(FORMS[media_type][1](message.SerializeToString()), headers={"Content-Type": media_type})

    return Server(serve)


@pytest.fixture(scope="module")
def capture(studio):
    (studio.folder / "library.binpb").write_bytes(descriptor_set())
    with build() as server, studio.recording(server.url, "--proto", "library.binpb") as recording:
        for media_type, (framed, _) in FORMS.items():
            for method, message in (("Join", pb.Member(password=PASSWORD)), ("Lend", pb.Book(title="Emma"))):
                body, headers = framed(message.SerializeToString()), {"Content-Type": media_type}
                assert send(recording.port, f"POST /api/lib.Library/{method}", body, headers).status == 200
        fresh_id = numbered.parse(send(recording.port, "GET /now").body)[0].data
        send(recording.port, "POST /use", numbered.write({"1": fresh_id}), {"Content-Type": "application/x-protobuf"})
    return studio.capture


def test_the_same_build_verifies_and_names_are_redacted(capture, replay):
    with build() as server:
        result = replay(capture, server.url)
    assert result.verdict == "verified" and PASSWORD not in result.written, result.report
    given = next(json.loads(line) for line in result.written.splitlines() if '{\\"1\\": ' in line)  # the trace is first
    assert numbered.parse(server.received[-1].body)[0].data == json.loads(given["body"])["1"]


def test_a_change_is_found_by_its_name_in_every_form(capture, replay):
    with build(copies=2, late=3600) as server:
        result = replay(capture, server.url)
    assert result.alarms == ["POST /api/lib.Library/Lend", *["grpc lib.Library/Lend"] * 3, "GET /now"]
    assert {each.place for each in result.differences} == {"$.book.copies", "$['2']"}


def test_an_imported_call_is_read_like_a_recorded_one(project, replay):
    from mitmproxy import http, io
    from mitmproxy.test import tflow

    with (project.folder / "flows").open("wb") as file:
        for media_type, (asked, answered) in FORMS.items():
            flow, headers = tflow.tflow(), {"Content-Type": media_type}
            body = asked(pb.Book(title="Emma").SerializeToString())
            flow.request = http.Request.make("POST", "http://shop.test/lib.Library/Lend", body, headers)
            flow.response = http.Response.make(200, answered(pb.Loan(book={"copies": 1}).SerializeToString()), headers)
            io.FlowWriter(file).add(flow)
    assert "by number" in project.samewire("import", "flows", "--out", project.capture).output
    with build() as server:
        assert replay(project.capture, server.url).verdict == "verified"
    with build(copies=2) as server:
        assert len(replay(project.capture, server.url).alarms) == len(FORMS)


def test_the_password_of_an_imported_login_is_hidden_in_a_body_and_in_a_query(project):
    from mitmproxy import http, io
    from mitmproxy.test import tflow

    url, headers = "http://shop.test/lib.Library/LogIn", {"Content-Type": "application/proto"}
    query = base64.urlsafe_b64encode(pb.Member(password="hunter2").SerializeToString()).decode()
    with (project.folder / "flows").open("wb") as file:
        for request in (
            http.Request.make("POST", url, pb.Member(password=PASSWORD).SerializeToString(), headers),
            http.Request.make("GET", f"{url}?encoding=proto&base64=1&message={query}"),
        ):
            io.FlowWriter(file).add(tflow.tflow(req=request, resp=http.Response.make(200, b"", headers)))
    assert project.samewire("import", "flows", "--out", project.capture).code == 0
    text = project.capture.read_text()
    assert text.count("<REDACTED") == 2 and not any(secret in text for secret in (PASSWORD, "hunter2", query))


def test_the_message_of_a_connect_get_is_read_with_the_schema_and_sent_in_the_query(project, replay):
    def serve(request):
        query = {name: values[0] for name, values in parse_qs(urlsplit(request.target).query).items()}
        data = base64.urlsafe_b64decode(query["message"] + "==")
        data = gzip.decompress(data) if "compression" in query else data
        member = pb.Member(**json.loads(data)) if query["encoding"] == "json" else pb.Member.FromString(data)
        assert member.name == "ann" and member.password and not request.body
        card = pb.Card(access_token=secrets.token_urlsafe(32))
        return answer(card.SerializeToString(), headers={"Content-Type": "application/proto"})

    proto = pb.Member(name="ann", password=PASSWORD).SerializeToString()
    messages = {
        "encoding=proto": proto,
        "encoding=proto&compression=gzip": gzip.compress(proto),
        "encoding=json": json.dumps({"name": "ann", "password": PASSWORD}).encode(),
    }
    (project.folder / "library.binpb").write_bytes(descriptor_set())
    with Server(serve) as server:
        with project.recording(server.url, "--proto", "library.binpb") as recording:
            for query, data in messages.items():
                message = base64.urlsafe_b64encode(data).decode().rstrip("=")
                assert send(recording.port, f"GET /lib.Library/Join?base64=1&message={message}&{query}").status == 200
        result = replay(project.capture, server.url)
    assert result.verdict == "verified" and len(server.received) == 6, result.report
    assert project.capture.read_text().count("message=&encoding") == 3 and PASSWORD not in result.written
    assert '{\\"name\\": \\"ann\\", \\"password' in result.written and '{\\"access_token' in result.written
