"""Finds the values whose format says that they are secret: tokens, keys, passwords in commands, and personal data.

To add a format, give it a row in `FORMATS`. For a token that begins with `zq1_`, that is `token("zq1_")`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from samewire.model.lazy import regex
from samewire.model.places import words_of
from samewire.model.shapes import ID, JWT_PATTERN
from samewire.vault import cards
from samewire.vault.looks import Span, is_random


class SecretSpan(NamedTuple):
    """Where a text holds a secret, and what the secret is called."""

    span: Span
    name: str  # `password` if a person chose it
    codec: str = ""  # how it is escaped within the text
    shape: str = ""  # for its tag, if the format decides that


class Format(NamedTuple):
    """One way in which a secret shows itself in a text."""

    name: str  # `password` if a person chose the value. A `token` or `bearer` counts in assets too
    hint: str  # for RE2: a text without it cannot hold the format. A token's hint must begin where the token does
    pattern: re.Pattern[str]  # the secret is the group that ends last, or else the whole match
    accepts: Callable[[re.Match[str]], bool] = bool  # a further test of the match
    codec: str = ""


def token(prefixes: str) -> Format:
    """A token that begins with one of the prefixes. Ordinary names can too, so the rest must look random."""
    pattern = rf"(?:(?<![\w-])|(?<=bot))((?:{prefixes})(?P<drawn>[\w-]{{16,}}+(?:\.[\w-]{{16,}}+)*+=*+))"
    return Format("token", rf"(?:{prefixes})[\w-]{{16}}", regex(pattern, re.ASCII), looks_drawn)


def _sure_token(prefixes: str) -> Format:
    """A token whose prefix leaves no doubt, so that one digit or capital in the rest is enough."""
    pattern = rf"(?<![\w-])(?P<drawn>(?:{prefixes})(?=[\w-]{{0,64}}[0-9A-Z])[\w-]{{16,}}+)"
    return Format("token", rf"(?:{prefixes})[\w-]{{16}}", regex(pattern, re.ASCII))


def _password(hint: str, pattern: str) -> Format:
    """A password in a command or a statement. A variable, such as `$PASSWORD`, is none."""
    return Format("password", hint, regex(pattern), lambda found: not _VARIABLE.match(found[found.lastindex or 0]))


def _password_flag(programs: str, flag: str) -> Format:
    """The password that one of the programs is given after a flag. `-p` alone would be a port as often."""
    other_arguments = r"(?:[^\n;|&]|\\\r?\n){0,500}?\s"
    argument = rf"""(?:{_QUOTED}|([^\s'"<;|&-][^\s'"<;|&]*+))"""
    return _password(rf"\b(?:{programs})[^!-~]", rf"\b(?:{programs})(?=\s){other_arguments}{flag}{argument}")


def looks_drawn(found: re.Match[str]) -> bool:
    """Says that the group `drawn` of a match looks random, if the pattern has such a group."""
    return "drawn" not in found.re.groupindex or is_random(found["drawn"])


_VARIABLE = regex(r"\$[{(A-Z_]|%\w+%|\{\{")
_SINGLE_QUOTED = r"'((?:[^'\n]|'')++)'"
_QUOTED = rf'{_SINGLE_QUOTED}|"([^"\n]++)"'
PEM_BEGINS = r"-----BEGIN [A-Z\d ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----"
_AWS_KEY_ID = r"A[KS]IA[0-9A-Z]{16}"
_URL_PASSWORD = regex(r"://[^\s/:@<>\"']{0,200}+:([^\s/<>\"']{1,200})@", re.ASCII)
_BEARER = regex(r"\b[Bb]earer +((?=[\w.~+/-]{0,64}[0-9])[\w.~+/-]{8,}+=*+)(?!(?<==)\"|\w)", re.ASCII)
_DSN_PASSWORD = regex(
    r"""(?: (?<![\w/:.@%-]) (?!mailto:|sips?:|xmpp:|acct:) [\w.-]{1,64}+ :   # user:password@...
          | \b jdbc:oracle:\w++: \w{1,64}+ / )                               # Oracle writes user/password@...
        (?!//) (?: ([^\s"'<>]{1,200}) @ (?:tcp[46]?|unix)? \(                # ...@tcp(host)
                 | ([^\s"'<>]{1,200}?) @ (?: /[\w/]                          # .../database
                    | (?:[A-Za-z][\w.-]*+ | \d++(?:\.\d++){3}) (?: :\d{2,5}\b | /\w ) ) )  # ...@host:port""",
    re.ASCII | re.X,
)

# A value that fits several rows goes by the name of the first.
FORMATS: tuple[Format, ...] = (
    Format("password", r"://[^\s/]*@", _URL_PASSWORD, codec="url"),
    Format("token", r"eyJ[\w-]{8}", regex(rf"(?<![\w-]){JWT_PATTERN}", re.ASCII)),
    Format("token", PEM_BEGINS, regex(rf"{PEM_BEGINS}(?s:.*?)(?:-----END [A-Z ]*-----|\Z)", re.ASCII)),
    Format("token", _AWS_KEY_ID, regex(rf"(?<![\w-])(?P<drawn>{_AWS_KEY_ID})(?!\w)", re.ASCII)),
    _sure_token(r"gh[pousr]_|github_pat_|glpat-|npm_|pypi-|hf_"),
    _sure_token(r"xox[abeprs]-|[sr]k_(?:live|test)_|whsec_|sk-|AIza|ya29\.|shpat_"),
    token(r"gl(?:dt|ft|rt|cbt|imt|ptt|oas|soat|agent)-|GR1348941|ATATT|ATBB|dckr_(?:pat|oat)_|rubygems_|AKCp"),  # code
    token(r"GOCSPX-|1//0|do[opr]_v1_|dapi|LTAI|fo1_|fm2_|nfp_|pul-|tskey-|HRKU-"),  # clouds
    token(r"sbp_|sb_secret_|pscale_(?:tkn|pw|oauth)_"),  # databases
    token(r"hv[bsr]\.|dp\.(?:ct|pt|sa|st)\.|ops_eyJ|AGE-SECRET-KEY-1|v[1-4]\.(?:local|public)\."),  # stores of secrets
    token(r"gsk_|xai-|pplx-|r8_|nvapi-|tvly-|pcsk_|lsv2_(?:pt|sk)_"),  # language models
    token(r"xapp-|xoxe\.|SG\.|xkeysib-|[0-9]{8,10}:AA"),  # chat and mail
    token(r"shp(?:ca|pa|ss)_|sq0(?:atp|csp)-|EAAA"),  # shops
    token(r"gl(?:c|sa)_|sntry[su]_|NRAK-|lin_api_|ntn_|figd_|PMAK-|pat-(?:na|eu)1-|CFPAT-"),  # other tools
    Format("bearer", r"[Bb]earer[ +]", _BEARER),
    Format("nonce", "'nonce-", regex(r"'nonce-([\w+/=-]{8,}+)'", re.ASCII)),  # in a Content-Security-Policy
    Format("password", r"""[:/][^\s"'<>]+@(?:[(/]|[\w.-]+[(:/])""", _DSN_PASSWORD),
    _password_flag(
        "curl|wget|https?", r"(?:-[A-Za-z]{0,4}[uUa] *+|--(?:proxy-)?user[ =]|--auth[ =])['\"]?[^\s:'\"]*+:"
    ),
    _password_flag("mysql(?:dump|admin|import|sh)?|mariadb(?:-dump|-admin)?", "-p"),
    _password_flag("sshpass|mongo(?:sh|dump|restore|export|import)?", "-p ++"),
    _password_flag("(?:docker|podman|helm registry|az|oc) login", "-p ++"),
    _password_flag("redis-cli", "-a ++"),
    _password_flag("sqlcmd|bcp", "-P *+"),
    _password_flag("ldap(?:search|add|modify|delete|whoami)", "-w *+"),
    _password(
        r"(?i:identified[^!-~]+(?:with|by))",
        rf"(?i)\bidentified\s++(?:with\s++\w++\s++)?by\s++(?:password\s++)?(?:{_QUOTED})",
    ),
    _password("IDENTIFIED BY ", r"\bIDENTIFIED BY (?!RANDOM\b|PASSWORD\b|VALUES\b)(\w[^\s;'\"]*+)"),
    _password(
        "(?i:password|secret)", rf"(?i)(?<![\w'\"])(?:password|secret)(?: for \S++ *+= *+| ++E?| *+\(){_SINGLE_QUOTED}"
    ),
    _password("password", r"\blogin\s++\S++\s++password\s++(\S*[0-9]\S*+)"),  # in .netrc
)

_LINK_USER = regex(r"://([\w.~%+=-]{12,}+)(?::[^\s/@<>\"']*+)?@", re.ASCII)
_LINK_PATH = regex(r"\bhttps?://[^\s/<>\"']++(/[^\s?#<>\"']*+)")
_PATH_SEGMENT = regex(r"[\w-]{16,}+", re.ASCII)
_OBJECT_ID = regex(r"[0-9a-f]{24}")
LINK_HINTS = (r"://[^\s/]*@", "(?i:hook)")

_PERSONAL = {
    "email": regex(r"(?<![\w.%+-])[\w.%+-]{1,64}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}\b"),
    "phone": regex(r"(?<![\w+:.-])(?:\+\d(?:[ ().-]{0,2}\d){7,14}|\(?\d{3}(?:\) ?|[ .-])\d{3}[ .-]\d{4})(?![\w-])"),
}
PERSONAL_SHAPES = frozenset((*_PERSONAL, "card"))


def in_text(text: str) -> Iterator[SecretSpan]:
    """Yields the values that have one of the `FORMATS`."""
    for row in _rows_hinted_at(text):
        for found in filter(row.accepts, row.pattern.finditer(text)):
            yield SecretSpan(found.span(found.lastindex or 0), row.name, row.codec)


def _rows_hinted_at(text: str) -> list[Format]:
    numbers = pattern_set(tuple([row.hint for row in FORMATS])).Match(text.encode("utf-8", "replace"))
    return [FORMATS[number] for number in sorted(numbers or ())]


def in_links(text: str, name: str) -> Iterator[SecretSpan]:
    """Yields keys that stand as a link's user name, and the random parts of a webhook's path.

    `name` is what the text goes by, which may be all that says that a link is a webhook.
    """
    for user in _LINK_USER.finditer(text):
        if is_random(user[1]):
            yield SecretSpan(user.span(1), "key", "url")
    for link in _LINK_PATH.finditer(text):
        if "hook" in f"{name} {link[0]}".lower():
            for segment in _PATH_SEGMENT.finditer(text, *link.span(1)):
                if is_random(segment[0]) and not ID.fullmatch(segment[0]) and not _OBJECT_ID.fullmatch(segment[0]):
                    yield SecretSpan(segment.span(), "key")


def with_stars(command: str) -> str:
    """Returns a command with `***` for each value that its program or its format shows to be a secret.

    Nothing is hidden for being opaque, so that a commit, an image or a temporary folder stays as it was typed.
    """
    pieces, reached = [], 0
    for start, end in sorted(each.span for each in (*in_text(command), *in_links(command, ""))):
        if start >= reached:
            pieces += [command[reached:start], "***"]
        reached = max(reached, end)
    return "".join([*pieces, command[reached:]])


def personal(text: str, name: str, shapes: Iterable[str]) -> Iterator[SecretSpan]:
    """Yields the e-mail addresses, phone and card numbers in a text called `name`, as far as `shapes` asks for them."""
    for shape in shapes:
        if shape == "card":
            spans = cards.numbers_in(text, words_of(name))
        else:
            spans = (found.span() for found in _PERSONAL[shape].finditer(text))
        yield from (SecretSpan(span, shape, shape=shape) for span in spans)


@cache
def pattern_set(patterns: tuple[str, ...]) -> Any:
    """Compiles patterns for RE2. The result's `Match` gives the numbers of those that occur in some bytes."""
    compiled = re2.Set.SearchSet(_options())
    for pattern in patterns:
        compiled.Add(pattern.encode())
    compiled.Compile()
    return compiled


@cache
def any_pattern(patterns: tuple[str, ...]) -> Any:
    """Compiles patterns for RE2 as one, which says where in some bytes any of them occurs."""
    return re2.compile("|".join(patterns).encode(), _options())


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 64 << 20  # with less, RE2 keeps forgetting the states that varied text leads it through
    return options
