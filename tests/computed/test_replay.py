"""Each server here checks what the client computed, as a real one does. botocore and PyJWT play the client."""

import base64
import hashlib
import hmac
import io
import json
import zlib
from datetime import UTC, datetime
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
from botocore.auth import S3SigV4Auth, S3SigV4QueryAuth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.httpchecksum import AwsChunkedWrapper, Crc32Checksum

from samewire.events.framing import wire_body
from support.fakes import FakeClock, FakeTransport
from support.paper import OLD_ORIGIN, RECORDED_AT, ask, play, replayed, say

A, X = "1f0c7a52-8d3e-4b61-9a47-c25e80d1b936", "d47a1e09-3b6c-4f25-8e90-51c7b2a6f3d8"
ORDER = (ask("POST /orders", {}), {"id": A}, {"id": X})
LATER = 3 * 86400


def md5(data):
    return base64.b64encode(hashlib.md5(data).digest()).decode()


def test_a_digest_fits_the_final_body_and_gives_no_secret_away():
    body = json.dumps({"order": A, "password": "Quince7781"})
    played = play(ORDER, (ask("PUT /receipt", body, Content_MD5=md5(body.encode())), {}, {}))
    sent = played.sent[2]
    assert X in sent.body and sent.header("content-md5") == md5(sent.body.encode())
    assert md5(body.encode()) not in played.written


def test_the_digest_of_a_compressed_body_is_of_the_bytes_that_are_sent():
    sent = play((ask("PUT /a", {}, Content_Encoding="gzip", Content_MD5=md5(b"as it was")), {}, {})).sent[1]
    assert sent.header("content-md5") == md5(wire_body(sent))


def test_a_wrong_digest_stays_wrong():
    assert play((ask("PUT /a", {}, Content_MD5=md5(b"other")), {}, {})).sent[1].header("content-md5") == md5(b"other")


def test_a_digest_follows_a_body_that_a_script_changes(tmp_path):
    script = tmp_path / "edit.py"
    script.write_text("def request(flow):\n    flow.request.text = flow.request.headers['Content-MD5']\n")
    sent = play((ask("PUT /a", "{}", Content_MD5=md5(b"{}")), {}, {}), script=[script]).sent[1]
    assert sent.body == md5(b"{}") and sent.header("content-md5") == md5(sent.body.encode())


def test_an_hmac_follows_a_body_that_a_script_changes(tmp_path):
    def signature(body):
        return "sha256=" + hmac.new(b"Quince7781", body.encode(), "sha256").hexdigest()

    script = tmp_path / "edit.py"
    script.write_text("def request(flow):\n    flow.request.text = '[]'\n")
    step = (ask("POST /hook", "{}", X_Signature=signature("{}")), {}, {})
    assert play(step, script=[script], supplied={"hook": "Quince7781"}).sent[1].header("x-signature") == signature("[]")


def test_an_upload_in_chunks_is_redacted_carried_and_framed_anew():
    def chunked(content):
        stream = AwsChunkedWrapper(io.BytesIO(content.encode()), Crc32Checksum, "x-amz-checksum-crc32", chunk_size=16)
        return stream.read().decode()

    content = json.dumps({"order": A, "password": "Quince7781"})
    headers = {"x_amz_content_sha256": "STREAMING-UNSIGNED-PAYLOAD-TRAILER", "x_amz_decoded_content_length": "75"}
    request = ask("PUT /b/k", chunked(content), Content_Encoding="aws-chunked", **headers)
    played = play(ORDER, (request, {}, {}))
    sent = played.sent[2]
    uploaded = "".join(sent.body.split("\r\n")[1:-3:2])
    assert json.loads(uploaded)["order"] == X and sent.body == chunked(uploaded)
    assert sent.header("x-amz-decoded-content-length") == str(len(uploaded))
    assert "Quince" not in played.written and f"{zlib.crc32(content.encode()):x}" not in played.written


def challenge_of(verifier):
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")


VERIFIERS = ["Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu0oTi4Hx6Tb2", "Hx6Tb2Nw9QkR4mZc8LvD1sYg7JpF3eAo5Vq3Zr8Lm1X"]


def test_each_verifier_fits_its_own_challenge_and_a_wrong_one_fits_none():
    used = [VERIFIERS[1], VERIFIERS[0][::-1], VERIFIERS[0]]
    played = play(
        (ask(f"GET /authorize?code_challenge={challenge_of(VERIFIERS[0])}&code_challenge_method=S256"), {}, {}),
        (ask("POST /push", {"codeChallenge": challenge_of(VERIFIERS[1]), "codeChallengeMethod": "S256"}), {}, {}),
        *((ask("POST /token", {"code_verifier": each}), {}, {}) for each in used),
    )
    first = dict(parse_qsl(urlsplit(played.sent[1].target).query))["code_challenge"]
    second = json.loads(played.sent[2].body)["codeChallenge"]
    proofs = [challenge_of(json.loads(played.sent[step].body)["code_verifier"]) for step in (3, 4, 5)]
    assert proofs[::2] == [second, first] and len(set(proofs)) == 3
    assert played.result.verdict == "verified" and not any(each in played.written for each in VERIFIERS)


JWT_KEY = "a key of the candidate, of 32 bytes"


