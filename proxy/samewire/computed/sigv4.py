"""AWS Signature V4, in the `Authorization` header or in the query of a presigned link. botocore does the signing."""

import hashlib
import re
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import quote, unquote_to_bytes

from samewire.bodies import forms
from samewire.computed import bodies
from samewire.events import Request
from samewire.events.framing import wire_body
from samewire.model.errors import Unverified
from samewire.model.lazy import regex
from samewire.model.literals import holds
from samewire.model.text import to_bytes
from samewire.model.times import http_date, parse_time

ALGORITHM = "AWS4-HMAC-SHA256"
SESSION_TOKEN = "X-Amz-Security-Token"

_PARAMETER = regex(r"(Credential|SignedHeaders|Signature)=([^\s,]+)")
_CREDENTIAL = regex(r"(?P<key>.+)/\d{8}/(?P<region>[^/]*)/(?P<service>[^/]+)/aws4_request")
# Replay sets or drops these itself, so a signature that covered them would not hold.
_UNSIGNABLE = frozenset(("connection", "expect", "keep-alive", "te", "trailer", "transfer-encoding"))
_ISSUED_KEYS = regex(r'(?i)(AccessKeyId|SecretAccessKey|SecretKey)(?:>|"\s*:\s*")([\w+/=\\-]+)')


class Signed(NamedTuple):
    """What a request says about its signature. In a redacted request, the key, token and signature are tags."""

    in_link: bool
    access_key: str
    region: str
    service: str
    headers: list[str]
    time: float
    signature: str
    session_token: str


def signature_of(request: Request) -> Signed | None:
    """Reads a request's signature. Returns None if there is none, or if it is malformed."""
    if request.header("authorization").startswith(ALGORITHM):
        in_link, said = False, dict(_PARAMETER.findall(request.header("authorization")))
        date, token = request.header("x-amz-date") or request.header("date"), request.header(SESSION_TOKEN.lower())
    elif f"X-Amz-Algorithm={ALGORITHM}" in request.target:
        in_link, said = True, {name.removeprefix("X-Amz-"): value or "" for name, value in forms.pairs(request.query)}
        date, token = said.get("Date", ""), said.get("Security-Token", "")
    else:
        return None
    credential, moment = _CREDENTIAL.fullmatch(said.get("Credential", "")), parse_time(date)
    if not credential or not moment or not said.get("SignedHeaders") or not said.get("Signature"):
        return None
    key, region, service = credential.groups()
    return Signed(
        in_link, key, region, service, said["SignedHeaders"].split(";"), moment.seconds, said["Signature"], token
    )


def keys_issued_in(body: str) -> dict[str, str]:
    """Returns the secret key for each access key that an answer gives out, as STS, IAM and Cognito do."""
    if not holds(body, "ccessKeyId"):
        return {}
    found = [(name.lower(), value.replace("\\/", "/")) for name, value in _ISSUED_KEYS.findall(body)]
    access_keys = [value for name, value in found if name == "accesskeyid"]
    secret_keys = [value for name, value in found if name != "accesskeyid"]
    return dict(zip(access_keys, secret_keys, strict=True)) if len(access_keys) == len(secret_keys) else {}


def without_session_token(request: Request) -> Request:
    target = re.sub(rf"{SESSION_TOKEN}=[^&]*&?", "", request.target).rstrip("&")
    return request.without_headers(SESSION_TOKEN.lower()).replace(target=target)


