"""Finds the values whose format says that they are secret: tokens, keys, credentials in links, and personal data.

A capture and its trace must be redacted alike, so a new format needs a new edition: see `rules.redaction`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from samewire.model.lazy import regex
from samewire.model.shapes import ID, JWT_PATTERN
from samewire.vault.looks import Span, is_random

# How the tokens of common services begin. Both Python and RE2 read these patterns.
_FIRST_PREFIXES = (
    r"gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|[sr]k_(?:live|test)_|whsec_|sk-|npm_|pypi-|hf_|AIza|ya29\.|shpat_"
)
_LATER_PREFIXES = "|".join(
    (
        r"gl(?:dt|ft|rt|cbt|imt|ptt|oas|soat|agent)-|GR1348941|ATATT|ATBB|dckr_(?:pat|oat)_|rubygems_|AKCp",  # code
        r"GOCSPX-|1//0|do[opr]_v1_|dapi|LTAI|fo1_|fm2_|nfp_|pul-|tskey-|HRKU-",  # clouds
        r"sbp_|sb_secret_|pscale_(?:tkn|pw|oauth)_",  # databases
        r"hv[bsr]\.|dp\.(?:ct|pt|sa|st)\.|ops_eyJ|AGE-SECRET-KEY-1|v[1-4]\.(?:local|public)\.",  # stores of secrets
        r"gsk_|xai-|pplx-|r8_|nvapi-|tvly-|pcsk_|lsv2_(?:pt|sk)_",  # language models
        r"xapp-|xoxe\.|SG\.|xkeysib-|[0-9]{8,10}:AA",  # chat and mail
        r"shp(?:ca|pa|ss)_|sq0(?:atp|csp)-|EAAA",  # shops
        r"gl(?:c|sa)_|sntry[su]_|NRAK-|lin_api_|ntn_|figd_|PMAK-|pat-(?:na|eu)1-|CFPAT-",  # other tools
    )
)
_PEM_BEGINS = r"-----BEGIN [A-Z\d ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----"
_AWS_KEY_ID = r"A[KS]IA[0-9A-Z]{16}"

_FIRST_FORMATS = regex(
    rf"(?<![\w-])(?P<jwt>{JWT_PATTERN})"
    rf"|(?P<pem>{_PEM_BEGINS}(?s:.*?)(?:-----END [A-Z ]*-----|\Z))"
    rf"|(?<![\w-])(?P<token>(?:{_FIRST_PREFIXES})(?=[\w-]{{0,64}}[0-9A-Z])[\w-]{{16,}}+|{_AWS_KEY_ID}(?!\w))"
    r"|://[^\s/:@<>\"']{0,200}+:(?P<password>[^\s/<>\"']{1,200})@"
    r"|\b[Bb]earer +(?P<bearer>(?=[\w.~+/-]{0,64}[0-9])[\w.~+/-]{8,}+=*+)(?![\"\w])",
    re.ASCII,
)
# Short prefixes also begin ordinary names, so what follows one of these must be random.
_LATER_TOKEN = regex(
    rf"(?:(?<![\w-])|(?<=bot))(?:{_LATER_PREFIXES})(?P<rest>[\w-]{{16,}}+(?:\.[\w-]{{16,}}+)*+=*+)", re.ASCII
)
_NONCE = regex(r"'nonce-([\w+/=-]{8,}+)'", re.ASCII)  # in a Content-Security-Policy
_LINK_USER = regex(r"://([\w.~%+=-]{12,}+)(?::[^\s/@<>\"']*+)?@", re.ASCII)
_LINK_PATH = regex(r"\bhttps?://[^\s/<>\"']++(/[^\s?#<>\"']*+)")
_PATH_SEGMENT = regex(r"[\w-]{16,}+", re.ASCII)
_OBJECT_ID = regex(r"[0-9a-f]{24}")
_DSN_PASSWORD = regex(
    r"""(?: (?<![\w/:.@%-]) (?!mailto:|sips?:|xmpp:|acct:) [\w.-]{1,64}+ :   # user:password@...
          | \b jdbc:oracle:\w++: \w{1,64}+ / )                               # Oracle writes user/password@...
        (?!//) (?: ([^\s"'<>]{1,200}) @ (?:tcp[46]?|unix)? \(                # ...@tcp(host)
                 | ([^\s"'<>]{1,200}?) @ (?: /[\w/]                          # .../database
                    | (?:[A-Za-z][\w.-]*+ | \d++(?:\.\d++){3}) (?: :\d{2,5}\b | /\w ) ) )  # ...@host:port""",
    re.ASCII | re.X,
)
_PERSONAL = {
    "email": regex(r"(?<![\w.%+-])[\w.%+-]{1,64}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}\b"),
    "phone": regex(r"(?<![\w+:.-])(?:\+\d(?:[ ().-]{0,2}\d){7,14}|\(?\d{3}(?:\) ?|[ .-])\d{3}[ .-]\d{4})(?![\w-])"),
    "card": regex(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){9,15}(?![\w-])"),
}
PERSONAL_SHAPES = frozenset(_PERSONAL)

