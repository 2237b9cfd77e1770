"""Finds the secrets of one event.

First come those that show themselves by name, format or opacity; then, with these known, every other occurrence; at
replay, last, whatever stands where the capture has a tag.
"""

import base64
import binascii
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from samewire.bodies import escapes
from samewire.bodies.jsons import Pass
from samewire.bodies.layers import CONTENT, Leaf, roots
from samewire.bodies.values import Field
from samewire.model.events import Event, to_text
from samewire.model.places import Place, general, name_of, words_of
from samewire.model.shapes import looks_random, shape_of
from samewire.model.tags import MARK, TAG, Tag, parse_tag
from samewire.rules import Redaction
from samewire.vault import credentials, patterns, prose
from samewire.vault.names import other_names
from samewire.vault.patterns import Span
from samewire.vault.store import Secret, Store

# Where two hits have the same span, the lower rank says more.
NAMED, KNOWN, PIECE, OPAQUE = range(4)

_PASSWORD_NAME = re.compile(r"pass|pwd|pin")
_PLAIN_COOKIE = re.compile(r"[\w.,:/ -]{0,19}")
_FOLDED_COOKIE = re.compile(r", ?([^\s,;=]++)=([^;,]*+)")  # some gateways join all Set-Cookie headers into one
_WORD = re.compile(r"[\w+/=.~%|:-]*[\w=]", re.ASCII)
_NO_CREDENTIAL = re.compile(
    r"accept.*|access-control-.*|content-(?!location).*|if-.*|sec-(?!websocket-protocol).*|.*digest|etag|date|host"
    r"|origin|server|user-agent|cache-control|vary|via|allow|alt-svc|traceparent|strict-transport-security"
)


class Hit(NamedTuple):
    leaf: Leaf
    span: Span
    secret: Secret
    rank: int
    piece: Span | None = None
    spelling: str = ""  # how the secret is spelled within the leaf


def holds_no_credential(header: str) -> bool:
    return bool(_NO_CREDENTIAL.fullmatch(header))


