"""PKCE, with which an OAuth client first sends a *challenge*, and later the *verifier* that it is the hash of."""

import base64
import hashlib
import secrets

from samewire.events import Event
from samewire.events.texts import roots
from samewire.model.places import words_of
from samewire.model.text import to_bytes

VERIFIER = "verifier "  # a key of `Request.computed`, followed by a verifier's tag id. Its value is the challenge's.


def new_verifier() -> str:
    return secrets.token_urlsafe(32)


def challenge_of(verifier: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(to_bytes(verifier)).digest()).decode().rstrip("=")


def challenges_in(request: Event) -> list[str]:
    """Returns the challenges that are hashes. With the method `plain`, a challenge is its verifier."""
    challenges = _values_named(request, "code_challenge", "hallenge")
    return challenges if challenges and "s256" in request.text().lower() else []


def verifiers_in(request: Event) -> list[str]:
    return _values_named(request, "code_verifier", "erifier")


def _values_named(request: Event, name: str, clue: str) -> list[str]:
    """Returns the values under a name such as `code_verifier`, also if it is spelled `codeVerifier`.

    `clue` is a piece that all spellings share, such as `erifier`. Only the texts that hold it are parsed.
    """
    if clue not in request.text():
        return []
    fields = (field for root in roots(request) if clue in root.value for field in root.walk())
    return [field.value for field in fields if not field.key and words_of(field.name) == name]
