import socket
import ssl

import httpx
import pytest
from h2.connection import H2Connection
from h2.events import ResponseReceived

from samewire.capture import Reader
from samewire.events import UNREACHED
from samewire.recorder.proxy.patches import HTTP2_IS_SAFE
from support import HOST, Server, answer, free_port, listening, send, wait_for
from support.sockets import scripted
from support.tls import NAME, private_pki


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return private_pki(tmp_path_factory.mktemp("pki"))


@pytest.fixture
def daemon(pki):
    with scripted(lambda peer: [peer.say(answer("ok")) for _ in peer.requests()], pki.serving()) as url:
        yield url


def test_a_daemon_with_a_private_ca_is_not_trusted_by_default(project, daemon):
    with project.recording(daemon) as recording:
        assert send(recording.port).status == 502
    assert list(Reader(project.capture))[1].error == UNREACHED
    assert "Certificate verify failed: unable to get" in recording.log.read_text()


def test_tls_on_both_sides_records_and_verifies(project, pki, daemon):
    with project.recording(daemon, "--ca", pki.ca, "--cert", pki.pem) as recording:
        trust = ssl.create_default_context(cafile=pki.ca)  # and not mitmproxy's CA
        assert httpx.get(f"https://{HOST}:{recording.port}/", verify=trust, trust_env=False).text == "ok"
    assert next(iter(Reader(project.capture))).origin == daemon
    assert project.samewire("replay", project.capture, "--target", daemon, "--ca", pki.ca).code == 0


def test_a_call_through_a_tunnel_is_recorded(project, pki, daemon, confdir):
    port, trust = free_port(), ssl.create_default_context(cafile=confdir / "mitmproxy-ca-cert.pem")
    with project.recording(daemon, "--ca", pki.ca, "--dependency", port):
        wait_for(lambda: listening(port))
        assert httpx.get(f"{daemon}/rates", proxy=f"http://{HOST}:{port}", verify=trust).text == "ok"
    call, response = Reader(project.capture)
    assert (call.label, call.origin, response.body) == ("call GET /rates", daemon, "ok")


def test_http2_is_spoken_only_where_it_is_safe_and_outlives_a_restart_of_the_daemon(project, pki):
    port, trust, h2 = free_port(), ssl.create_default_context(cafile=pki.ca), H2Connection()
    trust.set_alpn_protocols(["h2", "http/1.1"])

    def status(stream):
        head = {":method": "GET", ":scheme": "https", ":authority": NAME, ":path": "/"}
        h2.send_headers(stream, list(head.items()), end_stream=True)
        while True:
            client.sendall(h2.data_to_send())
            for event in h2.receive_data(client.recv(65536)):
                if isinstance(event, ResponseReceived):
                    return int(dict(event.headers)[b":status"])

    flags = ["--cert", pki.pem, "--set", "keep_host_header=true"]
    with project.recording(f"http://{HOST}:{port}", *flags) as recording:
        with trust.wrap_socket(socket.create_connection((HOST, recording.port), 60), server_hostname=NAME) as client:
            assert (client.selected_alpn_protocol() == "h2") == HTTP2_IS_SAFE
            assert ("HTTP/2 is off" in recording.log.read_text()) != HTTP2_IS_SAFE
            if not HTTP2_IS_SAFE:
                return
            h2.initiate_connection()
            assert status(1) == 502
            with Server(answer("ok"), port=port):
                assert status(3) == 200
    request, response = list(Reader(project.capture))[2:]
    assert (request.protocol, request.header("host"), request.origin) == ("HTTP/2.0", NAME, f"http://{NAME}")
    assert response.body == "ok"
