"""Takes secrets out of events, and puts them in again.

`fill(redact(event))` is `event`, but for a Content-Length that would have given away a secret's length, and for what
a client computed from its body: see `samewire.computed`.
"""

import base64
import copy
import json
import os
import secrets
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import cast

from samewire.bodies.forms import cookie_pairs
from samewire.computed import bodies, http_digest, pkce
from samewire.events import E, Event, Message, Redacted, Request, Response
from samewire.events.contents import may_be_packed, unpacked
from samewire.model.shapes import UUID
from samewire.model.tags import Tag, tags_in
from samewire.model.text import to_text
from samewire.rules import Redaction
from samewire.rules.redaction import Ruling
from samewire.vault import fill, looks
from samewire.vault.find import headers
from samewire.vault.find.hits import Hit
from samewire.vault.find.memory import Memory
from samewire.vault.find.readable import Readable, without_opaque_tags
from samewire.vault.find.sieve import Scan
from samewire.vault.store import wrapped
from samewire.vault.store.index import SHORTEST
from samewire.vault.store.secrets import Store, Strength, described, plain_digest
from samewire.vault.tag.redacting import EventRedaction, note_first_uses

_CACHED_CLAIMS = 1000
_SHORTEST_VARIABLE = 8  # characters; a shorter value is more often a setting, as in `USE_TOKEN=yes`
_LONGEST_JWT = 1 << 16


