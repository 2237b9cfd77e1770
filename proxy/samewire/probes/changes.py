"""What is tried with one request. Each change has a kind, and words that say what it is."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import NamedTuple
from zlib import crc32

from samewire.bodies.values import ABSENT, Tree, literal
from samewire.events import Request
from samewire.judge.plan.sessions import credentials_in
from samewire.model.lazy import regex
from samewire.model.places import Place
from samewire.model.shapes import UUID
from samewire.model.tags import MARK
from samewire.probes.parameters import edited, has_json, parameters
from samewire.protocols import arguments_of, looks_like_id
from samewire.protocols.codecs import is_binary

# The kinds, with the likeliest to be refused first. An accepted probe may use up what the next one needs.
KINDS = (
    NO_CREDENTIALS := "no credentials",
    OTHER_USER := "another user",
    UNKNOWN_ID := "unknown id",
    NEGATIVE := "negative",
    OTHER_TYPE := "another type",
    NULL := "null",
    EMPTY := "empty",
    ZERO := "zero",
    LEFT_OUT := "left out",
)
_HEAD = ("header", "cookie")
_NUMBER = regex(r"-?[0-9]+(?:\.[0-9]+)?")
_ID_NAME = regex(r"(?:^|_)(?:id|pk)$|[a-z](?:Id|ID)$")
_ACCOUNT = regex(r"(?i)(?:user|account|client)(?:_?name|_?id)?$|e?mail$|login$|identifier$")
_UNIQUE = regex(r"(?i)(?:name|title|slug|mail|user|login|sku)$")

Credentials = Mapping[Place, str]


class Change(NamedTuple):
    kind: str
    words: str  # such as "`quantity` as -1"
    request: Request


def credentials_of(request: Request) -> Credentials:
    """Returns the values that hold a secret. A link to the page before, which may hold one too, is none of them."""
    texts = {place: value for place, value in parameters(request).items() if isinstance(value, str)}
    return {place: text for place, text in texts.items() if credentials_in(text) and place != ("header", "referer")}


def _texts(request: Request) -> dict[Place, str]:
    """Returns the arguments that are texts or numbers, and no secrets."""
    values = {place: value for place, value in parameters(request).items() if _is_argument(request, place)}
    texts = {place: value.decode() if isinstance(value, bytes) else value for place, value in values.items()}
    return {place: text for place, text in texts.items() if text and isinstance(text, str) and not credentials_in(text)}


def account_in(request: Request) -> str:
    """Returns the account that a request names, as a login does, or else the first id in its path."""
    names = (text.lower() for place, text in _texts(request).items() if _ACCOUNT.search(str(place[-1])))
    return next(chain(names, filter(looks_like_id, request.path.split("/"))), "")


def renamed(change: Change) -> Change:
    """Puts a prefix of its own before each text that may have to be unique, such as the name in a sign-up."""
    prefix = f"p{crc32(change.words.encode(errors='replace')) % 10_000}"
    for place, text in _texts(change.request).items():
        if _UNIQUE.search(str(place[-1])) and not (_NUMBER.fullmatch(text) or text.startswith(prefix)):
            change = change._replace(request=edited(change.request, place, prefix + text))
    return change


def changes_to(request: Request, slugs: Collection[str] = ()) -> Iterator[Change]:
    """Yields every change but that to another user."""
    credentials = credentials_of(request)
    if credentials:
        bare = request
        for place in credentials:
            bare = edited(bare, place, ABSENT)
        yield Change(NO_CREDENTIALS, "without credentials", bare)
    yield from _unknown_ids_in_path(request, slugs)
    for place, value in parameters(request).items():
        # With a CSRF token gone too, a lost login would not show. So each of several is also left out alone.
        if place in credentials and len(credentials) > 1:
            yield Change(LEFT_OUT, f"without {_name(request, place)}", edited(request, place, ABSENT))
        if not _is_argument(request, place):
            continue
        for kind, other in _other_values(request, place, value):
            if other != value and not (other is ABSENT and place in credentials):
                yield Change(kind, _words(request, place, kind, other), edited(request, place, other))


def as_user(request: Request, words: str, theirs: Credentials, claims: dict[str, str]) -> Change:
    """Swaps the credentials for those of another user. `claims` are those of its JWTs."""
    ours = credentials_of(request)
    for place in {**ours, **theirs}:
        if ours.get(place) != theirs.get(place) and (place[0] in _HEAD or (place in ours and place in theirs)):
            request = edited(request, place, theirs.get(place, ABSENT))
    return Change(OTHER_USER, words, request.replace(claims=request.claims | claims))


def _is_argument(request: Request, place: Place) -> bool:
    """A protocol's own fields, such as the method of JSON-RPC, are left alone."""
    arguments = arguments_of(request)
    if not arguments:
        return place[0] not in _HEAD
    return len(place) > len(arguments) and place[: len(arguments)] == arguments


