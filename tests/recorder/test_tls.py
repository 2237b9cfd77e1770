import socket
import ssl
from contextlib import contextmanager

import httpx
import pytest
from h2.connection import H2Connection
from h2.events import ResponseReceived

import samewire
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


@contextmanager
def asking_for_a_certificate(pki, version=ssl.TLSVersion.TLSv1_3):
    """A daemon that answers with the name in its client's certificate."""

    def greet(peer):
        for _ in peer.requests():
            peer.say(answer(peer.connection.getpeercert()["subject"][0][0][1]))

    context = pki.serving()
    context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, version
    context.load_verify_locations(pki.client)
    with scripted(greet, context) as url:
        yield url


def test_a_client_certificate_is_shown_in_recording_and_in_replay(project, pki):
    flags = ["--ca", pki.ca, "--client-cert", pki.client]
    with asking_for_a_certificate(pki) as daemon:
        with project.recording(daemon, *flags) as recording:
            assert send(recording.port).body == b"alice"
        assert project.samewire("replay", project.capture, "--target", daemon, *flags).code == 0


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_missing_or_refused_client_certificate_is_no_verdict(recorded, pki, version):
    with asking_for_a_certificate(pki, version) as daemon:
        for certificate in ({}, {"client_cert": pki.pem}):
            with pytest.raises(samewire.Unverified, match="give one that it accepts with --client-cert"):
                samewire.replay(recorded.capture, daemon, ca=pki.ca, wait=0, **certificate)


def test_a_daemon_that_misses_a_client_certificate_leaves_no_client_waiting(project, pki):
    with asking_for_a_certificate(pki) as daemon, project.recording(daemon, "--ca", pki.ca) as recording:
        assert send(recording.port).status == 502
    assert list(Reader(project.capture))[1].error


def test_a_client_certificate_without_its_key_is_refused(recorded, pki):
    for words in (["record", "--capture", "new.jsonl", "--upstream"], ["replay", recorded.capture, "--target"]):
        ran = recorded.samewire(*words, f"https://{HOST}:{free_port()}", "--client-cert", pki.ca)
        assert ran.code == 2 and "a certificate and its key" in ran.stderr, ran.output