class Vault:
    """The only holder of plain secrets. One vault serves one recording, or one replay."""

    def __init__(self, redaction: Redaction, supplied: Mapping[str, str], key: bytes | None = None) -> None:
        """`supplied` has the operator's secrets by id. Vaults with one `key` give the same ids and stand-ins."""
        self._memory = Memory(redaction, Store(supplied, key or secrets.token_bytes(32)))
        self._claims_of_peers: dict[str, str] = {}  # by tag id, since a client sends the same JWT again and again
        self._keeps_packed: Callable[[], bool] = lambda: False

    @property
    def forgotten(self) -> int:
        """How many secrets were dropped because the vault was full."""
        return self._memory.store.forgotten

    def keep_rules(self) -> list[str]:
        """Returns the redaction rules that would keep readable what peers brought and only its looks made secret."""
        return list(self._memory.keep_rules)

    def hide_variables(self, environ: Mapping[str, str]) -> None:
        """Hides the values of the variables with secret names, such as `GITHUB_TOKEN`, wherever they come to stand."""
        for name, value in environ.items():
            ruling = self._memory.redaction.ruling((), name)
            is_secret = ruling is Ruling.SECRET or (ruling is Ruling.SECRET_IF_RANDOM and looks.is_random(value))
            is_path = value.startswith("/") and os.path.exists(value)  # as in PWD
            if is_secret and len(value) >= _SHORTEST_VARIABLE and not is_path and not looks.is_never_secret(value):
                self._memory.store.learn(value, Strength.STRONG if looks.opaque_spans(value) else Strength.PASSWORD)

    def snapshot(self) -> "Vault":
        """Returns a copy that another thread may use."""
        twin = copy.copy(self)
        twin._memory, twin._claims_of_peers = self._memory.copy(), {}
        return twin

    def for_replay_of(self, read_capture: Callable[[], Iterable[Redacted]]) -> "Vault":
        """Returns a copy that leaves readable what a capture shows in plain. It reads the capture only if in doubt."""
        twin = self.snapshot()
        twin._memory.readable = cache(lambda: _readable_in(read_capture(), self._memory.redaction))
        twin._keeps_packed = cache(lambda: any(event.packed for event in read_capture()))
        return twin

    def redact(self, event: Event, like: Redacted | None = None) -> Redacted:
        """Returns the event with tags for its secrets. At replay, `like` is the recorded event that it stands for."""
        if isinstance(event, Request) and event.sender == "peer":
            request = self._unpacked(bodies.noted(event))
            redacted = self._redact_request(request, like)
            if pairs := self._pkce_pairs(request):  # only now has the verifier an id
                redacted = redacted.replace(computed=request.computed | pairs)
        else:
            sent = bodies.checked(event, like) if event.sender == "daemon" else event
            redacted = self._redact(self._unpacked(sent), like, again=False)
        self._memory.note_short_secrets(redacted)
        return redacted

    def _unpacked(self, event: E) -> E:
        """Turns MessagePack and CBOR into JSON, unless the capture that is replayed holds them as bytes."""
        if not may_be_packed(event):
            return event
        return event.replace(packed=True) if self._keeps_packed() else unpacked(event)

    def _redact_request(self, request: Request, like: Redacted | None) -> Redacted:
        """Puts the tag of a password in the place of the hash of HTTP Digest, from which it could be guessed."""
        sent, store = http_digest.parameters_of(request), self._memory.store
        if "response" not in sent:
            return self._redact(request, like, again=False)
        fitting = (each for each in store.supplied if http_digest.response_for(request, each.value) == sent["response"])
        password = next(fitting, None) or store.learn(f"\0{sent.get('username')}\0password", Strength.PASSWORD)
        uri = {"uri": ""} if sent.get("uri") == request.target else {}  # replay puts in the target that it sends
        redacted = self._redact(http_digest.with_parameters(request, response="", **uri), like, again=False)
        return http_digest.with_parameters(redacted, response=str(password.tag()))

    def _pkce_pairs(self, request: Request) -> dict[str, str]:
        """Notes which earlier challenge each verifier fits. Replay could not tell that from their tags."""
        store, pairs = self._memory.store, {}
        for value in pkce.verifiers_in(request):
            verifier, challenge = store.get(value), store.get(pkce.challenge_of(value))
            if verifier and challenge:
                pairs[pkce.VERIFIER + verifier.id] = challenge.id
        return pairs

    def redact_again(self, event: Redacted) -> Redacted:
        """Redacts an event with what is known by now. The tags that it has stay."""
        return self._redact(unpacked(event.replace(packed=False)) if event.packed else event, None, again=True)

    def _redact(self, event: Event, like: Event | None, again: bool) -> Redacted:
        self._memory.note_path_name(event)
        work = EventRedaction(
            self._memory, _with_trailers_as_headers(event), like and _with_trailers_as_headers(like), again
        )
        redacted = work.run()
        if event.trailers:
            count = len(event.headers)
            redacted = redacted.replace(headers=redacted.headers[:count], trailers=redacted.headers[count:])
        self._memory.unnamed.note_hits(event, work.hits)
        if work.hits:
            note_first_uses(work.hits, redacted, self._memory)
        if event.claims or any(hit.secret.shape == "jwt" for hit in work.hits):
            redacted = redacted.replace(claims=self._claims_in(redacted, like, again))
        if event.sender == "daemon" and (documents := self._documents_in(work.hits, event)):
            redacted = redacted.replace(claims=redacted.claims | documents)
        return cast(Redacted, redacted)

    def _documents_in(self, hits: list[Hit], event: Event) -> dict[str, str]:
        """Returns, redacted, the documents that hidden base64 holds. Each key is a tag's id and `gzip` or `base64`."""
        found = ((hit.secret.id, wrapped.document_in(hit.secret.value)) for hit in hits if hit.secret.opaque)
        return {
            f"{tag_id} {'gzip' if 'gzip' in each.spelling else 'base64'}": self._redact_claims(each.text, event, "")
            for tag_id, each in found
            if each
        }

    def _claims_in(self, redacted: Event, like: Event | None, again: bool) -> dict[str, str]:
        """Returns the redacted contents of each JWT that has a tag in the event, by the tag's id.

        The first JWT is redacted like the first of `like`, the recorded event, and so on. With `again`, the event
        has been redacted before, and the contents that it already holds are searched once more.
        """
        recorded = [text for key, text in like.claims.items() if " " not in key] if like else []
        documents = ((key, text) for key, text in redacted.claims.items() if " " in key)  # see `_documents_in`
        claims = {key: self._redact_claims(text, redacted, "", again) for key, text in documents}
        for tag in tags_in(redacted.text()):
            if tag.shape != "jwt" or tag.piece or tag.id in claims:
                continue
            if again and tag.id in redacted.claims:
                claims[tag.id] = self._redact_claims(redacted.claims[tag.id], redacted, "", again=True)
            elif contents := self._contents_of(tag.id, redacted, recorded.pop(0) if recorded else ""):
                claims[tag.id] = contents
        return claims

    def _contents_of(self, tag_id: str, event: Event, recorded: str) -> str:
        if event.sender == "peer" and tag_id in self._claims_of_peers:
            return self._claims_of_peers[tag_id]
        secret = self._memory.store.by_id.get(tag_id)
        contents = self._redact_claims(_header_and_claims(secret.value), event, recorded) if secret else ""
        if event.sender == "peer":
            if len(self._claims_of_peers) >= _CACHED_CLAIMS:
                self._claims_of_peers.clear()
            self._claims_of_peers[tag_id] = contents
        return contents

    def _redact_claims(self, contents: str, event: Event, recorded: str, again: bool = False) -> str:
        """Claims are redacted like a message of the same sender, in no exchange."""
        like = Message(-1, event.time, event.sender, body=recorded) if recorded else None
        return (
            EventRedaction(self._memory, Message(-1, event.time, event.sender, body=contents), like, again).run().body
        )

    def recognise(self, read_texts: Callable[[], Iterable[str]]) -> None:
        """Learns the UUIDs that have a tag in one run's texts, and stand in plain in another's."""
        tags = (tag for text in read_texts() if "uuid" in text for tag in tags_in(text))
        wanted = {tag.id for tag in tags if tag.shape == "uuid"} - self._memory.store.by_id.keys()
        if not wanted:
            return
        for text in read_texts():
            for value in UUID.findall(text):
                if plain_digest(value) in wanted:
                    self._memory.store.learn(value, Strength.STRONG)

    def holds_secret(self, line: str) -> bool:
        """Says that a line of a capture may hold a secret that became known after it was written."""
        if self._memory.unnamed.may_hold_secret(line):
            return True
        index = self._memory.store.index
        return '"base64"' in line or (bool(index) and Scan(line).holds_known(index))

    def hide(self, text: str) -> str:
        """Redacts a text that is not traffic, such as a program's output."""
        return self.redact(Response(-1, 0.0, "daemon", body=text)).body

    def fill(self, event: Redacted) -> Event:
        """Returns the event as it is to be sent. A secret that is not known here gets a stand-in."""
        plain = fill.filled(event, self._memory.store)
        self._memory.note_short_secrets(event)
        self._memory.note_path_name(event)
        return plain

    def sign_again(self, redacted: Event, before: Request, after: Request) -> Request:
        """Renews the body's HMAC in the headers of a request that `fill` made as `before`, and that was then edited."""
        return after.replace(headers=fill.signed_again(redacted, before, after, self._memory.store))

    def fill_text(self, text: str) -> str:
        """Returns a redacted text, such as the claims of a JWT, with live secrets for its tags."""
        return fill.filled_text(text, self._memory.store)

    def knows(self, tag_id: str) -> bool:
        """Says that a tag has a value here: it was supplied, the candidate gave it, or a stand-in was made."""
        return tag_id in self._memory.store.by_id

    def value_of(self, tag: Tag) -> str:
        """Returns the whole, unescaped value that `fill` uses for a tag."""
        return fill.secret_for(tag, self._memory.store).value

    def supplied(self, name: str) -> str | None:
        """Returns the secret that the operator supplied under a lower-case id, if there is one."""
        return next((secret.value for secret in self._memory.store.supplied if secret.id == name), None)

    def conceal(self, header: str, value: str, is_public: Callable[[str], bool]) -> None:
        """From now on hides the value of a header that the operator adds, whatever its name and its looks."""
        if headers.WITHOUT_CREDENTIALS.fullmatch(header.lower()) or header.lower() in headers.AUTHORIZATION:
            return
        values = [value[slice(*headers.without_scheme(value))]]
        if header.lower() == "cookie":
            values = [each for _, each in cookie_pairs(value)]
        for each in values:
            if len(each) >= SHORTEST and not looks.is_never_secret(each) and not is_public(each):
                self._memory.store.learn(each, Strength.STRONG if looks.opaque_spans(each) else Strength.PASSWORD)
                self._memory.store.index.add(each, even_a_word=True)

    def supply(self, tag_id: str, value: str) -> None:
        """From now on sends this value for a tag, and hides it under that tag's id."""
        self._memory.store.add(described(value, tag_id, Strength.PASSWORD))


def _readable_in(capture: Iterable[Redacted], redaction: Redaction) -> Readable:
    """Searches what the daemon sent in a capture by today's rules, and returns what that finds."""
    readable, memory = Readable(), Memory(redaction, Store({}, b""))
    for event in capture:
        memory.note_path_name(event)
        if event.sender == "daemon":
            claims = (Message(-1, event.time, event.sender, body=contents) for contents in event.claims.values())
            for each in (_with_trailers_as_headers(event), *claims):
                work = EventRedaction(memory, without_opaque_tags(each), None, again=True)
                work.run()
                readable.add(work.hits, work.values_read)
    return readable


def _with_trailers_as_headers(event: Event) -> Event:
    return event.replace(headers=event.headers + event.trailers, trailers=()) if event.trailers else event


def _header_and_claims(jwt: str) -> str:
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