# For RE2. A text that none of these is found in has none of the formats above, personal data aside.
_TOKEN_HINTS = rf"eyJ[\w-]{{8}}|{_PEM_BEGINS}|{_AWS_KEY_ID}|(?:{_FIRST_PREFIXES}|{_LATER_PREFIXES})[\w-]{{16}}"
HINTS = (
    _TOKEN_HINTS,
    r"://[^\s/]*@",
    r"""[:/][^\s"'<>]+@(?:[(/]|[\w.-]+[(:/])""",
    r"[Bb]earer[ +]",
    r"'nonce-",
    r"(?i:hook)",
)
_PEM_WITH_A_KEY = regex(rf"{_PEM_BEGINS}(?:\s|\\[rn])++(?:Proc-Type|[A-Za-z0-9+/]{{32}})")


class Formatted(NamedTuple):
    """A span of a text that has the format of a secret."""

    span: Span
    name: str  # `password` if a person chose it
    codec: str = ""
    shape: str = ""  # if the format decides it


def in_text(text: str) -> Iterator[Formatted]:
    """Yields the values that have a format which every edition knows."""
    for found in _FIRST_FORMATS.finditer(text):
        assert found.lastgroup, "each alternative has a group"
        codec = "url" if found.lastgroup == "password" else ""
        yield Formatted(found.span(found.lastgroup), found.lastgroup, codec)


def since_edition_2(text: str) -> Iterator[Formatted]:
    """Yields the tokens of more services, nonces, and passwords in DSNs that have no scheme."""
    for found in _LATER_TOKEN.finditer(text):
        if is_random(found["rest"]):
            yield Formatted(found.span(), "token")
    if "'nonce-" in text:
        for found in _NONCE.finditer(text):
            yield Formatted(found.span(1), "nonce")
    if "@" in text:
        for found in _DSN_PASSWORD.finditer(text):
            yield Formatted(found.span(found.lastindex or 0), "password")


def in_links(text: str, name: str) -> Iterator[Formatted]:
    """Yields keys that stand as a link's user name, and the random parts of a webhook's path.

    `name` is what the text goes by, which may be all that says that a link is a webhook.
    """
    for user in _LINK_USER.finditer(text):
        if is_random(user[1]):
            yield Formatted(user.span(1), "key", "url")
    for link in _LINK_PATH.finditer(text):
        if "hook" in f"{name} {link[0]}".lower():
            for segment in _PATH_SEGMENT.finditer(text, *link.span(1)):
                if is_random(segment[0]) and not ID.fullmatch(segment[0]) and not _OBJECT_ID.fullmatch(segment[0]):
                    yield Formatted(segment.span(), "key")


def in_asset(text: str) -> Iterator[Formatted]:
    """Yields the tokens and private keys in a script, style sheet, font or image.

    These can be huge, so RE2 finds where to look. Libraries are full of names such as `sk-folding-cube-2` and of the
    first line of a key, so the rest must be random too.
    """
    reached = 0
    for hint in _token_hints().finditer(text.encode("ascii", "replace")):
        start = hint.start()
        if start < reached or (text[start] == "-" and not _PEM_WITH_A_KEY.match(text, start)):
            continue
        if found := _FIRST_FORMATS.match(text, start) or _LATER_TOKEN.match(text, start):
            reached = found.end()
            if found.lastgroup in ("jwt", "pem") or is_random(found[found.lastgroup or 0]):
                yield Formatted(found.span(), "token")


@cache
def _token_hints() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile(_TOKEN_HINTS.encode(), options)


def personal(text: str, names: Iterable[str]) -> Iterator[Formatted]:
    """Yields e-mail addresses, phone numbers and card numbers, as far as `names` asks for them."""
    for name in names:
        for found in _PERSONAL[name].finditer(text):
            if name != "card" or passes_luhn(re.sub(r"\D", "", found[0])):
                yield Formatted(found.span(), name, shape=name)


def passes_luhn(digits: str) -> bool:
    """Says that the last digit is the check digit of a card number."""
    total = 0
    for position, digit in enumerate(map(int, reversed(digits))):
        if position % 2:
            digit *= 2
        total += digit // 10 + digit % 10
    return total % 10 == 0