class Search:
    def __init__(self, event: Event, redaction: Redaction, store: Store, http_only: set[str], again: bool) -> None:
        """`again`: the event was redacted before, so what looks like a tag is one."""
        self._again = again
        self.passes: Pass | None = None  # which items of a list need not be opened
        self._event, self._redaction, self._store, self._http_only = event, redaction, store, http_only
        self._from_server = event.sender == "daemon" and event.kind != "request"
        self.hits: list[Hit] = []
        self.leaves: list[Leaf] = []  # of every layer that was opened
        self._innermost: list[Leaf] = []
        self._unnetted: list[tuple[Leaf, Span]] = []

    def shown(self, root: Leaf, was_opened: bool = False) -> None:
        """Secrets by name, format and opacity in one of the event's texts."""
        if root.place[0] == "header" and root.place[1] in credentials.AUTHORIZATION:
            if self._redaction.verdict(root.place, root.name) != "keep":
                self.leaves.append(root)
                for span, name in credentials.in_authorization(root.value, was_opened):
                    self._secret(root, span, name)
                return
        elif root.place == ("cookie",):
            self._cookies(root)
            return
        client_body = root.slot == CONTENT and self._event.sender == "peer" and self._event.kind != "response"
        standard = root.place[0] == "header" and holds_no_credential(str(root.place[1]))
        self._visit(root, net=None if standard else not client_body)

    def _cookies(self, root: Leaf) -> None:
        children = root.children() or []
        self.leaves += [root, *children]
        cookies = [child for child in children if not child.key]
        if root.name.lower() == "set-cookie" and cookies:
            if "httponly" in (child.value.lower() for child in cookies[1:]) and len(self._http_only) < 1000:
                self._http_only.add(cookies[0].name)
            folded = _FOLDED_COOKIE.finditer(root.value, cookies[0].start + len(cookies[0].raw))
            cookies[1:] = [root.inner(Field((found[1],), *found.span(2))) for found in folded]
        for cookie in cookies:
            verdict = self._redaction.verdict(cookie.place, cookie.name)
            plain = _PLAIN_COOKIE.fullmatch(unquote(cookie.value)) and not looks_random(cookie.value)
            if verdict != "keep" and (verdict == "secret" or not plain or cookie.name in self._http_only):
                self._cookie(cookie)

    def _cookie(self, cookie: Leaf) -> None:
        """A cookie goes back as it came, but its value may also travel unescaped, as in `X-XSRF-TOKEN`."""
        span, unescaped = (0, len(cookie.value)), unquote(cookie.value)
        if unescaped != cookie.value and self._store.get(unescaped) and not self._store.get(cookie.value):
            self._secret(cookie, span, cookie.name, "url")
        else:
            self._secret(cookie, span, cookie.name)
            if unescaped != cookie.value and (secret := self._store.get(cookie.value)):
                self._store.alias(unescaped, secret)

    def _visit(self, leaf: Leaf, net: bool | None, others: Iterable[str] = ()) -> None:
        """`net`: whether an opaque value is a secret here; if False, only one that was met before; if None, none."""
        self.leaves.append(leaf)
        name = name_of(leaf.place[:-1]) if leaf.name in ("#text", "#segment") else leaf.name
        verdict = "" if leaf.key or not name else self._redaction.verdict(leaf.place, name)
        for other in others:
            if verdict not in ("secret", "keep") and other:
                name, verdict = other, self._redaction.verdict(leaf.place, other)
        if leaf.name == "#segment" and not (len(leaf.value) >= 8 and looks_random(leaf.value)):
            verdict = ""  # `/token/refresh`
        if verdict == "secret" and not (self._from_server and patterns.is_sentence(leaf.value)):
            self._secret(leaf, credentials.without_scheme(leaf.value), name)
            return
        net = None if verdict == "keep" else net
        if len(leaf.value) < 6:
            self._innermost.append(leaf)
        elif (children := leaf.children(self.passes)) is None:
            self._innermost.append(leaf)
            self._text(leaf, net, by_name=verdict != "keep")
        else:
            names = other_names(children)
            for child in children:
                self._visit(child, net, names.get(child, ()))

    def _text(self, leaf: Leaf, net: bool | None, by_name: bool) -> None:
        text = leaf.value
        if by_name and (":" in text or "=" in text or "\n" in text or "--" in text):
            for span, name, codec in prose.named(text, self._is_secret_name, self._from_server):
                if not (self._from_server and patterns.is_sentence(text[slice(*span)])):
                    self._secret(leaf, span, name, codec)
        if len(text) > 8:
            for span, form in patterns.formatted(text, self._redaction.formats):
                self._secret(leaf, span, form, "url" * (form == "password"), form * (form in self._redaction.formats))
        if net is not None and len(text) >= 22:
            for span in patterns.opaque_spans(text):
                if net:
                    secret = self._store.learn(text[slice(*span)], guessable=False, opaque=True)
                    self.hits.append(Hit(leaf, span, secret, OPAQUE))
                else:
                    self._unnetted.append((leaf, span))

    def _is_secret_name(self, name: str) -> bool:
        return self._redaction.verdict(("query", name), name) == "secret"

    def _secret(self, leaf: Leaf, span: Span, name: str, codec: str = "", shape: str = "") -> None:
        raw = leaf.value[slice(*span)]
        value = escapes.decode(raw, codec)
        if patterns.is_never_secret(value) or (self._again and TAG.search(value)):
            return
        secret = self._store.get(value)
        if secret is None or secret.opaque:
            guessable = bool(shape or _PASSWORD_NAME.search(words_of(name))) or not patterns.opaque_spans(value)
            secret = self._store.learn(value, guessable=guessable, shape=shape)
        self.hits.append(Hit(leaf, span, secret, NAMED, None, escapes.spelling(value, raw, codec)))

    def known(self) -> None:
        """Every occurrence of a secret that was met before, in the layers opened so far.

        A later echo does not make an opaque value that a client uploaded a secret: replay must send the same bytes.
        """
        for leaf, span in () if self._again else self._unnetted:
            if secret := self._store.get(leaf.value[slice(*span)]):
                self.hits.append(Hit(leaf, span, secret, OPAQUE))
        whole = {id(hit.leaf) for hit in self.hits if hit.rank == NAMED and hit.span == (0, len(hit.leaf.value))}
        innermost = set(map(id, self._innermost))
        for leaf in self.leaves if self._store.index else ():
            if len(leaf.value) >= 8 and id(leaf) not in whole:
                self.hits += self._occurrences(leaf, leaf.value)
                if id(leaf) in innermost:
                    self.hits += self._encoded(leaf, set())

    def _occurrences(self, leaf: Leaf, text: str) -> Iterator[Hit]:
        for start, end, value, offset in self._store.index.find(text):
            if secret := self._store.get(value):
                alias = "unurl" * (secret.value != value)
                if end - start == len(value):
                    yield Hit(leaf, (start, end), secret, KNOWN, None, alias)
                else:
                    yield Hit(leaf, (start, end), secret, PIECE, (offset, offset + end - start))

    def _encoded(self, leaf: Leaf, seen: set[str], layers: int = 3) -> Iterator[Hit]:
        """In encodings that no format announced, as where prose quotes a URL."""
        text = leaf.value
        for codec, mark in (("url", "%"), ("form", "+"), ("json", "\\"), ("html", "&")):
            if mark in text and layers and (decoded := escapes.decode(text, codec)) != text and decoded not in seen:
                seen.add(decoded)  # most codecs give the same in either order
                view = Leaf(leaf.slot, leaf.place, decoded, parent=leaf, raw=text, codec=codec, depth=-1)
                yield from self._occurrences(view, decoded)
                yield from self._encoded(view, seen, layers - 1)
        for run, inner in base64_with_secret(text, self._store):
            secret = self._store.get(inner)
            if secret and (spelling := escapes.spelling(inner, run[0], "base64")):
                yield Hit(leaf, run.span(), secret, KNOWN, None, spelling)
            else:
                yield Hit(leaf, run.span(), self._store.learn(run[0], guessable=True), KNOWN)

    def placed_like(self, recorded: Event) -> bool:
        """Whatever stands where the recorded event has a tag, list indexes aside. Returns whether that added a hit."""
        passes = (lambda _, item: MARK not in item) if self.passes else None
        ours = _by_place(leaf for root in roots(recorded) if MARK in root.value for leaf in root.walk(passes))
        count, starts = len(self.hits), defaultdict[Leaf, set[int]](set)
        for hit in self.hits:
            starts[hit.leaf].add(hit.span[0])
        for place, leaves in _by_place(self._innermost).items():
            values = [leaf.value for leaf in ours.get(place, ())]
            plain = {value for value in values if not TAG.search(value)}
            tagged = [at for at, value in enumerate(values) if value not in plain]
            if not tagged or (plain and sum(bool(starts[leaf]) for leaf in leaves) >= len(tagged)):
                continue
            if plain and len(leaves) == len(values):  # a list that mixes the two: go by position
                leaves = [leaves[at] for at in tagged]
            marks = {mark for at in tagged for mark in _marks(values[at])}
            expected = min(max(values[at].count(f"<{MARK}") for at in tagged), 16)
            for leaf in leaves:
                for before, tag, whole in marks if len(starts[leaf]) < expected and leaf.value not in plain else ():
                    span = (0, len(leaf.value)) if whole else _after(before, leaf.value)
                    if not starts[leaf] or not (whole or span[0] in starts[leaf]):
                        self._like(leaf, span, tag, sure=whole and not plain)
        return len(self.hits) > count

    def _like(self, leaf: Leaf, span: Span, tag: Tag, sure: bool) -> None:
        """Unless the place is `sure` to hold a secret, the value must also have the tag's shape."""
        value = leaf.value[slice(*span)]
        alike = shape_of(value) == tag.shape and " " not in value
        if tag.opaque and alike:
            self.hits.append(Hit(leaf, span, self._store.learn(value, guessable=True, opaque=True), OPAQUE))
        elif not tag.opaque and (alike or sure):
            self._secret(leaf, span, "password")