def _other_values(request: Request, place: Place, value: Tree) -> Iterator[tuple[str, Tree]]:
    is_json = place[0] == "body" and has_json(request)
    text = value.decode() if isinstance(value, bytes) else value if isinstance(value, str) else ""

    def like_value(other: str) -> Tree:
        return other.encode() if isinstance(value, bytes) else other

    if MARK not in text and looks_like_id(text) and (not text.isdigit() or _ID_NAME.search(str(place[-1]))):
        yield UNKNOWN_ID, like_value(_unknown_id(text, request))
    if _NUMBER.fullmatch(text):
        yield NEGATIVE, like_value("-1")
        yield ZERO, like_value("0")
        if not is_json:
            yield OTHER_TYPE, "x"
    if is_json and not is_binary(request):  # protobuf cannot say these
        yield OTHER_TYPE, b"7" if isinstance(value, str) else "x"
        yield NULL, None
    if isinstance(value, str | list | dict):
        yield EMPTY, type(value)()
    if not isinstance(place[-1], int):
        yield LEFT_OUT, ABSENT


def _unknown_ids_in_path(request: Request, slugs: Collection[str]) -> Iterator[Change]:
    segments = request.path.split("/")
    ids = [index for index, segment in enumerate(segments) if looks_like_id(segment) or segment in slugs]
    for index in ids:
        path = "/".join([*segments[:index], _unknown_id(segments[index], request), *segments[index + 1 :]])
        which = f" for `{segments[index - 1]}`" if len(ids) > 1 else ""
        target = path + request.target[len(request.path) :]
        yield Change(UNKNOWN_ID, f"with an id{which} that does not exist", request.replace(target=target))


def _unknown_id(known: str, request: Request) -> str:
    """Returns an id of the same form. Each endpoint has its own in every run, since a PUT may make it exist."""
    own = crc32(request.label.encode(errors="replace"))
    if known.isdigit():
        return str(900_000_000 + own % 100_000_000)
    if UUID.search(known):
        return UUID.sub(f"7e57ab1e-0bad-4c0d-9e5c-a1ab{own:08x}", known)
    return (f"7e{own:08x}" * 25)[: 32 if MARK in known else len(known)]


def _words(request: Request, place: Place, kind: str, value: Tree) -> str:
    name = _name(request, place)
    if kind == UNKNOWN_ID:
        return f"{name} as an id that does not exist"
    if kind == LEFT_OUT:
        return f"without {name}"
    return f"{name} as {value if kind in (NEGATIVE, ZERO) and isinstance(value, str) else literal(value)}"


def _name(request: Request, place: Place) -> str:
    """Writes, say, "`lines[0].sku`" or "the cookie `sid`"."""
    if place[0] in _HEAD:
        return f"the {place[0]} `{place[1]}`"
    keys = place[len(arguments_of(request)) or 1 :] if _is_argument(request, place) else place[1:]
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
    return f"`{name}` in the query" if place[0] == "query" and request.body else f"`{name}`"
