"""Finds the credentials that a client is the first to show, and gives each a name that a person can read."""

import re
from collections.abc import Iterator
from typing import Literal

from samewire.bodies.layers import Field
from samewire.computed import sigv4
from samewire.events import Event, Request
from samewire.events.texts import roots
from samewire.model.lazy import regex
from samewire.model.needs import Need
from samewire.model.phrases import shortened, visible
from samewire.model.places import BODY, Place, name_of, selector_for, words_of
from samewire.model.tags import MARK, TAG, Tag, tags_in

# A client draws these anew for one use, so a stand-in is as good as the recorded value.
_ONE_TIME = regex(r"(?:^|_)(?:state|c?nonce|code_challenge|code_verifier|idempotency_key|request_id)$")
_NAME_BEFORE = regex(r"""([\w-]{1,40})=["']?$""")  # of a parameter in a text, as in `Digest nonce="...`
_GENERATED_ID = regex(r"[hk][0-9a-f]{16}")
_LONGEST_NAME, _LONGEST_ACCOUNT = 30, 60
_BASIC_USER = regex(r"(?i)basic +([^:<]+):")  # a capture holds `Basic ann:<tag>`
_PASSWORD = regex(r"pass|pwd?$|pin$")
_ACCOUNT = regex(r"(?:^|_)(?:user(?:_?name|_id)?|e?mail(?:_address)?|login|account|identifier)$")


def is_credential(tag: Tag) -> bool:
    """Says whether a tag may stand for a credential. One for personal data does not: any stand-in will do for it."""
    return tag.shape not in ("email", "phone", "card")


def needs_in(event: Event, new_tags: list[Tag], step: int, label: str, taken: set[str]) -> Iterator[Need]:
    """Yields a need for each of a client's new tags that a stand-in may not do for. Its name is added to `taken`."""
    signed = sigv4.signature_of(event) if isinstance(event, Request) else None
    fields = _first_fields(event, {tag.id for tag in new_tags})
    for tag in filter(is_credential, new_tags):
        field = fields.get(tag.id)
        if field and _is_one_time(field, tag):
            continue
        if signed and _holds(signed.signature + signed.session_token, tag):  # replay signs anew, with its own key
            continue
        place = field.place if field else BODY
        name = _unique(f"step_{step}_{_name_for(place)}", taken) if _GENERATED_ID.fullmatch(tag.id) else tag.id
        where = "the path" if place[-1] == "#segment" else selector_for(place)
        yield Need(tag.id, name, where, step, label, _kind_of(tag, event, signed), _account_of(field) if field else "")


def _account_of(secret: Field) -> str:
    """Returns the user of Basic authentication, or the user name or e-mail address that stands beside a password."""
    if basic := _BASIC_USER.match(secret.value):
        return visible(shortened(basic[1], _LONGEST_ACCOUNT))
    if secret.parent and _PASSWORD.search(words_of(secret.name)):
        for field in secret.parent.children() or ():
            is_beside = field.place[:-1] == secret.place[:-1] and not field.key
            if is_beside and _ACCOUNT.search(words_of(field.name)) and field.value and MARK not in field.value:
                return visible(shortened(field.value, _LONGEST_ACCOUNT))
    return ""


def _kind_of(tag: Tag, event: Event, signed: sigv4.Signed | None) -> Literal["secret", "jwt", "aws"]:
    if signed and _holds(signed.access_key, tag):
        return "aws"
    return "jwt" if tag.id in event.claims else "secret"


def _first_fields(event: Event, tag_ids: set[str]) -> dict[str, Field]:
    """Returns the value in which each tag first stands."""
    found: dict[str, Field] = {}
    for root in roots(event):
        if any(tag.id in tag_ids for tag in tags_in(root.value)):
            for field in root.walk():
                for tag in tags_in(field.value):
                    found.setdefault(tag.id, field)
    return found


def _holds(text: str, tag: Tag) -> bool:
    return f"{MARK}{tag.id}:" in text


def _is_one_time(field: Field, tag: Tag) -> bool:
    """Says whether a client drew a value for one use, such as a nonce. A cookie named `session_state` is a login."""
    if field.place[0] == "cookie":
        return False
    parameter = _NAME_BEFORE.search(field.value.partition(f"<{MARK}{tag.id}:")[0][-50:])
    return bool(_ONE_TIME.search(words_of(parameter[1] if parameter else name_of(field.place))))


def _name_for(place: Place) -> str:
    """Returns a word or a few for a place, such as `authorization`, `cookie_sid` or `password`."""
    if place[-1] == "#segment":
        return "path"
    keys = [key for key in place if isinstance(key, str) and not key.startswith("#")]
    words = words_of(TAG.sub("", keys[-1]))
    if place[0] == "cookie":
        words = f"cookie_{words}"
    return re.sub(r"[^a-z_]", "", words)[:_LONGEST_NAME].strip("_") or "secret"


def _unique(name: str, taken: set[str]) -> str:
    chosen, count = name, 1
    while chosen in taken:
        count += 1
        chosen = f"{name}_{count}"
    taken.add(chosen)
    return chosen