def with_token(lifetime, recorded_answer):
    claims = {"sub": "ann", "iat": int(RECORDED_AT) - 60, "exp": int(RECORDED_AT) + lifetime}
    token = jwt.encode(claims, "the key of staging, which is another", headers={"kid": "k1"})
    request = ask("GET /me", Authorization=f"Bearer {token}")
    played = play((request, recorded_answer, recorded_answer), supplied={"jwt_key": JWT_KEY}, later=LATER)
    minted = played.sent[1].header("authorization").removeprefix("Bearer ")
    assert minted.rpartition(".")[2] not in played.written
    return jwt.decode(minted, JWT_KEY, ["HS256"], options={"verify_exp": False, "verify_iat": False})


@pytest.mark.parametrize(("lifetime", "status"), [(600, 200), (-30, 401)])
def test_a_jwt_from_before_the_recording_is_minted_at_the_age_that_it_had(lifetime, status):
    now = RECORDED_AT + LATER
    assert with_token(lifetime, say({}, status)) == {"sub": "ann", "iat": now - 60, "exp": now + lifetime}


def test_a_jwt_that_may_have_been_forged_gets_no_right_signature():
    with pytest.raises(jwt.InvalidSignatureError):
        with_token(600, say({}, 401))


KEYS = {"aws_access_key_id": "MADEUPKEYID000000002", "aws_secret_access_key": "Kq7wLx93vTz0RmPb4HsNc8+Ye51uGd2fAj"}
OURS, STAGING = Credentials(*KEYS.values()), Credentials("MADEUPKEYID000000007", "Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu0oTi4")


def signed(auth, host, at, target, body="", **headers):
    """Returns the request that botocore sends to a host at some time."""
    request = AWSRequest("PUT", f"http://{host}{target}", headers, body.encode())
    with patch("botocore.auth.get_current_datetime", return_value=datetime.fromtimestamp(at, UTC)):
        auth.add_auth(request)
    event = ask(f"PUT {request.url.removeprefix(f'http://{host}')}", body)
    return event.replace(headers=(("Host", host), *request.headers.items()))


SIGNERS = {
    "S3": lambda keys: S3SigV4Auth(keys, "s3", "us-east-1"),
    "another service": lambda keys: SigV4Auth(keys, "execute-api", "eu-west-1"),
    "a presigned link": lambda keys: S3SigV4QueryAuth(keys, "s3", "us-east-1", expires=60),
}


@pytest.mark.parametrize("kind", SIGNERS)
@pytest.mark.parametrize("error", ["", "AccessDenied", "SignatureDoesNotMatch"])
def test_a_request_is_signed_as_its_client_would_sign_it_now_unless_its_signature_was_wrong(kind, error):
    def request(keys, host, at, order):
        body = "" if "link" in kind else json.dumps({"order": order})
        return signed(SIGNERS[kind](keys), host, at, f"/b/r%C3%A9sum%C3%A9%201?order={order}", body, Range="bytes=0-4")

    recorded_answer = say(f"<Error><Code>{error}</Code></Error>", 403) if error else say({})
    step = (request(STAGING, "shop.test:8000", RECORDED_AT, A), recorded_answer, recorded_answer)
    sent = play(ORDER, step, supplied=KEYS, later=LATER + 0.5).sent[2]
    expected = request(OURS, "127.0.0.1:9000", RECORDED_AT + LATER, X)
    is_right = (sent.target, sent.headers) == (expected.target, expected.headers)
    assert is_right == (error != "SignatureDoesNotMatch") and OURS.access_key in sent.text()


def test_a_trace_that_is_replayed_in_its_turn_gets_fresh_signatures_and_tokens():
    token = jwt.encode({"exp": int(RECORDED_AT) + 60}, JWT_KEY)
    requests = signed(SIGNERS["S3"](STAGING), "shop.test:8000", RECORDED_AT, "/b/k"), ask("GET /me", X_Token=token)
    supplied, now = KEYS | {"jwt_key": JWT_KEY}, RECORDED_AT + 2 * LATER
    trace = play(*((each, {}, {}) for each in requests), supplied=supplied, later=LATER).trace
    capture = [each.replace(origin=OLD_ORIGIN) if each.kind == "request" else each for each in trace]
    sent = replayed(capture, FakeTransport(lambda _: [say({})], FakeClock(now + 0.5)), supplied=supplied).sent
    assert sent[1].headers == signed(SIGNERS["S3"](OURS), "127.0.0.1:9000", now, "/b/k").headers
    assert jwt.decode(sent[2].header("x-token"), JWT_KEY, ["HS256"]) == {"exp": now + 60}


def test_keys_that_the_candidate_issues_sign_the_requests_that_follow():
    def issued(keys):
        return {"Credentials": {"AccessKeyId": keys.access_key, "SecretAccessKey": keys.secret_key}}

    step = (signed(SIGNERS["S3"](STAGING), "shop.test:8000", RECORDED_AT, "/b/k"), {}, {})
    sent = play((ask("POST /sts", {}), issued(STAGING), issued(OURS)), step, later=LATER + 0.5).sent[2]
    assert sent.headers == signed(SIGNERS["S3"](OURS), "127.0.0.1:9000", RECORDED_AT + LATER, "/b/k").headers


def test_a_link_that_the_daemon_signed_is_followed_as_the_candidate_gave_it():
    old, new = (
        signed(SIGNERS["a presigned link"](OURS), "files.test", at, "/b/k").target
        for at in (RECORDED_AT, RECORDED_AT + LATER)
    )
    steps = (ask("POST /share", {}), {"url": old}, {"url": new}), (ask(f"PUT {old}"), {}, {})
    assert play(*steps, supplied=KEYS, later=LATER).sent[2].target == new
