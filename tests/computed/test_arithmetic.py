import base64
import hashlib

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from samewire.computed import bodies, digests, jwts, sigv4
from samewire.computed.refusals import Refusal, refusal_in
from samewire.events import Request, Response

CHECK = b"123456789"  # catalogues of checksums give their results for this text


def b64(digits):
    return base64.b64encode(bytes.fromhex(digits)).decode()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x-amz-checksum-crc32", b64("cbf43926")),
        ("x-amz-checksum-crc32c", b64("e3069283")),
        ("x-amz-checksum-crc64nvme", b64("ae8b14860a799888")),
        ("X-Checksum-Sha1", hashlib.sha1(CHECK).hexdigest()),
        ("Digest", f"SHA-256={b64(hashlib.sha256(CHECK).hexdigest())}"),
        ("x-goog-hash", f"crc32c={b64('e3069283')},md5={b64(hashlib.md5(CHECK).hexdigest())}"),
        ("Content-Digest", f"sha-512=:{b64(hashlib.sha512(CHECK).hexdigest())}:"),
    ],
)
def test_only_a_right_digest_is_computed_again(name, value):
    headers = ((name, value),)
    stored = digests.with_placeholders(headers, CHECK)
    assert digests.computed(stored, CHECK) == headers != digests.computed(stored, b"another body")
    assert digests.with_placeholders(headers, b"another body") == headers


def chunked_upload(payload_kind, signed_headers, trailer="", **more):
    """The example of a chunked upload in the API reference of Amazon S3."""
    chunks = [
        f"{size:x};chunk-signature={'f' * 64}\r\n" + "a" * size + "\r\n" * bool(size) for size in (65536, 1024, 0)
    ]
    scope = "AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request"
    headers = {
        "Host": "s3.amazonaws.com",
        "x-amz-date": "20130524T000000Z",
        "x-amz-storage-class": "REDUCED_REDUNDANCY",
        "Authorization": f"AWS4-HMAC-SHA256 Credential={scope},SignedHeaders={signed_headers},Signature=0",
        "x-amz-content-sha256": payload_kind,
        "Content-Encoding": "aws-chunked",
        "x-amz-decoded-content-length": "66560",
        "Content-Length": "1",
    } | more
    body = "".join(chunks) + trailer + "\r\n"
    request = Request(1, 0, "peer", tuple(headers.items()), body, method="PUT", target="/examplebucket/chunkObject.txt")
    stored = bodies.noted(request)
    assert stored.body == "a" * 66560
    signed = sigv4.signature_of(stored)
    return sigv4.Signer(signed, "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", signed.time).sign(
        bodies.with_digests(stored)
    )


def test_chunks_get_the_signatures_of_amazons_example():
    names = "content-encoding;content-length;host;x-amz-content-sha256;x-amz-date;x-amz-decoded-content-length"
    sent = chunked_upload("STREAMING-AWS4-HMAC-SHA256-PAYLOAD", f"{names};x-amz-storage-class")
    assert sent.header("authorization").endswith("4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9")
    assert sent.body.endswith("b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9\r\n\r\n")


def test_a_trailer_gets_the_signature_of_amazons_example():
    names = "content-encoding;host;x-amz-content-sha256;x-amz-date;x-amz-decoded-content-length;x-amz-storage-class"
    sent = chunked_upload(
        "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER",
        f"{names};x-amz-trailer",
        f"x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:{'f' * 64}\r\n",
        **{"x-amz-trailer": "x-amz-checksum-crc32c"},
    )
    signature = "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435"
    assert sent.body.endswith(f"x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:{signature}\r\n\r\n")


@pytest.mark.parametrize("body", ["5\r\nabc\r\n0\r\n\r\n", "3\r\nabc\r\n", "3\r\nabc\r\n0\r\nno trailer\r\n", "abc"])
def test_broken_chunks_stay_as_they_are(body):
    request = Request(1, 0, "peer", (("x-amz-content-sha256", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"),), body)
    assert bodies.noted(request) == request


@pytest.mark.parametrize(
    ("status", "body", "refusal"),
    [
        (403, "<Code>SignatureDoesNotMatch</Code>", Refusal.SIGNATURE),
        (401, "Signature verification failed", Refusal.SIGNATURE),
        (403, "InvalidSignatureException: Signature expired", Refusal.NONE),
        (403, "<Code>AccessDenied</Code>", Refusal.NONE),
        (403, "<Code>InvalidAccessKeyId</Code>", Refusal.KEY),
        (400, "code_verifier is too short", Refusal.VERIFIER),
        (401, "Token is invalid or expired", Refusal.UNEXPLAINED),
        (200, "invalid signature", Refusal.NONE),
    ],
)
def test_an_answer_tells_what_was_wrong(status, body, refusal):
    assert refusal_in(Response(1, 0, "daemon", body=body, status=status)) is refusal


def test_a_jwt_is_minted_with_a_private_key_and_keeps_its_header():
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    token = jwts.Jwt({"alg": "ES256", "kid": "k1"}, {"sub": "ann"})
    minted = jwts.mint(token, pem.decode().replace("\n", "\\n"))
    assert jwt.decode(minted, key.public_key(), ["ES256"]) == token.claims
    assert jwt.get_unverified_header(minted) == token.header
    for algorithm, unfit in (("RS256", pem.decode()), ("HS256", pem.decode()), ("ES256", "a shared secret")):
        with pytest.raises(jwts.UnfitKey):
            jwts.mint(jwts.Jwt({"alg": algorithm}, {}), unfit)