class Signer:
    """Signs one request as of `time`, and then the chunks of its body."""

    def __init__(self, signed: Signed, secret_key: str, time: float) -> None:
        try:
            from botocore.auth import S3SigV4Auth, SigV4Auth
            from botocore.awsrequest import AWSRequest
            from botocore.credentials import Credentials
        except ImportError:
            raise Unverified("requests are signed with AWS Signature V4; pip install 'botocore[crt]'") from None
        self._signed, self._time = signed, time
        self._is_s3 = signed.service.startswith("s3")
        self._timestamp = f"{datetime.fromtimestamp(time, UTC):%Y%m%dT%H%M%SZ}"
        credentials = Credentials(signed.access_key, secret_key)
        self._auth: Any = (S3SigV4Auth if self._is_s3 else SigV4Auth)(credentials, signed.service, signed.region)
        self._theirs = AWSRequest()  # the request in botocore's form
        self._theirs.context["timestamp"] = self._timestamp
        self._latest = ""  # the signature that the next chunk's depends on
        self.signature = ""

    def sign(self, request: Request) -> Request:
        """Returns the request with a new date and signature, and with its body in chunks if it was recorded so."""
        body = wire_body(bodies.framed(request))  # real signatures will be just as long
        present = {name.lower() for name, _ in request.headers}
        names = sorted(present.intersection(self._signed.headers) - _UNSIGNABLE)
        request = self._dated(request.with_header("content-length", str(len(body))), names)
        canonical = self._canonical_request(request, names, body)
        self.signature = self._auth.signature(self._auth.string_to_sign(self._theirs, canonical), self._theirs)
        if self._signed.in_link:
            request = _with_parameter(request, "X-Amz-Signature", self.signature)
        else:
            parameters = f"Credential={self._auth.scope(self._theirs)}, SignedHeaders={';'.join(names)}"
            request = request.with_header("authorization", f"{ALGORITHM} {parameters}, Signature={self.signature}")
        self._latest = self.signature
        return bodies.framed(request, self._sign_chunk)

    def _dated(self, request: Request, names: list[str]) -> Request:
        """Returns the request with the time of signing, in the place where the client had put it."""
        if self._signed.in_link:
            request = _with_parameter(request, "X-Amz-Credential", self._auth.scope(self._theirs))
            request = _with_parameter(request, "X-Amz-SignedHeaders", ";".join(names))
            return _with_parameter(request, "X-Amz-Date", self._timestamp)
        if request.header("x-amz-date"):
            return request.with_header("x-amz-date", self._timestamp)
        return request.with_header("date", http_date(int(self._time)))

    def _canonical_request(self, request: Request, names: list[str], body: bytes) -> str:
        """Returns the text that is signed. It covers the headers and the payload that the client chose to sign."""
        theirs, query = self._theirs, forms.pairs(request.query)
        # A server decodes the path and the query, and encodes them in one way before it checks the signature.
        path = quote(unquote_to_bytes(to_bytes(request.path))) if self._is_s3 else request.path
        pairs = [f"{_encoded(name)}={_encoded(value or '')}" for name, value in query if name != "X-Amz-Signature"]
        theirs.method, theirs.url = request.method, f"http://host{path}?{'&'.join(pairs)}"
        for name, value in request.headers:
            if name.lower() in names:
                theirs.headers[name.lower()] = value  # this adds to those of the same name
        payload = request.header("x-amz-content-sha256") or dict(query).get("X-Amz-Content-Sha256")
        if not payload:
            payload = "UNSIGNED-PAYLOAD" if self._is_s3 and self._signed.in_link else _sha256(body)
        # Left alone, botocore would make those two choices itself.
        self._auth.headers_to_sign = lambda _: theirs.headers
        self._auth.payload = lambda _: payload
        return str(self._auth.canonical_request(theirs))

    def _sign_chunk(self, kind: str, data: bytes) -> str:
        """Signs the next chunk of the body, or its trailers. Each signature covers the one before."""
        hashes = [_sha256(b""), _sha256(data)] if kind == "PAYLOAD" else [_sha256(data)]
        scope = self._auth.credential_scope(self._theirs)
        lines = [f"{ALGORITHM}-{kind}", self._timestamp, scope, self._latest, *hashes]
        self._latest = str(self._auth.signature("\n".join(lines), self._theirs))
        return self._latest


def _encoded(text: str) -> str:
    return quote(to_bytes(text), safe="")


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _with_parameter(request: Request, name: str, value: str) -> Request:
    return request.replace(target=re.sub(rf"(?<=[?&]){name}=[^&]*", f"{name}={_encoded(value)}", request.target))
