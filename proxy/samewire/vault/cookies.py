"""Tells which cookies are secret: all but the short, plain ones that a script may read, such as `lang=en`."""

from urllib.parse import unquote

from samewire.bodies.layers import Field
from samewire.bodies.values import FieldSpan
from samewire.model.lazy import regex
from samewire.model.shapes import looks_random
from samewire.rules.redaction import Ruling
from samewire.vault.memory import Memory

_PLAIN = regex(r"[\w.,:/ -]{0,19}")
_FOLDED = regex(r", ?([^\s,;=]++)=([^;,]*+)")  # some gateways join all Set-Cookie headers into one


def secret_cookies(header: Field, children: list[Field], memory: Memory) -> list[Field]:
    """Returns the secret cookies in a `Cookie` or `Set-Cookie` header, and remembers which are HttpOnly."""
    cookies = [child for child in children if not child.key]
    if header.name.lower() == "set-cookie" and cookies:
        cookie, *attributes = cookies
        if any(attribute.value.lower() == "httponly" for attribute in attributes):
            memory.note_http_only(cookie.name)
        folded = _FOLDED.finditer(header.value, cookie.start + len(cookie.raw))
        cookies = [cookie, *(header.inner(FieldSpan((found[1],), *found.span(2))) for found in folded)]
    return [cookie for cookie in cookies if _is_secret(cookie, memory)]


def _is_secret(cookie: Field, memory: Memory) -> bool:
    ruling = memory.redaction.ruling(cookie.place, cookie.name)
    if ruling is Ruling.KEEP:
        return False
    if ruling is Ruling.SECRET or cookie.name in memory.http_only:
        return True
    return not _PLAIN.fullmatch(unquote(cookie.value)) or looks_random(cookie.value)
