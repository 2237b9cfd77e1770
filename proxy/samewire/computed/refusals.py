"""Reads from a recorded answer whether its request was refused for a value that the client computed.

A signature can only be checked with its key, which a recorder need not have. So the answer is the evidence.
"""

from enum import Enum

from samewire.events import Response
from samewire.model.lazy import regex


class Refusal(Enum):
    NONE = "the request was accepted, or refused for another reason"
    KEY = "the server does not know the access key or its token"
    SIGNATURE = "the signature is wrong"
    VERIFIER = "the PKCE verifier is wrong"
    UNEXPLAINED = "a 401 that does not say why"


_SEARCHED = 2000  # characters of the body
_FAILED = r"(?:invalid|incorrect|incomplete|bad|wrong|fail|mismatch|not.?match|not.?valid)"
# The first row that is found decides. "Signature has expired" is about the time, so that row comes first.
_WORDINGS = (
    (regex(r"(?i)(?<![/-])\bexpired(?![.-]\w)|ExpiredToken|TimeTooSkewed"), Refusal.NONE),
    (regex(r"InvalidAccessKeyId|InvalidClientTokenId|UnrecognizedClient|InvalidToken(?:Id)?<"), Refusal.KEY),
    (regex(rf"(?i){_FAILED}.{{0,20}}signature|signature.{{0,60}}{_FAILED}"), Refusal.SIGNATURE),
    (regex(r"(?i)verifier|pkce"), Refusal.VERIFIER),
    (regex(r"(?i)audience|issuer|revoked|scope|not yet|disabled|inactive"), Refusal.NONE),
)
_EXPIRED_OR_NOT = regex(r"(?i)invalid or (?:has )?expired|expired or (?:is )?invalid")  # this explains nothing


def refusal_in(answer: Response) -> Refusal:
    """Tells by the wording of an error, such as `SignatureDoesNotMatch`, why the request was refused."""
    if answer.status not in (400, 401, 403):
        return Refusal.NONE
    said = [value for name, value in answer.headers if "error" in name.lower() or "authenticate" in name.lower()]
    text = _EXPIRED_OR_NOT.sub("", "\n".join([*said, answer.body[:_SEARCHED]]))
    for wording, refusal in _WORDINGS:
        if wording.search(text):
            return refusal
    return Refusal.UNEXPLAINED if answer.status == 401 else Refusal.NONE