def _by_place(leaves: Iterable[Leaf]) -> dict[Place, list[Leaf]]:
    found: dict[Place, list[Leaf]] = {}
    for leaf in leaves:
        if not leaf.key:
            found.setdefault(general(leaf.place), []).append(leaf)
    return found


def _marks(text: str) -> Iterator[tuple[str, Tag, bool]]:
    """For each tag: the text before it, what it tells of its value, and whether it is all of the text."""
    for found in TAG.finditer(text):
        before = text[max(found.start() - 12, 0) : found.start()].rpartition(">")[2]
        if before or not found.start():
            yield before, parse_tag(found[0])._replace(id=""), len(found[0]) == len(text)


def _after(before: str, text: str) -> Span:
    word = _WORD.match(text, text.find(before) + len(before)) if before in text else None
    return word.span() if word else (0, 0)


def base64_with_secret(text: str, store: Store) -> Iterator[tuple[re.Match[str], str]]:
    """The runs of base64 that hold a known secret, and what each says."""
    for run in patterns.base64_runs(text):
        digits = run[0].rstrip("=").replace("-", "+").replace("_", "/")
        for skip in range(4 if len(digits) < 4096 else 1):  # the run may begin with a word or a path
            try:
                inner = to_text(base64.b64decode(digits[skip:] + "=="))
            except binascii.Error:
                continue
            if any(store.index.find(inner)):
                yield run, inner
                break
