"""Reads what a JWT says. Its header and claims are stored, redacted, beside its tag; its signature never is."""

import base64
import json

from samewire.model.text import to_text

_LONGEST_JWT = 1 << 16


def contents_of(jwt: str) -> str:
    """Returns `{"header": ..., "claims": ...}` as JSON, or an empty text if the value only looks like a JWT.

    An encrypted token has no claims that could be read.
    """
    parts = jwt.split(".")
    header = _json_object(parts[0]) if len(jwt) <= _LONGEST_JWT else ""
    if not header or "alg" not in json.loads(header):
        return ""  # such as a signed session cookie
    claims = _json_object(parts[1]) if len(parts) == 3 else ""
    return f'{{"header": {header}, "claims": {claims}}}' if claims else f'{{"header": {header}}}'


def _json_object(part: str) -> str:
    """Returns the text of the JSON object that a part encodes, as its issuer wrote it, or else an empty text."""
    try:
        text = to_text(base64.urlsafe_b64decode(part + "=="))
        return text if isinstance(json.loads(text), dict) else ""
    except (ValueError, RecursionError):
        return ""
